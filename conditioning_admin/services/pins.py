"""Pins: groups that stay in the prompt under any flood. `guard.pins` says how a row is marked."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass

from django import db
from django.conf import settings
from django.db.models import QuerySet
from django.utils.translation import gettext as _

from conditioning_admin.errors import Busy, Invalid, Refused
from conditioning_admin.guard.pins import is_pinned, pinned, unpinned
from conditioning_admin.log_lines import line
from conditioning_admin.models.bot import ConditioningRow, Server
from conditioning_admin.models.changes import Kind
from conditioning_admin.models.pins import Pin
from conditioning_admin.prompt.rows import GroupKey, Row, RowKey, group_rows
from conditioning_admin.prompt.rules import KINDS
from conditioning_admin.queries import refs
from conditioning_admin.queries.filters import Actor
from conditioning_admin.queries.personas import Lineage
from conditioning_admin.queries.rows import (
    NEWEST_FIRST,
    in_groups,
    read_bare_rows,
    read_rows,
    rows_by_key,
    rows_in_groups,
    server_rows,
)
from conditioning_admin.queries.times import IS_PINNED, with_a_pinned_row
from conditioning_admin.services.alerts import events
from conditioning_admin.services.changes import pin_table, tables
from conditioning_admin.services.changes.applying import apply_plan
from conditioning_admin.services.changes.authors import Author
from conditioning_admin.services.changes.journal import take_turn
from conditioning_admin.services.changes.plans import Edit, IfChanged, Plan, has_pin
from conditioning_admin.services.changes.transactions import is_contention, ours_then_the_bots


@dataclass(frozen=True)
class EndedPin:
    """A pinned group whose last row was deleted or held."""

    group: GroupKey
    actor_ref: str


def pinned_keys(server: Server) -> set[GroupKey]:
    """The groups in our list of pins, including any whose row a repeat has dated back for the moment."""
    return {pin.group_key for pin in _pins_of(server)}


def plan_pin(lineage: Lineage, keys: Collection[GroupKey]) -> Plan:
    """Dates each group's newest row, which gives the group its wording, so the text stays as it is."""
    edits = []
    for group in group_rows(_with_pins(lineage.server, rows_in_groups(lineage.server, keys))):
        if not group.has_reason:
            raise Invalid(_("The bot never sends a group that has no reason, so it cannot be pinned."))
        if not any(is_pinned(row.updated_at) for row in group.rows):
            edits.append(Edit(group.first, pinned(group.first)))
    require_free_slots(lineage, [edit.row.group_key for edit in edits])
    return Plan(lineage.server, Kind.PIN, line("pinned"), edits, IfChanged.FOLLOW)


def require_free_slots(lineage: Lineage, new_pins: Iterable[GroupKey]) -> None:
    """A pin past the last slot would not be in the prompt."""
    keys = with_a_pinned_row(lineage.rows)
    keys |= {key for key in pinned_keys(lineage.server) if key.lineage == lineage.number}
    taken = Counter(key.kind for key in keys)
    wanted = Counter(key.kind for key in set(new_pins) - keys)
    for kind in KINDS:
        if wanted[kind] and taken[kind] + wanted[kind] > settings.RULES.slots:
            message = _(
                "That would make %(pins)s pins in a section of %(slots)s slots. Pin fewer, or unpin some."
            )
            raise Refused(message % {"pins": taken[kind] + wanted[kind], "slots": settings.RULES.slots})


def plan_unpin(lineage: Lineage, keys: Collection[GroupKey]) -> Plan:
    return _plan_unpin(lineage.server, rows_in_groups(lineage.server, keys))


def unpin_all(server: Server, author: Author) -> int:
    """Gives every pinned row its real time back, and returns the number of groups."""
    dated = with_a_pinned_row(server_rows(server))
    plan = _plan_unpin(server, rows_in_groups(server, dated | pinned_keys(server)))
    apply_plan(plan, author)
    Pin.objects.filter(server_disc_id=server.server_disc_id).delete()
    return plan.group_count


def servers_with_pins() -> list[Server]:
    """By the bot's own rows too, so that pins are found even if our database was lost."""
    dated = ConditioningRow.objects.filter(IS_PINNED).values_list("server__server_disc_id", flat=True)
    ids = {*dated.distinct(), *Pin.objects.values_list("server_disc_id", flat=True)}
    return list(Server.objects.filter(server_disc_id__in=ids).order_by("pk"))


def _plan_unpin(server: Server, rows: list[Row]) -> Plan:
    edits = [Edit(row, unpinned(row)) for row in _pinned_among(server, rows)]
    return Plan(server, Kind.UNPIN, line("unpinned"), edits, IfChanged.FOLLOW)


def _with_pins(server: Server, rows: Iterable[Row]) -> list[Row]:
    return list(pin_table.with_pins(refs.ref_of(server), {row.key: row for row in rows}).values())


def _pinned_among(server: Server, rows: Iterable[Row]) -> list[Row]:
    return [row for row in _with_pins(server, rows) if has_pin(row)]


def moves_for_pins(server: Server, leaving: Sequence[Row]) -> list[Edit]:
    """The edits that pin another row of each group whose pinned row is about to leave."""
    leaving_keys = {row.key for row in leaving}
    losing_pins = {row.group_key for row in _pinned_among(server, leaving)}
    staying = []
    for row in rows_in_groups(server, losing_pins):
        if row.key not in leaving_keys:
            staying.append(row)
    edits = []
    for group in group_rows(staying):
        if not is_pinned(group.first.updated_at):
            edits.append(Edit(group.first, pinned(group.first)))
    return edits


def keep_pins(server: Server, may_repair: Callable[[Row], bool] = lambda row: True) -> list[EndedPin]:
    """Dates again each pinned row that its actor has repeated, and moves or ends a pin whose row is gone.

    This is no change: it is not logged, and it blocks no undo. A row that `may_repair` refuses waits.
    """
    server_ref = refs.ref_of(server)
    if settings.READ_ONLY or not _needs_repair(server):
        return []
    try:
        with ours_then_the_bots():
            take_turn(server.server_disc_id, server_ref)
            # While the bot is being restored from a backup, its rows are missing but not gone.
            if not refs.present([server_ref]):
                return []
            return _repair(server, may_repair)
    except Busy:
        return []
    except db.Error as error:
        if is_contention(error):
            return []
        raise


def adopt_pins(server: Server, lineages: Iterable[int]) -> None:
    """Lists the rows that are dated ahead without our knowing, as after restoring either database."""
    server_ref = refs.ref_of(server)
    dated = server_rows(server).filter(IS_PINNED, persona_lineage_id__in=list(lineages))
    listed = {pin_table.row_key_of(pin) for pin in _pins_of(server)}
    if settings.READ_ONLY or all(row.key in listed for row in read_bare_rows(dated)):
        return
    with ours_then_the_bots():
        take_turn(server.server_disc_id, server_ref)
        for row in read_bare_rows(dated):
            _record_pin(server, row)


def _needs_repair(server: Server) -> bool:
    keys = [pin_table.row_key_of(pin) for pin in _pins_of(server)]
    rows = rows_by_key(server, keys)
    return any(not has_pin(rows.get(key)) for key in keys)


def _repair(server: Server, may_repair: Callable[[Row], bool]) -> list[EndedPin]:
    pins = list(_pins_of(server))
    rows = tables.lock_rows(server, [pin_table.row_key_of(pin) for pin in pins])
    present = refs.present(pin.subject for pin in pins)
    to_date: dict[RowKey, Row] = {}
    ended = []
    for pin in pins:
        row = rows.get(pin_table.row_key_of(pin))
        if row is None or pin.subject not in present:
            pin.delete()
            row = _heir(server, pin.group_key)
            if row is None:
                ended.append(EndedPin(pin.group_key, pin.subject))
                events.pin_ended(pin)
                continue
            _record_pin(server, row)
        if not is_pinned(row.updated_at) and may_repair(row):
            to_date[row.key] = row
    tables.hold_parents(server, list(to_date.values()))
    tables.write_rows(server, [Edit(row, pinned(row)) for row in to_date.values()])
    return ended


def _heir(server: Server, key: GroupKey) -> Row | None:
    """The group's newest row, locked."""
    for newest in read_rows(server_rows(server).filter(in_groups([key])).order_by(*NEWEST_FIRST)[:1]):
        return tables.lock_rows(server, [newest.key]).get(newest.key)
    return None


def _record_pin(server: Server, row: Row) -> None:
    if actor_ref := refs.ref_of_actor(Actor.of(row)):
        pin_table.record(server.server_disc_id, refs.ref_of(server), row, actor_ref)


def _pins_of(server: Server) -> QuerySet[Pin]:
    return Pin.objects.filter(server_ref=refs.ref_of(server))
