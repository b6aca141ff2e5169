"""Writes a plan, and reports what was really written."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from django.utils.translation import gettext as _

from conditioning_admin import log_lines
from conditioning_admin.errors import Refused
from conditioning_admin.levels import Level
from conditioning_admin.log_lines import LogLine
from conditioning_admin.models.changes import Change, Entry, Kind, Source
from conditioning_admin.models.held import HeldRow
from conditioning_admin.prompt.rows import GroupKey, Row, RowKey
from conditioning_admin.queries import refs
from conditioning_admin.queries.entries import by_entry_key, key_of
from conditioning_admin.queries.filters import Actor
from conditioning_admin.queries.personas import learners
from conditioning_admin.services.changes import held_table, pin_table, resolving, tables
from conditioning_admin.services.changes.authors import Author
from conditioning_admin.services.changes.entries import entry_for, held_entry_for
from conditioning_admin.services.changes.journal import Journal, new_change
from conditioning_admin.services.changes.plans import Edit, IfChanged, Plan, Stale, same
from conditioning_admin.services.changes.resolving import Unit


@dataclass(frozen=True)
class Outcome:
    change: Change | None
    """None when nothing was written."""
    written: int = 0
    skipped: int = 0
    removed: Sequence[Row] = ()
    """The rows that it removed, from the bot's table or, for a discard, from the held one."""

    @property
    def summary(self) -> str:
        """What was done, in the reader's language."""
        return self.change.text if self.change else ""


def apply_plan(
    plan: Plan, author: Author, *, reviewed: str | None = None, progress_token: str = ""
) -> Outcome:
    """`reviewed` is the fingerprint of the plan that the author confirmed. Call this outside any transaction.

    Raises `PartlyDone` if it stops part-way. Any other refusal means that nothing was written.
    """
    author.require(_level_needed(plan), plan.server.server_disc_id)
    if plan.has_changed_from(reviewed):
        raise stale()
    change = new_change(
        plan.server.server_disc_id,
        plan.kind,
        author,
        plan.summary,
        server_ref=refs.ref_of(plan.server),
        progress_token=progress_token,
    )
    readers = learners(plan.server, persona_lineage_id__in=plan.lineages)
    persona_names = [reader.name for reader in readers]
    journal = Journal(change, persona_names)
    writer = _Writer(plan, journal)
    planned = len(plan.edits) or len(plan.held_edits)
    journal.run(resolving.units_of(plan), writer.write, planned=planned, committed=writer.count_batch)

    removed = [edit.row for edit in writer.done if edit.is_removal]
    return Outcome(
        change=change if journal.written else None,
        written=len(writer.done),
        skipped=plan.row_count - len(writer.done),
        removed=removed,
    )


def _level_needed(plan: Plan) -> Level:
    if plan.kind == Kind.IMPORT:
        return Level.OPERATOR
    return Level.MANAGER


def stale() -> Stale:
    return Stale(_("The feedback changed after the confirmation was shown, so nothing was written."))


class _Writer:
    """Writes one batch of a plan's units at a time, and counts what has been committed."""

    def __init__(self, plan: Plan, journal: Journal) -> None:
        self.plan = plan
        self.journal = journal
        self.server_ref = journal.change.server_ref
        self.is_by_a_rule = journal.change.source == Source.RULE
        self.done: list[Edit] = []
        self._in_hand: list[Edit] = []
        self._rows_left = _rows_by_group(plan.counted_edits)
        self._groups_done = 0

    def write(self, units: Sequence[Unit]) -> list[Entry]:
        self._in_hand = []
        rows: list[Row] = []
        for planned in units:
            rows += planned.rows
        current = self._lock(units)
        actors = refs.actor_refs(rows)
        # After a reset, those ids would be another server's rows.
        if not refs.present([self.server_ref]):
            raise Stale(_("The bot no longer has this server."))
        held = self._held_rows(rows, actors)
        approvals: set[tuple[str, str]] = set()
        if self.is_by_a_rule:
            approvals = held_table.approvals_of(self.server_ref, current.values())

        edits = []
        entries = []
        for planned in units:
            unit = self._resolved(planned, current, held)
            if unit is None or _has_lost_an_actor(unit, actors):
                continue
            if approvals and _approval_for(unit.rows[0], actors) in approvals:
                continue  # A manager approved it after the rule had judged it.
            for edit in unit.edits:
                edits.append(edit)
                entries.append(entry_for(edit, actors[Actor.of(edit.row)]))
            if unit.held:
                entries.append(held_entry_for(unit.held, actors[Actor.of(unit.held.edit.row)]))
            if unit.held and not unit.edits:
                self._in_hand.append(unit.held.edit)
        tables.write_rows(self.plan.server, edits)
        for edit in edits:
            if self.plan.counts(edit):
                self._in_hand.append(edit)
        self.journal.summary = self._summary()
        return entries

    def count_batch(self) -> None:
        self._groups_done += self._groups_completed()
        self._rows_left.subtract(_rows_by_group(self._in_hand))
        self.done += self._in_hand

    def _lock(self, units: Sequence[Unit]) -> dict[RowKey, Row]:
        """Locks the rows that these units edit, and returns them as they are now."""
        keys = []
        to_write = []
        last_seen_ids = []
        for unit in units:
            for edit in unit.edits:
                keys.append(edit.key)
                if edit.after:
                    to_write.append(edit.after)
                if edit.before and edit.before.id:
                    last_seen_ids.append(edit.before.id)
        tables.hold_parents(self.plan.server, to_write)
        current = tables.lock_rows(self.plan.server, keys, last_seen_ids)
        if self.is_by_a_rule:
            return current  # A pin on a row that a rule holds stays listed, so the worker moves or ends it.
        return pin_table.with_pins(self.server_ref, current)

    def _held_rows(self, rows: list[Row], actors: dict[Actor, str]) -> dict[RowKey, HeldRow]:
        if not self.plan.held_edits:
            return {}
        found = held_table.read(self.server_ref, by_entry_key(rows, actors))
        return {held.row.key: held for held in found.values()}

    def _resolved(self, unit: Unit, current: dict[RowKey, Row], held: dict[RowKey, HeldRow]) -> Unit | None:
        """What to write for the unit, given its rows as they are now. None if they are to be left alone."""
        if unit.held:
            key = unit.held.edit.key
            if self.plan.kind == Kind.HOLD:
                return resolving.holding(unit.held, current.get(key), held.get(key))
            if self.plan.kind == Kind.APPROVE:
                return resolving.approving(unit.edits[0], current.get(key), held.get(key))
            if self.plan.kind != Kind.GO_BACK:
                return resolving.discarding(held.get(key))
            if key not in held or not same(held[key].row, unit.held.edit.before):
                self._refuse_unless_leaving()
                return None
        if self.plan.if_changed is not IfChanged.FOLLOW and not resolving.is_as_planned(unit.edits, current):
            self._refuse_unless_leaving()
            return None
        edits = []
        for planned in unit.edits:
            if edit := resolving.followed(planned, current.get(planned.key)):
                edits.append(edit)
        if not edits:
            return None
        return Unit(edits, unit.held)

    def _refuse_unless_leaving(self) -> None:
        if self.plan.if_changed is IfChanged.LEAVE:
            return
        if not self.journal.written:
            raise stale()
        if self.plan.if_changed is IfChanged.REFUSE:
            raise Refused(_("The rest changed meanwhile, so it was left alone."))

    def _groups_completed(self) -> int:
        """How many groups have the last of their rows in the batch in hand."""
        completed = 0
        for key, rows in _rows_by_group(self._in_hand).items():
            if rows == self._rows_left[key]:
                completed += 1
        return completed

    def _summary(self) -> str:
        """What the log should say once the batch in hand is written."""
        summary = self.plan.summary
        rows = len(self.done) + len(self._in_hand)
        if rows == self.plan.row_count:
            return summary
        if not isinstance(summary, LogLine) or self.plan.if_changed is IfChanged.REFUSE:
            return log_lines.line("partly", inner=log_lines.stored(summary))
        counts = {"groups": self._groups_done + self._groups_completed(), "rows": rows}
        return LogLine.of(summary.kind, summary.values | counts)


def _rows_by_group(edits: Sequence[Edit]) -> Counter[GroupKey]:
    return Counter(edit.row.group_key for edit in edits)


def _has_lost_an_actor(unit: Unit, actors: dict[Actor, str]) -> bool:
    """`actors` are those whom the bot still has."""
    return any(Actor.of(row) not in actors for row in unit.rows)


def _approval_for(row: Row, actors: dict[Actor, str]) -> tuple[str, str]:
    return held_table.approval_mark(row), key_of(row, actors[Actor.of(row)])
