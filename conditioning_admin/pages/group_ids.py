"""Finds the group that a row's id stands for, even after that row has been removed.

Links, forms and the API name a group by its newest row. The group outlives that row when other members
are in it, and then the change that removed the row still says which group it was in.
"""

from collections.abc import Collection, Iterable

from conditioning_admin.bot.models import Server
from conditioning_admin.bot.personas import Lineage
from conditioning_admin.bot.rows import KEY_COLUMNS, chunks, load_groups, server_rows
from conditioning_admin.ledger import queries as ledger_queries
from conditioning_admin.prompt.rows import GroupKey


def keys_named_by(server: Server, row_ids: Iterable[int], lineage: int | None = None) -> set[GroupKey]:
    """The groups that these row ids stand for, some of which may have no rows left.

    Ids of another server or lineage are ignored.
    """
    return set(_keys_by_id(server, set(row_ids), lineage).values())


def present_ids(lineage: Lineage, row_ids: Iterable[int]) -> dict[int, int]:
    """For each id whose group still exists, the id of that group's newest row."""
    keys = _keys_by_id(lineage.server, set(row_ids), lineage.number)
    groups = load_groups(lineage.server, keys.values())
    newest = {group.key: group.first.id for group in groups}
    present = {}
    for row_id, key in keys.items():
        if newest_id := newest.get(key):
            present[row_id] = newest_id
    return present


def _keys_by_id(server: Server, row_ids: set[int], lineage: int | None) -> dict[int, GroupKey]:
    keys = {}
    for some_ids in chunks(row_ids):
        for row_id, *key in server_rows(server).filter(pk__in=some_ids).values_list("pk", *KEY_COLUMNS):
            keys[row_id] = GroupKey(*key)
    keys |= _keys_of_removed_rows(server, row_ids - keys.keys())
    if lineage is None:
        return keys
    return {row_id: key for row_id, key in keys.items() if key.lineage == lineage}


def _keys_of_removed_rows(server: Server, row_ids: Collection[int]) -> dict[int, GroupKey]:
    keys = {}
    for some_ids in chunks(row_ids):
        for saved in ledger_queries.read(
            ledger_queries.search(server).filter(row_id__in=some_ids).order_by("pk")
        ):
            keys[saved.move.source_row.id or 0] = saved.move.source_row.group_key
    return keys
