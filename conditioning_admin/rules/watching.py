"""The worker's jobs that find what the bot has added or repeated."""

import logging
from collections import defaultdict
from datetime import datetime

from django.db import transaction

from conditioning_admin.alerts.models import ALL_SERVERS
from conditioning_admin.alerts.queries_alerts import live_webhooks
from conditioning_admin.bot import queries_clock
from conditioning_admin.bot.models_bot import ConditioningRow, Server
from conditioning_admin.bot.rows import chunks, read_rows
from conditioning_admin.errors import first_line
from conditioning_admin.history.models import History
from conditioning_admin.ledger.models_pins import Pin
from conditioning_admin.prompt.rows import Row
from conditioning_admin.rules import watching_arrivals, watching_memory, watching_notices
from conditioning_admin.rules.guard_rules import JUST_AHEAD
from conditioning_admin.rules.kinds import Verdict
from conditioning_admin.rules.models import Rule
from conditioning_admin.rules.probes import CLOCK_CHANGE, Sighting, active_lineages, recent_rows
from conditioning_admin.rules.queries import rules_of
from conditioning_admin.rules.watching_memory import EACH_MINUTE, EACH_SECOND, OTHER_SERVERS, digest_of

logger = logging.getLogger(__name__)

# History can date a gesture by its row, so past this many servers the probe each minute will do.
_MOST_FOR_HISTORY_ALONE = 1000

_SERVERS_AT_ONCE = 100


def guarded_servers() -> set[str]:
    """The Discord ids of the servers that have a rule, a pin, an alert or a history."""
    with_rules = Rule.objects.filter(is_on=True).values_list("server_disc_id", flat=True)
    with_pins = Pin.objects.values_list("server_disc_id", flat=True)
    # The operator's webhook names no server. It hears of the others from the probe each minute.
    with_alerts = live_webhooks().exclude(server_disc_id=ALL_SERVERS).values_list("server_disc_id", flat=True)
    with_history = History.objects.order_by("-pk").values_list("server_disc_id", flat=True)
    return {*with_rules.union(with_pins, with_alerts), *with_history[:_MOST_FOR_HISTORY_ALONE]}


def watch() -> None:
    """Each second. A server that fails holds up no other, and `watch_again` comes back to its rows."""
    server_ids = guarded_servers()
    if not server_ids:
        EACH_SECOND.clear()
        return
    now = queries_clock.bot_now()
    reached = EACH_SECOND.reached()
    start = EACH_SECOND.start(now)
    if reached and reached > now + JUST_AHEAD:
        # The clock has been set back. First come the last rows from before that, by the time as it was.
        _probe(server_ids, EACH_SECOND.start(reached), reached)
        _begin_rules_by(now)
        start -= CLOCK_CHANGE  # We may have been off when it happened.
    for error in _probe(server_ids, start, now).values():
        logger.warning("A server's new feedback will be judged again: %s", first_line(error))
    EACH_SECOND.move_to(now)


def _begin_rules_by(now: datetime) -> None:
    """A rule that began ahead of the clock would judge nothing until the clock caught up."""
    if (ahead := Rule.objects.filter(since__gt=now + JUST_AHEAD)).exists():
        ahead.update(since=now - JUST_AHEAD)


def watch_again() -> None:
    """Each minute, with a longer overlap. It moves on only once every server's rows have been dealt with."""
    server_ids = guarded_servers()
    if not server_ids:
        EACH_MINUTE.clear()
        return
    now = queries_clock.bot_now()
    _begin_rules_by(now)
    start = EACH_MINUTE.start(now)
    errors = _probe(server_ids, start, now)
    if (recovered := Rule.objects.filter(is_failing=True).exclude(server_disc_id__in=errors)).exists():
        recovered.update(is_failing=False)
    for error in errors.values():
        raise error
    EACH_MINUTE.move_to(now)
    watching_memory.forget_rows_before(queries_clock.on_our_clock(start))


def watch_other_servers() -> None:
    """Each minute. With no rule, pin or alert there is nothing to judge, so this only notes what changed."""
    guarded = guarded_servers()
    now = queries_clock.bot_now()
    changed = []
    for server_id, lineage in active_lineages(OTHER_SERVERS.start(now), now):
        if server_id not in guarded:
            changed.append((server_id, lineage))
    watching_notices.note_changes(changed)
    OTHER_SERVERS.move_to(now)


def _probe(server_ids: set[str], start: datetime, now: datetime) -> dict[str, Exception]:
    """Deals with every row since `start` that has not been seen. Returns the failed servers' errors."""
    sightings = {sighting.digest: sighting for sighting in recent_rows(server_ids, start, now)}
    by_server: dict[str, list[Sighting]] = defaultdict(list)
    for digest in watching_memory.unseen(sightings):
        by_server[sightings[digest].server_disc_id].append(sightings[digest])

    errors: dict[str, Exception] = {}
    with watching_notices.paused:
        for ids in chunks(by_server, _SERVERS_AT_ONCE):
            servers = Server.objects.filter(server_disc_id__in=ids)
            errors |= _deal_with({server: by_server[server.server_disc_id] for server in servers}, now)
    return errors


def _deal_with(found: dict[Server, list[Sighting]], now: datetime) -> dict[str, Exception]:
    """Rows count as seen only after the rules have acted, so a crash leaves them to be judged again."""
    rows = _rows_as_sighted(found)
    errors = {}
    alerts: dict[Server, list[Verdict]] = {}
    for server in found:
        try:
            alerts[server] = watching_arrivals.enforce_rules(server, rows[server], now)
        except Exception as error:
            errors[server.server_disc_id] = error
            rules_of(server).update(is_failing=True)

    dealt_with: list[Sighting] = []
    for server in alerts:
        dealt_with += found[server]
    with transaction.atomic():
        # Another worker may have dealt with the same rows meanwhile, and then it has sent the alerts.
        ours = watching_memory.mark_seen(sighting.digest for sighting in dealt_with)
        for server, verdicts in alerts.items():
            unreported = [verdict for verdict in verdicts if digest_of(server, verdict.row) in ours]
            watching_arrivals.report_catches(server, unreported)
        watching_notices.note_changes((sighting.server_disc_id, sighting.lineage) for sighting in dealt_with)

    pins = Pin.objects.filter(server_disc_id__in=[server.server_disc_id for server in alerts])
    with_pins = set(pins.values_list("server_disc_id", flat=True))
    for server in alerts:
        if server.server_disc_id in with_pins:
            watching_notices.repair_pins(server)
    return errors


def _rows_as_sighted(found: dict[Server, list[Sighting]]) -> dict[Server, list[Row]]:
    """Leaves out a row that has been repeated since the probe: the next one finds that version."""
    row_ids = []
    for sightings in found.values():
        row_ids += [sighting.row_id for sighting in sightings]
    by_id = {}
    for ids in chunks(row_ids):
        for stored in read_rows(ConditioningRow.objects.filter(pk__in=ids)):
            by_id[stored.id] = stored

    rows: dict[Server, list[Row]] = defaultdict(list)
    for server, sightings in found.items():
        for sighting in sightings:
            row = by_id.get(sighting.row_id)
            if row and digest_of(server, row) == sighting.digest:
                rows[server].append(row)
    return rows
