"""Undo after an import, a backup, or another manager's change. Each starts from 7, and must end there."""

import subprocess
from contextlib import suppress
from unittest.mock import patch

import pytest

from conditioning_admin.errors import Refused
from conditioning_admin.guard.moves import Edit
from conditioning_admin.models.bot import ConditioningRow
from conditioning_admin.models.changes import Change, Kind
from conditioning_admin.prompt.rows import MAX_COUNT
from conditioning_admin.services import fixes
from conditioning_admin.services.changes import undoing
from conditioning_admin.services.changes.authors import Author
from conditioning_admin.services.changes.plans import Plan, Stale
from conditioning_admin.services.changes.undoing import plan_undo, undo
from tests.services import curating
from tests.support import bot
from tests.support.cluster import find_binaries
from tests.transfer.moving import exported, imported

JOKES = {"good joke": 3, "Good joke!": 4}


@pytest.fixture(autouse=True)
def jokes(tomori, ada):
    for reason, count in JOKES.items():
        bot.row(tomori, ada, reason, count=count)


@pytest.mark.parametrize("prune_first", [True, False])
def test_a_prune_and_the_import_of_its_export_can_both_be_undone(server, tomori, author, prune_first):
    file = exported(server)
    changes = [curating.prune(tomori, *JOKES), imported(server, file).change]
    for change in changes if prune_first else reversed(changes):
        undo(change, author)
    assert curating.counts() == JOKES


def test_undoing_that_import_says_why_its_rows_stay(server, tomori, author):
    file, pruned = exported(server), curating.prune(tomori, *JOKES)
    change = imported(server, file).change
    undo(pruned, author)
    assert undo(change, author).message == (
        "Nothing was changed. 2 rows stay, because the change that had removed them has been undone too."
    )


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


def test_a_merge_waits_for_the_import_that_brought_its_rows_back(server, tomori, author):
    file, merge = exported(server), curating.merge(tomori, *JOKES)
    change = imported(server, file).change
    with pytest.raises(Refused, match=f"Change {change.pk} .* has brought these rows back"):
        undo(merge, author)


@pytest.mark.parametrize("repeats", [0, 4, 5])
def test_a_merge_that_a_backup_took_back_is_not_undone_again(tomori, ada, author, repeats):
    saved = curating.backup()
    merge = curating.merge(tomori, *JOKES)
    curating.restore(saved)
    for _ in range(repeats):
        bot.repeat(tomori, ada, "good joke")
    assert "2 rows were as before already" in undo(merge, author).message
    assert curating.total() == 7 + repeats


@pytest.fixture
def pg_dump(cluster, tmp_path):
    """Dumps the bot's database, and gives a function that restores it."""
    file = tmp_path / "dump.sql"

    def dump():
        subprocess.run([find_binaries() / "pg_dump", "--clean", "-f", file, cluster.url()], check=True)

    def restore():
        command = [find_binaries() / "psql", "-q", "-v", "ON_ERROR_STOP=1", "-f", file, cluster.url()]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)

    return dump, restore


@pytest.mark.attached
def test_after_a_real_restore_an_undo_takes_only_what_it_is_sure_of(tomori, ada, bo, author, pg_dump):
    dump, restore = pg_dump
    bot.row(tomori, bo, "was kind")
    in_the_dump = curating.teach(tomori, bo, "helped")
    dump()
    merge, taught = curating.merge(tomori, *JOKES), curating.teach(tomori, bo, "was kind")
    restore()
    bot.repeat(tomori, bo, "was kind")
    assert "restored from a backup that may lack this change" in undo(taught, author).message
    undo(merge, author)
    undo(in_the_dump, author)
    assert curating.counts() == JOKES | {"was kind": 2}


def test_a_prune_that_slips_in_before_the_merges_undo_writes_is_noticed(tomori, author):
    merge = curating.merge(tomori, *JOKES)
    check, pruned = undoing._check, []

    def check_then_prune(change):
        check(change)
        pruned.append(curating.prune(tomori, "good joke"))

    with (
        patch.object(undoing, "_check", check_then_prune),
        pytest.raises(Refused, match="Undo that one first"),
    ):
        undo(merge, author)
    undo(pruned[0], author)
    assert curating.total() == 7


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


def test_if_the_merged_row_was_deleted_in_discord_only_the_other_wording_returns(tomori, author):
    merge = curating.merge(tomori, *JOKES)
    bot.table(ConditioningRow).all().delete()
    assert "deleted in Discord" in undo(merge, author).message
    assert curating.counts() == {"Good joke!": 4}


def test_if_a_rule_holds_the_merged_row_nothing_returns_beside_it(tomori, author):
    merge = curating.merge(tomori, *JOKES)
    curating.hold(tomori, author=Author.rule())
    undo(merge, author)
    assert curating.counts() == {}
    assert curating.held_counts() == {"good joke": 7}


def test_undoing_a_prune_and_then_a_lesson_leaves_the_old_wording_and_slot(tomori, ada, author):
    rows = bot.all_rows()
    changes = [curating.prune(tomori, "good joke"), curating.teach(tomori, ada, "GOOD joke")]
    for change in changes:
        undo(change, author)
    assert bot.all_rows() == rows


def test_teaching_a_row_at_the_highest_count_is_refused(tomori, ada):
    bot.row(tomori, ada, "was kind", count=MAX_COUNT)
    with pytest.raises(Refused, match="highest count"):
        curating.teach(tomori, ada, "was kind")


@pytest.mark.parametrize("other", [{"reason": "Good Joke"}, {"food": "tea"}, {"times": 9}])
def test_the_fingerprint_covers_what_will_be_written(server, tomori, other):
    [row] = curating.rows(tomori, "good joke")
    one = Plan(server, Kind.EDIT, "", [Edit(row, row._replace(times=5))])
    another = Plan(server, Kind.EDIT, "", [Edit(row, row._replace(times=5)._replace(**other))])
    assert one.fingerprint != another.fingerprint


def test_a_plan_made_again_later_has_the_same_fingerprint(tomori):
    lineage, [row] = bot.lineage(tomori), curating.rows(tomori, "good joke")
    first, second = (fixes.plan_promotion(lineage, row.id) for _ in range(2))
    assert first.fingerprint == second.fingerprint


def test_an_undo_is_refused_if_it_would_differ_from_its_confirmation(tomori, ada, author):
    pruned = curating.prune(tomori, "good joke")
    shown = plan_undo(pruned)
    bot.repeat(tomori, ada, "good joke")
    with pytest.raises(Stale):
        undo(pruned, author, reviewed=shown.fingerprint)
    undo(pruned, author, reviewed=plan_undo(pruned).fingerprint)
    assert curating.total() == 8


def test_an_id_that_now_belongs_to_another_server_is_not_pruned(tomori, ada):
    plan = curating.pruning.plan_prune(bot.lineage(tomori).server, curating.keys(tomori, "good joke"))
    stranger = bot.persona(bot.server(), lineage=tomori.persona_lineage_id)
    saved = curating.backup()
    saved[0].server_id = stranger.server_id
    curating.restore(saved)
    with pytest.raises(Stale):
        curating.applied(plan)
    assert curating.total() == 7
