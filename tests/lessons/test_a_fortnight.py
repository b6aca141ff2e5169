"""700 gestures by 34 members, of which one in six names a behaviour, judged by the bot's own query.

The texts are model-labelled, and were written apart from the word lists. Run with -s for the figures.
"""

import json
import random
from datetime import timedelta
from pathlib import Path

import pytest

from conditioning_admin.lessons import choosing
from conditioning_admin.lessons.filler import is_filler
from tests.api.calls import Api
from tests.benchmarks.baselines import bots_method
from tests.support import bot
from tests.support.examples import scaled
from tests.support.guarding import add_rule, gives

HERE = Path(__file__).parent
TEXTS = json.loads((HERE / "fortnight.json").read_text(encoding="utf-8"))
ACTIONS = {"reward": ["headpat", "hug", "kiss", "tickle"], "punish": ["bonk", "pinch", "bite"]}


class Server:
    def __init__(self, seed, texts, persona, connection):
        self.random, self.texts, self.persona, self.connection = (
            random.Random(seed),
            texts,
            persona,
            connection,
        )
        self.members = [bot.user() for _ in range(34)]
        self.lessons = {text for kind in texts.values() for lesson in kind["lessons"] for text in lesson}

    def pick(self, commonest_first):
        weights = [1 / (place + 2) for place in range(len(commonest_first))]
        return self.random.choices(commonest_first, weights)[0]

    def live(self, days):
        """Those days up to now, at 50 gestures a day."""
        for left in range(days * 50, 0, -1):
            kind = "reward" if self.random.random() < 0.65 else "punish"
            is_lesson = self.random.random() < 1 / 6
            reason = self.pick(
                self.pick(self.texts[kind]["lessons"]) if is_lesson else self.texts[kind]["filler"]
            )
            values = bot.upsert_values(
                self.persona, self.pick(self.members), reason, self.pick(ACTIONS[kind])
            )
            self.connection.execute(bot.UPSERT, values)
            # The bot's trigger would overwrite the time.
            self.move_back(
                timedelta(days=left / 50), "updated_at BETWEEN now() - interval '1 minute' AND now()"
            )

    def move_back(self, by, where="true"):
        with self.connection.transaction():
            self.connection.execute("SET LOCAL session_replication_role = replica")
            moved = "updated_at = updated_at - %s, created_at = least(created_at, updated_at - %s)"
            self.connection.execute(f"UPDATE conditioning_history SET {moved} WHERE {where}", [by, by])

    def sections(self):
        found = bots_method(self.connection, self.persona.server_id)
        return [[first_row[4] for first_row, _times, _actors in section] for section in found]

    def lesson_lines(self):
        return sum(reason in self.lessons for section in self.sections() for reason in section)


@pytest.mark.attached
@pytest.mark.parametrize("seed", range(scaled(1)))
@pytest.mark.parametrize("language", ["en", "ja"])
def test_the_rule_fills_the_prompt_with_lessons_and_a_raid_gets_two_slots(
    cluster, server, tomori, language, seed
):
    with cluster.connect() as connection:
        life = Server(seed, TEXTS[language], tomori, connection)
        life.live(14)
        without = life.lesson_lines()
        add_rule(server, "best")
        with_no_tap = life.lesson_lines()

        api, home, taps = Api.on(server), f"personas/{tomori.pk}/lessons", 0
        while taps < 12:
            found = api.get(home, page_size=100)["lessons"]
            missed = [one for one in found if one["chosen"] and one["reason"] not in life.lessons]
            if not missed:
                break
            api.call("PUT", f"{home}/{missed[0]['id']}/filler")
            taps += 1
        with_taps = life.lesson_lines()

        life.move_back(timedelta(days=7))
        life.live(7)
        choosing.choose(server)
        a_week_later = life.lesson_lines()

        for number in range(12):
            raider = bot.user()
            for reason in ("agreed with the raid", f"praised raider {number}"):
                gives(tomori, raider, reason)
        choosing.choose(server)
        raided = sum("raid" in reason for reason in life.sections()[0])
    print(f"\n{language} {without=} {with_no_tap=} {taps=} {with_taps=} {a_week_later=} {raided=}")
    assert without <= 8
    assert with_no_tap >= 11
    assert min(with_taps, a_week_later) >= 16
    assert raided <= 2


def test_no_lesson_is_taken_for_filler_and_most_filler_is_found():
    texts = [json.loads(line) for line in (HERE / "labelled.jsonl").read_text(encoding="utf-8").splitlines()]
    assert [one["text"] for one in texts if not one["is_filler"] and is_filler(one["text"], ["Tomori"])] == []
    for language in sorted({one["language"] for one in texts}):
        filler = [one["text"] for one in texts if one["is_filler"] and one["language"] == language]
        found = sum(is_filler(text, ["Tomori"]) for text in filler)
        print(f"{language}: {found} of {len(filler)}")
        assert found >= 0.8 * len(filler)
