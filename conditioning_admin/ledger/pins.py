"""Pins: groups that stay in the prompt under any flood. `prompt.pinning` says how a row is marked."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from datetime import datetime

from django import db
from django.conf import settings
from django.utils.translation import gettext as _

from conditioning_admin import signals
from conditioning_admin.bot import refs
from conditioning_admin.bot.models import ConditioningRow, Server
from conditioning_admin.bot.personas import Lineage
from conditioning_admin.bot.rows import (
    IS_PINNED,
    Actor,
    read_bare_rows,
    rows_by_key,
    rows_in_groups,
    server_rows,
    with_a_pinned_row,
)
from conditioning_admin.errors import Busy, Invalid, Refused
from conditioning_admin.ledger import pin_list, tables
from conditioning_admin.ledger.book import IfChanged, Plan
from conditioning_admin.ledger.log_lines import line
from conditioning_admin.ledger.models import Kind, Pin
from conditioning_admin.ledger.moves import Edit, Move
from conditioning_admin.ledger.tables import is_contention, ours_then_the_bots
from conditioning_admin.ledger.writing import apply_plan, take_turn
from conditioning_admin.permissions.authors import Author
from conditioning_admin.prompt.bot_rules import KINDS
from conditioning_admin.prompt.pinning import has_pin, is_pinned, pinned, row_to_date, with_real_time
from conditioning_admin.prompt.rows import GroupKey, Row, group_rows


def pinned_keys(server: Server) -> set[GroupKey]:
    """The groups in our list of pins, including any whose row a repeat has dated back for the moment."""
    return {pin.group_key for pin in pin_list.pins_of(server)}


def plan_pin(lineage: Lineage, keys: Collection[GroupKey]) -> Plan:
    """Dates each group's newest row, which gives the group its wording, so the text stays as it is."""
    moves = []
    for group in group_rows(pin_list.with_pins(lineage.server, rows_in_groups(lineage.server, keys))):
        if not group.has_reason:
            raise Invalid(_("The bot never sends a group that has no reason, so it cannot be pinned."))
        if not any(is_pinned(row.updated_at) for row in group.rows):
            moves.append(Move.of(group.first, pinned(group.first)))
    require_free_slots(lineage, [move.row.group_key for move in moves])
    return Plan(lineage.server, Kind.PIN, line("pinned"), moves, IfChanged.FOLLOW)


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
    moves = [Move.of(row, with_real_time(row)) for row in pin_list.with_pins(server, rows) if has_pin(row)]
    return Plan(server, Kind.UNPIN, line("unpinned"), moves, IfChanged.FOLLOW)


def keep_pins(
    server: Server,
    may_repair: Callable[[Row], bool] = lambda row: True,
    watched_until: datetime | None = None,
) -> None:
    """Dates again each pinned row that its actor has repeated, and moves or ends a pin whose row is gone.

    This is no change: it is not logged, and it blocks no undo. A row that `may_repair` refuses waits.
    A row given after `watched_until` may have come after a pin's member was deleted, so it inherits nothing.
    """
    server_ref = refs.ref_of(server)
    if settings.READ_ONLY or not _needs_repair(server):
        return
    # Or the alert that a pin has ended could quote erased words.
    signals.about_to_write.send(None, server_ref=server_ref, kind=None)
    try:
        with suppress(Busy), ours_then_the_bots():
            take_turn(server.server_disc_id, server_ref)
            # While the bot is being restored from a backup, its rows are missing but not gone.
            if refs.present([server_ref]):
                _repair(server, may_repair, watched_until)
    except db.Error as error:
        if not is_contention(error):
            raise


def adopt_pins(server: Server, lineages: Iterable[int]) -> None:
    """Lists the rows that are dated ahead without our knowing, as after restoring either database."""
    server_ref = refs.ref_of(server)
    dated = server_rows(server).filter(IS_PINNED, persona_lineage_id__in=list(lineages))
    listed = {pin_list.row_key_of(pin) for pin in pin_list.pins_of(server) if pin.times}
    if settings.READ_ONLY or all(row.key in listed for row in read_bare_rows(dated)):
        return
    with ours_then_the_bots():
        take_turn(server.server_disc_id, server_ref)
        for row in read_bare_rows(dated):
            _record_pin(server, row)


def _needs_repair(server: Server) -> bool:
    keys = pin_list.dated_keys(server)
    rows = rows_by_key(server, list(keys))
    return any(not has_pin(rows.get(key)) for key in keys)


def _repair(server: Server, may_repair: Callable[[Row], bool], watched_until: datetime | None) -> None:
    pins = list(pin_list.pins_of(server))
    dated = rows_by_key(server, [pin_list.row_key_of(pin) for pin in pins])
    present = refs.present(pin.actor_ref for pin in pins)
    edits: dict[GroupKey, Edit] = {}
    for pin in pins:
        key = pin_list.row_key_of(pin)
        if has_pin(dated.get(key)) and pin.actor_ref in present:
            continue
        rows = list(tables.lock_rows(server, rows_in_groups(server, [key.group])).values())
        if pin.actor_ref not in present and watched_until:
            rows = [row for row in rows if not row.created_at or row.created_at < watched_until]
        if not _outlasts(pin, rows, is_actor_gone=pin.actor_ref not in present):
            signals.pin_ended.send(None, pin=pin)
            pin.delete()
            continue
        row = row_to_date(rows, key)
        if may_repair(row):
            edits[key.group] = Edit(row, pinned(row))
            pin.delete()
            _record_pin(server, row)
    tables.hold_parents(server, [edit.row for edit in edits.values()])
    tables.write_rows(server, list(edits.values()))


def _outlasts(pin: Pin, rows: list[Row], *, is_actor_gone: bool) -> bool:
    """False if its group was deleted or unpinned behind our back, even if someone has given it again."""
    if is_actor_gone:
        return bool(rows)
    key = pin_list.row_key_of(pin)
    if any(row.key == key and pin_list.given_at(row) == pin.given_at for row in rows):
        return False
    return any(pin_list.was_there_for(pin, row) for row in rows)


def _record_pin(server: Server, row: Row) -> None:
    if actor_ref := refs.ref_of_actor(Actor.of(row)):
        pin_list.record(server.server_disc_id, refs.ref_of(server), row, actor_ref)
