"""Stories of one member and one reason that once ended with a wrong count."""

from datetime import timedelta

import pytest
from django.utils import timezone

from conditioning_admin.history.going_back import plan_go_back
from conditioning_admin.history.recording import start_history
from conditioning_admin.ledger.models import Change, Pin, SavedMove
from conditioning_admin.ledger.undoing import undo
from conditioning_admin.permissions.authors import Author
from conditioning_admin.worker import sweep
from tests.history.looking import newest, work
from tests.ledger import curating
from tests.support import bot
from tests.support.guarding import gives
from tests.transfer.moving import exported, imported, planned

pytestmark = pytest.mark.both_modes


@pytest.fixture
def give(server, tomori, ada):
    """Gives the version that follows."""
    start_history(server)

    def give(times, reason="kind"):
        for _ in range(times):
            gives(tomori, ada, reason)
        work()
        return newest()

    return give


def go_back(persona, version):
    return curating.applied(plan_go_back(bot.lineage(persona), version).plan)


def everywhere():
    return curating.total() + sum(curating.held_counts().values())


@pytest.mark.parametrize("held", ["kind", "nice"])
def test_prune_go_back_reword_hold_and_undo_all(give, tomori, author, held):
    version = give(3)
    changes = [
        curating.prune(tomori, "kind"),
        go_back(tomori, version),
        curating.reword(tomori, "kind", "nice"),
    ]
    give(1, held)
    curating.hold(tomori, held, Author.rule())
    for change in reversed(changes):
        undo(change, author)
    assert everywhere() == 4


def test_go_back_hold_undo_approve_and_undo_again(give, tomori, author):
    version = give(2)
    give(5)
    going_back = go_back(tomori, version)
    give(1)
    curating.hold(tomori, "kind", Author.rule())
    undo(going_back, author)
    curating.approve(tomori)
    undo(going_back, author)
    assert curating.counts() == {"kind": 8}


def test_what_went_back_and_was_deleted_in_discord_stays_deleted(give, tomori, author):
    version = give(3)
    pruned = curating.prune(tomori, "kind")
    go_back(tomori, version)
    bot.sql("DELETE FROM conditioning_history")
    undo(pruned, author)
    assert everywhere() == 0


def test_an_import_creates_nothing_for_a_count_that_is_under_another_wording(give, server, tomori, author):
    give(3)
    file = exported(server)
    curating.reword(tomori, "kind", "nice")
    pruned = curating.prune(tomori, "nice")
    assert "1 row has been reworded or merged here" in planned(server, file).notes[0]
    imported(server, file)
    undo(pruned, author)
    assert curating.counts() == {"nice": 3}


def test_an_import_skips_what_is_held(give, server, tomori):
    give(3)
    file = exported(server)
    curating.hold(tomori, "kind", Author.rule())
    assert planned(server, file).notes == ["1 row waits in Held, and is skipped."]
    assert imported(server, file).change is None


def test_an_import_knows_of_a_rewording_that_can_no_longer_be_undone(give, server, tomori):
    give(3)
    file = exported(server)
    curating.reword(tomori, "kind", "nice")
    Change.objects.update(created_at=timezone.now() - timedelta(days=400))
    sweep.sweep()
    assert "kind" not in str(list(SavedMove.objects.values_list("rows")))
    imported(server, file)
    assert curating.counts() == {"nice": 3}


def test_two_corrections_of_a_food_undone_oldest_first_end_as_it_began(tomori, ada, author):
    bot.row(tomori, ada, "good", "feed", action_text="tea")
    first = curating.reword(tomori, "good", "good", {"tea": "rice"})
    second = curating.reword(tomori, "good", "good", {"rice": "cake"})
    assert undo(first, author).message.startswith("Nothing was changed.")
    for change in (second, first):
        assert undo(change, author).message == "Undone."
    assert [row["action_text"] for row in bot.all_rows()] == ["tea"]


def test_an_undo_that_moves_no_count_leaves_the_pin_for_the_one_that_does(give, server, tomori, author):
    give(3)
    file = exported(server)
    curating.pin(tomori, "kind")
    pruned = curating.prune(tomori, "kind")
    from_the_file = imported(server, file).change
    Pin.objects.all().delete()
    assert undo(pruned, author).message.startswith("Nothing was changed.")
    assert not Pin.objects.exists()
    for change in (from_the_file, pruned):
        undo(change, author)
    assert (curating.counts(), Pin.objects.count()) == ({"kind": 3}, 1)


def test_going_back_keeps_an_old_count_that_was_imported_outside_the_slots(give, server, tomori, ada):
    bot.row(tomori, ada, "old", count=40, updated_at=timezone.now() - timedelta(days=300))
    file = exported(server)
    bot.sql("DELETE FROM conditioning_history")
    for number in range(10):
        give(1, f"newer {number}")
    imported(server, file)
    version, text = give(0), bot.block(tomori)
    give(1, "old")
    go_back(tomori, version)
    assert bot.block(tomori) == text
    assert curating.counts()["old"] >= 40
