"""Listing servers and changes, renaming and deleting a persona, the block as text, and mistaken ids."""

import pytest

from conditioning_admin.bot.models import Persona
from conditioning_admin.errors import Forbidden
from conditioning_admin.ledger.models import Change, HeldRow
from conditioning_admin.permissions.authors import Author
from conditioning_admin.permissions.models import Source
from conditioning_admin.servers import setup
from tests.api.calls import Api, failure, text_in
from tests.api.test_access import all_operations
from tests.support import bot
from tests.support.guarding import add_rule


def prune_all(api, persona):
    body = {"filter": {}, "dry_run": False}
    return api.call("POST", f"personas/{persona.pk}/prune", body).json()["change_id"]


def test_an_instance_wide_key_pages_through_every_server(operator_api):
    for server_id in "abc":
        operator_api.call("PUT", f"servers/{server_id}", {"name": server_id.upper()})
    first = operator_api.get("servers", page_size=2)
    assert first["servers"] == [{"id": "a", "name": "A"}, {"id": "b", "name": "B"}]
    assert first["next_page"] == 2
    last = operator_api.get("servers", page_size=2, page=2)
    assert last == {"servers": [{"id": "c", "name": "C"}], "total": 3, "next_page": None}


def test_the_log_says_what_was_undone_and_what_can_be(api, tomori, ada):
    Api.on(bot.server())
    bot.row(tomori, ada)
    change_id = prune_all(api, tomori)
    [pruned] = api.get("changes", kind="prune")["changes"]
    assert pruned["id"] == change_id
    assert pruned["summary"] == "Pruned 1 group (1 row)"
    assert pruned["can_undo"]

    api.call("POST", f"changes/{change_id}/undo")
    undo, pruned, made_key = api.get("changes")["changes"]
    assert undo["undoes"] == change_id
    assert pruned["state"] == "undone"
    assert not pruned["can_undo"]
    assert made_key["kind"] == "api_key"


def test_a_renamed_persona_keeps_its_feedback_and_the_log_has_both_names(operator_api, tomori, ada):
    bot.row(tomori, ada)
    assert operator_api.call("PATCH", f"personas/{tomori.pk}", {"name": "Emi"}).json()["name"] == "Emi"
    assert "[Emi was hugged by Ada." in bot.block(tomori)
    assert Change.objects.filter(summary="Renamed a persona", before="Tomori", after="Emi").count() == 1


def test_a_persona_can_change_its_letter_case_but_not_take_anothers_name(operator_api, server, tomori):
    bot.persona(server, "Émi")
    reply = operator_api.call("PATCH", f"personas/{tomori.pk}", {"name": "éMI"})
    assert failure(reply) == (409, "name_taken", "name")
    assert operator_api.call("PATCH", f"personas/{tomori.pk}", {"name": "TOMORI"}).status_code == 200


def test_a_deleted_personas_feedback_returns_with_its_lineage(operator_api, server, tomori, aoi, ada):
    bot.row(tomori, ada)
    deleted = operator_api.call("DELETE", f"personas/{tomori.pk}").json()
    assert deleted == {"lineage": "4", "kept_rows": 1, "erased_rows": 0}
    assert Persona.objects.get(is_alter=False) == aoi

    heir = operator_api.call("POST", f"servers/{server}/personas", {"name": "Emi", "lineage": "4"}).json()
    assert "was kind" in text_in(operator_api.get(f"personas/{heir['id']}/context")["item"])


def test_what_a_persona_gave_is_erased_only_when_that_is_agreed(operator_api, api, server, tomori, aoi):
    bot.row(tomori, aoi)
    add_rule(server, "approval")
    assert api.gesture(aoi, tomori, reason="new", turn_id="1").json()["outcome"] == "held"

    refusal = operator_api.call("DELETE", f"personas/{aoi.pk}")
    assert failure(refusal) == (409, "gave_feedback", "erase_given")
    assert "has given 2 rows" in refusal.json()["error"]["message"]
    assert bot.reasons() == ["was kind"]

    assert operator_api.call("DELETE", f"personas/{aoi.pk}", erase_given="true").json()["erased_rows"] == 2
    assert bot.reasons() == []
    assert not HeldRow.objects.exists()
    assert Change.objects.latest("pk").summary == "Deleted the persona Aoi and what it had given (2 rows)"


def test_an_undo_cannot_put_a_deleted_personas_feedback_in_a_new_ones_prompt(operator_api, server, ada):
    gone = bot.persona(server, lineage=1)
    bot.row(gone, ada)
    change_id = prune_all(operator_api, gone)
    operator_api.call("DELETE", f"personas/{gone.pk}")
    new = operator_api.call("POST", f"servers/{server}/personas", {"name": "Emi"}).json()
    assert operator_api.call("POST", f"changes/{change_id}/undo").json()["restored"] == 1
    assert operator_api.get(f"personas/{new['id']}/context") == {"item": None}


def test_the_services_refuse_a_manager(server, tomori, ada):
    manager = Author("A key", Source.API)
    persona = bot.lineage(tomori).persona
    attempts = [
        lambda: setup.ensure_server("new", None, manager),
        lambda: setup.add_server("New", "", manager),
        lambda: setup.ensure_persona(server, "Emi", None, manager),
        lambda: setup.rename_persona(server, persona, "Emi", manager),
        lambda: setup.delete_persona(server, persona, manager, erase_given=True),
        lambda: setup.erase_member(ada.user_disc_id, manager),
    ]
    for attempt in attempts:
        with pytest.raises(Forbidden):
            attempt()


def test_the_text_is_the_block_and_is_sent_again_only_when_it_changes(api, tomori, ada):
    path = f"personas/{tomori.pk}/context.txt"
    empty = api.call("GET", path)
    assert empty.text == ""
    assert api.call("GET", path, headers={"If-None-Match": empty["ETag"]}).status_code == 304

    bot.row(tomori, ada, "やさしい <b>")
    changed = api.call("GET", path, headers={"If-None-Match": empty["ETag"]})
    assert changed.text == bot.block(tomori)
    assert changed["Content-Type"] == "text/plain; charset=utf-8"


def test_the_etag_of_a_compressed_answer_matches_too(api, tomori, ada):
    bot.rows(tomori, ada, [f"reason {number}" for number in range(10)])
    path = f"personas/{tomori.pk}/context.txt"
    zipped = api.call("GET", path, headers={"Accept-Encoding": "gzip"})
    assert zipped["Content-Encoding"] == "gzip"
    assert api.call("GET", path, headers={"If-None-Match": zipped["ETag"]}).status_code == 304


def test_every_route_given_a_name_for_an_id_says_where_the_ids_are_listed(operator_api):
    well_formed = dict.fromkeys(["persona_id", "group_id", "change_id", "rule_id", "server_id"], "1")
    checked = set()
    for method, path, _description in all_operations():
        for name in well_formed:
            if f"{{{name}}}" in path:
                reply = operator_api.call(
                    method,
                    path.format(type="reward", lesson_id="reward-0", **well_formed | {name: "Emi K"}),
                    {},
                )
                assert failure(reply) == (422, "invalid", name)
                assert "lists the ids." in reply.json()["error"]["message"]
                checked.add(name)
    assert len(checked) == 5


@pytest.mark.parametrize(("persona_id", "advice"), [("Emi", "not its name"), (1, "in quotes")])
def test_a_mistaken_id_in_a_body_is_explained(api, ada, persona_id, advice):
    reply = api.gesture(ada, {"persona_id": persona_id})
    assert failure(reply) == (422, "invalid", "target.persona_id")
    assert advice in reply.json()["error"]["message"]
