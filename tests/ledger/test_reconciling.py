"""After a restore of either database, the bot's table wins."""

import subprocess

import pytest
from django.core.management import call_command

from conditioning_admin.errors import Busy
from conditioning_admin.ledger import settling
from conditioning_admin.ledger.models import Change, Kind, Pin
from conditioning_admin.ledger.undoing import undo
from conditioning_admin.permissions.authors import Author
from conditioning_admin.prompt.pinning import has_pin
from tests.deployment.test_backups import Folder, sql
from tests.ledger import curating
from tests.support import bot
from tests.support.cluster import find_binaries
from tests.support.guarding import gives
from tests.support.pages import server_url, text_of

pytestmark = pytest.mark.attached


@pytest.fixture
def restore(cluster, tmp_path, tomori, ada, bo):
    """Dumps a bot with three rows, and gives a function that restores it."""
    bot.rows(tomori, ada, ["pruned", "held", "old wording"], count=3)
    file = tmp_path / "dump.sql"
    subprocess.run(
        [find_binaries() / "pg_dump", "--clean", "--if-exists", "-f", file, cluster.url()], check=True
    )
    command = [find_binaries() / "psql", "-q", "-v", "ON_ERROR_STOP=1", "-f", file, cluster.url()]
    return lambda: subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


@pytest.mark.parametrize("worker_comes_first", [True, False])
def test_the_bots_restore_is_noticed_and_doubles_nothing(
    restore, tomori, bo, author, manager, worker_comes_first
):
    gives(tomori, bo, "given later")
    changes = [curating.prune(tomori, "pruned", "given later"), curating.reword(tomori, "old wording", "new")]
    curating.pin(tomori, "new")
    curating.hold(tomori, "held", Author.rule())
    restore()
    if worker_comes_first:
        call_command("worker", "--once")

    pruned, reworded = (undo(change, author).message for change in changes)
    curating.approve(tomori)

    assert curating.counts() == {"pruned": 3, "held": 3, "old wording": 3, "given later": 1}
    assert not Pin.objects.exists()
    assert (
        pruned == "Partly undone. Some feedback (1) was left alone: a backup has been restored since, "
        "and what the bot has now stands."
    )
    assert reworded.startswith(
        "Nothing was changed. Some feedback (1) was left alone: a backup has been restored"
    )
    [logged] = Change.objects.filter(kind=Kind.RECONCILE)
    assert logged.summary.endswith("since the bot has it: 2 rows. Pins ended: 1")
    assert "Ada" in text_of(manager.get(server_url(tomori.server, f"activity/{logged.pk}/")))


def test_nothing_is_written_or_dropped_while_a_restore_is_under_way(restore, tomori):
    curating.hold(tomori, "held", Author.rule())
    restore()
    bot.sql("DROP INDEX idx_conditioning_history_unique, idx_conditioning_history_persona_actor_unique")
    try:
        with pytest.raises(Busy, match="being restored"):
            curating.prune(tomori, "pruned")
        assert settling.reconcile() == []
    finally:
        restore()
    assert curating.held_counts() == {"held": 3}


def test_a_row_given_after_another_was_held_does_not_contain_it(tomori, ada):
    bot.row(tomori, ada, "a scam", count=3)
    curating.hold(tomori, "a scam", Author.rule())
    gives(tomori, ada, "a scam")
    settling.reconcile_everything()
    assert (curating.counts(), curating.held_counts()) == ({"a scam": 1}, {"a scam": 3})


def test_a_restore_of_only_the_data_is_reconciled_on_request(tomori, ada):
    bot.row(tomori, ada, "a scam", count=3)
    saved = curating.backup()
    curating.hold(tomori, "a scam", Author.rule())
    curating.restore(saved)
    settling.reconcile_everything()
    assert (curating.counts(), curating.held_counts()) == ({"a scam": 3}, {})


def test_restoring_our_backup_neither_doubles_what_was_held_nor_pins_again(cluster, tomori, ada, tmp_path):
    bot.rows(tomori, ada, ["held", "pinned"], count=3)
    curating.hold(tomori, "held", Author.rule())
    curating.pin(tomori, "pinned")
    call_command("backup", tmp_path / "backup.zip")
    curating.approve(tomori)
    curating.unpin(tomori, "pinned")

    fresh = Folder(tmp_path / "fresh")
    fresh.succeeds("restore", tmp_path / "backup.zip", BOT_DATABASE_URL=cluster.dashboard_url())
    fresh.succeeds("worker", "--once", BOT_DATABASE_URL=cluster.dashboard_url())

    for table in ("heldrow", "pin"):
        assert sql(fresh.database, f"SELECT count(*) FROM conditioning_admin_{table}") == [0]
    assert curating.counts() == {"held": 3, "pinned": 3}
    assert not any(map(has_pin, curating.rows(tomori)))
