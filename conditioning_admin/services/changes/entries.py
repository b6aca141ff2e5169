"""The stored form of a row's edit. Released records must stay readable, so keys are only ever added."""

from datetime import datetime, tzinfo
from typing import Any

from conditioning_admin.guard.pins import PINNED_FROM
from conditioning_admin.models.changes import Entry
from conditioning_admin.prompt.rows import Row
from conditioning_admin.queries import refs
from conditioning_admin.queries.clock import bot_zone
from conditioning_admin.queries.entries import key_of
from conditioning_admin.services.changes.plans import Edit, HeldEdit, Holding

_PLAIN_FIELDS = ("id", "lineage", "kind", "action", "normalized", "reason", "food", "times")
_FIRST_PINNED_YEAR = str(PINNED_FROM.year)


def entry_for(edit: Edit, actor_ref: str, undoes: int | None = None) -> Entry:
    return Entry(
        subject=actor_ref,
        key=key_of(edit.row, actor_ref),
        before=_stored(edit.before),
        after=_stored(edit.after),
        undoes=undoes,
    )


def held_entry_for(held: HeldEdit, actor_ref: str, undoes: int | None = None) -> Entry:
    entry = entry_for(held.edit, actor_ref, undoes)
    entry.is_held = True
    for version in _versions_in(entry):
        version["rule_id"] = held.holding.rule_id
        version["rule_kind"] = held.holding.rule_kind
        version["held_at"] = held.holding.held_at.isoformat()
    return entry


def is_blank(entry: Entry) -> bool:
    """An undo that finds nothing to do for a row leaves a blank entry, which closes the one it points to."""
    return entry.before is None and entry.after is None


def edit_of(entry: Entry) -> Edit:
    return Edit(_row(entry.before, entry.subject), _row(entry.after, entry.subject))


def holding_of(entry: Entry) -> Holding:
    version = entry.after or entry.before or {}
    return Holding(version["rule_id"], version["rule_kind"], datetime.fromisoformat(version["held_at"]))


def may_concern_a_pin(entry: Entry) -> bool:
    """A quick test, so that a large change need not read all of its entries back."""
    for version in _versions_in(entry):
        # The time is ISO text, which starts with its year, so it can be compared without parsing it.
        updated_at = version.get("updated_at") or ""
        if updated_at >= _FIRST_PINNED_YEAR:
            return True
    return False


def _versions_in(entry: Entry) -> list[dict[str, Any]]:
    """The stored row before and after, or only one of them for an addition or a removal."""
    return [version for version in (entry.before, entry.after) if version]


def _stored(row: Row | None) -> dict[str, Any] | None:
    if row is None:
        return None
    zone = bot_zone()
    stored = {name: getattr(row, name) for name in _PLAIN_FIELDS}
    stored["created_at"] = _stored_time(row.created_at, zone)
    stored["updated_at"] = _stored_time(row.updated_at, zone)
    return stored


def _row(stored: dict[str, Any] | None, actor_ref: str) -> Row | None:
    if stored is None:
        return None
    zone = bot_zone()
    actor = refs.actor_of(actor_ref)
    plain_fields = {name: stored[name] for name in _PLAIN_FIELDS}
    return Row(
        **plain_fields,
        created_at=_time(stored["created_at"], zone),
        updated_at=_time(stored["updated_at"], zone),
        user_id=actor.user_id,
        persona_id=actor.persona_id,
    )


def _stored_time(time: datetime | None, zone: tzinfo) -> str | None:
    if time is None:
        return None
    # Saved as the bot's table holds it, so that it returns unchanged whatever BOT_TIME_ZONE becomes.
    return time.astimezone(zone).replace(tzinfo=None).isoformat()


def _time(stored: str | None, zone: tzinfo) -> datetime | None:
    if stored is None:
        return None
    return datetime.fromisoformat(stored).replace(tzinfo=zone)
