"""Every route against every kind of key."""

from collections import namedtuple
from functools import cache

import pytest
from django.conf import settings as django_settings

from conditioning_admin.accounts.sharing import revoke_key
from conditioning_admin.api.root import api as ninja_api
from conditioning_admin.ledger.models import Change
from conditioning_admin.lessons.queries import Wordings
from conditioning_admin.permissions.models import ApiKey
from conditioning_admin.servers.services import set_switch
from tests.api.calls import Api, failure, who
from tests.support import bot
from tests.support.guarding import add_rule

Operation = namedtuple("Operation", "method path description")
ValidRequest = namedtuple("ValidRequest", "method path path_values query body")

READ, WRITE, OPERATE = "read", "write", "operate"
NEEDS = {
    "list_servers": READ,
    "list_changes": READ,
    "get_context_text": READ,
    "list_personas": READ,
    "get_persona": READ,
    "get_context": READ,
    "get_tool": READ,
    "list_groups": READ,
    "list_lessons": READ,
    "combine_lessons": WRITE,
    "mark_as_filler": WRITE,
    "mark_as_lesson": WRITE,
    "get_switches": READ,
    "list_capabilities": READ,
    "list_held": READ,
    "list_findings": READ,
    "approve_held": WRITE,
    "discard_held": WRITE,
    "get_alerts": READ,
    "set_alerts": WRITE,
    "remove_alerts": WRITE,
    "record_gesture": WRITE,
    "pin_group": WRITE,
    "unpin_group": WRITE,
    "prune": WRITE,
    "undo": WRITE,
    "set_switch": WRITE,
    "set_capability": WRITE,
    "list_rules": READ,
    "make_rule": WRITE,
    "remove_rule": WRITE,
    "ensure_server": OPERATE,
    "ensure_persona": OPERATE,
    "rename_persona": OPERATE,
    "delete_persona": OPERATE,
    "erase_member": OPERATE,
}
NOBODY = {READ: 401, WRITE: 401, OPERATE: 401}
STATUSES = {
    "no key": NOBODY,
    "made up": NOBODY,
    "revoked": NOBODY,
    "operator's browser": NOBODY,
    "read": {READ: 200, WRITE: 403, OPERATE: 403},
    "write": {READ: 200, WRITE: 200, OPERATE: 403},
    "another server's": {READ: 404, WRITE: 404, OPERATE: 403},
    "instance-wide": NOBODY if django_settings.ATTACHED else {READ: 200, WRITE: 200, OPERATE: 200},
}


@cache
def all_operations():
    found = []
    for path, methods in ninja_api.get_openapi_schema(path_prefix="")["paths"].items():
        for method, operation in methods.items():
            found.append(Operation(method.upper(), path.removeprefix("/"), operation))
    return found


def is_deleting_the_persona(operation):
    return operation.description["operationId"] == "delete_persona"


@pytest.fixture
def valid_requests(server, tomori, ada, author):
    """By operation, a request that a key with enough rights succeeds with."""
    row = bot.row(tomori, ada)
    change = set_switch(server, [bot.lineage(tomori).persona], "punish", False, author)
    values = {
        "persona_id": tomori.pk,
        "server_id": server.server_disc_id,
        "change_id": change.pk,
        "member_id": ada.user_disc_id,
        "group_id": row.pk,
        "lesson_id": f"reward-{Wordings(server).of(row.reason_text).lesson}",
        "rule_id": add_rule(server, "suspicious").pk,
        "type": "reward",
        "key": "web_search",
    }
    bodies = {
        "record_gesture": {"actor": who(ada), "target": who(tomori), "action": "hug"},
        "combine_lessons": {"ids": [values["lesson_id"]] * 2},
        "prune": {"filter": {}, "dry_run": False},
        "set_switch": {"enabled": False},
        "set_capability": {"enabled": False},
        "set_alerts": {"webhook_url": f"{django_settings.DISCORD_URL}/api/webhooks/1/never-called"},
        "approve_held": {"ids": []},
        "discard_held": {"ids": []},
        "make_rule": {"kind": "banned"},
        "rename_persona": {"name": "Tomori"},
        "ensure_server": {},
        "ensure_persona": {"name": "Tomori"},
    }

    requests = {}
    # Deleting the persona comes last, since most other routes name it.
    for method, path, operation in sorted(all_operations(), key=is_deleting_the_persona):
        name = operation["operationId"]
        request = ValidRequest(method, path, path_values={}, query={}, body=bodies.get(name))
        for parameter in operation["parameters"]:
            if parameter["in"] == "path":
                request.path_values[parameter["name"]] = str(values[parameter["name"]])
            elif parameter["name"] == "server_id":
                request.query["server_id"] = values["server_id"]
        requests[name] = request
    return requests


@pytest.fixture
def call_all(valid_requests):
    """Calls each route in the OpenAPI document, and gives the replies by operation."""

    def call(api):
        replies = {}
        for name, request in valid_requests.items():
            path = request.path.format(**request.path_values)
            replies[name] = api.call(request.method, path, request.body, **request.query)
        return replies

    return call


@pytest.fixture
def api_with(server, client_for, author):
    def make(kind):
        if kind == "operator's browser":
            return Api(client=client_for("operator"))
        if kind in ("no key", "made up"):
            return Api("cak_nonsense" if kind == "made up" else None)
        api = Api.on(bot.server() if kind == "another server's" else server, writes=kind != "read")
        if kind == "revoked":
            revoke_key(api.key, author)
        if kind == "instance-wide":
            # Attached, one can only be left over from standalone days.
            ApiKey.objects.update(server_disc_id="")
        return api

    return make


def state():
    return bot.all_rows(), Change.objects.count()


def in_its_modes(kind):
    """The bot's tables are written with a write key, and an attached dashboard takes no instance-wide one."""
    if kind in ("write", "instance-wide"):
        return pytest.param(kind, marks=pytest.mark.both_modes)
    return kind


@pytest.mark.parametrize("kind", [in_its_modes(kind) for kind in STATUSES])
def test_each_kind_of_key_reaches_only_what_it_should(call_all, api_with, server, kind):
    api = api_with(kind)
    before = state()
    replies = call_all(api)
    expected = {name: STATUSES[kind][need] for name, need in NEEDS.items()}
    if kind == "another server's":
        expected["list_servers"] = 200
        assert server.server_disc_id not in replies["list_servers"].text
    assert {name: reply.status_code for name, reply in replies.items()} == expected
    assert all(failure(reply) for reply in replies.values() if reply.status_code != 200)
    assert (state() == before) == (STATUSES[kind][WRITE] != 200)


@pytest.mark.both_modes
def test_a_read_only_dashboard_refuses_every_write(call_all, api_with, settings):
    api = api_with("write" if settings.ATTACHED else "instance-wide")
    settings.READ_ONLY = True
    before = state()
    replies = call_all(api)
    assert {name: reply.status_code for name, reply in replies.items()} == {
        name: 200 if need == READ else 403 for name, need in NEEDS.items()
    }
    assert failure(replies["record_gesture"]) == (403, "read_only", None)
    assert state() == before


def test_a_gesture_cannot_involve_another_servers_persona(api, tomori, ada):
    theirs = bot.persona(bot.server(), "Theirs")
    assert failure(api.gesture(ada, theirs)) == (404, "unknown_persona", "target.persona_id")
    assert failure(api.gesture(theirs, tomori, turn_id="1")) == (404, "unknown_persona", "actor.persona_id")
    assert failure(api.gesture(ada, "Theirs")) == (422, "unknown_target", "target")


def test_a_key_whose_server_is_gone_says_so(api, server):
    bot.delete(server)
    assert failure(api.call("GET", "personas")) == (404, "unknown_server", "server_id")


@pytest.mark.attached
def test_a_managers_write_key_from_standalone_days_only_reads_an_attached_bot(api, tomori, ada):
    ApiKey.objects.update(made_by_operator=False)
    assert failure(api.gesture(ada, tomori)) == (403, "read_key", "Authorization")
