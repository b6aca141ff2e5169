"""Adds to the queue of notices, which `services/following.py` passes on."""

import threading
from collections.abc import Iterable

from conditioning_admin.bot import queries_clock
from conditioning_admin.bot.models_bot import Server
from conditioning_admin.ledger import pins
from conditioning_admin.prompt.pinning import PINNED_FROM
from conditioning_admin.prompt.rows import Row, last_given
from conditioning_admin.rules.guard_rules import instant_of
from conditioning_admin.rules.models_watching import Notice
from conditioning_admin.rules.probes import CLOCK_CHANGE
from conditioning_admin.rules.watching_memory import EACH_MINUTE, EACH_SECOND, digest_of, unseen

paused = threading.Lock()
"""A probe holds this while its rules act. Threads share one core, and a rule matters more than history."""


def note_changes(lineages: Iterable[tuple[str, int]]) -> None:
    """Takes each lineage as its server's Discord id and its number."""
    waiting = []
    for server_disc_id, number in set(lineages):
        waiting.append(Notice(server_disc_id=server_disc_id, lineage=number))
    Notice.objects.bulk_create(waiting, batch_size=2000)


def repair_pins(server: Server) -> None:
    """Dates a pinned row ahead again after a repeat, but only once the rules have seen that repeat."""
    pins.keep_pins(server, lambda row: not yet_to_be_judged(server, [row]), EACH_SECOND.reached())


def yet_to_be_judged(server: Server, rows: Iterable[Row]) -> list[Row]:
    """Those that a probe is going to find."""
    now = queries_clock.bot_now()
    start = EACH_MINUTE.start(now)
    in_reach = {}
    for row in rows:
        if start - CLOCK_CHANGE < last_given(row) < PINNED_FROM and instant_of(last_given(row), now) >= start:
            in_reach[digest_of(server, row)] = row
    return [in_reach[digest] for digest in unseen(in_reach)]
