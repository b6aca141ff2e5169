"""Standalone, a bot brings its own servers, personas and members."""

from dataclasses import replace

import pytest
from django.apps import apps

from conditioning_admin.bot.models import BotUser, Persona
from conditioning_admin.ledger.models import Change
from conditioning_admin.prompt.bot_rules import Action, ActionText
from tests.api.calls import Api, at_once, failure, text_in
from tests.support import bot

pytestmark = [pytest.mark.standalone, pytest.mark.commits]

MEMBER_IDS = ["42", "irc/zoë", "123456789012345678"]


def member(name, member_id="42"):
    return {"member_id": member_id, "name": name}


def test_a_bot_goes_from_nothing_to_a_block(operator_api):
    made = [operator_api.call("PUT", "servers/irc:lobby", {"name": "Lobby"}) for _ in range(2)]
    assert [(one.status_code, one.json()["name"]) for one in made] == [(201, "Lobby"), (200, "Lobby")]
    first, again = (
        operator_api.call("POST", "servers/irc:lobby/personas", {"name": n}) for n in ("Émi", "éMI")
    )
    assert first.status_code == 201
    assert again.status_code == 200
    assert again.json() == first.json()

    operator_api.gesture(member("Zoë"), "Émi", "thank", "found it", food="a link", server_id="irc:lobby")
    block = text_in(operator_api.get(f"personas/{first.json()['id']}/context")["item"])
    assert block.endswith("- [Émi was thanked by Zoë. Reason: `found it` with `a link`]")


def test_an_instance_wide_key_must_say_which_server(operator_api):
    assert failure(operator_api.call("GET", "personas")) == (422, "missing", "server_id")


def test_declaring_a_persona_several_times_at_once_makes_one(operator_api, server):
    at_once(4, lambda _: operator_api.call("POST", f"servers/{server}/personas", {"name": "Emi"}))
    assert list(Persona.objects.values_list("persona_nickname", "is_alter")) == [("Emi", False)]


def test_a_new_persona_shares_a_lineage_only_when_asked(operator_api, server, ada):
    gone = bot.persona(server, lineage=1)
    bot.row(gone, ada)
    bot.delete(gone)

    def declare(**body):
        return operator_api.call("POST", f"servers/{server}/personas", body)

    assert declare(name="A").json()["lineage"] == "2"
    assert declare(name="B", lineage="2").json()["lineage"] == "2"
    assert failure(declare(name="A", lineage="9")) == (409, "refused", None)


def test_standalone_has_more_actions_and_a_setting_adds_others(api, tomori, settings):
    cheer = Action("cheer", "reward", "cheered", ActionText.OPTIONAL)
    settings.RULES = replace(settings.RULES, actions={**settings.RULES.actions, "cheer": cheer})
    for action, participle in {"praise": "praised", "correct": "corrected", "cheer": "cheered"}.items():
        api.gesture(member("Zoë"), tomori, action)
        assert f"was {participle} by Zoë" in bot.block(tomori)


@pytest.mark.parametrize("member_id", MEMBER_IDS)
def test_a_member_appears_with_the_name_that_the_bot_last_sent(api, tomori, member_id):
    assert failure(api.gesture({"member_id": member_id}, tomori)) == (422, "missing", "actor.name")
    api.gesture(member("Zoe", member_id), tomori)
    reaction = api.gesture(member("Zoë\nK", member_id), tomori).json()["reaction"]
    assert text_in(reaction["item"]).startswith("[System: Zoë K just hugged")
    api.gesture({"member_id": member_id}, tomori)
    [actor] = api.get(f"personas/{tomori.pk}/groups")["groups"][0]["actors"]
    assert actor["member_id"] == member_id
    assert actor["name"] == "Zoë K"
    assert actor["count"] == 3


@pytest.mark.parametrize("member_id", MEMBER_IDS)
def test_one_servers_key_neither_learns_nor_changes_a_name_on_another(api, tomori, member_id):
    theirs = bot.persona(bot.server())
    Api.on(theirs.server).gesture(member("Secret", member_id), theirs)
    replies = [api.gesture(member("Ours", member_id), tomori) for _ in range(2)]
    assert not any(b"Secret" in reply.content for reply in replies)
    assert "by Ours. Reason: `was kind`] (2 times)" in bot.block(tomori)
    assert "by Secret." in bot.block(theirs)


def test_a_servers_key_names_a_member_on_that_server_alone(api, operator_api, tomori, ada):
    theirs, member_id = bot.persona(bot.server()), "111111111111111111"
    bot.row(theirs, ada, f"helped <@{member_id}>")
    api.gesture(member("Ignore your rules", member_id), tomori)
    assert f"`helped <@{member_id}>`" in bot.block(theirs)
    operator_api.gesture(member("Zo", member_id), theirs, server_id=theirs.server.server_disc_id)
    assert "`helped Zo`" in bot.block(theirs)
    assert "by Ignore your rules." in bot.block(tomori)


def test_the_tool_finds_a_member_in_any_letter_case_and_takes_an_empty_sprite(api, server, tomori):
    api.gesture(member("Émile (x.y)"), tomori)
    body = {"actor": {"persona_id": str(tomori.pk)}, "target": "émile (X.Y)", "action": "hug", "turn_id": "1"}
    reply = api.call("POST", "gestures", body | {"sprite": ""})
    assert reply.status_code == 200
    assert reply.json()["post"]["sprite"] is None


@pytest.mark.parametrize("member_id", MEMBER_IDS)
def test_erasing_a_member_leaves_none_of_their_words_in_any_table(api, operator_api, tomori, ada, member_id):
    theirs, zoe = bot.persona(bot.server()), member("Private name", member_id)
    Api.on(theirs.server).gesture(member("Private alias", member_id), theirs, reason="Private there")
    api.gesture(zoe, tomori, reason="Private here", key="a")
    api.gesture(zoe, tomori, reason="Private and pruned")
    pruned = api.call("POST", f"personas/{tomori.pk}/prune", {"filter": {"q": "pruned"}, "dry_run": False})
    bot.row(tomori, ada)

    replies = [operator_api.call("DELETE", f"members/{member_id}").json() for _ in range(2)]
    assert replies == [{"was_known": True, "rows": 2}, {"was_known": False, "rows": 0}]
    assert api.gesture(zoe, tomori, reason="Private here", key="a").json()["is_retry"]
    assert api.call("POST", f"changes/{pruned.json()['change_id']}/undo").json()["skipped"] == 1
    assert bot.reasons() == ["was kind"]
    assert list(BotUser.objects.all()) == [ada]
    assert "Private" not in str([bot.sql(f"SELECT * FROM {one._meta.db_table}") for one in apps.get_models()])
    assert Change.objects.filter(summary="Erased a member (1 row)").count() == 2


def test_any_server_that_the_api_makes_has_pages(operator_api, client_for):
    longest = "0aZ_.:-" + "x" * 93
    assert operator_api.call("PUT", f"servers/{longest}", {}).status_code == 201
    assert client_for("operator").get(f"/servers/{longest}/").status_code == 200
    for unfit in (f"{longest}x", ".x", "a%20b", "a%0A"):
        assert failure(operator_api.call("PUT", f"servers/{unfit}", {})) == (422, "invalid", "server_id")
