"""Keeps our list of pins in step with the rows that changes have dated ahead."""

from collections.abc import Sequence

from conditioning_admin.guard.pins import pinned
from conditioning_admin.models.changes import Change, Entry
from conditioning_admin.models.pins import Pin
from conditioning_admin.prompt.rows import Row, RowKey
from conditioning_admin.queries import refs
from conditioning_admin.queries.entries import key_of
from conditioning_admin.services.changes.entries import edit_of, may_concern_a_pin
from conditioning_admin.services.changes.plans import has_pin


def row_key_of(pin: Pin) -> RowKey:
    actor = refs.actor_of(pin.subject)
    return RowKey(pin.group_key, actor.user_id, actor.persona_id)


def with_pins(server_ref: str, rows: dict[RowKey, Row]) -> dict[RowKey, Row]:
    """The rows, dated ahead where the bot's repeat has reset a pin that the worker has yet to repair."""
    repaired = dict(rows)
    for pin in Pin.objects.filter(server_ref=server_ref):
        key = row_key_of(pin)
        if key in rows:
            repaired[key] = pinned(rows[key])
    return repaired


def record(server_disc_id: str, server_ref: str, row: Row, actor_ref: str) -> None:
    Pin.objects.get_or_create(
        server_ref=server_ref,
        key=key_of(row, actor_ref),
        defaults={"server_disc_id": server_disc_id, "subject": actor_ref, **row.group_key._asdict()},
    )


def apply_entries(change: Change, entries: Sequence[Entry]) -> None:
    """Lists or ends a batch's pins. Call it once, in the transaction that marks the batch as written."""
    for entry in entries:
        if not may_concern_a_pin(entry):
            continue
        edit = edit_of(entry)
        if has_pin(edit.after):
            record(change.server_disc_id, change.server_ref, edit.row, entry.subject)
        elif has_pin(edit.before):
            Pin.objects.filter(server_ref=change.server_ref, key=entry.key).delete()
