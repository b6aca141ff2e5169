"""What a manager can do about a finding: merge groups, bring one to the front, remove a burst, or dismiss."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from datetime import datetime, timedelta

from django.utils.translation import gettext as _

from conditioning_admin.alerts.models import BURST_LENGTH
from conditioning_admin.bot.personas import Lineage
from conditioning_admin.bot.rows import Actor, Rows, keys_of, load_groups, read_rows
from conditioning_admin.bot.slots import slots_of
from conditioning_admin.bot.sql import new_row_time
from conditioning_admin.discord.names import ServerNames
from conditioning_admin.errors import Invalid, Refused
from conditioning_admin.ledger import pin_list
from conditioning_admin.ledger.book import IfChanged, Plan, removals
from conditioning_admin.ledger.log_lines import line
from conditioning_admin.ledger.models import Kind
from conditioning_admin.ledger.moves import TABLE, Edit, Move, times_of
from conditioning_admin.permissions.authors import Author
from conditioning_admin.permissions.models import Level
from conditioning_admin.prompt.pinning import is_pinned, is_pinned_group, pinned, real_time, unpinned
from conditioning_admin.prompt.rows import MAX_COUNT, Group, Row, RowKey, recency, rows_of
from conditioning_admin.review.detection import burst_in
from conditioning_admin.review.findings import comparable
from conditioning_admin.review.models import Dismissal
from conditioning_admin.review.queries import curation_for, curation_of, samples_of
from conditioning_admin.review.summarising import apply_dismissals

LONGEST_BURST = 5000
"""How many rows behind the prompt one removal looks through."""
_SHORTEST_PAUSE = timedelta(minutes=1)

Span = tuple[datetime, datetime]
"""The times of a burst's first and last gesture."""


def plan_merge(lineage: Lineage, group_ids: Collection[int], into_id: int) -> Plan:
    """The groups take the gesture and wording of the one that `into_id` names."""
    kept = keys_of(lineage.rows, [into_id])
    groups = load_groups(lineage.server, kept | keys_of(lineage.rows, group_ids))
    into = next((group for group in groups if group.key in kept), None)
    if into is None or len(groups) < 2:
        return Plan(lineage.server, Kind.MERGE, "", [])
    if any(group.first.kind != into.first.kind for group in groups):
        raise Invalid(_("A reward cannot be merged with a punishment."))
    # Putting other words in members' names is a rewording, which their group then shows.
    if len({comparable(group.first.reason) for group in groups}) > 1:
        raise Invalid(_("These reasons are not alike enough to merge."))

    rows = pin_list.with_pins(lineage.server, rows_of(groups))
    summary = line("merged", groups=len(groups), rows=len(rows))
    return Plan(lineage.server, Kind.MERGE, summary, replacement_moves(rows, _merged(rows, into)))


def _merged(rows: Iterable[Row], into: Group) -> list[Row]:
    """One row for each actor, in the gesture and wording of `into`. Among feeds, each keeps its food."""
    model = into.first
    own_ids = {row.key: row.id for row in into.rows}
    reworded = []
    for row in rows:
        if not (row.food and model.food):
            row = row._replace(food=model.food)
        row = row._replace(action=model.action, normalized=model.normalized, reason=model.reason)
        reworded.append(row._replace(id=own_ids.get(row.key)))
    return one_for_each_actor(reworded)


def one_for_each_actor(rows: Iterable[Row]) -> list[Row]:
    """Adds up each actor's rows in one group, and returns them newest first. A pin moves to the newest."""
    given = list(rows)
    by_actor: dict[RowKey, list[Row]] = defaultdict(list)
    for row in sorted(map(unpinned, given), key=recency, reverse=True):
        by_actor[row.key].append(row)

    combined = []
    for own_rows in by_actor.values():
        created_at = min((row.created_at for row in own_rows if row.created_at), default=None)
        combined.append(own_rows[0]._replace(times=sum(row.times for row in own_rows), created_at=created_at))
    if any(is_pinned(row.updated_at) for row in given):
        combined[0] = pinned(combined[0])
    return combined


def replacement_moves(old_rows: Iterable[Row], new_rows: Iterable[Row]) -> list[Move]:
    """The moves that turn each actor's old rows into their one new row."""
    by_actor = defaultdict(list)
    for row in old_rows:
        by_actor[Actor.of(row)].append(row)
    moves = []
    for new in new_rows:
        if new.times > MAX_COUNT:
            raise Refused(_("Together, these groups have a higher count than the bot can store."))
        own_rows = by_actor[Actor.of(new)]
        joined = next((row for row in own_rows if row.key == new.key), None)
        if own_rows == [joined] and not Edit(joined, new).changes_nothing:
            moves.append(Move.of(joined, new))
        for row in own_rows:
            if row.key != new.key:
                given = Edit(joined, new._replace(times=times_of(joined) + row.times))
                moves.append(Move(TABLE, TABLE, row.times, Edit(row, None), given))
                joined = given.after
    return moves


def plan_promotion(lineage: Lineage, group_id: int) -> Plan:
    """Gives the group's newest row the present time, but leaves its count. Pinned groups stay ahead."""
    moves = []
    for group in load_groups(lineage.server, keys_of(lineage.rows, [group_id])):
        if not group.has_reason:
            raise Invalid(_("The bot never sends a group that has no reason."))
        in_slots = slots_of(lineage).groups
        section = [other for other in in_slots if other.first.kind == group.first.kind]
        rivals = [other for other in section if is_pinned_group(other) == is_pinned_group(group)]
        if not rivals and section:
            raise Refused(_("Pinned groups take every slot of this section. Unpin one first."))
        if rivals and rivals[0].key != group.key:
            moves.append(Move.of(group.first, _at_front(group.first, rivals)))
    return Plan(lineage.server, Kind.PROMOTE, line("promoted"), moves)


def _at_front(row: Row, rivals: Iterable[Group]) -> Row:
    """The row, dated ahead of its rivals: the unpinned groups, or the other pins if it is pinned."""
    front = new_row_time()
    for group in rivals:
        # An import, or a clock that is ahead, can date a group later than now. Nothing passes an undated one.
        if time := real_time(group.first.updated_at):
            front = max(front, time + timedelta(milliseconds=1))
    moved = row._replace(updated_at=front)
    return pinned(moved) if is_pinned(row.updated_at) else moved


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
