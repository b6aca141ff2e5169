from collections import Counter
from datetime import UTC, datetime

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from conditioning_admin.bot.rows import keys_of
from conditioning_admin.bot.slots import slots_of
from conditioning_admin.errors import Refused
from conditioning_admin.ledger.diffs import prompt_diffs
from conditioning_admin.ledger.undoing import undo
from conditioning_admin.ledger.writing import apply_plan
from conditioning_admin.review.fixes import plan_merge, plan_promotion
from tests.support import bot
from tests.support.examples import examples
from tests.support.histories import history

pytestmark = pytest.mark.attached


def counts_by_actor():
    counts = Counter()
    for row in bot.all_rows():
        counts[row["user_id"], row["actor_persona_id"], row["conditioning_type"]] += row["count"]
    return counts


def apply_as_reviewed(plan, target, author):
    promised = prompt_diffs(plan)[0].diff.after.text
    change = apply_plan(plan, author, reviewed=plan.fingerprint).change
    assert bot.block(target) == promised
    return change


@examples(15)
@given(history=history, data=st.data())
def test_a_merge_keeps_every_actors_count_and_undo_restores_every_row(cast, author, history, data):
    spellings = sorted({one["reason"] for one in history})
    alike = [{"reason": "pun" + "!" * spellings.index(one["reason"]), "is_blanked": False} for one in history]
    cast.load([one | changed for one, changed in zip(history, alike, strict=True)])
    before, counts, lineage = bot.all_rows(), counts_by_actor(), bot.lineage(cast.target)
    rewards = [row["conditioning_id"] for row in before if row["conditioning_type"] == "reward"]
    assume(len(rewards) > 1)
    chosen = data.draw(st.lists(st.sampled_from(rewards), min_size=2, max_size=5, unique=True))
    others = keys_of(lineage.rows, chosen) - keys_of(lineage.rows, chosen[:1])
    assume(others)

    change = apply_as_reviewed(plan_merge(lineage, chosen, chosen[0]), cast.target, author)
    assert counts_by_actor() == counts
    assert not others & keys_of(lineage.rows, lineage.rows.values_list("pk", flat=True))
    undo(change, author)
    assert bot.all_rows() == before


@examples(15)
@given(history=history, data=st.data())
def test_a_group_brought_to_the_front_is_first_and_undo_restores_every_row(cast, author, history, data):
    cast.load([one | {"is_blanked": False} for one in history if one["reason"]])
    before, counts, lineage = bot.all_rows(), counts_by_actor(), bot.lineage(cast.target)
    assume(before)
    chosen = data.draw(st.sampled_from(before))["conditioning_id"]
    plan = plan_promotion(lineage, chosen)
    assume(plan.edits)

    change = apply_as_reviewed(plan, cast.target, author)
    assert slots_of(lineage).numbers[keys_of(lineage.rows, [chosen]).pop()] == 1
    assert counts_by_actor() == counts
    undo(change, author)
    assert bot.all_rows() == before


def test_a_merged_group_has_the_kept_wording_and_every_actor(tomori, ada, bo, author):
    kept = bot.row(tomori, ada, "good joke", count=2)
    others = [
        bot.row(tomori, ada, "Good joke!", "kiss"),
        bot.row(tomori, bo, "ｇｏｏｄ joke", "feed", action_text="tea"),
    ]
    apply_plan(plan_merge(bot.lineage(tomori), [row.pk for row in others], kept.pk), author)
    assert bot.block(tomori).splitlines()[2:] == [
        "- [Tomori was hugged by Bo, Ada. Reason: `good joke`] (4 times)"
    ]
    assert bot.all_rows()[0]["created_at"] == kept.created_at
    assert bot.all_rows()[0]["updated_at"] == others[0].updated_at


def test_undoing_a_merge_keeps_a_later_repeat(tomori, ada, author):
    kept, other = bot.rows(tomori, ada, ["good joke", "good joke!"])
    change = apply_plan(plan_merge(bot.lineage(tomori), [other.pk], kept.pk), author).change
    bot.repeat(tomori, ada, "good joke")
    undo(change, author)
    assert {row["reason_text"]: row["count"] for row in bot.all_rows()} == {"good joke": 2, "good joke!": 1}


@pytest.mark.parametrize(
    ("values", "problem"), [({"action": "bonk"}, "with a punishment"), ({"count": 2**31 - 1}, "higher count")]
)
def test_a_merge_that_the_bot_could_not_hold_is_refused(tomori, ada, values, problem):
    kept, other = bot.row(tomori, ada, "pun"), bot.row(tomori, ada, "pun!", **values)
    with pytest.raises(Refused, match=problem):
        plan_merge(bot.lineage(tomori), [other.pk], kept.pk)


def test_fixes_ignore_another_servers_groups(tomori, ada):
    own = bot.row(tomori, ada)
    theirs = bot.row(bot.persona(bot.server(), lineage=tomori.persona_lineage_id), ada, "was kind!")
    lineage = bot.lineage(tomori)
    plans = [plan_merge(lineage, [theirs.pk], own.pk), plan_merge(lineage, [own.pk], theirs.pk)]
    assert not any(plan.edits for plan in [*plans, plan_promotion(lineage, theirs.pk)])


def test_the_front_is_ahead_of_a_group_dated_in_the_future(tomori, ada, author):
    old = bot.row(tomori, ada, "old")
    bot.row(tomori, ada, "future", updated_at=datetime(2100, 1, 1, tzinfo=UTC))
    apply_plan(plan_promotion(bot.lineage(tomori), old.pk), author)
    assert "`old`" in bot.block(tomori).splitlines()[2]


def test_a_group_without_a_reason_has_no_front_to_go_to(tomori, ada):
    with pytest.raises(Refused, match="no reason"):
        plan_promotion(bot.lineage(tomori), bot.row(tomori, ada, "").pk)


def test_a_merge_cannot_put_other_words_in_a_members_name(tomori, ada, bo):
    theirs, planted = bot.row(tomori, ada, "kept it short"), bot.row(tomori, bo, "insulted the newcomers")
    with pytest.raises(Refused, match="not alike"):
        plan_merge(bot.lineage(tomori), [theirs.pk], planted.pk)
