"""Reads and writes our tables beside the bot's: held feedback, its approvals, and the list of pins."""

from collections.abc import Collection, Container, Iterable, Sequence

from django.db.models import QuerySet

from conditioning_admin.bot import refs
from conditioning_admin.bot.models import Server
from conditioning_admin.bot.rows import chunks
from conditioning_admin.bot.sql import bot_zone, from_wall_clock, on_bots_clock, wall_clock
from conditioning_admin.installation.secrets import digest, text_digest
from conditioning_admin.ledger import queries
from conditioning_admin.ledger.models import Approval, Change, HeldRow, Kind, Pin, SavedMove
from conditioning_admin.ledger.moves import HELD, Holding
from conditioning_admin.ledger.queries import Saved, key_of
from conditioning_admin.prompt.folding import fold
from conditioning_admin.prompt.pinning import pinned, real_time
from conditioning_admin.prompt.rows import Row, RowKey


def reason_digest(reason: str) -> str:
    """What is stored of a reason that is kept out, so that a member's words do not outlive their rows."""
    return text_digest(fold(reason))


def read(server_ref: str, keys: Iterable[str]) -> dict[str, HeldRow]:
    """The held rows with these keys."""
    found = {}
    for some_keys in chunks(keys):
        for held in HeldRow.objects.filter(server_ref=server_ref, key__in=some_keys):
            found[held.key] = held
    return found


def approval_mark(row: Row) -> str:
    return digest(row.lineage, row.normalized, row.food)


def approvals_of(server_ref: str, rows: Collection[Row]) -> set[tuple[str, str]]:
    """The mark and the key of each approval of these rows' reasons and foods, whoever gave them."""
    marks = {approval_mark(row) for row in rows}
    approvals = Approval.objects.filter(server_ref=server_ref, mark__in=marks)
    return set(approvals.values_list("mark", "key"))


def columns_of(row: Row, holding: Holding) -> dict[str, object]:
    names = ("lineage", "kind", "action", "normalized", "reason", "food", "times", "created_at", "updated_at")
    return {"row_id": row.id, **{name: getattr(row, name) for name in names}, **holding._asdict()}


def apply_moves(change: Change, moves: Sequence[Saved]) -> None:
    """Makes a batch's edits to held rows. Call it once, in the transaction that marks it as written."""
    moves = [saved for saved in moves if HELD in (saved.move.source, saved.move.target)]
    last_by_key = {key_of(saved.move.row, saved.actor_ref): saved for saved in moves}
    ids = {key: held.pk for key, held in read(change.server_ref, last_by_key).items()}
    owner = {"server_disc_id": change.server_disc_id, "server_ref": change.server_ref}
    replacements = []
    for key, saved in last_by_key.items():
        move = saved.move
        row = (move.given if move.target == HELD else move.taken).after
        if row and move.holding:
            columns = owner | columns_of(row, move.holding)
            replacements.append(HeldRow(pk=ids.get(key), actor_ref=saved.actor_ref, key=key, **columns))
    for some_ids in chunks(ids.values()):
        HeldRow.objects.filter(pk__in=some_ids).delete()
    HeldRow.objects.bulk_create(replacements)

    if change.kind == Kind.APPROVE:
        Approval.objects.bulk_create([_approval(change, saved) for saved in moves], ignore_conflicts=True)
    elif moves and change.undoes and change.undoes.kind == Kind.APPROVE:
        undone = queries.read(SavedMove.objects.filter(pk__in=[saved.move.undoes for saved in moves]))
        marks = {approval_mark(saved.move.source_row) for saved in undone}
        Approval.objects.filter(server_ref=change.server_ref, key__in=last_by_key, mark__in=marks).delete()


def _approval(change: Change, saved: Saved) -> Approval:
    row = saved.move.source_row
    return Approval(
        server_ref=change.server_ref,
        key=key_of(row, saved.actor_ref),
        mark=approval_mark(row),
        actor_ref=saved.actor_ref,
        reason_digest=reason_digest(row.reason),
    )


def pins_of(server: Server) -> QuerySet[Pin]:
    return Pin.objects.filter(server_ref=refs.ref_of(server))


def row_key_of(pin: Pin) -> RowKey:
    return RowKey(pin.group_key, *refs.actor_of(pin.actor_ref))


def dated_keys(server: Server) -> set[RowKey]:
    return {row_key_of(pin) for pin in pins_of(server)}


def with_pins(rows: Iterable[Row], dated: Container[RowKey]) -> list[Row]:
    """The rows, dated ahead where the bot's repeat has reset a pin that the worker has yet to repair."""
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
