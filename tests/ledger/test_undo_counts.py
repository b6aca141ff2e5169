"""Undo after an import, or another manager's change. Each starts from 7, and must end there."""

from contextlib import suppress

import pytest

from conditioning_admin.errors import Refused
from conditioning_admin.feedback import plans
from conditioning_admin.feedback.plans import plan_copy
from conditioning_admin.ledger.book import Plan, Stale
from conditioning_admin.ledger.models import Change, Kind
from conditioning_admin.ledger.moves import Move
from conditioning_admin.ledger.undoing import plan_undo, undo
from conditioning_admin.permissions.authors import Author
from conditioning_admin.prompt.rows import MAX_COUNT
from tests.ledger import curating
from tests.support import bot
from tests.transfer.moving import exported, imported

pytestmark = pytest.mark.both_modes

JOKES = {"good joke": 3, "Good joke!": 4}


@pytest.fixture(autouse=True)
def jokes(tomori, ada):
    for reason, count in JOKES.items():
        bot.row(tomori, ada, reason, count=count)


def test_a_hold_can_be_undone_though_an_earlier_discard_of_its_row_was(tomori, author):
    changes = [curating.hold(tomori), curating.discard(tomori)]
    for change in reversed(changes):
        undo(change, author)
    assert undo(curating.hold(tomori), author).message == "Undone."
    assert curating.counts() == JOKES


def test_a_rewording_back_can_be_undone_though_an_earlier_prune_of_its_row_was(tomori, author):
    undo(curating.prune(tomori, "good joke"), author)
    changes = [curating.reword(tomori, "good joke", "fine"), curating.reword(tomori, "fine", "good joke")]
    for change in reversed(changes):
        assert undo(change, author).message == "Undone."
    assert curating.counts() == JOKES


def test_a_gesture_that_the_export_lacks_comes_back_with_the_prunes_undo(server, tomori, ada, author):
    file = exported(server)
    bot.repeat(tomori, ada, "good joke")
    pruned = curating.prune(tomori, *JOKES)
    imported(server, file)
    undo(pruned, author)
    assert curating.total() == 8


@pytest.mark.commits
def test_overlapping_changes_from_several_managers_conserve_the_count(tomori, author):
    def attempt(action):
        def run():
            with suppress(Refused):
                action()

        return run

    for _ in range(6):
        merge = curating.merge(tomori, *JOKES)
        bot.in_threads(
            attempt(lambda merge=merge: undo(merge, author)),
            attempt(lambda: curating.prune(tomori, "good joke")),
            attempt(lambda: curating.hold(tomori, "good joke")),
            attempt(lambda: curating.pin(tomori, "good joke")),
        )
        for change in Change.objects.exclude(kind=Kind.UNDO).filter(pk__gte=merge.pk).order_by("-pk"):
            undo(change, author)
        assert curating.counts() == JOKES
        assert curating.held_counts() == {}


def test_if_a_rule_holds_the_merged_row_nothing_returns_beside_it(tomori, author):
    merge = curating.merge(tomori, *JOKES)
    curating.hold(tomori, author=Author.rule())
    undo(merge, author)
    assert curating.counts() == {}
    assert curating.held_counts() == {"good joke": 7}


def test_teaching_a_row_at_the_highest_count_is_refused(tomori, ada):
    bot.row(tomori, ada, "was kind", count=MAX_COUNT)
    with pytest.raises(Refused, match="highest count"):
        curating.teach(tomori, ada, "was kind")


@pytest.mark.parametrize("other", [{"reason": "Good Joke"}, {"food": "tea"}, {"times": 9}])
def test_the_fingerprint_covers_what_will_be_written(server, tomori, other):
    [row] = curating.rows(tomori, "good joke")
    one = Plan(server, Kind.EDIT, "", [Move.of(row, row._replace(times=5))])
    another = Plan(server, Kind.EDIT, "", [Move.of(row, row._replace(times=5)._replace(**other))])
    assert one.fingerprint != another.fingerprint


def test_a_plan_made_again_later_has_the_same_fingerprint(tomori, aoi):
    keys = curating.keys(tomori, "good joke")
    first, second = (plan_copy(bot.lineage(tomori), keys, bot.lineage(aoi)) for _ in range(2))
    assert first.fingerprint == second.fingerprint


def test_an_undo_is_refused_if_it_would_differ_from_its_confirmation(tomori, ada, author):
    pruned = curating.prune(tomori, "good joke")
    shown = plan_undo(pruned)
    bot.repeat(tomori, ada, "good joke")
    with pytest.raises(Stale):
        undo(pruned, author, reviewed=shown.fingerprint)
    undo(pruned, author, reviewed=plan_undo(pruned).fingerprint)
    assert curating.total() == 8


@pytest.mark.commits
def test_an_id_that_now_belongs_to_another_server_is_not_pruned(tomori, ada):
    plan = plans.plan_prune(bot.lineage(tomori).server, curating.keys(tomori, "good joke"))
    stranger = bot.persona(bot.server(), lineage=tomori.persona_lineage_id)
    saved = curating.backup()
    saved[0].server_id = stranger.server_id
    curating.restore(saved)
    with pytest.raises(Stale):
        curating.applied(plan)
    assert curating.total() == 7
