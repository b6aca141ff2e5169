"""The plan that makes a prompt as it was in a past version."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from django.conf import settings
from django.db.models import Q

from conditioning_admin.guard.pins import is_pinned, unpinned
from conditioning_admin.log_lines import line
from conditioning_admin.models.changes import Kind
from conditioning_admin.models.history import Version
from conditioning_admin.prompt.rows import UNDATED, Row, RowKey, millisecond, rows_of
from conditioning_admin.prompt.rules import KINDS
from conditioning_admin.prompt.text import trim
from conditioning_admin.queries import refs
from conditioning_admin.queries.history import PastPrompt, prompt_in
from conditioning_admin.queries.personas import Lineage
from conditioning_admin.queries.rows import read_rows, rows_in_groups
from conditioning_admin.services.changes import pin_table
from conditioning_admin.services.changes.plans import Edit, HeldEdit, Plan, with_distinct_ids
from conditioning_admin.services.changes.reversal import follows
from conditioning_admin.services.history.restoring import supplies


@dataclass(frozen=True)
class WayBack:
    plan: Plan
    past: PastPrompt
    lost: list[Row]
    """Past rows that cannot be put back, or not with their whole count."""


def plan_go_back(lineage: Lineage, version: Version) -> WayBack:
    """Prunes what has entered the slots since that version, and gives its rows their state of then.

    It leaves the switches alone, and so also a section that was switched off then.
    """
    server = lineage.server
    past = prompt_in(lineage, version)
    wanted: dict[RowKey, Row] = {}
    for kind in KINDS:
        for row in rows_of(past.slots.section(kind)):
            wanted[row.key] = row
    wanted_groups = {key.group for key in wanted}
    in_groups = _by_key(lineage, rows_in_groups(server, wanted_groups))

    edits: dict[RowKey, Edit] = {}
    for key, row in in_groups.items():
        if key not in wanted:
            edits[key] = Edit(row, None)
    for kind in KINDS:
        if not past.slots.is_on(kind):
            continue
        for edit in _make_room(lineage, past, kind):
            if edit.row.group_key not in wanted_groups:
                edits[edit.key] = edit

    missing = []
    reductions = [edit for edit in edits.values() if edit.is_removal]
    for key, row in wanted.items():
        current = in_groups.get(key)
        if not _is_there(row, current):
            missing.append(row)
        if current is not None and current.times > row.times:
            reductions.append(Edit(current, row))
    found = supplies(server, missing, in_groups, reductions)
    held_edits: list[HeldEdit] = []
    lost = []
    for key, row in wanted.items():
        current = in_groups.get(key)
        supply = found.get(key)
        if supply is not None:
            edits[key] = Edit(current, row)
            if supply.held:
                held_edits.append(supply.held)
            continue
        if current is None or current.times < row.times:
            lost.append(row)
        if current is not None:
            times = min(current.times, row.times)
            as_it_was = row._replace(id=current.id, created_at=current.created_at, times=times)
            edits[key] = Edit(current, as_it_was)

    ordered = sorted(edits.values(), key=lambda edit: (edit.row.group_key, edit.row.id))
    changing = [edit for edit in ordered if not edit.changes_nothing]
    changing = with_distinct_ids(changing)
    summary = line("went_back", at=version.at.isoformat())
    return WayBack(Plan(server, Kind.GO_BACK, summary, changing, held_edits=held_edits), past, lost)


def _by_key(lineage: Lineage, rows: list[Row]) -> dict[RowKey, Row]:
    by_key = {row.key: row for row in rows}
    return pin_table.with_pins(refs.ref_of(lineage.server), by_key)


def _is_there(past_row: Row, current: Row | None) -> bool:
    return current is not None and follows(current, past_row)


def _make_room(lineage: Lineage, past: PastPrompt, kind: str) -> list[Edit]:
    """Prunes the rows that would come before the last slot of then. An old row only loses its pin."""
    rows = lineage.rows.filter(conditioning_type=kind).exclude(reason_text="")
    too_new = _first_time_too_new(past, kind)
    if too_new is not None:
        rows = rows.filter(Q(updated_at__gte=too_new) | Q(updated_at=None))
    edits = []
    for row in _by_key(lineage, read_rows(rows)).values():
        last_given = unpinned(row).updated_at or UNDATED
        is_old = too_new is not None and last_given < too_new
        if is_old and is_pinned(row.updated_at):
            edits.append(Edit(row, unpinned(row)))
        elif trim(row.reason):
            edits.append(Edit(row, None))
    return edits


def _first_time_too_new(past: PastPrompt, kind: str) -> datetime | None:
    """The earliest time that would put a group ahead of the section's last slot of then.

    None if the section had a free slot. It then had no other groups, so all the others are too new.
    """
    if len(past.version.slots[kind]) < settings.RULES.slots:
        return None
    if not past.is_complete:
        return past.version.at  # The last slot's own time may have been erased.
    last_slot = past.slots.section(kind)[-1]
    return millisecond(last_slot.first.updated_at) + timedelta(milliseconds=1)
