"""The worker's jobs that find what the bot has added or repeated."""

import logging
from collections import defaultdict
from datetime import datetime

from conditioning_admin.models.alerts import ALL_SERVERS
from conditioning_admin.models.bot import Server
from conditioning_admin.models.pins import Pin
from conditioning_admin.models.rules import Rule
from conditioning_admin.queries import clock
from conditioning_admin.queries.alerts import live_webhooks
from conditioning_admin.queries.rows import chunks
from conditioning_admin.queries.watching import Sighting, active_lineages, recent_rows
from conditioning_admin.services.watching import arrivals, memory, notices
from conditioning_admin.services.watching.memory import EACH_MINUTE, EACH_SECOND, OTHER_SERVERS

logger = logging.getLogger(__name__)


def guarded_servers() -> set[str]:
    """The Discord ids of the servers that have a rule, a pin or an alert."""
    with_rules = Rule.objects.filter(is_on=True).values_list("server_disc_id", flat=True)
    with_pins = Pin.objects.values_list("server_disc_id", flat=True)
    # The operator's webhook names no server. It hears of the others from the probe each minute.
    with_alerts = live_webhooks().exclude(server_disc_id=ALL_SERVERS).values_list("server_disc_id", flat=True)
    return set(with_rules.union(with_pins, with_alerts))


def watch() -> None:
    """Each second. A server that fails holds up no other, and `watch_again` comes back to its rows."""
    server_ids = guarded_servers()
    if not server_ids:
        EACH_SECOND.clear()
        return
    now = clock.bot_now()
    for error in _probe(server_ids, EACH_SECOND.start(now), now):
        logger.warning("A server's new feedback will be judged again: %s", str(error).partition("\n")[0])
    EACH_SECOND.move_to(now)


def watch_again() -> None:
    """Each minute, with a longer overlap. It moves on only once every server's rows have been dealt with."""
    server_ids = guarded_servers()
    if not server_ids:
        EACH_MINUTE.clear()
        return
    now = clock.bot_now()
    start = EACH_MINUTE.start(now)
    if errors := _probe(server_ids, start, now):
        raise errors[0]
    EACH_MINUTE.move_to(now)
    memory.forget_rows_before(start)


def watch_other_servers() -> None:
    """Each minute. With no rule, pin or alert there is nothing to judge, so this only notes what changed."""
    guarded = guarded_servers()
    now = clock.bot_now()
    active = active_lineages(OTHER_SERVERS.start(now), now)
    notices.note_changes((server_id, lineage) for server_id, lineage in active if server_id not in guarded)
    OTHER_SERVERS.move_to(now)


def _probe(server_ids: set[str], start: datetime, now: datetime) -> list[Exception]:
    """Deals with every row since `start` that has not been seen. Returns the failed servers' errors."""
    sightings = {sighting.digest: sighting for sighting in recent_rows(server_ids, start, now)}
    by_server: dict[str, list[Sighting]] = defaultdict(list)
    for digest in memory.unseen(sightings):
        by_server[sightings[digest].server_disc_id].append(sightings[digest])

    errors = []
    for ids in chunks(by_server):
        for server in Server.objects.filter(server_disc_id__in=ids):
            try:
                arrivals.deal_with(server, by_server[server.server_disc_id], now)
            except Exception as error:
                errors.append(error)
    return errors
