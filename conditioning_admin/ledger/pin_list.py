"""Our list of pins, which remembers each pinned row while the bot's repeats reset its date."""

from collections.abc import Container, Iterable

from django.db.models import QuerySet

from conditioning_admin.bot import refs
from conditioning_admin.bot.models import Server
from conditioning_admin.bot.sql import bot_zone, from_wall_clock, on_bots_clock, wall_clock
from conditioning_admin.ledger.models import Pin
from conditioning_admin.ledger.queries import key_of
from conditioning_admin.prompt.pinning import pinned, real_time
from conditioning_admin.prompt.rows import Row, RowKey


def pins_of(server: Server) -> QuerySet[Pin]:
    return Pin.objects.filter(server_ref=refs.ref_of(server))


def row_key_of(pin: Pin) -> RowKey:
    return RowKey(pin.group_key, *refs.actor_of(pin.actor_ref))


def dated_keys(server: Server) -> set[RowKey]:
    return {row_key_of(pin) for pin in pins_of(server)}


def with_pins(server: Server, rows: Iterable[Row]) -> list[Row]:
    """The rows, dated ahead where the bot's repeat has reset a pin that the worker has yet to repair."""
    return dated_ahead(rows, dated_keys(server))


def dated_ahead(rows: Iterable[Row], dated: Container[RowKey]) -> list[Row]:
    return [pinned(row) if dated and row.key in dated else row for row in rows]


def given_at(row: Row) -> str:
    """What `Pin.given_at` holds. An import can have a row created after it was last given."""
    zone = bot_zone()
    return max(wall_clock(real_time(row.updated_at), zone), wall_clock(row.created_at, zone))


def was_there_for(pin: Pin, row: Row) -> bool:
    """False for a row that was first given after the pinned one, perhaps after its group was deleted."""
    zone = bot_zone()
    pinned_row_given_at = pin.given_at or wall_clock(on_bots_clock(pin.created_at), zone)
    return wall_clock(row.created_at, zone) <= pinned_row_given_at


def before_its_repeat(row: Row, pin: Pin) -> Row | None:
    """The pinned row as it was. None if `row` is no repeat of it."""
    if row.times <= max(pin.times, 1) or not was_there_for(pin, row):
        return None
    if not pin.times:
        return row._replace(food=None, times=row.times - 1)
    last_given = from_wall_clock(pin.given_at, bot_zone())
    return row._replace(reason=pin.reason, food=pin.food, times=pin.times, updated_at=last_given)


def record(server_disc_id: str, server_ref: str, row: Row, actor_ref: str) -> None:
    """Lists the row as its group's pin."""
    owner = {"server_disc_id": server_disc_id, "actor_ref": actor_ref}
    gesture = {"reason": row.reason, "food": row.food, "times": row.times, "given_at": given_at(row)}
    columns = row.group_key._asdict() | owner | gesture
    Pin.objects.update_or_create(server_ref=server_ref, key=key_of(row, actor_ref), defaults=columns)
