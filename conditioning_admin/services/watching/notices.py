"""Tells whatever follows a server's feedback which of its lineages may have changed."""

import logging
import threading
import time
from collections.abc import Callable, Iterable

from django import db

from conditioning_admin.errors import Busy
from conditioning_admin.guard.rules import instant_of
from conditioning_admin.models.bot import Server
from conditioning_admin.models.watching import ChangedLineage
from conditioning_admin.prompt.rows import Row
from conditioning_admin.queries import clock
from conditioning_admin.queries.rows import chunks
from conditioning_admin.services import pins
from conditioning_admin.services.watching.memory import EACH_MINUTE, digest_of, unseen

logger = logging.getLogger(__name__)

Listener = Callable[[Server, set[int]], object]

LISTENERS: list[Listener] = []
"""Each is called with a server and those of its lineages, after the rules have acted.

A notice can come twice, or for a lineage whose slots are the same, so a listener compares for itself.
"""

_SECONDS_PER_TURN = 2.0

paused = threading.Lock()
"""A probe holds this while its rules act. Threads share one core, and a rule matters more than a listener."""


def note_changes(lineages: Iterable[tuple[str, int]]) -> None:
    """Takes each lineage as its server's Discord id and its number."""
    waiting = []
    for server_disc_id, number in set(lineages):
        waiting.append(ChangedLineage(server_disc_id=server_disc_id, lineage=number))
    ChangedLineage.objects.bulk_create(waiting, batch_size=2000)


def pass_on_all() -> None:
    """For a worker that gets no next turn. It ends even if notices keep coming."""
    waiting = ChangedLineage.objects.values_list("server_disc_id", flat=True)
    for server_disc_id in sorted(set(waiting)):
        _pass_on_for(server_disc_id)


def pass_on() -> None:
    """The worker's job. It takes the servers that have waited longest, and leaves the rest for later."""
    deadline = time.monotonic() + _SECONDS_PER_TURN
    while time.monotonic() < deadline and (oldest := ChangedLineage.objects.order_by("pk").first()):
        with paused:
            pass
        _pass_on_for(oldest.server_disc_id)


def _pass_on_for(server_disc_id: str) -> None:
    waiting = dict(ChangedLineage.objects.filter(server_disc_id=server_disc_id).values_list("pk", "lineage"))
    lineages = set(waiting.values())
    try:
        if server := Server.objects.filter(server_disc_id=server_disc_id).first():
            _tell_listeners(server, lineages)
    except (db.OperationalError, Busy):
        # To the back of the queue, so that a server which always times out holds up no other.
        note_changes((server_disc_id, lineage) for lineage in lineages)
        _delete_notices(waiting)
        raise
    _delete_notices(waiting)


def _delete_notices(ids: Iterable[int]) -> None:
    for chunk in chunks(ids):
        ChangedLineage.objects.filter(pk__in=chunk).delete()


def repair_pins(server: Server) -> None:
    """Dates a pinned row ahead again after a repeat, but only once the rules have seen that repeat."""

    def has_been_judged(row: Row) -> bool:
        if row.updated_at is None or not unseen([digest_of(server, row)]):
            return True
        now = clock.bot_now()
        return instant_of(row.updated_at, now) < EACH_MINUTE.start(now)

    pins.keep_pins(server, may_repair=has_been_judged)


def _tend_pins(server: Server, lineages: set[int]) -> None:
    pins.adopt_pins(server, lineages)
    repair_pins(server)


def _tell_listeners(server: Server, lineages: set[int]) -> None:
    # A deletion may have taken a pinned row, and then its pin moves before anything else looks.
    for listener in [_tend_pins, *LISTENERS]:
        try:
            listener(server, lineages)
        except (db.OperationalError, Busy):
            raise  # These pass, so the notice is kept for another try.
        except Exception:
            logger.exception("A listener failed on server %s", server.server_disc_id)
