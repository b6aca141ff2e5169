"""Finds the group that a row's id stands for, even after that row has been removed.

Links, forms and the API name a group by its newest row. The group outlives that row when other members
are in it, and then the change that removed the row still says which group it was in.
"""

from collections.abc import Iterable

from django.core import signing

from conditioning_admin.bot.models import Server
from conditioning_admin.bot.rows import KEY_COLUMNS, among, chunks, server_rows
from conditioning_admin.ledger import queries as ledger_queries
from conditioning_admin.pages.responses import unsigned
from conditioning_admin.permissions.access import Request
from conditioning_admin.prompt.rows import GroupKey


def keys_named_by(server: Server, row_ids: Iterable[int], lineage: int | None = None) -> set[GroupKey]:
    """The groups that these row ids stand for, some of which may have no rows left.

    Ids of another server or lineage are ignored.
    """
    return set(_keys_by_id(server, set(row_ids), lineage).values())


def chosen_keys(
    request: Request, server: Server, row_ids: Iterable[int], lineage: int | None
) -> set[GroupKey]:
    """A page names groups by row id. The steps that follow use keys, in case the bot deletes those rows."""
    if "keys" not in request.POST:
        return keys_named_by(server, row_ids, lineage)
    return {GroupKey(*values) for values in unsigned(request.POST["keys"], f"groups:{server.server_disc_id}")}


def signed_keys(server: Server, keys: set[GroupKey]) -> str:
    """The value of the field `keys`."""
    return signing.dumps(list(keys), salt=f"groups:{server.server_disc_id}", compress=True)


def _keys_by_id(server: Server, row_ids: set[int], lineage: int | None) -> dict[int, GroupKey]:
    present = among(server_rows(server).values_list("pk", *KEY_COLUMNS), row_ids)
    keys = {row_id: GroupKey(*key) for row_id, *key in present}
    for removed_ids in chunks(row_ids - keys.keys()):
        moves = ledger_queries.search(server).filter(row_id__in=removed_ids).order_by("pk")
        for saved in ledger_queries.read(moves):
            keys[saved.move.source_row.id or 0] = saved.move.source_row.group_key
    return {row_id: key for row_id, key in keys.items() if lineage in (None, key.lineage)}
