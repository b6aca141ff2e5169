import pytest

from conditioning_admin.ledger.diffs import prompt_diffs
from conditioning_admin.ledger.writing import apply_plan
from conditioning_admin.transfer.importing import BadImport
from tests.support import bot
from tests.support.pages import counting_queries
from tests.transfer.moving import exported, imported, planned

pytestmark = pytest.mark.usefixtures("tomori")


def problems(server, data, **choices):
    with pytest.raises(BadImport) as raised:
        planned(server, data, **choices)
    return [(row, field, message.text()) for row, field, message in raised.value.problems]


def test_the_dry_runs_block_is_the_block_after_the_import(server, tomori, bo, least_csv, author):
    bot.rows(tomori, bo, ["older", "reason 11"])
    plan = planned(server, least_csv(*(f"Reason {n}" for n in range(12)))).plan
    (promised,) = prompt_diffs(plan)

    apply_plan(plan, author)

    assert bot.block(tomori) == promised.diff.after.text
    assert "by Ada, Bo. Reason: `Reason 11`] (2 times)" in bot.block(tomori).splitlines()[2]


def test_a_row_that_exists_is_skipped_whatever_its_spelling(server, tomori, ada, least_csv):
    bot.row(tomori, ada, "was kind", count=5)
    before = bot.all_rows()
    found = planned(server, least_csv("WAS  kind"))
    assert found.plan.edits == []
    assert found.notes == ["1 row exists already, and is skipped."]
    assert bot.all_rows() == before


def test_a_row_that_the_bot_adds_after_the_plan_is_left_alone(server, tomori, ada, least_csv, author):
    plan = planned(server, least_csv("WAS KIND", "new")).plan
    bot.repeat(tomori, ada, "was kind")
    assert apply_plan(plan, author).skipped == 1
    assert bot.reasons() == ["new", "was kind"]


def test_a_gesture_typed_twice_counts_twice_with_the_later_text(server, tomori, least_csv):
    imported(server, least_csv("was kind", "Was kind"))
    assert "`Was kind`] (2 times)" in bot.block(tomori)


def test_two_copies_of_an_export_do_not_double_its_counts(server, tomori, ada):
    row = bot.row(tomori, ada, count=3)
    data = exported(server, "csv")
    bot.delete(row)
    imported(server, data * 2)
    assert [row["count"] for row in bot.all_rows()] == [3]


def test_a_chosen_persona_takes_every_row(server, tomori, least_csv):
    nerine = bot.persona(server, "Nerine")
    imported(server, least_csv("was kind", persona="Nobody"), into=bot.lineage(nerine).persona)
    assert "was kind" in bot.block(nerine)
    assert bot.block(tomori) == ""


def test_unknown_names_and_bad_values_are_reported_together_in_row_order(server, least_csv):
    data = (
        least_csv("fine")
        + b"\nLocke,hug,x,900000000000000000123\nTomori,wave,x,1\nTomori,hug,x,1497549923779100000"
    )
    found = problems(server, data)
    assert [problem[:2] for problem in found] == [
        (3, "persona"),
        (3, "actor_id"),
        (4, "action"),
        (5, "actor_id"),
    ]
    assert found[0][2] == "This server has no persona named “Locke”. It has: Tomori."
    assert "no member with the id “900000000000000000123”" in found[1][2]
    assert "a spreadsheet rounded" in found[3][2]


def test_an_export_from_elsewhere_is_not_given_to_a_persona_of_another_name(server, tomori, ada):
    bot.row(tomori, ada)
    elsewhere = bot.server()
    bot.persona(elsewhere, "Locke", lineage=4)
    assert [problem[:2] for problem in problems(elsewhere, exported(server))] == [(1, "persona")]


def test_a_persona_of_another_server_is_an_unknown_actor(server):
    bot.persona(bot.server(), "Locke")
    data = b"persona,action,reason,actor_persona\nTomori,hug,x,Locke"
    assert [problem[:2] for problem in problems(server, data)] == [(2, "actor_persona")]


def test_unknown_actors_can_be_skipped_but_rounded_ids_cannot(server, least_csv):
    found = planned(server, least_csv("fine") + b"\nTomori,hug,x,12345", skip_unknown_actors=True)
    assert len(found.plan.edits) == 1
    assert found.notes == ["Skipped for an unknown actor: row 3."]
    assert problems(server, least_csv() + b"\nTomori,hug,x,1497549923779100000", skip_unknown_actors=True)


@pytest.mark.standalone
def test_another_bots_member_is_found_by_that_bots_own_id(server, tomori):
    bot.user("Kit", "ext:42")
    imported(server, b"persona,action,reason,actor_id\nTomori,thank,helped,42")
    assert "thanked by Kit" in bot.block(tomori)


def test_planning_takes_as_many_queries_for_many_rows_as_for_one(server, least_csv):
    counts = []
    for size in (1, 300):
        with counting_queries() as statements:
            planned(server, least_csv(*range(size)))
        counts.append(len(statements))
    assert counts[0] == counts[1]


def test_an_exported_row_whose_lineage_was_cleared_is_still_the_same_row(server, tomori, ada):
    bot.rows(tomori, ada, ["10/10 joke", "#1 helper"])
    edited = exported(server, "csv").replace(b"Tomori,4,", b"Tomori,,")
    assert planned(server, edited).plan.edits == []


def test_a_stray_quotation_mark_cannot_join_two_rows(server, ada):
    rows = [f"Tomori\thug\t{reason}\t{ada.user_disc_id}" for reason in ('"great joke', 'was 6"')]
    [(row, _, message)] = problems(server, "\n".join(["persona\taction\treason\tactor_id", *rows]).encode())
    assert row == 2
    assert "runs on into the next row" in message


def test_a_reason_edited_in_json_is_not_skipped_in_silence(server, tomori, ada):
    bot.row(tomori, ada, "Old")
    notes = planned(server, exported(server).replace(b'"Old"', b'"New"')).notes
    assert "remove reason_normalized" in notes[-1]


def test_a_feed_with_no_food_is_remarked_on(server, ada):
    file = f"persona,action,reason,actor_id\nTomori,feed,hungry,{ada.user_disc_id}"
    assert planned(server, file.encode()).notes == [
        "The gesture usually has a food, and none is given: row 2."
    ]
