"""Standalone, from an empty dashboard to a block, on screen."""

import html
import re
import subprocess

import pytest

from conditioning_admin.bot.models import Persona, Server
from conditioning_admin.permissions.models import ApiKey, Grant
from tests.support import bot


@pytest.fixture
def operator(client_for):
    return client_for("operator")


@pytest.mark.commits
@pytest.mark.standalone
def test_names_alone_lead_to_lines_that_work_as_pasted(operator, live_server, settings):
    settings.BASE_URL = live_server.url
    assert 'action="/add-server/"' in operator.get("/").text
    added = operator.post("/add-server/", {"name": "The Lobby"})
    assert added.url == "/servers/the-lobby/connect/"
    assert 'action="/servers/the-lobby/add-persona/"' in operator.get("/servers/the-lobby/").text
    operator.post("/servers/the-lobby/add-persona/", {"name": 'Emi\'s "$HOME"'})

    page = operator.post(added.url, follow=True).text
    lines = html.unescape(re.search(r'<pre id="lines".*?>(.*?)</pre>', page, re.DOTALL)[1])
    printed = subprocess.check_output(["sh", "-ec", lines], text=True)
    assert printed.endswith('- [Emi\'s "$HOME" was thanked by Zoe. Reason: `cited a source`]\n')
    assert "cak_" not in operator.get(added.url).text


@pytest.mark.standalone
@pytest.mark.parametrize(
    ("fields", "server_id"),
    [
        ({"name": "ロビー"}, "server"),
        ({"name": "123456789012345678"}, "server-123456789012345678"),
        ({"name": "_Café / bar"}, "cafe-bar"),
        ({"name": "Lobby", "server_id": "irc:Lobby"}, "irc:Lobby"),
    ],
)
def test_a_server_that_is_added_twice_gets_one_usable_id(operator, fields, server_id):
    for _ in range(2):
        assert operator.post("/add-server/", fields).url == f"/servers/{server_id}/connect/"


@pytest.mark.standalone
def test_a_made_up_id_inherits_no_access(operator, account_for):
    Grant.objects.create(account=account_for("viewer"), server_disc_id="lobby", role="manager")
    assert operator.post("/add-server/", {"name": "Lobby"}).url == "/servers/lobby-2/connect/"


@pytest.mark.standalone
def test_a_bad_id_or_name_is_explained_and_what_was_typed_stays(operator, server):
    reply = operator.post("/add-server/", {"name": "Lobby", "server_id": "a b"})
    assert reply.status_code == 422
    assert "Use up to 100 letters" in reply.text
    assert 'value="Lobby"' in reply.text
    assert operator.post(f"/servers/{server}/add-persona/", {"name": " \n"}).status_code == 422
    assert Server.objects.count() == 1
    assert not Persona.objects.exists()


@pytest.mark.standalone
def test_a_manager_makes_a_key_but_is_not_offered_a_new_persona(manager, server, tomori):
    page = manager.post(f"/servers/{server}/connect/", follow=True).text
    assert "KEY=cak_" in page
    assert "add-persona" not in page
    assert ApiKey.objects.get().server_disc_id == server.server_disc_id


@pytest.mark.attached
def test_nothing_can_be_added_to_an_attached_bot(operator, server):
    for url in ("/add-server/", f"/servers/{server}/add-persona/", f"/servers/{server}/connect/"):
        assert operator.post(url, {"name": "Emi"}).status_code == 404
    assert "add-server" not in operator.get("/").text
    assert "add-persona" not in operator.get(f"/servers/{server}/").text
    assert not bot.table(Persona).exists()
