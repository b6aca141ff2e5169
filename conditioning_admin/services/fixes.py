"""Plans that merge groups, and that bring one to the front."""

from collections.abc import Collection, Iterable

from django.utils.translation import gettext as _

from conditioning_admin.errors import Invalid, Refused
from conditioning_admin.findings.fixes import at_front, merged
from conditioning_admin.findings.similar import are_one_cluster
from conditioning_admin.guard.pins import is_pinned_group
from conditioning_admin.log_lines import line
from conditioning_admin.models.changes import Kind
from conditioning_admin.prompt.rows import MAX_COUNT, Row, rows_of
from conditioning_admin.queries.clock import bot_now
from conditioning_admin.queries.personas import Lineage
from conditioning_admin.queries.rows import keys_of, load_groups
from conditioning_admin.queries.slots import slots_of
from conditioning_admin.services.changes.plans import Edit, Plan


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

    rows = rows_of(groups)
    summary = line("merged", groups=len(groups), rows=len(rows))
    return Plan(lineage.server, Kind.MERGE, summary, replacement_edits(rows, merged(rows, into)))


def replacement_edits(old_rows: Iterable[Row], new_rows: Iterable[Row]) -> list[Edit]:
    """The edits that turn one set of rows into another."""
    before = {row.key: row for row in old_rows}
    after = {row.key: row for row in new_rows}
    if any(row.times > MAX_COUNT for row in after.values()):
        raise Refused(_("Together, these groups have a higher count than the bot can store."))
    edits = []
    for key in after | before:
        edit = Edit(before.get(key), after.get(key))
        if not edit.changes_nothing:
            edits.append(edit)
    return edits


def plan_promotion(lineage: Lineage, group_id: int) -> Plan:
    """Gives the group's newest row the present time, but leaves its count. Pinned groups stay ahead."""
    edits = []
    for group in load_groups(lineage.server, keys_of(lineage.rows, [group_id])):
        if not group.has_reason:
            raise Invalid(_("The bot never sends a group that has no reason."))
        in_slots = slots_of(lineage).groups
        section = [other for other in in_slots if other.first.kind == group.first.kind]
        rivals = [other for other in section if is_pinned_group(other) == is_pinned_group(group)]
        if not rivals and section:
            raise Refused(_("Pinned groups take every slot of this section. Unpin one first."))
        if rivals and rivals[0].key != group.key:
            edits.append(Edit(group.first, at_front(group.first, rivals, bot_now())))
    return Plan(lineage.server, Kind.PROMOTE, line("promoted"), edits)
