"""The bot keeps writing while we prune and undo."""

import random
import sqlite3
import threading
from collections import Counter
from contextlib import closing, suppress

import pytest
from django.db import connections

from conditioning_admin.bot.filters import GroupFilter
from conditioning_admin.errors import Busy, Refused
from conditioning_admin.feedback.plans import plan_prune_matching
from conditioning_admin.ledger import tables, writing
from conditioning_admin.ledger.book import PartlyDone, Stale
from conditioning_admin.ledger.models import Change
from conditioning_admin.ledger.tables import ours_then_the_bots
from conditioning_admin.ledger.undoing import undo
from conditioning_admin.ledger.writing import apply_plan
from conditioning_admin.playground import gestures
from tests.api.calls import Api
from tests.support import bot
from tests.support.guarding import add_rule

pytestmark = pytest.mark.attached


def test_a_busy_bot_loses_no_count_and_none_of_its_statements_fails(cluster, tomori, prune, author):
    members = [bot.user() for _ in range(40)]
    taught, done, rounds = Counter(), threading.Event(), []

    def play_the_bot():
        chance = random.Random(7)
        with cluster.connect() as connection:
            while not done.wait(0.002):
                member, reason = chance.choice(members), f"reason {chance.randrange(25)}"
                connection.execute(bot.UPSERT, bot.upsert_values(tomori, member, reason))
                taught[member.pk, reason] += 1
                if len(members) > 10 and chance.random() < 0.03:
                    members.remove(member)
                    connection.execute("DELETE FROM users WHERE user_id = %s", [member.pk])

    def curate():
        try:
            for attempt in range(400):
                with suppress(Stale):
                    if change := prune(tomori, "" if attempt % 2 else f"reason {attempt % 10}"):
                        rounds.append(undo(change, author))
                if len(rounds) == 15:
                    break
        finally:
            done.set()

    bot.in_threads(play_the_bot, curate)
    staying = {member.pk for member in members}
    assert len(rounds) == 15
    assert len(staying) < 40
    assert {(row["user_id"], row["reason_text"]): row["count"] for row in bot.all_rows()} == {
        key: count for key, count in taught.items() if key[0] in staying
    }


def test_a_member_who_is_deleted_just_before_our_locks_is_skipped(
    cluster, tomori, ada, bo, prune, author, monkeypatch
):
    bot.row(tomori, ada, "hers")
    bot.row(tomori, bo, "his")
    change, hold_parents = prune(tomori), tables.hold_parents

    def delete_first(*arguments):
        with cluster.connect() as connection:
            connection.execute("DELETE FROM users WHERE user_id = %s", [ada.pk])
        hold_parents(*arguments)

    monkeypatch.setattr(tables, "hold_parents", delete_first)
    assert undo(change, author).skipped == 1
    assert bot.reasons() == ["his"]


@pytest.mark.parametrize("held", ["conditioning_history", "users"])
def test_we_give_way_rather_than_wait_for_the_bots_lock(
    cluster, tomori, ada, prune, author, monkeypatch, held
):
    monkeypatch.setattr(writing, "_ATTEMPTS", 3)
    bot.row(tomori, ada)
    change = prune(tomori) if held == "users" else None
    with cluster.connect(autocommit=False) as connection:
        connection.execute(f"SELECT 1 FROM {held} FOR UPDATE")
        with pytest.raises(Refused, match="The bot is busy"):
            undo(change, author) if change else prune(tomori)
    assert bot.reasons() == ([] if change else ["was kind"])


def test_waiting_for_another_change_of_ours_is_not_blamed_on_the_bot(
    cluster, server, tomori, ada, prune, monkeypatch
):
    monkeypatch.setattr(writing, "_ATTEMPTS", 1)
    monkeypatch.setattr(gestures, "_PATIENCE_SECONDS", 0)
    bot.row(tomori, ada)
    add_rule(server, "words", words=["scam"])  # Only a gesture that is held waits for its turn.
    with cluster.connect(autocommit=False) as other_change:
        other_change.execute("SELECT pg_advisory_xact_lock(%s, %s)", [tables._OUR_LOCKS, server.pk])
        with pytest.raises(Busy, match="Another change to this server is under way"):
            prune(tomori)
        reply = Api.on(server).gesture(ada, tomori, reason="a scam")
    assert reply.status_code == 503
    assert "Another change to this server is under way" in reply.text
    assert [row["count"] for row in bot.all_rows()] == [1]


def test_a_gesture_does_not_blame_the_bot_for_our_own_database(server, tomori, ada, monkeypatch):
    monkeypatch.setattr(gestures, "_PATIENCE_SECONDS", 0)
    api = Api.on(server)
    ours = connections["default"]
    ours.cursor().execute("PRAGMA busy_timeout = 50")
    with closing(sqlite3.connect(ours.settings_dict["NAME"])) as other_writer:

        def lock_our_database_first():
            other_writer.execute("BEGIN IMMEDIATE")
            return ours_then_the_bots()

        monkeypatch.setattr(gestures, "ours_then_the_bots", lock_our_database_first)
        reply = api.gesture(ada, tomori)
    assert reply.status_code == 503
    assert "own database is busy" in reply.text


def test_a_prune_that_the_bot_stops_part_way_says_how_far_it_got(
    cluster, tomori, ada, bo, author, monkeypatch
):
    monkeypatch.setattr(writing, "_ATTEMPTS", 12)
    monkeypatch.setattr(writing, "_PAUSE_SECONDS", 0)
    reasons = [f"reason {number:03}" for number in range(300)]
    bot.rows(tomori, ada, reasons[:-1])
    bot.row(tomori, bo, reasons[-1])
    plan = plan_prune_matching(bot.lineage(tomori), GroupFilter())
    with cluster.connect(autocommit=False) as connection:
        connection.execute("SELECT 1 FROM conditioning_history WHERE reason_text = 'reason 289' FOR UPDATE")
        with pytest.raises(PartlyDone, match=r"299 of 300\. The bot is busy") as stopped:
            apply_plan(plan, author)
    assert bot.reasons() == ["reason 289"]
    assert Change.objects.get().summary == "Pruned 299 groups (299 rows)"

    with cluster.connect(autocommit=False) as connection:
        connection.execute("SELECT 1 FROM users WHERE user_id = %s FOR UPDATE", [bo.pk])
        with pytest.raises(PartlyDone, match=r"298 of 299\."):
            undo(stopped.value.change, author)
    assert Change.objects.latest("pk").summary.startswith("Undid 298 rows of change")
    undo(stopped.value.change, author)
    assert bot.reasons() == reasons


def test_while_our_database_is_busy_the_bots_rows_are_not_locked(cluster, tomori, ada, author):
    bot.row(tomori, ada)
    plan = plan_prune_matching(bot.lineage(tomori), GroupFilter())
    statements = []

    def note(run, sql, *rest):
        statements.append(sql)
        return run(sql, *rest)

    ours = connections["default"]
    ours.cursor().execute("PRAGMA busy_timeout = 50")
    with closing(sqlite3.connect(ours.settings_dict["NAME"])) as other_writer:
        other_writer.execute("BEGIN IMMEDIATE")
        with connections["bot"].execute_wrapper(note), pytest.raises(Busy, match="dashboard's own database"):
            apply_plan(plan, author)
    assert not [sql for sql in statements if "FOR UPDATE" in sql or "DELETE" in sql]
    assert bot.reasons() == ["was kind"]
