"""The plan that removes a whole burst: the slots that it holds, and what it has itself pushed out of them."""

from datetime import datetime
from typing import NamedTuple

from conditioning_admin.bot.filters import Actor
from conditioning_admin.bot.models_bot import Server
from conditioning_admin.bot.personas import Lineage
from conditioning_admin.bot.queries_slots import slots_of
from conditioning_admin.bot.rows import read_rows
from conditioning_admin.bot.slots import Rows
from conditioning_admin.discord.names import Directory
from conditioning_admin.feedback.services_pruning import removals
from conditioning_admin.ledger.changes_plans import IfChanged, Plan
from conditioning_admin.ledger.log_lines import line
from conditioning_admin.ledger.models import Kind
from conditioning_admin.ledger.moves import Move
from conditioning_admin.review.findings import BURST_LENGTH, burst_in, burst_span, start_of_whole_burst
from conditioning_admin.review.findings_finding import Concern, Finding
from conditioning_admin.review.queries_attention import curation_for, samples_of
from conditioning_admin.review.queries_curation import curation_of

LONGEST_BURST = 5000
"""How many rows behind the prompt one removal looks through."""


class Span(NamedTuple):
    """The times of a burst's first and last gesture."""

    start: datetime
    end: datetime


def span_of_burst(lineage: Lineage, kind: str) -> Span | None:
    """None if no burst holds the persona's rewards, or its punishments, any more."""
    sample = samples_of(Directory(lineage.server), [slots_of(lineage)]).get(lineage.number)
    if sample is None:
        return None
    burst = burst_in(sample, kind, curation_for(lineage.server, [sample]))
    return _whole_span(burst, _section(lineage, kind)) if burst else None


def size_of_flood(server: Server, flood: Finding) -> int:
    """Its rows, with those that it has itself pushed out of the prompt."""
    first = flood.groups[0].first
    rows = _section(Lineage(server, first.lineage), first.kind)
    if flood.concern is Concern.HOGGING:
        rows = rows.filter(Actor.of(first).rows)
    return rows.filter(updated_at__range=_whole_span(flood, rows)).count()


def _whole_span(burst: Finding, rows: Rows) -> Span:
    start, end = burst_span(burst)
    earlier = rows.filter(updated_at__lt=start).order_by("-updated_at")
    times = earlier.values_list("updated_at", flat=True)[:LONGEST_BURST]
    return Span(start_of_whole_burst(burst, filter(None, times)), end)


def plan_burst_removal(lineage: Lineage, kind: str, span: Span | None) -> Plan:
    """Removes the section's rows of that time, except those that a manager put there.

    Where the burst joined an older group, the others in that group keep their rows. An old row that the
    burst only repeated keeps its count, and gets back the time at which it was first given.
    """
    rows = []
    if span is not None:
        rows = read_rows(_section(lineage, kind).filter(updated_at__range=span))
    placed = curation_of(lineage.server, rows).placed
    unwanted, moves = [], []
    for row in rows:
        if row.key in placed:
            continue
        if span and row.created_at and row.created_at < span.start - BURST_LENGTH:
            moves.append(Move.of(row, row._replace(updated_at=row.created_at)))
        else:
            unwanted.append(row)
    moves += removals(unwanted)
    return Plan(lineage.server, Kind.PRUNE, line("removed_burst"), moves, IfChanged.REFUSE_OR_LEAVE)


def _section(lineage: Lineage, kind: str) -> Rows:
    return lineage.rows.filter(conditioning_type=kind).exclude(reason_text="")
