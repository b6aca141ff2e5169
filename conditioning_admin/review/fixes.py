"""Plans that merge groups, and that bring one to the front."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from django.utils.translation import gettext as _

from conditioning_admin.bot.filters import Actor
from conditioning_admin.bot.personas import Lineage
from conditioning_admin.bot.queries_clock import new_row_time
from conditioning_admin.bot.queries_slots import slots_of
from conditioning_admin.bot.rows import keys_of, load_groups
from conditioning_admin.errors import Invalid, Refused
from conditioning_admin.ledger import changes_pin_table
from conditioning_admin.ledger.changes_plans import Plan
from conditioning_admin.ledger.log_lines import line
from conditioning_admin.ledger.models import Kind
from conditioning_admin.ledger.moves import TABLE, Edit, Move, times_of
from conditioning_admin.prompt.pinning import is_pinned_group
from conditioning_admin.prompt.rows import MAX_COUNT, Row, rows_of
from conditioning_admin.review.findings_fixes import at_front, merged
from conditioning_admin.review.findings_similar import are_one_cluster


def plan_merge(lineage: Lineage, group_ids: Collection[int], into_id: int) -> Plan:
    """The groups take the gesture and wording of the one that `into_id` names."""
    kept = keys_of(lineage.rows, [into_id])
    groups = load_groups(lineage.server, kept | keys_of(lineage.rows, group_ids))
    into = None
    for group in groups:
        if group.key in kept:
            into = group
    if into is None or len(groups) < 2:
        return Plan(lineage.server, Kind.MERGE, "", [])
    if any(group.first.kind != into.first.kind for group in groups):
        raise Invalid(_("A reward cannot be merged with a punishment."))
    # Putting other words in members' names is a rewording, which their group then shows.
    if not are_one_cluster(groups):
        raise Invalid(_("These reasons are not alike enough to merge."))

    rows = changes_pin_table.with_pins(rows_of(groups), changes_pin_table.dated_keys(lineage.server))
    summary = line("merged", groups=len(groups), rows=len(rows))
    return Plan(lineage.server, Kind.MERGE, summary, replacement_moves(rows, merged(rows, into)))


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
            moves.append(Move.of(group.first, at_front(group.first, rivals, new_row_time())))
    return Plan(lineage.server, Kind.PROMOTE, line("promoted"), moves)
