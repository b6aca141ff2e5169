"""Holding feedback for a manager's decision, and the two decisions: approve and discard."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import NamedTuple

from django.utils import timezone

from conditioning_admin.bot import refs
from conditioning_admin.bot.models import Server
from conditioning_admin.bot.rows import Actor, chunks, rows_by_key
from conditioning_admin.bot.sql import new_row_time
from conditioning_admin.ledger import side_tables
from conditioning_admin.ledger.book import IfChanged, Plan
from conditioning_admin.ledger.log_lines import line
from conditioning_admin.ledger.models import HeldRow, Kind, Notice
from conditioning_admin.ledger.moves import HELD, OWN_BIN, TABLE, Edit, Holding, Move, added_up, times_of
from conditioning_admin.ledger.queries import key_of
from conditioning_admin.prompt.pinning import unpinned
from conditioning_admin.prompt.rows import Row, RowKey


class Catch(NamedTuple):
    """A row, and the rule that caught it."""

    row: Row
    rule_id: int | None
    rule_kind: str
    keyword: str = ""

    def holding(self, now: datetime) -> Holding:
        return Holding(self.rule_id, self.rule_kind, now, self.keyword)


def plan_hold(server: Server, catches: Sequence[Catch]) -> Plan:
    """Moves the rows from the bot's table to ours, with whatever count they have by then.

    Of a pinned row it takes only the repeats, and leaves what the manager pinned.
    """
    now = timezone.now()
    pins = {side_tables.row_key_of(pin): pin for pin in side_tables.pins_of(server)}
    moves = []
    for catch in catches:
        row = catch.row
        staying = side_tables.before_its_repeat(row, pins[row.key]) if row.key in pins else None
        times = row.times - times_of(staying)
        given = Edit(None, row._replace(times=times))
        moves.append(Move(TABLE, HELD, times, Edit(row, staying), given, catch.holding(now)))
    return Plan(server, Kind.HOLD, line("held"), moves, IfChanged.FOLLOW)


def plan_approve(server: Server, held_rows: Iterable[HeldRow]) -> Plan:
    """Puts the rows in the bot's table as if they had just been given, adding to any count there."""
    now = new_row_time()
    moves = []
    for chunk in chunks(_waiting(server, held_rows)):
        existing = rows_by_key(server, [row.key for row in chunk])
        for row in refs.named_rows(server, chunk):
            there = existing.get(row.key)
            arrival = row._replace(id=None, updated_at=now)
            if there:
                there = unpinned(there)
                arrival = added_up(arrival, there)._replace(id=there.id)
            moves.append(Move(HELD, TABLE, row.times, Edit(row, None), Edit(there, arrival)))
    return Plan(server, Kind.APPROVE, line("approved"), moves, IfChanged.FOLLOW)


def plan_discard(server: Server, held_rows: Iterable[HeldRow]) -> Plan:
    moves = [Move(HELD, OWN_BIN, row.times, Edit(row, None)) for row in _waiting(server, held_rows)]
    return Plan(server, Kind.DISCARD, line("discarded"), moves, IfChanged.FOLLOW)


def _waiting(server: Server, held_rows: Iterable[HeldRow]) -> list[Row]:
    """Those that are this server's and whose actor exists. Oldest first, since ids break ties in time."""
    server_ref = refs.ref_of(server)
    own = [held for held in held_rows if held.server_ref == server_ref]
    own.sort(key=lambda held: (held.held_at, held.pk))
    present = refs.present(held.actor_ref for held in own)
    return [held.row for held in own if held.actor_ref in present]


def hold_new_row(server: Server, catch: Catch) -> HeldRow:
    """Holds a gesture that we record ourselves, so that it is never in the bot's table.

    Call it inside `ours_then_the_bots`, after `writing.take_turn`.
    """
    actor_ref = refs.ref_of_actor(Actor.of(catch.row))
    assert actor_ref is not None
    server_ref = refs.ref_of(server)
    key = key_of(catch.row, actor_ref)
    existing = side_tables.read(server_ref, [key]).get(key)
    row = added_up(catch.row, existing.row) if existing else catch.row
    columns = side_tables.columns_of(row, catch.holding(timezone.now()))
    columns |= {"server_disc_id": server.server_disc_id, "actor_ref": actor_ref}
    held, _is_new = HeldRow.objects.update_or_create(server_ref=server_ref, key=key, defaults=columns)
    Notice.objects.create(server_disc_id=server.server_disc_id)
    return held


def approved(server: Server, rows: Sequence[Row]) -> tuple[set[RowKey], set[RowKey]]:
    """Those of the rows whose reason and food a manager has approved: from anyone, and as this very row."""
    approvals: set[tuple[str, str]] = set()
    for chunk in chunks(rows):
        approvals |= side_tables.approvals_of(refs.ref_of(server), chunk)
    marks = {mark for mark, _key in approvals}
    by_wording = [row for row in rows if side_tables.approval_mark(row) in marks]
    actors = refs.actor_refs(by_wording)
    themselves = set()
    for row in by_wording:
        if (side_tables.approval_mark(row), key_of(row, actors.get(Actor.of(row), ""))) in approvals:
            themselves.add(row.key)
    return {row.key for row in by_wording}, themselves
