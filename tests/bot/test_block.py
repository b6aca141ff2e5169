from datetime import UTC, datetime, timedelta

import pytest
from django.conf import settings
from django.db import connection
from hypothesis import given
from hypothesis import strategies as st

from conditioning_admin.bot.filters import GroupFilter, group_page
from conditioning_admin.bot.models import ConditioningRow, Server
from conditioning_admin.bot.personas import Lineage, match_name, prompt_personas
from conditioning_admin.bot.rows import read_rows, rows_in_groups, server_rows
from conditioning_admin.bot.slots import leading_groups, slots_of
from conditioning_admin.prompt.bot_rules import Rules
from tests.support import bot, histories
from tests.support.bot import current_block
from tests.support.examples import examples
from tests.support.pages import counting_queries

pytestmark = pytest.mark.both_modes


def test_every_case_from_the_bot_matches_byte_for_byte(db):
    bot.load_cases()
    for case in bot.CASES["expected"]:
        server = Server.objects.get(server_disc_id=case["server"])
        lineage = Lineage.of(server, match_name(prompt_personas(server), case["persona"]))
        found = [current_block(lineage, raw=raw).text or None for raw in (True, False)]
        assert found == [case["raw"], case["text"]], case["case"]


def naive_lines(slots):
    """Reads everything and follows the bot's description, sharing no code with the product."""
    rows = sorted(bot.all_rows(), key=lambda r: (r["updated_at"], r["conditioning_id"]), reverse=True)
    groups = {}
    for row in rows:
        groups.setdefault((row["conditioning_type"], row["action_key"], row["reason_normalized"]), []).append(
            row
        )
    ordered = sorted(
        groups.values(),
        key=lambda g: (g[0]["updated_at"].isoformat(timespec="milliseconds"), sum(r["count"] for r in g)),
        reverse=True,
    )
    return [
        [row["conditioning_id"] for row in group]
        for kind in ("reward", "punish")
        for group in [
            g for g in ordered if g[0]["conditioning_type"] == kind and g[0]["reason_text"].strip()
        ][:slots]
    ]


@examples(20)
@given(history=histories.history, slots=st.sampled_from([1, 2, 10]))
def test_the_block_holds_what_reading_everything_would(cast, settings, history, slots):
    settings.RULES = Rules(slots=slots)
    cast.load(history)
    block = current_block(bot.lineage(cast.target))
    assert [[row.id for row in line.group.rows] for line in block.lines if line.group] == naive_lines(slots)


@examples(8)
@given(history=histories.history, size=st.sampled_from([1, 3, 40]), by_count=st.booleans())
def test_pages_list_every_group_once(cast, history, size, by_count):
    cast.load(history)
    lineage = bot.lineage(cast.target)
    slots, listed, number = slots_of(lineage), [], 0
    while (
        page := group_page(lineage, slots, GroupFilter(by_count=by_count), number := number + 1, size)
    ).groups:
        listed += page.groups
        assert page.has_next == (len(listed) < GroupFilter().count(lineage, slots))
    assert [group.key for group in listed] == [
        tuple(group.values())[:4] for group in GroupFilter(by_count=by_count).groups(lineage, slots)
    ]
    assert sum(group.times for group in listed) == sum(row["count"] for row in bot.all_rows())


def test_a_tie_of_hundreds_in_one_millisecond_goes_by_count(tomori, ada):
    moment = datetime(2026, 5, 1, tzinfo=UTC)
    bot.row(tomori, ada, "often", count=9, updated_at=moment)
    bot.rows(tomori, ada, map(str, range(700)), updated_at=moment + timedelta(microseconds=500))
    assert [g.first.reason for g in slots_of(bot.lineage(tomori)).groups][:3] == ["often", "699", "698"]


def test_a_group_with_many_actors_does_not_hide_the_others(tomori, ada):
    bot.row(tomori, ada, "older")
    crowd = [bot.user() for _ in range(150)]
    bot.table(ConditioningRow).bulk_create(bot.unsaved_row(tomori, one, "popular") for one in crowd)
    assert [(g.first.reason, g.times) for g in slots_of(bot.lineage(tomori)).groups] == [
        ("popular", 150),
        ("older", 1),
    ]


def test_a_row_with_no_time_comes_first_as_in_the_bots_query(tomori, ada):
    bot.row(tomori, ada, "undated", updated_at=None, created_at=None)
    bot.row(tomori, ada, "dated")
    assert [g.first.reason for g in slots_of(bot.lineage(tomori)).groups] == ["undated", "dated"]


@pytest.mark.attached
@pytest.mark.parametrize("other_lineages", [0, 1000])
def test_the_block_reads_a_few_rows_of_a_long_history(tomori, ada, other_lineages):
    bot.rows(tomori, ada, map(str, range(2000)))
    others = [bot.unsaved_row(tomori, ada, persona_lineage_id=-1 - n) for n in range(other_lineages)]
    bot.table(ConditioningRow).bulk_create(others)
    bot.sql("ANALYZE conditioning_history")
    lineage = bot.lineage(tomori)
    with counting_queries() as statements:
        current_block(lineage)
    read = 0
    for statement, parameters in statements:
        [([plan],)] = bot.sql(f"EXPLAIN (ANALYZE, FORMAT JSON) {statement}", parameters)
        read += rows_read(plan["Plan"])
    assert 2 * settings.RULES.slots <= read < 200


def test_many_lineages_take_as_few_statements_as_one(server, tomori, ada):
    personas = [tomori, *(bot.persona(server, f"Alter {number}") for number in range(5))]
    for persona in personas:
        bot.rows(persona, ada, [f"{persona} {number}" for number in range(12)])
    with counting_queries() as for_one:
        leading_groups(server, [tomori.persona_lineage_id])
    with counting_queries() as for_all:
        groups = leading_groups(server, [persona.persona_lineage_id for persona in personas])
    assert len(for_all) == len(for_one)
    for persona in personas:
        newest = [f"{persona} {number}" for number in range(11, 1, -1)]
        assert [group.first.reason for group in groups[persona.persona_lineage_id]] == newest


def test_rows_read_by_group_equal_those_that_the_models_give(server, cast):
    for actor in cast.actors:
        bot.row(cast.target, actor, "100% {kind}", "feed", action_text="tea")
    bot.row(cast.target, cast.twin, "undated", updated_at=None, created_at=None)
    bot.row(bot.persona(bot.server(), lineage=4), cast.actors[0], "undated")
    expected = read_rows(server_rows(server))
    assert sorted(rows_in_groups(server, [row.group_key for row in expected])) == sorted(expected)


def rows_read(node):
    own = node["Actual Rows"] + node.get("Rows Removed by Filter", 0)
    is_history = node.get("Relation Name") == "conditioning_history"
    return own * node["Actual Loops"] * is_history + sum(map(rows_read, node.get("Plans", [])))


@pytest.mark.standalone
def test_sqlite_does_no_more_work_for_the_block_of_a_long_history(tomori, ada):
    def steps_with(reasons):
        for action in ("hug", "kiss", "bonk"):
            bot.rows(tomori, ada, map(str, reasons), action)
        lineage, steps = bot.lineage(tomori), []
        connection.connection.set_progress_handler(lambda: steps.append(1), 100)
        current_block(lineage)
        connection.connection.set_progress_handler(None, 0)
        return len(steps)

    assert steps_with(range(100)) * 1.5 > steps_with(range(100, 1500))
