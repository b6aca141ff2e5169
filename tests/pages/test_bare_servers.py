"""Every page and API route, on servers that have next to nothing."""

import re

import pytest
from django.conf import settings
from django.urls import URLPattern, get_resolver, reverse

from conditioning_admin.permissions.models import Identity
from tests.api.calls import Api
from tests.support import bot
from tests.support.pages import confirm

MISSING = 999_999
QUERIES = [{"q": "kind", "page": 2}, {"kind": "slot_limit", "show": "all"}]
# These need a token or the demo, lead to Discord or end the session.
LEFT_OUT = re.compile("^/(auth|names)/|/delete-demo/")


# Each case opens every route, so the two engines share them out.
ATTACHED_CASES = [pytest.param(case, marks=pytest.mark.attached) for case in ("no rows", "one row")]


@pytest.fixture(params=["no personas", "one row with no reason", "one orphaned row", *ATTACHED_CASES])
def ids(request, server, ada):
    """What the routes' addresses take. Where the server has no such thing, the id names nothing."""
    persona_id = row_id = MISSING
    if request.param != "no personas":
        persona = bot.persona(server, lineage=4)
        persona_id = persona.pk
    if request.param.startswith("one"):
        row_id = bot.row(persona, ada, "" if "no reason" in request.param else "was kind").pk
    where = f"personas/{persona_id}"
    if "orphaned" in request.param:
        bot.delete(persona)
        persona_id, where = MISSING, "lineages/4"
    return {
        "server_id": server.server_disc_id,
        "persona_id": persona_id,
        "where": where,
        "row_id": row_id,
        "group_id": row_id,
        "actor": f"u{ada.pk if row_id != MISSING else MISSING}",
    }


def addresses(ids):
    for pattern in get_resolver("conditioning_admin.urls").url_patterns:
        if isinstance(pattern, URLPattern) and pattern.name != "api_fallback":
            url = reverse(
                pattern.name, kwargs={name: ids.get(name, MISSING) for name in pattern.pattern.converters}
            )
            if not LEFT_OUT.search(url):
                yield url


def test_every_page_opens(client_for, ids):
    operator = client_for("operator")
    opened, wrong = 0, {}
    for url in addresses(ids):
        status = operator.get(url, follow=True).status_code
        if status == 405:
            continue
        is_absent = str(MISSING) in url or (
            settings.ATTACHED and re.search("add-server|connect|^/api-keys", url)
        )
        if status != (404 if is_absent else 200):
            wrong[url] = status
        for query in QUERIES if status == 200 else []:
            # A query that is not meant for the page may be refused.
            if (status := operator.get(url, query, follow=True).status_code) not in (200, 400):
                wrong[url, str(query)] = status
        opened += 1
    assert wrong == {}
    assert opened > 30


def test_every_button_is_answered(client_for, account_for, ada, ids):
    Identity.objects.create(account=account_for("operator"), user_disc_id=ada.user_disc_id)
    operator = client_for("operator")
    fields = {"matching": "all", "group": ids["row_id"], "into": ids["row_id"], "actor": ids["actor"]}
    fields |= {"kind": "reward", "enabled": "off", "capability": "web_search", "hold": "day"}
    # What removes the row comes last, so that the others meet it.
    urls = sorted(addresses(ids), key=lambda url: bool(re.search("prune|remove", url)))
    failed = {}
    for url in urls:
        reply = operator.post(url, fields, follow=True)
        if 'name="reviewed"' in reply.text:
            reply = confirm(operator, reply)
        if reply.status_code >= 500:
            failed[url] = reply.status_code
    assert failed == {}
    assert ids["row_id"] not in [row["conditioning_id"] for row in bot.all_rows()]


def test_every_api_route_answers(server, ada, ids):
    api = Api.on(server if settings.ATTACHED else None)
    member, persona = {"member_id": ada.user_disc_id}, {"persona_id": str(ids["persona_id"])}
    bodies = {
        "record_gesture": {"actor": member, "target": persona, "action": "hug", "reason": "new"},
        "prune": {"group_ids": [str(ids["group_id"])]},
        "approve_held": {"ids": ["1"]},
        "discard_held": {"ids": ["1"]},
        "set_switch": {"enabled": False},
        "set_capability": {"enabled": False},
        "make_rule": {"kind": "approval"},
        "ensure_persona": {"name": "Aoi"},
        "rename_persona": {"name": "Nerine"},
    }
    values = ids | member | {"type": "reward", "key": "web_search", "change_id": MISSING, "rule_id": MISSING}
    values["lesson_id"] = "reward-0"
    calls = []
    for path, operations in api.get("openapi.json")["paths"].items():
        for method, operation in operations.items():
            calls.append(
                (method.upper(), path.removeprefix("/api/v1/").format(**values), operation["operationId"])
            )
    wrong = {}
    for method, path, name in sorted(calls, key=lambda call: (call[0] != "GET", call[0] == "DELETE")):
        body = None if method in ("GET", "DELETE") else bodies.get(name, {})
        status = api.call(method, path, body, server_id=ids["server_id"]).status_code
        if status >= 500 or (method == "GET" and status != (404 if str(MISSING) in path else 200)):
            wrong[name] = status
    assert wrong == {}
    assert len(calls) > 30
