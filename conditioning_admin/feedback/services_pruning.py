"""Plans that remove rows."""

from collections.abc import Collection

from django.db.models import QuerySet

from conditioning_admin.bot.filters import Actor, GroupFilter
from conditioning_admin.bot.models_bot import ConditioningRow, Server
from conditioning_admin.bot.personas import Lineage
from conditioning_admin.bot.queries_slots import slots_of
from conditioning_admin.bot.rows import chunks, read_rows, rows_in_groups, server_rows
from conditioning_admin.ledger.changes_plans import IfChanged, Plan
from conditioning_admin.ledger.log_lines import line
from conditioning_admin.ledger.models import Kind
from conditioning_admin.ledger.moves import Move
from conditioning_admin.prompt.rows import GroupKey, Row


def plan_prune(server: Server, keys: Collection[GroupKey]) -> Plan:
    moves = removals(rows_in_groups(server, keys))
    return Plan(server, Kind.PRUNE, line("pruned"), moves, IfChanged.REFUSE_OR_LEAVE)


def plan_prune_rows(server: Server, row_ids: Collection[int]) -> Plan:
    """Leaves what others gave in the same groups."""
    rows = []
    for some_ids in chunks(set(row_ids)):
        rows += read_rows(server_rows(server).filter(pk__in=some_ids))
    return Plan(server, Kind.PRUNE, line("pruned_rows"), removals(rows), IfChanged.REFUSE_OR_LEAVE)


def plan_prune_matching(lineage: Lineage, group_filter: GroupFilter) -> Plan:
    return plan_prune(lineage.server, group_filter.keys(lineage, slots_of(lineage)))


def plan_actor_removal(server: Server, actor: Actor, within: QuerySet[ConditioningRow]) -> Plan:
    """Removes the actor's rows with whatever count they have by then, so that repeats cannot stall it."""
    rows = read_rows(within.filter(actor.rows, server_id=server.pk))
    line_kind = "removed_persona" if actor.user_id is None else "removed_member"
    return Plan(server, Kind.REMOVE_ACTOR, line(line_kind), removals(rows), IfChanged.FOLLOW)


def removals(rows: list[Row]) -> list[Move]:
    # A group's rows stay together, so an interrupted prune leaves at most one group in part.
    ordered = sorted(rows, key=lambda row: (row.group_key, row.id))
    return [Move.of(row, None) for row in ordered]
