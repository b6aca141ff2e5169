"""The keys' pages and command."""

import re
from io import StringIO

import pytest
from django.core.management import CommandError, call_command

from conditioning_admin.ledger.models import Change
from conditioning_admin.permissions.models import ApiKey
from tests.api.calls import Api
from tests.support import bot
from tests.support.pages import server_url, text_of

pytestmark = pytest.mark.both_modes


def secret_in(response):
    return re.search(r"cak_[\w-]+", response.content.decode())[0]


def command(*arguments):
    printed = StringIO()
    call_command("api_key", *map(str, arguments), stdout=printed)
    return printed.getvalue().splitlines()[-1]


def status_with(secret):
    return Api(secret).call("GET", "personas").status_code


def test_a_key_is_shown_once_and_stored_nowhere(manager, server):
    made = manager.post(server_url(server, "api-keys/"), {"name": "Our bot"}, follow=True)
    secret = secret_in(made)
    assert status_with(secret) == 200
    assert made["Cache-Control"] == "no-store"
    assert secret not in manager.get(server_url(server, "api-keys/")).content.decode()
    assert secret[4:] not in str(
        [*ApiKey.objects.values(), *Change.objects.values(), *manager.session.items()]
    )


def test_every_manager_sees_a_keys_maker_and_last_use(manager, client_for, server):
    url = server_url(server, "api-keys/")
    secret = secret_in(client_for("operator").post(url, {"name": "<b>ot", "access": "write"}, follow=True))
    assert "<b>ot Reads and writes Made by operator just now . Never used." in text_of(manager.get(url))
    status_with(secret)
    assert "Last used just now" in text_of(manager.get(url))


def test_a_key_works_until_it_is_revoked(manager, client_for, server):
    secret = secret_in(client_for("operator").post(server_url(server, "api-keys/"), follow=True))
    assert status_with(secret) == 200
    number = ApiKey.objects.get().pk
    for _ in range(2):
        manager.post(server_url(server, f"api-keys/{number}/revoke/"))
    assert status_with(secret) == 401
    assert list(Change.objects.order_by("pk").values_list("author_name", "summary")) == [
        ("operator", f"Made the read key #{number}"),
        ("manager", f"Revoked the key #{number}"),
    ]


def test_attached_only_an_operator_makes_a_write_key(manager, server, settings):
    made = manager.post(server_url(server, "api-keys/"), {"access": "write"})
    assert (made.status_code, ApiKey.objects.count()) == ((403, 0) if settings.ATTACHED else (303, 1))


def test_a_manager_neither_sees_nor_revokes_another_servers_key(manager, server):
    theirs = Api.on(bot.server())
    assert "No keys" in text_of(manager.get(server_url(server, "api-keys/")))
    assert manager.post(server_url(server, f"api-keys/{theirs.key.pk}/revoke/")).status_code == 404


def test_a_bad_name_makes_no_key(manager, server):
    reply = manager.post(server_url(server, "api-keys/"), {"name": "x" * 101})
    assert reply.status_code == 422
    assert ApiKey.objects.count() == 0
    assert "at most 100 characters" in text_of(reply)


@pytest.mark.standalone
def test_only_an_operator_makes_and_revokes_an_instance_wide_key(manager, client_for, server):
    operator = client_for("operator")
    assert manager.post("/api-keys/").status_code == 403
    api = Api(secret_in(operator.post("/api-keys/", {"access": "write"}, follow=True)))
    assert api.call("PUT", "servers/new", {}).status_code == 201
    assert "a key that reaches every server" in text_of(manager.get(server_url(server, "api-keys/")))
    operator.post(f"/api-keys/{ApiKey.objects.get().pk}/revoke/")
    assert status_with(api.secret) == 401


@pytest.mark.attached
def test_an_attached_dashboard_has_no_instance_wide_key(client_for):
    assert client_for("operator").post("/api-keys/").status_code == 404
    with pytest.raises(CommandError, match="no instance-wide key"):
        command("--instance")


def test_the_command_prints_the_key_last_and_can_revoke_it(server, tomori, ada):
    reader, writer = command("--server", server), command("--server", server, "--write")
    assert [Api(secret).gesture(ada, tomori).status_code for secret in (reader, writer)] == [403, 200]
    command("--revoke", ApiKey.objects.get(writes=True).pk)
    assert status_with(reader) == 200
    assert status_with(writer) == 401
    with pytest.raises(CommandError, match="no server with the id"):
        command("--server", "1")
