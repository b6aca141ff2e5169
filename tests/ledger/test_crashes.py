"""Whatever fails and when, each row is in the bot's table or restorable, never both, as the log says."""

import io
import sqlite3
from collections import Counter
from contextlib import suppress

import pytest
from django import db
from django.core.management import CommandError, call_command
from django.db import connections

from conditioning_admin.ledger.log import State, progress_of
from conditioning_admin.ledger.models import Batch, Change, Kind, SavedMove
from conditioning_admin.ledger.queries import still_open
from conditioning_admin.ledger.settling import settle
from conditioning_admin.ledger.undoing import undo
from conditioning_admin.permissions.authors import Author
from tests.ledger import curating
from tests.support import bot
from tests.support.faults import STEPS, fault_at, killing

pytestmark = pytest.mark.attached


def cut_bot_connection(cluster):
    pid = connections["bot"].connection.info.backend_pid
    with cluster.connect() as connection:
        connection.execute("SELECT pg_terminate_backend(%s, 5000)", [pid])


def cut_own_connection(cluster):
    connections["default"].ensure_connection()  # The first batch may not have used it yet.
    connections["default"].connection.rollback()  # As a server does when it loses a client.
    connections["default"].connection.close()


def crash_postgresql(cluster):
    cluster.stop("immediate")
    cluster.start()


@pytest.fixture(scope="module")
def kill_at():
    with killing() as kill_at:
        yield kill_at


@pytest.fixture
def run_with(cluster, kill_at):
    def run_with(fault, step, batch, command):
        if fault == "kill":
            kill_at(step, batch, command)
            bot.wait_until_idle()
        else:
            with (
                fault_at(step, batch, lambda: fault(cluster)),
                suppress(db.Error, sqlite3.Error, CommandError),
            ):
                call_command(*command, stdout=io.StringIO())
        connections.close_all()

    return run_with


def restorable_ids():
    pruned = SavedMove.objects.filter(batch__change__kind=Kind.PRUNE)
    return list(still_open(pruned).values_list("row_id", flat=True))


FAULTS = [
    *((fault, batch) for fault in (cut_bot_connection, cut_own_connection) for batch in (1, 2)),
    ("kill", 2),
    (crash_postgresql, 2),
]


@pytest.mark.parametrize("step", STEPS)
@pytest.mark.parametrize(("fault", "batch"), FAULTS)
@pytest.mark.parametrize("during", ["prune", "undo"])
def test_no_row_is_lost_or_doubled(run_with, server, tomori, ada, author, during, fault, batch, step):
    bot.rows(tomori, ada, "abcde", count=3)
    original = bot.all_rows()
    command = ["prune", "--server", server.server_disc_id, "--persona", "Tomori", "--all"]
    if during == "undo":
        call_command(*command, stdout=io.StringIO())
        command = ["undo", str(Change.objects.get().pk)]

    run_with(fault, step, batch, command)
    settle()

    in_table = [row["conditioning_id"] for row in bot.all_rows()]
    assert sorted(in_table + restorable_ids()) == [row["conditioning_id"] for row in original]
    assert not Batch.objects.filter(pending=True).exists()
    if prune := Change.objects.filter(kind=Kind.PRUNE).first():
        log = {one.change.kind: one for one in progress_of(list(Change.objects.all()))}
        assert log[Kind.PRUNE].written - log[Kind.PRUNE].undone == 5 - len(in_table)
        assert all(one.written == 5 for one in log.values() if one.state == State.DONE)
        if log[Kind.PRUNE].can_undo:
            undo(prune, author)
    assert bot.all_rows() == original


@pytest.mark.parametrize(("step", "left"), [("recorded", 5), ("committed", 3)])
def test_a_reused_transaction_id_is_not_believed(cluster, run_with, server, tomori, ada, step, left):
    bot.rows(tomori, ada, "abcde")
    run_with("kill", step, 1, ["prune", "--server", server.server_disc_id, "--persona", "Tomori", "--all"])
    # After a restart, the id belongs to someone else's transaction, which went the other way.
    with cluster.connect(autocommit=False) as other:
        [(reused,)] = other.execute("SELECT pg_current_xact_id()::text")
        other.commit() if step == "recorded" else other.rollback()
    Batch.objects.update(transaction_id=reused, database_epoch="before the restart")
    settle()
    assert len(bot.all_rows()) == left
    assert len(restorable_ids()) == 5 - left


def test_a_batch_still_in_progress_is_left_alone(cluster, server, tomori, ada):
    bot.rows(tomori, ada, "ab")
    seen = []

    def look():
        settle()
        seen.extend(one.state for one in progress_of(list(Change.objects.all())))

    with fault_at("recorded", 1, lambda: bot.in_threads(look)):
        call_command("prune", server=server.server_disc_id, persona="Tomori", all=True, stdout=io.StringIO())
    assert seen == [State.UNCONFIRMED]
    assert len(restorable_ids()) == 2


@pytest.mark.parametrize("step", STEPS)
@pytest.mark.parametrize("during", ["hold", "approve"])
def test_a_held_count_is_in_one_table_wherever_the_process_dies(tomori, ada, during, step):
    bot.rows(tomori, ada, "abcde", count=3)
    if during == "approve":
        curating.hold(tomori, author=Author.rule())

    def act():
        return (
            curating.approve(tomori) if during == "approve" else curating.hold(tomori, author=Author.rule())
        )

    def die():
        for alias in ("default", "bot"):
            connections[alias].close()
        raise SystemExit

    with fault_at(step, 2, die), pytest.raises(SystemExit):
        act()
    connections.close_all()
    settle()
    assert Counter(curating.counts()) + Counter(curating.held_counts()) == dict.fromkeys("abcde", 3)
    act()
    assert (curating.counts() if during == "approve" else curating.held_counts()) == dict.fromkeys("abcde", 3)
