"""The plan that makes a prompt as it was in a past version. It only moves counts, and never creates one."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.conf import settings
from django.db.models import Q

from conditioning_admin.bot.personas import Lineage
from conditioning_admin.bot.rows import chunks, read_rows, rows_in_groups
from conditioning_admin.bot.sql import on_bots_clock
from conditioning_admin.history.models import Version
from conditioning_admin.history.queries import PastPrompt, prompt_in
from conditioning_admin.ledger import pin_list
from conditioning_admin.ledger import queries as ledger_queries
from conditioning_admin.ledger.book import Book, Plan
from conditioning_admin.ledger.log_lines import line
from conditioning_admin.ledger.models import Kind
from conditioning_admin.ledger.moves import HELD, NO_ROW, OUTSIDE, PINS, TABLE, Edit, Move, same, times_of
from conditioning_admin.ledger.queries import Saved, by_stored_key, rewordings_among
from conditioning_admin.prompt.bot_rules import KINDS
from conditioning_admin.prompt.pinning import has_pin, pinned, with_real_time
from conditioning_admin.prompt.rows import Row, RowKey, grouped, last_given, millisecond, rows_of
from conditioning_admin.prompt.text import trim

Account = tuple[int, RowKey]
"""One of the ledger's places, such as `TABLE`, and a key."""


@dataclass(frozen=True)
class WayBack:
    plan: Plan
    past: PastPrompt
    lost: list[Row]
    """Past rows that cannot be put back, or not with their whole count."""


def plan_go_back(lineage: Lineage, version: Version) -> WayBack:
    """Gives the version's rows their state of then, and clears what has come ahead of them since.

    It leaves the switches alone, and so also a section that was switched off then.
    """
    past = prompt_in(lineage, version)
    kinds = [kind for kind in KINDS if past.slots.is_on(kind)]
    wanted = {row.key: row for kind in kinds for row in rows_of(past.slots.section(kind))}
    too_new = {kind: _first_time_too_new(past, kind) for kind in kinds}
    in_view = [*wanted.values(), *_rows_ahead(lineage, too_new)]
    wanted_groups = {key.group for key in wanted}
    in_wanted_groups = [*wanted.values(), *rows_in_groups(lineage.server, wanted_groups)]
    backwards = _moves_since(lineage, version, in_wanted_groups)
    book = Book(lineage.server, [*backwards, *(Move.of(None, row) for row in in_view)])

    _return_counts(book, backwards, wanted)
    for key, row in sorted(book.rows[TABLE].items(), key=lambda item: (item[0].group, item[1].id or 0)):
        if key in wanted:
            as_it_was = with_real_time(wanted[key])._replace(
                id=row.id, times=min(row.times, wanted[key].times)
            )
            _turn(book, row, as_it_was)
        elif key.group in wanted_groups:
            _turn(book, row, None)
        elif row.kind in too_new and row.lineage == lineage.number and trim(row.reason):
            _turn(book, row, _behind_the_slots(row, too_new[row.kind], on_bots_clock(version.at)))
    _return_pins(book, wanted, lineage.number, kinds)

    lost = [row for key, row in wanted.items() if book.count(TABLE, key) < row.times]
    summary = line("went_back", at=version.at.isoformat())
    return WayBack(Plan(lineage.server, Kind.GO_BACK, summary, book.made), past, lost)


def _first_time_too_new(past: PastPrompt, kind: str) -> datetime | None:
    """The earliest time that would put a group ahead of the section's last slot of then.

    None if the section had a free slot. It then had no other groups, so all the others are too new.
    """
    if len(past.version.slots[kind]) < settings.RULES.slots:
        return None
    if not past.is_complete:
        return on_bots_clock(past.version.at)  # The last slot's own time may have been erased.
    last_slot = past.slots.section(kind)[-1]
    return millisecond(last_slot.first.updated_at) + timedelta(milliseconds=1)


def _rows_ahead(lineage: Lineage, too_new: dict[str, datetime | None]) -> list[Row]:
    """With those of pins that a repeat has reset."""
    pinned_reasons = [key.group.normalized for key in pin_list.dated_keys(lineage.server)]
    found = []
    for kind, time in too_new.items():
        rows = lineage.rows.filter(conditioning_type=kind).exclude(reason_text="")
        if time is not None:
            rows = rows.filter(
                Q(updated_at__gte=time) | Q(updated_at=None) | Q(reason_normalized__in=pinned_reasons)
            )
        found += read_rows(rows)
    return found


def _behind_the_slots(row: Row, too_new: datetime | None, then: datetime) -> Row | None:
    """A row that may have been outside the slots then has a count that we never saw, so it keeps it."""
    if too_new is None:
        return None
    if last_given(row) < too_new:
        return row
    if row.created_at and row.created_at <= then:
        return row._replace(updated_at=min(row.created_at, too_new - timedelta(milliseconds=2)))
    return None


def _moves_since(lineage: Lineage, version: Version, rows: list[Row]) -> list[Move]:
    """The moves of these rows' counts since the version, under any wording: backwards, and newest first."""
    since = ledger_queries.search(lineage.server).filter(batch__created_at__gt=version.at)
    since = since.exclude(source__in=[OUTSIDE, PINS]).exclude(target=OUTSIDE).exclude(times=0)
    keys = ledger_queries.related(by_stored_key(rows), rewordings_among(since))
    found: list[Saved] = []
    for some_keys in chunks(keys):
        found += ledger_queries.read(since.filter(key__in=some_keys))
    return [saved.move.backwards(saved.change_id) for saved in sorted(found, reverse=True)]


def _return_counts(book: Book, backwards: list[Move], wanted: dict[RowKey, Row]) -> None:
    """Makes only what those moves would come to, or each going back would repeat all the earlier ones."""
    then = book.copy()
    rises: Counter[Account] = Counter()
    seen: dict[RowKey, Row] = {}
    for made in filter(None, map(then.make, backwards)):
        rises[made.source, made.source_row.key] -= made.times
        rises[made.target, made.row.key] += made.times
        seen |= {row.key: row for row in (made.source_row, made.row)}
    givers = grouped(((key.user_id, key.persona_id), (place, key)) for place, key in -rises)

    # A row that has been merged into one of the version's gets its own count back too.
    goals = {key: row for key, row in then.rows[TABLE].items() if key not in wanted and rises[TABLE, key] > 0}
    goals = wanted | goals
    for own_key_first in (True, False):
        for key, goal in goals.items():
            for place, giver in givers[key.user_id, key.persona_id]:
                spare = book.count(place, giver) - times_of(wanted.get(giver) if place == TABLE else None)
                missing = goal.times - book.count(TABLE, key)
                times = min(missing, spare, rises[TABLE, key], -rises[place, giver])
                if times > 0 and (giver == key) == own_key_first and (key in wanted or place == TABLE):
                    _fetch(book, place, seen[giver], with_real_time(goal), times)
                    rises[TABLE, key] -= times
                    rises[place, giver] += times


def _fetch(book: Book, place: int, giver: Row, goal: Row, times: int) -> None:
    if place != TABLE and giver.key != goal.key:
        _fetch(book, place, giver, giver, times)  # A count changes its key only within the table.
        place = TABLE
    taken = Edit(book.rows[place][giver.key], None) if place in (TABLE, HELD) else NO_ROW
    book.make(Move(place, TABLE, times, taken, Edit(book.rows[TABLE].get(goal.key), goal)))


def _turn(book: Book, row: Row, wanted: Row | None) -> None:
    if not same(row, wanted):
        book.make(Move.of(row, wanted))


def _return_pins(book: Book, wanted: dict[RowKey, Row], lineage: int, kinds: list[str]) -> None:
    pinned_then = {row.group_key: row for row in wanted.values() if has_pin(row)}
    for row in book.dated:
        then = pinned_then.get(row.group_key)
        should_move = then is not None and then.key != row.key and then.key in book.rows[TABLE]
        if row.lineage == lineage and row.kind in kinds and (then is None or should_move):
            book.make(Move.of(row, with_real_time(row)))
    for row in pinned_then.values():
        book.make(Move.of(with_real_time(row), pinned(row)))
