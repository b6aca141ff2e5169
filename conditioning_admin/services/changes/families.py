"""Which rows have passed counts between them. Going back can pass a count between any rows of one family."""

from collections.abc import Hashable

from conditioning_admin.models.changes import Entry, Kind
from conditioning_admin.services.changes.plans import unit_of

MOVING_KINDS = (Kind.MERGE, Kind.REWORD, Kind.EDIT)


def families_on(server_ref: str) -> dict[str, str]:
    """For the `Entry.key` of each row that was ever merged, reworded or edited, a name for its family.

    Rows that one such change joined are a family, and so are families that share a row.
    """
    entries = Entry.objects.filter(batch__change__server_ref=server_ref, batch__change__kind__in=MOVING_KINDS)
    parents: dict[str, str] = {}
    first_keys: dict[Hashable, str] = {}
    for change_id, kind, subject, key in entries.values_list(
        "batch__change", "batch__change__kind", "subject", "key"
    ):
        parents.setdefault(key, key)
        first_key = first_keys.setdefault((change_id, unit_of(kind, subject, key)), key)
        parents[_ancestor(key, parents)] = _ancestor(first_key, parents)
    return {key: _ancestor(key, parents) for key in parents}


def _ancestor(key: str, parents: dict[str, str]) -> str:
    while parents[key] != key:
        key = parents[key]
    return key
