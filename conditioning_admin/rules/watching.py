"""The worker's jobs that find what the bot has added or repeated, and have the rules act on it."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from itertools import chain

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from conditioning_admin.alerts import events
from conditioning_admin.alerts.events import live_webhooks
from conditioning_admin.bot import refs, sql
from conditioning_admin.bot.models import ConditioningRow, Server
from conditioning_admin.bot.rows import chunks, delete_among, read_by_id
from conditioning_admin.errors import first_line
from conditioning_admin.history.models import Gap, History
from conditioning_admin.history.queries import LAST_WATCHED, LONGEST_PAUSE
from conditioning_admin.installation import locks
from conditioning_admin.installation.status import Progress
from conditioning_admin.ledger import log
from conditioning_admin.ledger.models import Pin, SavedMove
from conditioning_admin.ledger.moves import same
from conditioning_admin.ledger.queries import arrivals
from conditioning_admin.ledger.writing import apply_plan
from conditioning_admin.permissions.authors import Author
from conditioning_admin.permissions.models import ALL_SERVERS
from conditioning_admin.prompt.rows import Row, RowKey, grouped
from conditioning_admin.rules import holding, probes
from conditioning_admin.rules.judging import verdicts_on
from conditioning_admin.rules.kinds import JUST_AHEAD, LATE_COMMIT, RuleKind, Verdict
from conditioning_admin.rules.models import Rule, SeenRow, ServerOutline
from conditioning_admin.rules.probes import EACH_MINUTE, EACH_SECOND, OTHER_SERVERS, Sighting, digest_of
from conditioning_admin.rules.queries import rules_covering
from conditioning_admin.rules.services import add_catches, remember_alerted_rows

logger = logging.getLogger(__name__)

# History can date a gesture by its row, so past this many servers the probe each minute will do.
_MOST_FOR_HISTORY_ALONE = 1000
_SERVERS_AT_ONCE = 100

# Without a lock to vouch for the time since, every move is stored.
_watched = Progress(LAST_WATCHED, locks.CONFIRM_EVERY if locks.are_available() else timedelta())
_lock = locks.Lock(locks.WATCHING)


def guarded_servers() -> set[str]:
    """The Discord ids of those with a rule that judges, a pin, an alert or a history, or `ALL_SERVERS`."""
    judging = Rule.objects.filter(is_on=True).exclude(kind=RuleKind.BEST)
    with_rules = judging.values_list("server_disc_id", flat=True)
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
    now = sql.bot_now()
    reached = EACH_SECOND.reached()
    start = EACH_SECOND.start(now)
    if reached and reached > now + JUST_AHEAD:
        # The clock has been set back. First come the last rows from before that, by the time as it was.
        _probe(server_ids, EACH_SECOND.start(reached), reached)
        _begin_rules_by(now)
        start -= probes.CLOCK_CHANGE  # We may have been off when it happened.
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
    now = sql.bot_now()
    _begin_rules_by(now)
    start = EACH_MINUTE.start(now)
    errors = _probe(server_ids, start, now)
    failing = [*errors, ALL_SERVERS] if errors else []
    if (recovered := Rule.objects.filter(is_failing=True).exclude(server_disc_id__in=failing)).exists():
        recovered.update(is_failing=False)
    for error in errors.values():
        raise error
    EACH_MINUTE.move_to(now)
    # A probe's window reaches past both of its ends, for the hour that repeats, so these are kept longer.
    SeenRow.objects.filter(at__lt=sql.on_our_clock(start) - 2 * probes.CLOCK_CHANGE).delete()


def watch_other_servers() -> None:
    """Each minute. With no rule, pin or alert there is nothing to judge, so this only notes what changed."""
    guarded = guarded_servers()
    now = sql.bot_now()
    active = [] if ALL_SERVERS in guarded else probes.active_lineages(OTHER_SERVERS.start(now), now)
    log.note_changes([(server_id, lineage) for server_id, lineage in active if server_id not in guarded])
    OTHER_SERVERS.move_to(now)


def _probe(server_ids: set[str], start: datetime, now: datetime) -> dict[str, Exception]:
    """Deals with every row since `start` that has not been seen. Returns the failed servers' errors."""
    sightings = {sighting.digest: sighting for sighting in probes.recent_rows(server_ids, start, now)}
    unseen = [sightings[digest] for digest in probes.unseen(sightings)]
    by_server = grouped((sighting.server_disc_id, sighting) for sighting in unseen)

    errors: dict[str, Exception] = {}
    with probes.paused:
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
            alerts[server] = enforce_rules(server, rows[server], now)
        except Exception as error:
            errors[server.server_disc_id] = error
            Rule.objects.filter(pk__in=rules_covering(server)).update(is_failing=True)

    dealt_with = list(chain.from_iterable(found[server] for server in alerts))
    with transaction.atomic():
        # Another worker may have dealt with the same rows meanwhile, and then it has sent the alerts.
        ours = probes.mark_seen(sighting.digest for sighting in dealt_with)
        for server, verdicts in alerts.items():
            unreported = [verdict for verdict in verdicts if digest_of(server, verdict.row) in ours]
            report_catches(server, unreported)
        log.note_changes((sighting.server_disc_id, sighting.lineage) for sighting in dealt_with)

    pins = Pin.objects.filter(server_disc_id__in=[server.server_disc_id for server in alerts])
    with_pins = set(pins.values_list("server_disc_id", flat=True))
    for server in alerts:
        if server.server_disc_id in with_pins:
            probes.repair_pins(server)
    return errors


def _rows_as_sighted(found: dict[Server, list[Sighting]]) -> dict[Server, list[Row]]:
    """Leaves out a row that has been repeated since the probe: the next one finds that version."""
    by_id = read_by_id(ConditioningRow.objects.all(), [one.row_id for one in chain(*found.values())])
    rows: dict[Server, list[Row]] = defaultdict(list)
    for server, sightings in found.items():
        for sighting in sightings:
            row = by_id.get(sighting.row_id)
            if row and digest_of(server, row) == sighting.digest:
                rows[server].append(row)
    return rows


def enforce_rules(server: Server, rows: Sequence[Row], now: datetime) -> list[Verdict]:
    """Holds what the rules catch. Returns the verdicts of rules that only alert, for the caller to report."""
    verdicts = verdicts_on_arrivals(server, rows, now)
    to_hold = [verdict for verdict in verdicts if verdict.holds]
    if to_hold and not settings.READ_ONLY:
        # The change queues its own alerts, as it is written.
        outcome = apply_plan(holding.plan_hold(server, catches_of(to_hold)), Author.rule())
        removed = {row.key for row in outcome.removed}
        _tally([verdict for verdict in to_hold if verdict.row.key in removed])
    return [verdict for verdict in verdicts if not verdict.holds]


def verdicts_on_arrivals(server: Server, rows: Sequence[Row], now: datetime) -> list[Verdict]:
    verdicts = verdicts_on(server, rows, now)
    # Most rows break no rule, and then it does not matter who wrote them.
    if verdicts and (ours := _written_here(server, rows, now)):
        return verdicts_on(server, [row for row in rows if row.key not in ours], now)
    return verdicts


def report_catches(server: Server, verdicts: Sequence[Verdict]) -> None:
    """Adds to each rule's tally, and alerts the managers."""
    _tally(verdicts)
    holding.announce_held(server, [verdict.row for verdict in verdicts if verdict.holds])
    for by_operator in (False, True):
        caught = [one.row for one in verdicts if not one.holds and one.rule.is_for_all_servers == by_operator]
        events.announce_caught(server, caught, by_operator=by_operator)


def _tally(verdicts: Sequence[Verdict]) -> None:
    for rule_id, own in grouped((verdict.rule.id, verdict) for verdict in verdicts).items():
        add_catches(rule_id, len(own))
        remember_alerted_rows(rule_id, [verdict.row for verdict in own if not verdict.holds])


def catches_of(verdicts: Iterable[Verdict]) -> list[holding.Catch]:
    return [holding.Catch(one.row, one.rule.id, one.rule.kind.value, one.keyword) for one in verdicts]


def _written_here(server: Server, rows: Sequence[Row], now: datetime) -> set[RowKey]:
    """The rows that are just as a manager's change left them. Those are not arrivals."""
    oldest = sql.on_our_clock(min(now, *(row.updated_at or now for row in rows)))
    # Pending ones too: a change's moves are saved before its rows are committed, so none can be missing.
    moves = SavedMove.objects.filter(
        batch__change__server_ref=refs.ref_of(server), batch__created_at__gte=oldest - LATE_COMMIT
    )
    return {row.key for row, as_written, _change_id in arrivals(moves, rows) if same(row, as_written)}


def compare() -> None:
    """Each minute, for the servers that have a rule, a pin, an alert or a history."""
    guarded = guarded_servers() | set(History.objects.values_list("server_disc_id", flat=True))
    remembered = dict(ServerOutline.objects.values_list("server_disc_id", "lineages"))
    delete_among(ServerOutline.objects.all(), remembered.keys() - guarded)

    for server_ids in chunks(sorted(guarded), _SERVERS_AT_ONCE):
        outlines = []
        changed = []
        for server_id, present in probes.lineage_outlines(server_ids).items():
            earlier = remembered.get(server_id, {})
            if present != earlier:
                outlines.append(ServerOutline(server_id, present))
            for lineage in present.keys() | earlier.keys():
                if present.get(lineage) != earlier.get(lineage):
                    changed.append((server_id, int(lineage)))
        if outlines:
            with transaction.atomic():
                ServerOutline.objects.bulk_create(
                    outlines, update_conflicts=True, unique_fields=["pk"], update_fields=["lineages"]
                )
                log.note_changes(changed)


def note_watching() -> None:
    """Notes that the worker is watching, and records a gap if it has not been. Runs every few seconds.

    Only a recent probe counts as watching, so time in which the bot's database is down is a gap too.
    """
    probed = EACH_SECOND.moved_at
    if probed is None or timezone.now() - probed > LONGEST_PAUSE:
        stop_watching()
        return
    last_watched = _watched.reached()
    another_watches = not _lock.is_held and locks.is_taken(locks.WATCHING)
    if last_watched is None or probed < last_watched or another_watches:
        return

    if probed - last_watched > LONGEST_PAUSE:
        _lock.release()  # Until it is recorded, the gap must show as one that has not ended.
        Gap.objects.update_or_create(start=last_watched, defaults={"end": probed})
        _watched.store(probed)
    elif SeenRow.objects.filter(at__gt=_watched.stored()).exists():
        # If we are killed, the gap begins at the stored time, and should cover nothing that we saw.
        _watched.store(probed)
    else:
        _watched.move_to(probed)
    _lock.take()


def stop_watching() -> None:
    """Stores where a gap would begin."""
    if _lock.is_held:
        _lock.release()
        if last_watched := _watched.reached():
            _watched.store(last_watched)
