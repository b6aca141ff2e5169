"""Reads of two histories that are hard for a walk down the index."""

from tests.benchmarks import block, pages
from tests.benchmarks.baselines import BOT
from tests.benchmarks.dashboard import operator_client
from tests.benchmarks.report import at_least

CROWDED, BLANK = 4, 5
HEADINGS = {CROWDED: "A group with 10,000 actors", BLANK: "Newest 50,000 rows blank"}
_PAGES = ("Preview page", "Persona page", pages.CONFIRMATION, "Members page", "Inbox")

_CROWD = """
    INSERT INTO conditioning_history (server_id, persona_lineage_id, conditioning_type, action_key,
                                      reason_text, reason_normalized, user_id)
    SELECT 4, 4, 'reward', 'hug', 'Everyone agrees', 'everyone agrees', n FROM generate_series(1, 10000) n
"""
_BLANKS = """
    DELETE FROM conditioning_history WHERE server_id = 5 AND reason_text = '';
    INSERT INTO conditioning_history (server_id, persona_lineage_id, conditioning_type, action_key,
                                      reason_text, reason_normalized, user_id, updated_at)
    SELECT 5, 4, 'reward', (ARRAY['headpat', 'hug', 'kiss', 'tickle', 'feed'])[1 + n % 5], '', '', 1 + n / 5,
           timestamp '2026-12-02' + n * interval '1 second'
    FROM generate_series(0, 49999) n
"""


def run(stopwatch):
    for statement in (_CROWD, _BLANKS, "VACUUM ANALYZE conditioning_history"):
        stopwatch.connection.execute(statement)
    client = operator_client()
    jobs = {}
    for server_id in HEADINGS:
        jobs[server_id] = block.measures(stopwatch.connection, server_id)
        every_page = pages.measures(client, stopwatch.connection, server_id)
        for name in _PAGES:
            jobs[server_id][name] = every_page[name]
    times = stopwatch.compare(jobs, HEADINGS)
    speed = times[BOT][CROWDED] / times[block.BLOCK][CROWDED]
    return [at_least("The block with a group of 10,000: faster than the bot's method", speed, 1)]
