"""Plans for what the review offers, besides pruning."""

from collections.abc import Collection

from django.utils import timezone
from django.utils.translation import gettext as _

from conditioning_admin.errors import Invalid, Refused
from conditioning_admin.findings.fixes import at_front, merged
from conditioning_admin.findings.similar import are_one_cluster
from conditioning_admin.models.changes import Kind
from conditioning_admin.phrases import groups_phrase, rows_phrase
from conditioning_admin.prompt.rows import MAX_COUNT
from conditioning_admin.queries.personas import Lineage
from conditioning_admin.queries.rows import keys_of, load_groups
from conditioning_admin.queries.slots import slots_of
from conditioning_admin.services.changes.plans import Edit, Plan


def plan_merge(lineage: Lineage, group_ids: Collection[int], into_id: int) -> Plan:
    """The groups take the gesture and wording of the one that `into_id` names."""
    kept = keys_of(lineage.rows, [into_id])
    groups = load_groups(lineage.server, kept | keys_of(lineage.rows, group_ids))
    into = next((group for group in groups if group.key in kept), None)
    if into is None or len(groups) < 2:
        return Plan(lineage.server, Kind.MERGE, "", [])
    if any(group.first.kind != into.first.kind for group in groups):
        raise Invalid(_("A reward cannot be merged with a punishment."))
    # Otherwise a manager could put any words in other members' names.
    if not are_one_cluster(groups):
        raise Invalid(_("These reasons are not alike enough to merge."))

    before = {row.key: row for group in groups for row in group.rows}
    after = {row.key: row for row in merged(before.values(), into)}
    if any(row.times > MAX_COUNT for row in after.values()):
        raise Refused(_("Together, these groups have a higher count than the bot can store."))
    edits = [Edit(before.get(key), after.get(key)) for key in after | before]
    # Each actor's new row comes just before their old ones, so an interrupted merge has lost no count.
    edits.sort(key=lambda edit: (edit.row.user_id or 0, edit.row.persona_id or 0))
    summary = _("Merged %(groups)s into one (%(rows)s)") % {
        "groups": groups_phrase(len(groups)),
        "rows": rows_phrase(len(before)),
    }
    return Plan(lineage.server, Kind.MERGE, summary, [edit for edit in edits if edit.before != edit.after])


def plan_promotion(lineage: Lineage, group_id: int) -> Plan:
    """Gives the group's newest row the present time, as a repeat would, but leaves its count."""
    edits = []
    for group in load_groups(lineage.server, keys_of(lineage.rows, [group_id])):
        if not group.has_reason:
            raise Invalid(_("The bot never sends a group that has no reason."))
        section = [other for other in slots_of(lineage).groups if other.first.kind == group.first.kind]
        if section and section[0].key != group.key:
            edits.append(Edit(group.first, at_front(group.first, section, timezone.now())))
    return Plan(lineage.server, Kind.PROMOTE, _("Brought a group to the front"), edits)
