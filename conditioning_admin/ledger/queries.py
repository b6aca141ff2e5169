"""Reads the moves that changes have made. Nothing else knows how they are stored."""

import json
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from datetime import datetime, tzinfo
from typing import Any, NamedTuple

from django.db.models import F, OuterRef, Q, QuerySet, Subquery, Sum

from conditioning_admin.bot import refs
from conditioning_admin.bot.models import Server
from conditioning_admin.bot.rows import Actor, among, chunks
from conditioning_admin.bot.sql import bot_zone, from_wall_clock, wall_clock
from conditioning_admin.installation.secrets import digest
from conditioning_admin.ledger.models import SavedMove
from conditioning_admin.ledger.moves import OUTSIDE, TABLE, Edit, Holding, Move
from conditioning_admin.prompt.rows import Row

Moves = QuerySet[SavedMove]

ONLY_KEYS = {"source": OUTSIDE, "target": OUTSIDE, "times": 0, "rows": "", "is_counted": False}
"""The columns of a move that says only that one key was reworded to another."""


class Saved(NamedTuple):
    id: int
    change_id: int
    actor_ref: str
    is_counted: bool
    move: Move


def key_of(row: Row, actor_ref: str) -> str:
    """The stored name of a row's key. It says nothing of the server, so look it up together with one."""
    return digest(actor_ref, row.lineage, row.kind, row.action, row.normalized)


def by_stored_key(rows: Sequence[Row], actor_refs: Mapping[Actor, str] | None = None) -> dict[str, Row]:
    """Each row under its `key_of`. A row whose actor is gone is left out."""
    if actor_refs is None:
        actor_refs = refs.actor_refs(rows)
    found = {}
    for row in rows:
        if actor_ref := actor_refs.get(Actor.of(row)):
            found[key_of(row, actor_ref)] = row
    return found


def moves_on(server: Server) -> Moves:
    """Those that are known to be written."""
    return SavedMove.objects.filter(batch__change__server_ref=refs.ref_of(server), batch__pending=False)


def search(server: Server) -> Moves:
    """`moves_on`, for a query that names no key or change, and so has to start from the server's changes."""
    return moves_on(server).filter(batch__change__server_disc_id=server.server_disc_id)


def still_open(moves: Moves) -> QuerySet[Any]:
    """Those that undos have not taken back in full, each with `undone`: the count taken back, or None."""
    back = SavedMove.objects.filter(undoes=OuterRef("pk"), batch__pending=False).values("undoes")
    undone = Subquery(back.annotate(total=Sum("times")).values("total"))
    return moves.annotate(undone=undone).filter(Q(undone=None) | Q(undone__lt=F("times")))


def bins(server: Server, keys: Iterable[str]) -> Counter[tuple[int, str]]:
    """The count in each change's bin, by the change's id and the key."""
    counts: Counter[tuple[int, str]] = Counter()
    moves = moves_on(server).values_list("batch__change", "key", "source", "target", "times")
    for change_id, key, source, target, times in among(moves, keys, "key"):
        if source >= 0:
            counts[source or change_id, key] -= times
        if target >= 0:
            counts[target or change_id, key] += times
    return +counts  # What came into a bin expires before what left it.


def rewordings_among(moves: Moves) -> set[tuple[str, str]]:
    """The old and the new key of each move between keys."""
    pairs = moves.filter(old_key__isnull=False).values_list("old_key", "key")
    return {(old or "", new) for old, new in pairs}


def related(keys: Iterable[str], rewordings: Collection[tuple[str, str]]) -> set[str]:
    """These keys, and all that a count can have passed to or from."""
    found = set(keys)
    while more := {key for pair in rewordings if not found.isdisjoint(pair) for key in pair} - found:
        found |= more
    return found


def arrivals(moves: Moves, rows: Sequence[Row]) -> Iterator[tuple[Row, Row, int]]:
    """For each move that wrote one of these rows: that row, as it was written, and the change's id."""
    by_key = by_stored_key(rows)
    for keys in chunks(by_key):
        for saved in read(moves.filter(Q(source=TABLE) | Q(target=TABLE), key__in=keys).order_by("pk")):
            move = saved.move
            if written := (move.given if move.target == TABLE else move.taken).after:
                yield by_key[key_of(written, saved.actor_ref)], written, saved.change_id


def read(moves: Moves) -> Iterator[Saved]:
    found = moves.values_list(
        "pk", "batch__change", "actor_ref", "is_counted", "source", "target", "times", "rows", "undoes"
    )
    for pk, change_id, actor_ref, is_counted, source, target, times, rows, undoes in found:
        move = Move(source or change_id, target or change_id, times, *decoded(rows, actor_ref), undoes)
        yield Saved(pk, change_id, actor_ref, is_counted, move)


def encoded(move: Move, zone: tzinfo) -> str:
    """What `SavedMove.rows` holds. Released records must stay readable, so the lists only ever grow."""
    parts: list[Any] = []
    for row in (*move.taken, *move.given):
        parts.append(row and [*row[:8], wall_clock(row.created_at, zone), wall_clock(row.updated_at, zone)])
    if move.holding:
        rule_id, rule_kind, held_at, keyword = move.holding
        parts.append([rule_id, rule_kind, held_at.isoformat(), keyword])
    return json.dumps(parts, separators=(",", ":"))


def held_by(rule_id: int) -> Q:
    """Moves with that rule's `Holding`. In a row a number comes second, and in a text quotes are escaped."""
    return Q(rows__contains=f',[{rule_id},"')


def decoded(stored: str, actor_ref: str) -> tuple[Edit, Edit, Holding | None]:
    parts = json.loads(stored)
    zone = bot_zone()
    actor = refs.actor_of(actor_ref)
    rows = [_row(values, actor, zone) if values else None for values in parts[:4]]
    holding = None
    for rule_id, rule_kind, held_at, *keyword in parts[4:]:
        holding = Holding(rule_id, rule_kind, datetime.fromisoformat(held_at), *keyword)
    return Edit(*rows[:2]), Edit(*rows[2:]), holding


def _row(values: Collection[Any], actor: Actor, zone: tzinfo) -> Row:
    *gesture, created_at, updated_at = values
    times = from_wall_clock(created_at, zone), from_wall_clock(updated_at, zone)
    return Row._make((*gesture, *times, actor.user_id, actor.persona_id, None, None))


def reason_in(stored: str) -> str:
    """The reason of the row that a removal took. Unlike `decoded`, it does not need the bot's database."""
    taken, *_others = json.loads(stored)
    return str(taken[Row._fields.index("reason")])
