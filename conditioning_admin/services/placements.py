"""Tells a group that a manager made newest from one that a member has just given."""

from collections.abc import Iterable

from conditioning_admin.guard.pins import group_time, real_time
from conditioning_admin.models.bot import Server
from conditioning_admin.models.changes import Change, Kind
from conditioning_admin.prompt.rows import Group, GroupKey
from conditioning_admin.queries import refs
from conditioning_admin.queries.entries import by_entry_key, open_entries
from conditioning_admin.queries.rows import chunks
from conditioning_admin.services.changes.entries import edit_of

PLACING_KINDS = (Kind.PROMOTE, Kind.COPY)


def placements(server: Server, groups: Iterable[Group]) -> dict[GroupKey, Change]:
    """The change that brought each group to the front or copied it, unless it has been repeated since."""
    listed = {group.key: group for group in groups}
    newest_rows = [group.first for group in listed.values()]
    by_key = by_entry_key(newest_rows, refs.actor_refs(newest_rows))

    written = open_entries().filter(
        batch__change__server_disc_id=server.server_disc_id,
        batch__change__server_ref=refs.ref_of(server),
        batch__change__kind__in=PLACING_KINDS,
        after__isnull=False,
    )
    found = {}
    for keys in chunks(by_key):
        for entry in written.filter(key__in=keys).select_related("batch__change"):
            group = listed[by_key[entry.key].group_key]
            placed_row = edit_of(entry).after
            if placed_row and real_time(placed_row.updated_at) == group_time(group):
                found[group.key] = entry.batch.change
    return found
