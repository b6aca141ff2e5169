"""The bot keeps writing while we prune and undo."""

import random
import threading
from collections import Counter
from contextlib import suppress

import pytest

from conditioning_admin.errors import Refused
from conditioning_admin.services.changes import journal
from conditioning_admin.services.changes.plans import Stale
from conditioning_admin.services.changes.undoing import undo
from tests.support import bot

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
                if len(rounds) == 30:
                    break
        finally:
            done.set()

    bot.in_threads(play_the_bot, curate)
    staying = {member.pk for member in members}
    assert len(rounds) == 30
    assert len(staying) < 40
    assert {(row["user_id"], row["reason_text"]): row["count"] for row in bot.all_rows()} == {
        key: count for key, count in taught.items() if key[0] in staying
    }


@pytest.mark.parametrize("held", ["conditioning_history", "users"])
def test_we_give_way_rather_than_wait_for_the_bots_lock(
    cluster, tomori, ada, prune, author, monkeypatch, held
):
    monkeypatch.setattr(journal, "_ATTEMPTS", 3)
    bot.row(tomori, ada)
    change = prune(tomori) if held == "users" else None
    with cluster.connect(autocommit=False) as connection:
        connection.execute(f"SELECT 1 FROM {held} FOR UPDATE")
        with pytest.raises(Refused, match="The bot is busy"):
            undo(change, author) if change else prune(tomori)
    assert bot.reasons() == ([] if change else ["was kind"])
