"""The stored form of a row's edit. Released records must stay readable, so keys are only ever added."""

import hashlib
from datetime import UTC, datetime, tzinfo
from typing import Any

from django.conf import settings
from django.db import connections

from conditioning_admin.models.changes import Entry
from conditioning_admin.prompt.rows import Row
from conditioning_admin.queries import refs
from conditioning_admin.services.changes.plans import Edit

_PLAIN = ("id", "lineage", "kind", "action", "normalized", "reason", "food", "times")
_TIMES = ("created_at", "updated_at")


def digest(*parts: object) -> str:
    return hashlib.blake2b(repr(parts).encode(), digest_size=16).hexdigest()


def entry_for(edit: Edit, actor_ref: str, undoes: int | None = None) -> Entry:
    return Entry(
        subject=actor_ref,
        key=digest(actor_ref, *edit.row.group_key),
        before=_stored(edit.before),
        after=_stored(edit.after),
        undoes=undoes,
    )


def edit_of(entry: Entry) -> Edit:
    return Edit(_row(entry.before, entry.subject), _row(entry.after, entry.subject))


def _zone() -> tzinfo:
    # Times are saved as the bot's table holds them, so they return unchanged whatever BOT_TIME_ZONE becomes.
    connection = connections[settings.BOT_ALIAS]
    connection.ensure_connection()
    return connection.timezone or UTC


def _stored(row: Row | None) -> dict[str, Any] | None:
    if row is None:
        return None
    zone, stored = _zone(), {name: getattr(row, name) for name in _PLAIN}
    for name in _TIMES:
        time = getattr(row, name)
        stored[name] = time and time.astimezone(zone).replace(tzinfo=None).isoformat()
    return stored


def _row(stored: dict[str, Any] | None, actor_ref: str) -> Row | None:
    if stored is None:
        return None
    zone = _zone()
    times = (stored[name] and datetime.fromisoformat(stored[name]).replace(tzinfo=zone) for name in _TIMES)
    return Row._make([*(stored[name] for name in _PLAIN), *times, *refs.actor_of(actor_ref), None, None])
