"""Every route against every role. The API's routes against every kind of key are in tests/api."""

import pytest
from django.urls import URLPattern, get_resolver, reverse

from conditioning_admin.accounts import sharing
from conditioning_admin.ledger.log import record_event
from conditioning_admin.ledger.models import Change, Kind
from conditioning_admin.permissions.authors import Author
from conditioning_admin.permissions.models import Grant, Invitation
from conditioning_admin.rules.models import Rule
from tests.discord.conftest import MODERATOR
from tests.support import bot

ANYONE, SIGNED_IN, VIEWER, MODERATING, MANAGER, OPERATOR = range(6)

ROLES = {
    "visitor": ANYONE,
    "outsider": SIGNED_IN,
    "viewer": VIEWER,
    "moderator": MODERATING,
    "manager": MANAGER,
    "operator": OPERATOR,
    "Discord member": SIGNED_IN,
    "Discord viewer": VIEWER,
    "Discord manager": MANAGER,
}

LEAST_ROLE = {
    ("GET", ANYONE): "health sign_in sign_in_link invitation discord_sign_in discord_callback",
    ("GET", SIGNED_IN): "servers serious_findings password names",
    ("GET", VIEWER): """server members capabilities activity progress change feedback totals group preview
        playground review inbox_count server_charts persona_charts transfer export
        lessons member settings held held_count rules history
        history_chart persona_history persona_history_chart""",
    ("GET", MANAGER): "connect sharing api_keys alerts ask question",
    ("GET", OPERATOR): "instance_keys instance_alerts instance_rules search_all delete_demo admin:index",
    ("POST", MODERATING): """prune prune_groups remove_actor undo confirm_undo dismiss_finding restore_finding
        approve_held discard_held hold_member lift_hold""",
    ("POST", MANAGER): """connect rename set_switch set_all_switches set_capability teach sharing revoke
        api_keys revoke_api_key alerts go_back add_feedback pin unpin reword copy save_rule start_rules
        set_rule_on remove_rule let_back_in hold_newcomers trust_member adopt end_suspension turn_on_best
        lessons_filler lessons_lesson lessons_combine lessons_split lessons_wording ask suggest
        cancel_question set_prompt erase_member""",
    ("POST", OPERATOR): """import_file invite withdraw_invitation instance_keys revoke_instance_key
        instance_alerts delete_demo add_server add_persona instance_adopt test_model save_instance_rule
        start_instance_rules set_instance_rule_on remove_instance_rule""",
    ("POST", ANYONE): "choose_language sign_out",
}
PATTERNS = {
    pattern.name: pattern
    for pattern in get_resolver("conditioning_admin.urls").url_patterns
    if isinstance(pattern, URLPattern) and not pattern.name.startswith("api_fallback")
}
# These have nothing to give anyone here: no signed list of names, no demo, no such key or question.
NOTHING_THERE = {"question", "names", "delete_demo", "instance_keys", "revoke_instance_key"}
# These are only for a standalone dashboard.
NOTHING_THERE |= {"connect", "add_server", "add_persona", "set_prompt"}


def test_the_table_has_every_route():
    assert {name for names in LEAST_ROLE.values() for name in names.split()} == {*PATTERNS, "admin:index"}


@pytest.fixture
def url_of(server, tomori, ada, account_for):
    server_id, operator = server.server_disc_id, Author.of(account_for("operator"))
    sharing.invite(server_id, "viewer", operator)
    values = {
        "server_id": server_id,
        "persona_id": tomori.pk,
        "where": f"personas/{tomori.pk}",
        "row_id": bot.row(tomori, ada, "a secret").pk,
        "change_id": record_event(server_id, Kind.PRUNE, operator, "a secret").pk,
        "grant_id": Grant.objects.create(server_disc_id=server_id, user_disc_id="7" * 18, role="viewer").pk,
        "key_id": sharing.make_key(server_id, "a secret", False, operator)[0].pk,
        "invitation_id": Invitation.objects.get().pk,
        "token": "spent",
        "actor": f"u{ada.pk}",
        "rule_id": Rule.objects.create(server_disc_id=server_id, kind="words", words="a secret").pk,
    }

    def url_of(name):
        wanted = PATTERNS[name].pattern.converters if name in PATTERNS else ()
        known = values | {"rule_id": 0} if "instance" in name else values
        return reverse(name, kwargs={parameter: known[parameter] for parameter in wanted})

    return url_of


@pytest.fixture
def client_as(client_for, discord, sign_in, server):
    def client_as(who):
        if not who.startswith("Discord"):
            return client_for(who)
        if who != "Discord manager":
            discord.join(server.server_disc_id, MODERATOR, permissions=0)
        if who == "Discord viewer":
            Grant.objects.create(server_disc_id=server.server_disc_id, user_disc_id=MODERATOR, role="viewer")
        return sign_in()

    return client_as


def outcome(reply):
    if reply.status_code == 302 and ("/sign-in/?next=/" in reply.url or "/admin/login/" in reply.url):
        return "sign in"
    return {403: "forbidden", 404: "not found", 405: "wrong method"}.get(reply.status_code, "allowed")


def expected(name, least, role, url):
    if role >= least:
        return {"allowed", "not found"} if name in NOTHING_THERE else {"allowed"}
    if role == ANYONE:
        return {"sign in"}
    if name == "admin:index":
        return {"sign in", "forbidden"}
    return {"not found"} if role == SIGNED_IN and url.startswith("/servers/") else {"forbidden"}


@pytest.mark.parametrize("who", ROLES)
def test_each_role_gets_what_the_table_says(client_as, url_of, who):
    client, role, wrong = client_as(who), ROLES[who], {}
    before = bot.all_rows(), Change.objects.count()
    for (method, least), names in LEAST_ROLE.items():
        for name in names.split():
            url, fields = url_of(name), {"capability": "web_search", "enabled": "off"}
            reply = client.get(url) if method == "GET" else client.post(url, fields)
            wanted = expected(name, least, role, url)
            if name == "password" and who.startswith("Discord"):
                wanted = {"forbidden"}
            leaks = role < VIEWER and b"a secret" in reply.getvalue()
            if outcome(reply) not in wanted or leaks:
                wrong[method, name] = reply.status_code
    assert wrong == {}
    assert role >= MANAGER or (bot.all_rows(), Change.objects.count()) == before


def test_ids_from_another_server_are_not_found_under_ones_own(client_for, url_of, server):
    outsider = client_for("outsider")
    [own] = Grant.objects.filter(account__username="outsider").values_list("server_disc_id", flat=True)
    named = [name for name, pattern in PATTERNS.items() if {"server_id"} < pattern.pattern.converters.keys()]
    for name in named:
        url = url_of(name).replace(server.server_disc_id, own)
        assert outsider.get(url).status_code in (403, 404, 405), url
        assert outsider.post(url, {"enabled": "off"}).status_code in (403, 404, 405), url
