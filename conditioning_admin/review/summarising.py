"""Looks for serious findings in some of a server's lineages, and saves them in its summary."""

from collections.abc import Collection, Sequence
from datetime import datetime

from django.db import transaction
from django.db.models import F, Q, QuerySet
from django.forms import model_to_dict
from django.utils import timezone

from conditioning_admin.bot import queries_clock, refs
from conditioning_admin.bot.filters import Actor
from conditioning_admin.bot.models_bot import Server
from conditioning_admin.bot.personas import learners
from conditioning_admin.prompt.pinning import group_time
from conditioning_admin.review import triage_alerting, triage_figures, triage_listing
from conditioning_admin.review.findings_finding import Concern, Finding
from conditioning_admin.review.models import NEVER, FindingGiver, KnownFinding, LineageLook, ServerSummary
from conditioning_admin.review.queries_attention import dismissed_marks_of
from conditioning_admin.review.summaries import serious_findings_in
from conditioning_admin.rules import watching_notices
from conditioning_admin.rules.judging import verdicts_on
from conditioning_admin.rules.queries_obstacles import obstacle_to_holding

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


def look_at(server: Server, lineages: Collection[int]) -> None:
    """The first look at a server covers all of its lineages."""
    for _attempt in range(_ATTEMPTS):
        summary = triage_listing.summary_of(server)
        wanted = set(lineages)
        if summary.summarised_at is None:
            wanted.update(learner.lineage for learner in learners(server))
        started_at = timezone.now()
        findings = [one for one in serious_findings_in(server, wanted) if not _awaits_a_hold(server, one)]
        if _save(server, summary, wanted, findings, started_at):
            return
    watching_notices.note_changes((server.server_disc_id, lineage) for lineage in lineages)


def _awaits_a_hold(server: Server, finding: Finding) -> bool:
    """Such a finding is no news. The probe that judges its rows brings another look."""
    unjudged = watching_notices.yet_to_be_judged(server, triage_alerting.rows_at_fault(finding))
    verdicts = verdicts_on(server, unjudged, queries_clock.bot_now())
    return any(verdict.holds for verdict in verdicts) and not obstacle_to_holding()


def finds_the_same(server: Server, summary: ServerSummary, lineages: Collection[int]) -> bool:
    """Whether a look would save just the findings that are saved already. It writes nothing."""
    findings = serious_findings_in(server, lineages)
    current = []
    for found in _described(summary, findings, dismissed_marks_of(server.server_disc_id)):
        current.append((model_to_dict(found.known, exclude=["id"]), found.subjects))
    saved = []
    for known in _saved_in(summary, lineages).prefetch_related("givers"):
        saved.append((model_to_dict(known, exclude=["id"]), {giver.subject for giver in known.givers.all()}))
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
    triage_figures.count_findings(summary)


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
        triage_alerting.announce_first_look(server, current)
    else:
        triage_alerting.announce(server, summary, current, list(earlier.prefetch_related("givers")))

    earlier.delete()
    KnownFinding.objects.bulk_create([found.known for found in current], batch_size=500)
    givers = []
    for found in current:
        for subject in found.subjects:
            givers.append(FindingGiver(finding=found.known, subject=subject))
    FindingGiver.objects.bulk_create(givers, batch_size=500)
    looks = []
    for lineage in lineages:
        looks.append(LineageLook(summary=summary, lineage=lineage, looked_at=started_at))
    LineageLook.objects.bulk_create(
        looks,
        update_conflicts=True,
        unique_fields=["summary", "lineage"],
        update_fields=["looked_at"],
    )
    triage_figures.count_findings(summary)
    return True


def _described(
    summary: ServerSummary, findings: Sequence[Finding], dismissed: set[str]
) -> list[triage_alerting.Found]:
    rows = []
    for finding in findings:
        rows += triage_alerting.rows_at_fault(finding)
    actor_refs = refs.actor_refs(rows)

    described = []
    for finding in findings:
        own_rows = triage_alerting.rows_at_fault(finding)
        subjects = set()
        for row in own_rows:
            if subject := actor_refs.get(Actor.of(row)):
                subjects.add(subject)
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
        described.append(triage_alerting.Found(finding, known, subjects))
    return described


def _urgency(finding: Finding) -> int:
    concern = Concern.BURST if triage_alerting.is_a_flood(finding) else finding.concern
    return 1 + _LEAST_URGENT_FIRST.index(concern)
