"""Personas, the block, groups, switches, prune and undo."""

import json
from datetime import UTC
from io import StringIO

import pytest
from django.core.management import call_command

from conditioning_admin.bot.models import Persona
from conditioning_admin.bot.settings import capabilities
from conditioning_admin.ledger.models import Change
from conditioning_admin.servers.services import set_capability
from tests.api.calls import Api, failure, text_in
from tests.ledger import curating
from tests.playground.bot_commands import use_model
from tests.support import bot

pytestmark = pytest.mark.attached


def prune(api, persona, dry_run=False, **body):
    return api.call("POST", f"personas/{persona.pk}/prune", {"dry_run": dry_run} | body)


def test_personas_are_listed_with_ids_as_strings(api, server, tomori, aoi):
    use_model(aoi, "novelai")
    main, alter = api.get("personas")["personas"]
    assert main == {
        "id": str(tomori.pk),
        "server_id": server.server_disc_id,
        "name": "Tomori",
        "lineage": "4",
        "switches": {"reward": True, "punish": True},
        "model_drops_block": False,
    }
    assert alter["name"] == "Aoi"
    assert alter["model_drops_block"] is True


def test_the_context_is_the_item_that_render_context_prints_for_each_of_the_bots_cases(db):
    bot.load_cases()
    items = []
    for persona in Persona.objects.select_related("server"):
        printed, where = StringIO(), {"server": persona.server.server_disc_id, "persona": str(persona)}
        call_command("render_context", json=True, stdout=printed, stderr=StringIO(), **where)
        items.append(json.loads(printed.getvalue()))
        assert Api.on(persona.server, writes=False).get(f"personas/{persona.pk}/context") == {
            "item": items[-1]
        }
    assert any(items)


def test_an_impersonation_turn_has_no_block(api, tomori, ada):
    bot.row(tomori, ada)
    assert api.get(f"personas/{tomori.pk}/context", impersonation="true") == {"item": None}


def test_a_group_says_who_gave_it_and_whether_it_is_in_the_prompt(api, tomori, aoi, ada):
    bot.row(tomori, ada, count=2)
    newest = bot.row(tomori, aoi)
    [group] = api.get(f"personas/{tomori.pk}/groups")["groups"]
    assert group["id"] == str(newest.pk)
    assert group["count"] == 3
    assert group["status"] == "in_prompt"
    assert group["slot"] == 1
    assert group["updated_at"] == f"{newest.updated_at.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"
    assert [(one["name"], one["member_id"], one["persona_id"], one["count"]) for one in group["actors"]] == [
        ("Aoi", None, str(aoi.pk), 1),
        ("Ada", ada.user_disc_id, None, 2),
    ]


def test_groups_take_the_pages_filters(api, tomori, ada, bo):
    bot.row(tomori, ada, "Sang well", count=5)
    bot.row(tomori, bo, "was rude", "bonk")
    bot.row(tomori, bo, "", "kiss")

    def reasons(**query):
        return [group["reason"] for group in api.get(f"personas/{tomori.pk}/groups", **query)["groups"]]

    assert reasons() == ["", "was rude", "Sang well"]
    assert reasons(q="SANG") == reasons(action="hug") == reasons(actor=f"u{ada.pk}") == ["Sang well"]
    assert reasons(type="punish") == ["was rude"]
    assert reasons(status="no_reason") == [""]
    assert reasons(sort="count")[0] == "Sang well"
    assert reasons(age="day") == []


def test_groups_come_in_pages(api, tomori, ada):
    bot.rows(tomori, ada, ["a", "b", "c"])
    pages = [api.get(f"personas/{tomori.pk}/groups", page=number, page_size=2) for number in (1, 2)]
    assert [(len(page["groups"]), page["total"], page["next_page"]) for page in pages] == [
        (2, 3, 2),
        (1, 3, None),
    ]


def test_a_switch_hides_its_section_until_it_is_undone(api, tomori, ada):
    bot.row(tomori, ada)
    path = f"personas/{tomori.pk}/switches"
    first, again = (api.call("PUT", f"{path}/reward", {"enabled": False}).json() for _ in range(2))
    assert again == {"enabled": False, "change_id": None}
    assert api.get(path) == {"reward": False, "punish": True}
    assert api.get(f"personas/{tomori.pk}/context") == {"item": None}
    api.call("POST", f"changes/{first['change_id']}/undo")
    assert "was kind" in text_in(api.get(f"personas/{tomori.pk}/context")["item"])


def test_the_master_switch_overrides_the_tools(api):
    api.call("PUT", "capabilities/tool_use", {"enabled": False})
    found = {
        one["key"]: (one["enabled"], one["overridden"]) for one in api.get("capabilities")["capabilities"]
    }
    assert found["tool_use"] == (False, False)
    assert found["web_search"] == (True, True)
    assert failure(api.call("PUT", "capabilities/fly", {"enabled": True})) == (
        404,
        "unknown_capability",
        "key",
    )


@pytest.mark.attached
def test_a_key_can_neither_set_nor_undo_a_flag_that_the_dashboard_does_not_know(api, server, author):
    bot.sql("ALTER TABLE server_capabilities_configs ADD shell_enabled boolean DEFAULT true")
    try:
        change = set_capability(server, capabilities(server)["shell"], False, author)
        assert failure(api.call("PUT", "capabilities/shell", {"enabled": True})) == (
            403,
            "operator_only",
            "key",
        )
        assert failure(api.call("POST", f"changes/{change.pk}/undo")) == (403, "operator_only", "change_id")
        assert not capabilities(server)["shell"].enabled
    finally:
        bot.sql("ALTER TABLE server_capabilities_configs DROP shell_enabled")


def test_a_dry_run_shows_the_block_that_the_prune_then_leaves(api, server, tomori, ada):
    bot.rows(tomori, ada, ["keep", "drop"])
    rows = bot.all_rows()
    dry = prune(Api.on(server, writes=False), tomori, dry_run=True, filter={"q": "drop"}).json()
    assert dry["change_id"] is None
    assert dry["groups"] == 1
    assert bot.all_rows() == rows

    done = prune(api, tomori, filter={"q": "drop"}, fingerprint=dry["fingerprint"]).json()
    assert bot.reasons() == ["keep"]
    assert bot.block(tomori) == dry["blocks"][0]["after"]
    change = Change.objects.get(pk=done["change_id"])
    assert change.source == "api"
    assert change.author_name == f"API key #{api.key.pk}"

    undos = [api.call("POST", f"changes/{change.pk}/undo").json()["restored"] for _ in range(2)]
    assert undos == [1, 0]
    assert bot.all_rows() == rows


def test_a_prune_is_refused_if_the_rows_changed_after_its_dry_run(api, tomori, ada):
    chosen = [str(bot.row(tomori, ada).pk)]
    dry = prune(api, tomori, dry_run=True, group_ids=chosen).json()
    bot.repeat(tomori, ada)
    assert failure(prune(api, tomori, group_ids=chosen, fingerprint=dry["fingerprint"])) == (
        409,
        "stale",
        None,
    )
    assert bot.reasons() == ["was kind"]


def test_a_prune_ignores_ids_of_other_servers(api, tomori, ada):
    theirs = bot.row(bot.persona(bot.server(), lineage=4), ada, "theirs")
    prune(api, tomori, group_ids=[str(theirs.pk), str(bot.row(tomori, ada).pk)])
    assert bot.reasons() == ["theirs"]


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ({}, "group_ids"),
        ({"filter": {}, "group_ids": []}, "group_ids"),
        ({"filter": {"search": "x"}}, "filter.search"),
        ({"filter": {"q": " \ufeff"}}, "filter.q"),
        ({"filter": {"actor": None}}, "filter.actor"),
        ({"filter": {"actor": "Ada"}}, "filter.actor"),
        ({"filter": {}, "dry_run": None}, "dry_run"),
    ],
)
def test_a_slip_never_widens_a_prune(api, tomori, ada, body, field):
    bot.row(tomori, ada)
    status, _code, named = failure(prune(api, tomori, **body))
    assert status == 422
    assert named == field
    assert bot.reasons() == ["was kind"]


@pytest.mark.parametrize(("pinned", "left"), [(True, "a one-off"), (False, "a lesson")])
def test_a_prune_can_take_the_pinned_groups_or_spare_them(api, tomori, ada, pinned, left):
    bot.rows(tomori, ada, ["a lesson", "a one-off"])
    curating.pin(tomori, "a lesson")
    assert prune(api, tomori, filter={"pinned": pinned}).status_code == 200
    assert bot.reasons() == [left]
