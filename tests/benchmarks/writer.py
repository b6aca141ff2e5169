"""Plays the bot in a process of its own: fifty upserts a second. Prints how long each took."""

import json
import random
import sys
import time

import psycopg

SERVERS = range(10, 20)
_UPSERT = """
    INSERT INTO conditioning_history (server_id, persona_lineage_id, conditioning_type, action_key,
                                      reason_text, reason_normalized, user_id)
    VALUES (%(server)s, 4, 'reward', 'hug', %(reason)s, %(reason)s, %(user)s)
    ON CONFLICT (server_id, persona_lineage_id, conditioning_type, action_key, reason_normalized, user_id)
    DO UPDATE SET count = conditioning_history.count + 1
"""


def gestures(seconds):
    """The same ones each time, so that another process can tell what was written."""
    chance = random.Random(1)
    for _ in range(50 * seconds):
        yield {
            "server": chance.choice(SERVERS),
            "reason": f"live {chance.randrange(40)}",
            "user": chance.randint(1, 5),
        }


def write(url, seconds):
    milliseconds = []
    with psycopg.connect(url, autocommit=True) as connection:
        for values in gestures(seconds):
            start = time.perf_counter()
            connection.execute(_UPSERT, values)
            taken = time.perf_counter() - start
            milliseconds.append(1000 * taken)
            time.sleep(max(0.0, 0.02 - taken))
    return milliseconds


if __name__ == "__main__":
    print(json.dumps(write(sys.argv[1], int(sys.argv[2]))))
