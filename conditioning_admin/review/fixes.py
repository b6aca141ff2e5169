"""What a manager can do about a finding: prune a burst, or dismiss the finding."""

from collections.abc import Collection
from datetime import datetime, timedelta

from conditioning_admin.alerts.models import BURST_LENGTH
from conditioning_admin.bot.personas import Lineage
from conditioning_admin.bot.rows import Rows, read_rows
from conditioning_admin.bot.slots import slots_of
from conditioning_admin.discord.names import ServerNames
from conditioning_admin.ledger.book import IfChanged, Plan, removals
from conditioning_admin.ledger.log_lines import line
from conditioning_admin.ledger.models import Kind
from conditioning_admin.ledger.moves import Move
from conditioning_admin.permissions.authors import Author
from conditioning_admin.permissions.models import Level
from conditioning_admin.review.detection import burst_in
from conditioning_admin.review.models import Dismissal
from conditioning_admin.review.queries import curation_for, curation_of, samples_of
from conditioning_admin.review.summarising import apply_dismissals

LONGEST_BURST = 5000
"""How many rows behind the prompt one removal looks through."""
_SHORTEST_PAUSE = timedelta(minutes=1)

Span = tuple[datetime, datetime]
"""The times of a burst's first and last gesture."""


def span_of_burst(lineage: Lineage, kind: str) -> Span | None:
    """None if no burst holds the persona's rewards, or its punishments, any more."""
    sample = samples_of(ServerNames(lineage.server), [slots_of(lineage)]).get(lineage.number)
    if sample is None:
        return None
    burst = burst_in(sample, kind, curation_for(lineage.server, [sample]))
    if burst is None:
        return None

    # A long burst pushes its own first lines out of the prompt. Older rows belong to it as far back as the
    # first pause, which is three times its usual gap and at least a minute.
    start, end = burst.burst_span
    pause = max(_SHORTEST_PAUSE, 3 * (end - start) / len(burst.groups))
    earlier = _section(lineage, kind).filter(updated_at__lt=start).order_by("-updated_at")
    for time in filter(None, earlier.values_list("updated_at", flat=True)[:LONGEST_BURST]):
        if start - time > pause:
            break
        start = time
    return start, end


def plan_burst_removal(lineage: Lineage, kind: str, span: Span | None) -> Plan:
    """Removes the section's rows of that time, except those that a manager put there.

    Where the burst joined an older group, the others in that group keep their rows. An old row that the
    burst only repeated keeps its count, and gets back the time at which it was first given.
    """
    if span is None:
        return Plan(lineage.server, Kind.PRUNE, "", [])
    start, _end = span
    rows = read_rows(_section(lineage, kind).filter(updated_at__range=span))
    placed = curation_of(lineage.server, rows).placed
    unwanted, moves = [], []
    for row in rows:
        if row.key in placed:
            continue
        if row.created_at and row.created_at < start - BURST_LENGTH:
            moves.append(Move.of(row, row._replace(updated_at=row.created_at)))
        else:
            unwanted.append(row)
    moves += removals(unwanted)
    return Plan(lineage.server, Kind.PRUNE, line("removed_burst"), moves, IfChanged.REFUSE_OR_LEAVE)


def _section(lineage: Lineage, kind: str) -> Rows:
    return lineage.rows.filter(conditioning_type=kind).exclude(reason_text="")


def dismiss(server_id: str, marks: Collection[str], author: Author) -> None:
    """Takes the `marks` of any number of findings."""
    author.require(Level.MANAGER, server_id)
    dismissals = [Dismissal(server_disc_id=server_id, mark=mark) for mark in marks]
    Dismissal.objects.bulk_create(dismissals, ignore_conflicts=True)
    apply_dismissals(server_id)


def restore(server_id: str, marks: Collection[str], author: Author) -> None:
    author.require(Level.MANAGER, server_id)
    Dismissal.objects.filter(server_disc_id=server_id, mark__in=marks).delete()
    apply_dismissals(server_id)
