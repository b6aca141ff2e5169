"""Decides which findings are news, and puts those in the alerts' outbox."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from django.db.models import Q
from django.utils import timezone

from conditioning_admin.alerts import events
from conditioning_admin.alerts.queries_alerts import webhooks_hearing
from conditioning_admin.bot import queries_clock
from conditioning_admin.bot.models_bot import Server
from conditioning_admin.ledger.models import Change, Source
from conditioning_admin.prompt.pinning import group_time, real_time
from conditioning_admin.prompt.rows import Row, rows_of
from conditioning_admin.review.findings import BURST_LENGTH
from conditioning_admin.review.findings_finding import Concern, Finding
from conditioning_admin.review.models import NEVER, KnownFinding, ServerSummary
from conditioning_admin.review.queries_curation import curation_of
from conditioning_admin.rules.guard_rules import instant_of

_FILLING = {Concern.HOGGING, Concern.BURST}
# A change that has neither finished nor stopped by then was killed.
_LONGEST_CHANGE = timedelta(hours=1)
# A server also gets a first look after the bot is restored from a backup, when its findings are old news.
_OLDEST_NEWS_AT_A_FIRST_LOOK = timedelta(days=1)


class Found(NamedTuple):
    finding: Finding
    known: KnownFinding
    """As it is about to be saved."""
    subjects: set[str]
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
        rows = _not_a_managers_doing(server, rows_at_fault(found.finding), _last_look(summary, found.known))
        _queue(server, found.finding, rows)


def announce_first_look(server: Server, current: Sequence[Found]) -> None:
    """With no earlier look to compare, the news is what members have given since alerts were set up."""
    if not current:
        return
    webhooks = webhooks_hearing(server.server_disc_id)
    if not webhooks:
        return
    set_up_at = min(webhook.created_at for webhook in webhooks)
    since = max(set_up_at, timezone.now() - _OLDEST_NEWS_AT_A_FIRST_LOOK)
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
    return Concern.BURST in concerns or any(giver.subject in found.subjects for giver in before.givers.all())


def _times(finding: Finding) -> list[datetime]:
    return [group_time(group) or NEVER for group in finding.groups]


def _last_look(summary: ServerSummary, known: KnownFinding) -> datetime:
    looks = summary.looks.filter(lineage__in=[known.lineage, known.other_lineage])
    return max(looks.values_list("looked_at", flat=True), default=summary.summarised_at or NEVER)


def _not_a_managers_doing(server: Server, rows: list[Row], last_look: datetime) -> list[Row]:
    """If a manager has changed anything since the last look, only what members gave since then is news."""
    now = timezone.now()
    is_under_way = Q(finished_at=None, stopped_at=None, created_at__gte=now - _LONGEST_CHANGE)
    changes = Change.objects.filter(
        Q(finished_at__gte=last_look) | Q(stopped_at__gte=last_look) | is_under_way,
        server_disc_id=server.server_disc_id,
        planned__gt=0,
    )
    if not changes.exclude(source=Source.RULE).exists():
        return rows
    return _given_since(server, rows, last_look)


def _given_since(server: Server, rows: list[Row], moment: datetime) -> list[Row]:
    """Leaves out those that a manager placed."""
    bot_now = queries_clock.bot_now()
    since = queries_clock.on_bots_clock(moment)
    placed = curation_of(server, rows).placed
    given = []
    for row in rows:
        given_at = real_time(row.updated_at)
        if given_at and instant_of(given_at, bot_now) >= since and row.key not in placed:
            given.append(row)
    return given
