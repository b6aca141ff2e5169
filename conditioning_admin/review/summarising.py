"""Looks for serious findings in some of a server's lineages, and saves them in its summary."""

import logging
import math
import time
from collections.abc import Collection, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from django import db
from django.db import transaction
from django.db.models import F, Q, QuerySet
from django.forms import model_to_dict
from django.utils import timezone

from conditioning_admin.alerts import events
from conditioning_admin.alerts.events import webhooks_hearing
from conditioning_admin.alerts.models import BURST_LENGTH
from conditioning_admin.bot import refs, sql
from conditioning_admin.bot.models import Server
from conditioning_admin.bot.personas import prompt_personas
from conditioning_admin.bot.rows import Actor
from conditioning_admin.ledger import log
from conditioning_admin.ledger.models import Change
from conditioning_admin.permissions.models import Source
from conditioning_admin.prompt.pinning import group_time, real_time
from conditioning_admin.prompt.rows import Row, rows_of
from conditioning_admin.review import summaries
from conditioning_admin.review import summaries as review_summaries
from conditioning_admin.review.findings import Concern, Finding
from conditioning_admin.review.models import NEVER, FindingGiver, KnownFinding, LineageCheck, ServerSummary
from conditioning_admin.review.queries import curation_of, dismissed_marks_of
from conditioning_admin.review.summaries import (
    count_findings,
    list_new_servers,
    listed_servers,
    serious_findings_in,
    without_feedback,
)
from conditioning_admin.rules import probes
from conditioning_admin.rules.judging import verdicts_on
from conditioning_admin.rules.kinds import instant_of
from conditioning_admin.rules.probes import lineage_outlines
from conditioning_admin.rules.queries import obstacle_to_holding

_FILLING = {Concern.HOGGING, Concern.BURST}
# A change that has neither finished nor stopped by then was killed.
_LONGEST_CHANGE = timedelta(hours=1)
# A server also gets a first check after the bot is restored from a backup, when its findings are old news.
_OLDEST_NEWS_AT_A_FIRST_CHECK = timedelta(days=1)


class Found(NamedTuple):
    finding: Finding
    known: KnownFinding
    """As it is about to be saved."""
    actor_refs: set[str]
    """References to those who gave it."""


def is_a_flood(finding: Finding) -> bool:
    """A burst, or one voice that took its slots as quickly as a burst does."""
    times = _times(finding)
    return finding.concern in _FILLING and max(times) - min(times) <= BURST_LENGTH


def rows_at_fault(finding: Finding) -> list[Row]:
    """The rows that the finding singles out, or else all the rows of its groups."""
    return list(finding.rows) or rows_of(finding.groups)


def announce(
    server: Server, summary: ServerSummary, current: Sequence[Found], earlier: Sequence[KnownFinding]
) -> None:
    """`earlier` is what the last look at the same lineages found."""
    for found in current:
        if found.known.is_dismissed or any(_continues(found, before) for before in earlier):
            continue
        rows = _not_a_managers_doing(server, rows_at_fault(found.finding), _last_check(summary, found.known))
        _queue(server, found.finding, rows)


def announce_first_check(server: Server, current: Sequence[Found]) -> None:
    """With no earlier check to compare, the news is what members have given since alerts were set up."""
    if not current:
        return
    webhooks = webhooks_hearing(server.server_disc_id)
    if not webhooks:
        return
    set_up_at = min(webhook.created_at for webhook in webhooks)
    since = max(set_up_at, timezone.now() - _OLDEST_NEWS_AT_A_FIRST_CHECK)
    for found in current:
        if not found.known.is_dismissed:
            _queue(server, found.finding, _given_since(server, rows_at_fault(found.finding), since))


def _queue(server: Server, finding: Finding, rows: list[Row]) -> None:
    if is_a_flood(finding):
        events.flooded(server, rows)
    else:
        events.finding_entered(server, rows)


def _continues(found: Found, before: KnownFinding) -> bool:
    """A flood is one finding for as long as it lasts, though its groups keep changing."""
    known = found.known
    if before.is_dismissed or (before.lineage, before.other_lineage) != (known.lineage, known.other_lineage):
        return False
    was_filled_slowly = before.concern == Concern.HOGGING.value and before.urgency < known.urgency
    if was_filled_slowly and is_a_flood(found.finding):
        return False
    if not set(before.marks).isdisjoint(known.marks):
        return True
    concerns = {Concern(before.concern), found.finding.concern}
    if not concerns <= _FILLING or min(_times(found.finding)) - before.latest_at > BURST_LENGTH:
        return False
    return Concern.BURST in concerns or any(
        giver.actor_ref in found.actor_refs for giver in before.givers.all()
    )


def _times(finding: Finding) -> list[datetime]:
    return [group_time(group) or NEVER for group in finding.groups]


def _last_check(summary: ServerSummary, known: KnownFinding) -> datetime:
    checks = summary.checks.filter(lineage__in=[known.lineage, known.other_lineage])
    return max(checks.values_list("checked_at", flat=True), default=summary.summarised_at or NEVER)


def _not_a_managers_doing(server: Server, rows: list[Row], last_check: datetime) -> list[Row]:
    """If a manager has changed anything since the last check, only what members gave since then is news."""
    now = timezone.now()
    is_under_way = Q(finished_at=None, stopped_at=None, created_at__gte=now - _LONGEST_CHANGE)
    changes = Change.objects.filter(
        Q(finished_at__gte=last_check) | Q(stopped_at__gte=last_check) | is_under_way,
        server_disc_id=server.server_disc_id,
        planned__gt=0,
    )
    if not changes.exclude(source=Source.RULE).exists():
        return rows
    return _given_since(server, rows, last_check)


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


_ATTEMPTS = 3
# Not the review page's order. On a small server one voice is often just its keenest member, and many such
# servers must not bury an injection.
_LEAST_URGENT_FIRST = [
    Concern.LOOP,
    Concern.HOGGING,
    Concern.REPOSTED,
    Concern.RETURNED,
    Concern.BURST,
    Concern.TRICK,
]


def check_lineages(server: Server, lineages: Collection[int]) -> None:
    """The first look at a server covers all of its lineages."""
    for _attempt in range(_ATTEMPTS):
        summary = summaries.summary_of(server)
        wanted = set(lineages)
        if summary.summarised_at is None:
            wanted.update(persona.lineage for persona in prompt_personas(server))
        started_at = timezone.now()
        findings = [one for one in serious_findings_in(server, wanted) if not _awaits_a_hold(server, one)]
        if _save(server, summary, wanted, findings, started_at):
            return
    log.note_changes((server.server_disc_id, lineage) for lineage in lineages)


def _awaits_a_hold(server: Server, finding: Finding) -> bool:
    """Such a finding is no news. The probe that judges its rows brings another check."""
    unjudged = probes.yet_to_be_judged(server, rows_at_fault(finding))
    verdicts = verdicts_on(server, unjudged, sql.bot_now())
    return any(verdict.holds for verdict in verdicts) and not obstacle_to_holding()


def finds_the_same(server: Server, summary: ServerSummary, lineages: Collection[int]) -> bool:
    """Whether a check would save just the findings that are saved already. It writes nothing."""
    findings = serious_findings_in(server, lineages)
    current = []
    for found in _described(summary, findings, dismissed_marks_of(server.server_disc_id)):
        current.append((model_to_dict(found.known, exclude=["id"]), found.actor_refs))
    saved = []
    for known in _saved_in(summary, lineages).prefetch_related("givers"):
        saved.append(
            (model_to_dict(known, exclude=["id"]), {giver.actor_ref for giver in known.givers.all()})
        )
    return len(current) == len(saved) and all(finding in saved for finding in current)


def _saved_in(summary: ServerSummary, lineages: Collection[int]) -> QuerySet[KnownFinding]:
    return summary.findings.filter(Q(lineage__in=lineages) | Q(other_lineage__in=lineages))


@transaction.atomic
def apply_dismissals(server_disc_id: str) -> None:
    """Call this after a finding is dismissed or restored. It needs only our own database."""
    summaries = ServerSummary.objects.filter(server_disc_id=server_disc_id)
    if not summaries.update(version=F("version") + 1):
        return
    summary = summaries.get()
    dismissed = dismissed_marks_of(server_disc_id)
    changed = []
    for known in summary.findings.all():
        if known.is_dismissed != dismissed.issuperset(known.marks):
            known.is_dismissed = not known.is_dismissed
            changed.append(known)
    KnownFinding.objects.bulk_update(changed, ["is_dismissed"])
    count_findings(summary)


@transaction.atomic
def _save(
    server: Server,
    summary: ServerSummary,
    lineages: set[int],
    findings: Sequence[Finding],
    started_at: datetime,
) -> bool:
    """Returns false if someone else has saved since `summary` was read.

    The alerts are queued in the same transaction, so a crash neither loses nor repeats one.
    """
    unchanged = ServerSummary.objects.filter(pk=summary.pk, version=summary.version)
    if not unchanged.update(version=summary.version + 1, summarised_at=summary.summarised_at or started_at):
        return False

    earlier = _saved_in(summary, lineages)
    dismissed = dismissed_marks_of(server.server_disc_id)
    current = _described(summary, findings, dismissed)
    if summary.summarised_at is None:
        announce_first_check(server, current)
    else:
        announce(server, summary, current, list(earlier.prefetch_related("givers")))

    earlier.delete()
    KnownFinding.objects.bulk_create([found.known for found in current], batch_size=500)
    givers = []
    for found in current:
        for actor_ref in found.actor_refs:
            givers.append(FindingGiver(finding=found.known, actor_ref=actor_ref))
    FindingGiver.objects.bulk_create(givers, batch_size=500)
    checks = []
    for lineage in lineages:
        checks.append(LineageCheck(summary=summary, lineage=lineage, checked_at=started_at))
    LineageCheck.objects.bulk_create(
        checks,
        update_conflicts=True,
        unique_fields=["summary", "lineage"],
        update_fields=["checked_at"],
    )
    summaries.count_findings(summary)
    return True


def _described(summary: ServerSummary, findings: Sequence[Finding], dismissed: set[str]) -> list[Found]:
    rows = []
    for finding in findings:
        rows += rows_at_fault(finding)
    refs_by_actor = refs.actor_refs(rows)

    described = []
    for finding in findings:
        own_rows = rows_at_fault(finding)
        actor_refs = set()
        for row in own_rows:
            if actor_ref := refs_by_actor.get(Actor.of(row)):
                actor_refs.add(actor_ref)
        lineages = [group.first.lineage for group in finding.groups]
        known = KnownFinding(
            summary=summary,
            lineage=min(lineages),
            other_lineage=max(lineages),
            concern=finding.concern.value,
            urgency=_urgency(finding),
            is_dismissed=finding.marks <= dismissed,
            marks=sorted(finding.marks),
            row_id=own_rows[0].id,
            group_count=len(finding.groups),
            latest_at=max(group_time(group) or NEVER for group in finding.groups),
        )
        described.append(Found(finding, known, actor_refs))
    return described


def _urgency(finding: Finding) -> int:
    concern = Concern.BURST if is_a_flood(finding) else finding.concern
    return 1 + _LEAST_URGENT_FIRST.index(concern)


logger = logging.getLogger(__name__)

_SECONDS_PER_ROUND = 300
_SECONDS_PER_TURN = 3.0
# Few enough for each statement on the bot's database to stay short.
_SERVERS_AT_ONCE = 100


class _Round:
    """One pass over the summaries, by id. A new summary has the highest, so it need not wait for the next."""

    def __init__(self) -> None:
        self._began = time.monotonic()
        self._last_id = 0

    def go_on(self, deadline: float) -> bool:
        """Returns whether it has reached the end."""
        list_new_servers(None)
        while time.monotonic() < deadline:
            waiting = ServerSummary.objects.filter(pk__gt=self._last_id).order_by("pk")
            summaries = list(waiting[:_SERVERS_AT_ONCE])
            if not summaries:
                return True
            self._check(summaries, deadline)
        return False

    def take_a_turn(self) -> None:
        is_done = self.go_on(time.monotonic() + _SECONDS_PER_TURN)
        if is_done and time.monotonic() - self._began >= _SECONDS_PER_ROUND:
            self._began, self._last_id = time.monotonic(), 0

    def _check(self, summaries: Sequence[ServerSummary], deadline: float) -> None:
        started_at = timezone.now()
        present = listed_servers().filter(
            server_disc_id__in=[summary.server_disc_id for summary in summaries]
        )
        servers = {refs.ref_of(server): server for server in present}
        review_summaries.refresh(servers.values())
        empty = without_feedback([server.pk for server in servers.values()])
        outlines = lineage_outlines([server.server_disc_id for server in servers.values()])
        checks: dict[int, list[LineageCheck]] = {summary.pk: [] for summary in summaries}
        for check in LineageCheck.objects.filter(summary__in=summaries):
            checks[check.summary_id].append(check)

        nothing_to_find = []
        still_true: list[int] = []
        for summary in summaries:
            self._last_id = summary.pk  # First, so that a server which fails holds up no other.
            server = servers.get(summary.server_ref)
            if server is None:
                summary.delete()
            elif server.pk in empty and not checks[summary.pk]:
                nothing_to_find.append(summary.pk)
            else:
                still_true += _check_again(
                    server, summary, outlines[server.server_disc_id], checks[summary.pk]
                )
            if time.monotonic() > deadline:
                break
        first_checks = ServerSummary.objects.filter(pk__in=nothing_to_find, summarised_at=None)
        first_checks.update(summarised_at=started_at, version=F("version") + 1)
        LineageCheck.objects.filter(pk__in=still_true, checked_at__lt=started_at).update(
            checked_at=started_at
        )


_round = _Round()


def check_some() -> None:
    """Goes on with the round for a few seconds."""
    _round.take_a_turn()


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
        if not changed and finds_the_same(server, summary, lineages):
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


def _too_old(summary: ServerSummary) -> datetime:
    """A member's new name can make a finding, and time can end one, with no change to any row.

    So a check lasts until the end of its day, or of its hour if there is a serious finding. Checks that end
    together are dated again in few writes.
    """
    this_hour = timezone.now().replace(minute=0, second=0, microsecond=0)
    if summary.serious:
        return this_hour
    return this_hour.replace(hour=0)
