"""Checks lineages for serious findings, saves those in the summaries, and raises alerts for the new ones."""

import logging
import math
import time
from collections.abc import Collection, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from django import db
from django.db import transaction
from django.db.models import Exists, F, OuterRef, Q, QuerySet
from django.forms import model_to_dict
from django.utils import timezone

from conditioning_admin.alerts import events
from conditioning_admin.alerts.models import BURST_LENGTH, Event
from conditioning_admin.bot import refs, sql
from conditioning_admin.bot.models import ConditioningRow, Server
from conditioning_admin.bot.personas import prompt_personas
from conditioning_admin.bot.rows import Actor
from conditioning_admin.ledger import log
from conditioning_admin.ledger.models import Change
from conditioning_admin.permissions.models import Source
from conditioning_admin.prompt.pinning import group_time, real_time
from conditioning_admin.prompt.rows import Row, grouped
from conditioning_admin.review import summaries
from conditioning_admin.review.findings import Concern, Finding, raiders_in
from conditioning_admin.review.models import NEVER, FindingGiver, KnownFinding, LineageCheck, ServerSummary
from conditioning_admin.review.queries import curation_of, dismissed_marks_of, review_of
from conditioning_admin.rules import probes
from conditioning_admin.rules.judging import verdicts_on
from conditioning_admin.rules.kinds import instant_of
from conditioning_admin.rules.queries import obstacle_to_holding

logger = logging.getLogger(__name__)

_ATTEMPTS = 3
_SECONDS_PER_ROUND = 300
_SECONDS_PER_TURN = 3.0
# Few enough for each statement on the bot's database to stay short.
_SERVERS_AT_ONCE = 100
# A change that has neither finished nor stopped by then was killed.
_LONGEST_CHANGE = timedelta(hours=1)
# A server also gets a first check after the bot is restored from a backup, when its findings are old news.
_OLDEST_NEWS_AT_A_FIRST_CHECK = timedelta(days=1)
_FILLING = {Concern.HOGGING, Concern.BURST}
# Not the review page's order. On a small server one voice is often just its keenest member, and many such
# servers must not bury an injection.
_LEAST_URGENT_FIRST = [
    Concern.LOOP,
    Concern.HOGGING,
    Concern.REPOSTED,
    Concern.RETURNED,
    Concern.BURST,
    Concern.TRICK,
    Concern.RAID,
    Concern.KEYWORD,
]


class Found(NamedTuple):
    finding: Finding
    known: KnownFinding
    """As it is about to be saved."""
    actor_refs: set[str]
    """References to those who gave it."""


def check_lineages(server: Server, lineages: Collection[int]) -> None:
    """The first check of a server covers all of its lineages."""
    for _attempt in range(_ATTEMPTS):
        summary = summaries.summary_of(server)
        wanted = set(lineages)
        if summary.summarised_at is None:
            wanted.update(persona.lineage for persona in prompt_personas(server))
        started_at = timezone.now()
        findings = [one for one in review_of(server, wanted).findings if not _awaits_a_hold(server, one)]
        if _save(server, summary, wanted, findings, started_at):
            return
    log.note_changes((server.server_disc_id, lineage) for lineage in lineages)


def _awaits_a_hold(server: Server, finding: Finding) -> bool:
    """Such a finding is no news. The probe that judges its rows brings another check."""
    unjudged = probes.yet_to_be_judged(server, finding.rows_at_fault)
    verdicts = verdicts_on(server, unjudged, sql.bot_now())
    # A raid stays known while more of it is being held.
    enough = len(finding.rows) if finding.concern is Concern.RAID else 1
    return sum(verdict.holds for verdict in verdicts) >= enough and not obstacle_to_holding()


@transaction.atomic
def _save(
    server: Server, summary: ServerSummary, lineages: set[int], findings: list[Finding], started_at: datetime
) -> bool:
    """Returns false if someone else has saved since `summary` was read.

    The alerts are queued in the same transaction, so a crash neither loses nor repeats one.
    """
    unchanged = ServerSummary.objects.filter(pk=summary.pk, version=summary.version)
    if not unchanged.update(version=summary.version + 1, summarised_at=summary.summarised_at or started_at):
        return False

    earlier = _saved_in(summary, lineages)
    current = _described(summary, findings)
    undismissed = _worth_an_alert(summary, [found for found in current if not found.known.is_dismissed])
    if summary.summarised_at is not None:
        _announce(server, summary, undismissed, list(earlier.prefetch_related("givers")))
    elif undismissed:
        _announce_first_check(server, undismissed)

    earlier.delete()
    KnownFinding.objects.bulk_create([found.known for found in current], batch_size=500)
    givers = []
    for found in current:
        givers += [FindingGiver(finding=found.known, actor_ref=ref) for ref in found.actor_refs]
    FindingGiver.objects.bulk_create(givers, batch_size=500)
    checks = [LineageCheck(summary=summary, lineage=lineage, checked_at=started_at) for lineage in lineages]
    LineageCheck.objects.bulk_create(
        checks, update_conflicts=True, unique_fields=["summary", "lineage"], update_fields=["checked_at"]
    )
    summaries.count_findings(summary)
    return True


def _saved_in(summary: ServerSummary, lineages: Collection[int]) -> QuerySet[KnownFinding]:
    return summary.findings.filter(Q(lineage__in=lineages) | Q(other_lineage__in=lineages))


def _described(summary: ServerSummary, findings: Sequence[Finding]) -> list[Found]:
    dismissed = dismissed_marks_of(summary.server_disc_id)
    all_rows = []
    for finding in findings:
        all_rows += finding.rows_at_fault
    refs_by_actor = refs.actor_refs(all_rows)

    described = []
    for finding in findings:
        rows = finding.rows_at_fault
        actor_refs = {refs_by_actor[actor] for actor in map(Actor.of, rows) if actor in refs_by_actor}
        lineages = [group.first.lineage for group in finding.groups]
        known = KnownFinding(
            summary=summary,
            lineage=min(lineages),
            other_lineage=max(lineages),
            concern=finding.concern.value,
            urgency=1 + _LEAST_URGENT_FIRST.index(Concern.BURST if _is_a_flood(finding) else finding.concern),
            is_dismissed=finding.marks <= dismissed,
            marks=sorted(finding.marks),
            row_id=rows[0].id,
            group_count=len(finding.groups),
            latest_at=max(_times(finding)),
        )
        described.append(Found(finding, known, actor_refs))
    return described


def _is_a_flood(finding: Finding) -> bool:
    """A burst, or one voice that took its slots as quickly as a burst does."""
    times = _times(finding)
    return finding.concern in _FILLING and max(times) - min(times) <= BURST_LENGTH


def _times(finding: Finding) -> list[datetime]:
    return [group_time(group) or NEVER for group in finding.groups]


@transaction.atomic
def apply_dismissals(server_disc_id: str) -> None:
    """Call this after a finding is dismissed or restored. It needs only our own database."""
    own = ServerSummary.objects.filter(server_disc_id=server_disc_id)
    if not own.update(version=F("version") + 1):
        return
    summary = own.get()
    dismissed = dismissed_marks_of(server_disc_id)
    changed = []
    for known in summary.findings.all():
        if known.is_dismissed != dismissed.issuperset(known.marks):
            known.is_dismissed = not known.is_dismissed
            changed.append(known)
    KnownFinding.objects.bulk_update(changed, ["is_dismissed"])
    summaries.count_findings(summary)


def _worth_an_alert(summary: ServerSummary, current: list[Found]) -> list[Found]:
    """A raid gets one, whatever its accounts go on to do. A keyword's rule sends its own."""
    raiders = raiders_in(found.finding for found in current)
    alone = [found for found in current if not found.finding.is_part_of_raid(raiders)]
    if raiders:
        raid = current[0]
        is_the_same = Q(concern=Concern.RAID) | Q(
            concern=Concern.BURST, givers__actor_ref__in=raid.actor_refs
        )
        if not summary.findings.filter(is_the_same, is_dismissed=False).exists():
            alone.append(raid)
    return [found for found in alone if found.finding.concern is not Concern.KEYWORD]


def _announce(
    server: Server, summary: ServerSummary, current: list[Found], earlier: list[KnownFinding]
) -> None:
    """`earlier` is what the last check of the same lineages found."""
    for found in current:
        if any(_continues(found, before) for before in earlier):
            continue
        checks = summary.checks.filter(lineage__in=[found.known.lineage, found.known.other_lineage])
        last_check = max(checks.values_list("checked_at", flat=True), default=summary.summarised_at or NEVER)
        rows = found.finding.rows_at_fault
        # A manager may have caused it, and then only what members have given since is news.
        if _managers_acted_since(server, last_check):
            rows = _given_since(server, rows, last_check)
        _queue_alert(server, found.finding, rows)


def _announce_first_check(server: Server, current: list[Found]) -> None:
    """With no earlier check to compare, the news is what members have given since alerts were set up."""
    if webhooks := events.webhooks_hearing(server.server_disc_id):
        set_up_at = min(webhook.created_at for webhook in webhooks)
        since = max(set_up_at, timezone.now() - _OLDEST_NEWS_AT_A_FIRST_CHECK)
        for found in current:
            _queue_alert(server, found.finding, _given_since(server, found.finding.rows_at_fault, since))


def _queue_alert(server: Server, finding: Finding, rows: list[Row]) -> None:
    if finding.concern is Concern.RAID:
        events.announce(Event.RAID, server, rows)
    elif _is_a_flood(finding):
        events.announce(Event.FLOOD, server, rows)
    else:
        events.announce(Event.FINDING, server, rows)


def _continues(found: Found, before: KnownFinding) -> bool:
    """A flood is one finding for as long as it lasts, though its groups keep changing."""
    known = found.known
    if before.is_dismissed or (before.lineage, before.other_lineage) != (known.lineage, known.other_lineage):
        return False
    was_filled_slowly = before.concern == Concern.HOGGING.value and before.urgency < known.urgency
    if was_filled_slowly and _is_a_flood(found.finding):
        return False
    if before.concern == known.concern == Concern.REPOSTED or not set(before.marks).isdisjoint(known.marks):
        return True
    concerns = {Concern(before.concern), found.finding.concern}
    if not concerns <= _FILLING or min(_times(found.finding)) - before.latest_at > BURST_LENGTH:
        return False
    earlier_givers = {giver.actor_ref for giver in before.givers.all()}
    return Concern.BURST in concerns or not earlier_givers.isdisjoint(found.actor_refs)


def _managers_acted_since(server: Server, moment: datetime) -> bool:
    changes = Change.objects.filter(server_disc_id=server.server_disc_id, planned__gt=0)
    has_ended_since = Q(finished_at__gte=moment) | Q(stopped_at__gte=moment)
    is_under_way = Q(finished_at=None, stopped_at=None, created_at__gte=timezone.now() - _LONGEST_CHANGE)
    return changes.filter(has_ended_since | is_under_way).exclude(source=Source.RULE).exists()


def _given_since(server: Server, rows: list[Row], moment: datetime) -> list[Row]:
    """Leaves out those that a manager placed."""
    bot_now = sql.bot_now()
    since = sql.on_bots_clock(moment)
    placed = curation_of(server, rows).placed
    given = []
    for row in rows:
        given_at = real_time(row.updated_at)
        if given_at and instant_of(given_at, bot_now) >= since and row.key not in placed:
            given.append(row)
    return given


class _Round:
    """One pass over the summaries, by id. A new summary has the highest, so it need not wait for the next."""

    def __init__(self) -> None:
        self.began = time.monotonic()
        self.last_id = 0

    def go_on(self, deadline: float) -> bool:
        """Returns whether it has reached the end."""
        summaries.list_new_servers(None)
        while time.monotonic() < deadline:
            batch = list(ServerSummary.objects.filter(pk__gt=self.last_id).order_by("pk")[:_SERVERS_AT_ONCE])
            if not batch:
                return True
            self._check(batch, deadline)
        return False

    def _check(self, batch: Sequence[ServerSummary], deadline: float) -> None:
        started_at = timezone.now()
        servers = summaries.servers_of(batch)
        summaries.refresh_figures(servers.values())
        has_rows = Exists(ConditioningRow.objects.filter(server_id=OuterRef("pk")))
        empty = set(Server.objects.filter(~has_rows, pk__in=[server.pk for server in servers.values()]))
        outlines = probes.lineage_outlines([server.server_disc_id for server in servers.values()])
        checks = grouped((one.summary_id, one) for one in LineageCheck.objects.filter(summary__in=batch))

        nothing_to_find = []
        true_ids: list[int] = []
        for summary in batch:
            self.last_id = summary.pk  # First, so that a server which fails holds up no other.
            server = servers.get(summary.pk)
            if server is None:
                summary.delete()
            elif server in empty and not checks[summary.pk]:
                nothing_to_find.append(summary.pk)
            else:
                true_ids += _check_again(server, summary, outlines[server.server_disc_id], checks[summary.pk])
            if time.monotonic() > deadline:
                break
        first_checks = ServerSummary.objects.filter(pk__in=nothing_to_find, summarised_at=None)
        first_checks.update(summarised_at=started_at, version=F("version") + 1)
        LineageCheck.objects.filter(pk__in=true_ids, checked_at__lt=started_at).update(checked_at=started_at)


_round = _Round()


def check_some() -> None:
    """Goes on with the round for a few seconds."""
    is_done = _round.go_on(time.monotonic() + _SECONDS_PER_TURN)
    if is_done and time.monotonic() - _round.began >= _SECONDS_PER_ROUND:
        _round.began, _round.last_id = time.monotonic(), 0


def check_all() -> None:
    """A whole round, however long it takes."""
    _Round().go_on(math.inf)


def _check_again(
    server: Server, summary: ServerSummary, stored_outlines: dict[str, str], checks: Collection[LineageCheck]
) -> list[int]:
    """Returns the ids of checks that were old and proved still true, for the caller to date in one write."""
    outlines = {int(lineage): outline for lineage, outline in stored_outlines.items()}
    changed = set(outlines)
    old = {}
    for check in checks:
        if check.outline != outlines.get(check.lineage, ""):
            changed.add(check.lineage)
            continue
        changed.discard(check.lineage)
        if check.checked_at < _too_old(summary):
            old[check.lineage] = check.pk
    lineages = changed | old.keys()
    if not lineages:
        return []

    try:
        if not changed and _finds_the_same(server, summary, lineages):
            return list(old.values())
        check_lineages(server, lineages)
    except db.OperationalError:
        raise
    except Exception:
        logger.exception("Server %s could not be summarised", server.server_disc_id)
        return []
    made = list(summary.checks.filter(lineage__in=lineages))
    for check in made:
        check.outline = outlines.get(check.lineage, "")
    LineageCheck.objects.bulk_update(made, ["outline"])
    return []


def _finds_the_same(server: Server, summary: ServerSummary, lineages: Collection[int]) -> bool:
    """Whether a check would save just the findings that are saved already. It writes nothing."""
    current = _described(summary, review_of(server, lineages).findings)
    saved = []
    for known in _saved_in(summary, lineages).prefetch_related("givers"):
        actor_refs = {giver.actor_ref for giver in known.givers.all()}
        saved.append((model_to_dict(known, exclude=["id"]), actor_refs))
    return len(current) == len(saved) and all(
        (model_to_dict(found.known, exclude=["id"]), found.actor_refs) in saved for found in current
    )


def _too_old(summary: ServerSummary) -> datetime:
    """A member's new name can make a finding, and time can end one, with no change to any row.

    So a check lasts until the end of its day, or of its hour if there is a serious finding. Checks that end
    together are dated again in few writes.
    """
    this_hour = timezone.now().replace(minute=0, second=0, microsecond=0)
    if summary.serious:
        return this_hour
    return this_hour.replace(hour=0)
