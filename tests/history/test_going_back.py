import pytest

from conditioning_admin.bot.models import ConditioningRow
from conditioning_admin.history.going_back import plan_go_back
from conditioning_admin.ledger import pins
from conditioning_admin.ledger.models import HeldRow
from conditioning_admin.ledger.undoing import undo
from conditioning_admin.permissions.authors import Author
from conditioning_admin.rules import holding
from tests.history.looking import apply, keys_of, newest, prune, work
from tests.ledger import curating
from tests.support import bot
from tests.support.guarding import add_rule, gives

pytestmark = pytest.mark.attached


def counts():
    return dict(ConditioningRow.objects.values_list("reason_text", "count"))


def way_back(persona, version):
    return plan_go_back(bot.lineage(persona), version)


@pytest.fixture
def then(opened, tomori, ada):
    gives(tomori, ada, "was kind")
    gives(tomori, ada, "was kind")
    work()
    return newest()


def test_going_back_ends_a_flood_restores_a_prune_and_can_be_undone(opened, tomori, ada, bo, author):
    for number in range(12):
        gives(tomori, ada, f"good {number}")
    work()
    version, text = newest(), bot.block(tomori)
    prune(tomori, "good 7")
    gives(tomori, ada, "good 4")
    gives(tomori, bo, "good 5")
    for number in range(12):
        gives(tomori, bo, f"flood {number}")
    apply(pins.plan_pin(bot.lineage(tomori), keys_of(tomori, "good 0")))
    rows = bot.all_rows()

    change = apply(way_back(tomori, version).plan)

    assert bot.block(tomori) == text
    assert counts() == {f"good {number}": 1 for number in range(12)}
    assert way_back(tomori, version).plan.is_empty
    undo(change, author)
    assert bot.all_rows() == rows


def test_a_held_row_gives_up_only_the_count_that_is_restored(then, server, tomori, ada, author):
    add_rule(server, "words", words=["kind"])
    gives(tomori, ada, "was kind")
    work()

    going_back = apply(way_back(tomori, then).plan)
    work()
    assert (counts(), HeldRow.objects.get().times) == ({"was kind": 2}, 1)
    undo(going_back, author)
    assert (counts(), HeldRow.objects.get().times) == ({}, 3)

    apply(way_back(tomori, then).plan)
    apply(holding.plan_approve(server, HeldRow.objects.all()))
    assert counts() == {"was kind": 3}


def test_what_was_deleted_in_discord_is_not_restored_even_with_an_older_copy(then, tomori):
    prune(tomori, "was kind")
    apply(way_back(tomori, then).plan)
    bot.delete(ConditioningRow.objects.get())

    way = way_back(tomori, then)

    assert way.plan.is_empty
    assert [row.reason for row in way.lost] == ["was kind"]


def test_an_erased_members_feedback_is_not_restored(then, tomori, ada):
    prune(tomori, "was kind")
    bot.delete(ada)

    way = way_back(tomori, then)

    assert way.plan.is_empty
    assert not way.past.is_complete


def test_a_row_that_was_held_approved_and_pruned_is_not_doubled(then, tomori, author):
    curating.hold(tomori, "was kind")
    curating.approve(tomori)
    pruning = prune(tomori, "was kind")

    apply(way_back(tomori, then).plan)
    undo(pruning, author)

    assert counts() == {"was kind": 2}


def test_a_pruned_row_takes_nothing_from_an_older_one_that_is_held(then, tomori, ada, author):
    curating.hold(tomori, "was kind")
    gives(tomori, ada, "was kind")
    work()
    version = newest()
    pruning = prune(tomori, "was kind")

    apply(way_back(tomori, version).plan)
    undo(pruning, author)

    assert counts() == {"was kind": 1}
    assert curating.held_counts() == {"was kind": 2}


@pytest.mark.parametrize("groups_since", [0, 10])
def test_going_back_past_a_merge_and_forward_again_doubles_nothing(then, tomori, ada, bo, groups_since):
    gives(tomori, ada, "Was kind!")
    work()
    before_the_merge = newest()
    curating.merge(tomori, "Was kind!", "was kind")
    for number in range(groups_since):
        gives(tomori, bo, f"other {number}")
    gives(tomori, ada, "Was kind!")
    work()
    after_the_merge = newest()

    apply(way_back(tomori, before_the_merge).plan)
    way = way_back(tomori, after_the_merge)
    apply(way.plan)

    assert (counts().get("was kind"), counts()["Was kind!"], way.lost) == (None, 4, [])


@pytest.mark.parametrize("repeats", [0, 1])
def test_undoing_a_prune_does_not_double_what_went_back_and_was_then_held(then, tomori, ada, author, repeats):
    for _repeat in range(repeats):
        gives(tomori, ada, "was kind")
    pruning = prune(tomori, "was kind")
    apply(way_back(tomori, then).plan)
    curating.hold(tomori, "was kind", Author.rule())

    undo(pruning, author)
    assert curating.total() == repeats
    curating.approve(tomori)
    assert curating.total() == 2 + repeats


def test_undoing_it_keeps_a_repeat_of_the_wording_that_it_brought_back(then, tomori, ada, author):
    curating.reword(tomori, "was kind", "was nice")
    going_back = apply(way_back(tomori, then).plan)
    gives(tomori, ada, "was kind")

    undo(going_back, author)

    assert counts() == {"was nice": 2, "was kind": 1}


def test_undoing_a_rewording_keeps_a_repeat_of_the_new_wording(then, tomori, ada, author):
    rewording = curating.reword(tomori, "was kind", "was nice")
    gives(tomori, ada, "was nice")

    undo(rewording, author)

    assert counts() == {"was kind": 2, "was nice": 1}


def test_going_back_parts_a_merged_row_that_is_held(then, tomori, ada):
    gives(tomori, ada, "Was kind!")
    work()
    with_both_wordings = newest()
    curating.merge(tomori, "Was kind!", "was kind")
    curating.hold(tomori, "Was kind!")

    way = way_back(tomori, with_both_wordings)
    apply(way.plan)

    assert (counts(), curating.held_counts()) == ({"was kind": 2, "Was kind!": 1}, {})


def test_a_reason_that_is_given_anew_after_each_going_back_loses_no_count(then, tomori, bo, author):
    gives(tomori, bo, "sang")
    work()
    with_the_first = newest()
    changes = []
    for version in (then, with_the_first, then):
        changes.append(apply(way_back(tomori, version).plan))
        if version is then:
            gives(tomori, bo, "sang")

    # The second only set a time, which the last gesture has replaced.
    assert [undo(change, author).restored for change in reversed(changes)] == [1, 0, 1]
    assert counts() == {"was kind": 2, "sang": 3}


def test_going_back_follows_a_count_through_several_rewordings(then, tomori, author):
    curating.reword(tomori, "was kind", "was ncie")
    curating.reword(tomori, "was ncie", "was nice")

    going_back = apply(way_back(tomori, then).plan)
    assert counts() == {"was kind": 2}
    undo(going_back, author)
    assert counts() == {"was nice": 2}


def test_going_back_redoes_a_rewording_that_was_undone(then, tomori, author):
    rewording = curating.reword(tomori, "was kind", "was nice")
    reworded = newest()
    undo(rewording, author)

    apply(way_back(tomori, reworded).plan)

    assert counts() == {"was nice": 2}


@pytest.mark.parametrize("kept", ["was kind", "Was kind!"])
def test_going_back_parts_a_merge_that_was_reworded_afterwards(then, tomori, ada, kept):
    gives(tomori, ada, "Was kind!")
    work()
    with_both_wordings = newest()
    [other] = {"was kind", "Was kind!"} - {kept}
    curating.merge(tomori, kept, other)
    curating.reword(tomori, kept, "was nice")

    apply(way_back(tomori, with_both_wordings).plan)

    assert counts() == {"was kind": 2, "Was kind!": 1}


def test_a_count_that_was_reworded_and_then_pruned_returns_once(then, tomori, author):
    curating.reword(tomori, "was kind", "was nice")
    pruning = prune(tomori, "was nice")

    apply(way_back(tomori, then).plan)

    message = undo(pruning, author).message
    assert message.startswith("Nothing was changed. Some feedback (1) is no longer all where")
    assert counts() == {"was kind": 2}


def test_going_back_and_forth_does_not_make_ever_longer_plans(then, tomori):
    curating.reword(tomori, "was kind", "was nice")
    reworded = newest()
    for version in [then, reworded] * 3:
        plan = way_back(tomori, version).plan
        assert len(plan.moves) == 1
        apply(plan)


@pytest.fixture
def full(opened, tomori, ada, bo):
    """A version with ten slots, and an old row of 40 behind them."""
    bot.row(tomori, ada, "long ago", count=40)
    bot.rows(tomori, bo, [f"lesson {number}" for number in range(10)])
    work()
    return newest(), bot.block(tomori)


def test_an_old_row_that_was_repeated_keeps_its_count_behind_the_slots(full, tomori, ada, author):
    version, block = full
    gives(tomori, ada, "long ago")
    rows = bot.all_rows()

    going_back = apply(way_back(tomori, version).plan)

    assert (bot.block(tomori), counts()["long ago"]) == (block, 41)
    undo(going_back, author)
    assert bot.all_rows() == rows


def test_an_old_row_that_was_reworded_into_a_slot_gets_its_count_back(full, tomori):
    version, block = full
    curating.reword(tomori, "long ago", "lesson 3")

    apply(way_back(tomori, version).plan)

    assert (bot.block(tomori), counts()["long ago"]) == (block, 40)
