"""Plans that remove rows."""

from collections.abc import Collection

from django.db.models import QuerySet
from django.utils.translation import gettext as _

from conditioning_admin.models.bot import ConditioningRow, Server
from conditioning_admin.models.changes import Kind
from conditioning_admin.phrases import groups_phrase, rows_phrase
from conditioning_admin.prompt.rows import GroupKey, Row
from conditioning_admin.queries.filters import Actor, GroupFilter
from conditioning_admin.queries.personas import Lineage
from conditioning_admin.queries.rows import keys_of, read_rows, rows_in_groups
from conditioning_admin.queries.slots import slots_of
from conditioning_admin.services.changes.plans import Edit, IfChanged, Plan


def plan_prune(server: Server, keys: Collection[GroupKey]) -> Plan:
    rows = rows_in_groups(server, keys)
    summary = _("Pruned %(groups)s (%(rows)s)") % {
        "groups": groups_phrase(len({row.group_key for row in rows})),
        "rows": rows_phrase(len(rows)),
    }
    return Plan(server, Kind.PRUNE, summary, _removals(rows), IfChanged.REFUSE_OR_LEAVE)


def plan_prune_chosen(lineage: Lineage, group_ids: Collection[int]) -> Plan:
    return plan_prune(lineage.server, keys_of(lineage.rows, group_ids))


def plan_prune_matching(lineage: Lineage, group_filter: GroupFilter) -> Plan:
    return plan_prune(lineage.server, group_filter.keys(lineage, slots_of(lineage)))


def plan_actor_removal(server: Server, actor: Actor, within: QuerySet[ConditioningRow]) -> Plan:
    """Takes the actor's rows as they are when it is applied, so that posting more cannot stall it."""
    rows = read_rows(within.filter(actor.rows, server_id=server.pk))
    summary = (
        _("Removed a persona's feedback (%s)")
        if actor.user_id is None
        else _("Removed a member's feedback (%s)")
    )
    return Plan(
        server, Kind.REMOVE_ACTOR, summary % rows_phrase(len(rows)), _removals(rows), IfChanged.FOLLOW
    )


def _removals(rows: list[Row]) -> list[Edit]:
    # A group's rows stay together, so an interrupted prune leaves at most one group in part.
    return [Edit(row, None) for row in sorted(rows, key=lambda row: (row.group_key, row.id))]
