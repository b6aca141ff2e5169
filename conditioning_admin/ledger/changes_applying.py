"""Writes a plan, and reports what was really written."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from django.utils.translation import gettext as _

from conditioning_admin.bot import refs
from conditioning_admin.bot.filters import Actor
from conditioning_admin.bot.models_bot import Server
from conditioning_admin.bot.personas import learners
from conditioning_admin.errors import Refused
from conditioning_admin.ledger import log_lines, side_tables, tables
from conditioning_admin.ledger.book import Book
from conditioning_admin.ledger.changes_log import Written, new_change
from conditioning_admin.ledger.changes_plans import IfChanged, Plan, Stale
from conditioning_admin.ledger.log_lines import LogLine
from conditioning_admin.ledger.models import Change, Kind, Source
from conditioning_admin.ledger.moves import HELD, TABLE, Edit, Move, net_edits, times_of
from conditioning_admin.ledger.queries import Saved, key_of
from conditioning_admin.ledger.writing import Journal
from conditioning_admin.permissions.authors import Author
from conditioning_admin.permissions.levels import Level
from conditioning_admin.prompt.rows import Row, RowKey


@dataclass(frozen=True)
class Outcome:
    change: Change | None
    """None when nothing was written."""
    written: int = 0
    skipped: int = 0
    removed: Sequence[Row] = ()
    """The rows that it removed, from the bot's table or the held one."""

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
    author.require(Level.OPERATOR if plan.kind == Kind.IMPORT else Level.MANAGER, plan.server.server_disc_id)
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
    journal = Journal(change, [reader.name for reader in readers])
    writer = _Writer(plan, journal)
    journal.run(plan.moves, writer.write, planned=plan.row_count, committed=writer.count_batch)
    return Outcome(
        change=change if journal.has_written else None,
        written=journal.written,
        skipped=plan.row_count - journal.written,
        removed=writer.removed,
    )


def stale() -> Stale:
    return Stale(_("The feedback changed after the confirmation was shown, so nothing was written."))


def write_book(server: Server, book: Book, counted: Collection[Move]) -> list[Saved]:
    """Writes the bot's table as a locked book has it, and returns the lines for the ledger."""
    moves = book.close()
    new_ids = tables.write_rows(server, net_edits(TABLE, moves))
    counted_ids = set(map(id, counted))
    lines = []
    for move in moves:
        is_counted = id(move) in counted_ids
        if new_ids and move.target == TABLE and (new_id := new_ids.get(move.row.key)):
            move = move._replace(given=Edit(move.given.before, move.row._replace(id=new_id)))
        subject = book.actors.get(Actor.of(move.row)) or refs.ref_of_actor(Actor.of(move.row)) or ""
        lines.append(Saved(0, 0, subject, is_counted, move))
    return lines


class _Writer:
    """Writes one batch of a plan's moves at a time, and counts what has been committed."""

    def __init__(self, plan: Plan, journal: Journal) -> None:
        self.plan = plan
        self.journal = journal
        self.removed: list[Row] = []
        self._done: set[RowKey] = set()
        self._in_hand: dict[RowKey, Move] = {}
        self._rows_left = Counter(key.group for key in {move.row.key for move in plan.moves})
        self._groups_done = 0

    def write(self, moves: Sequence[Move]) -> Written:
        self._in_hand = {}
        server_ref = self.journal.change.server_ref
        book = Book(self.plan.server, moves, lock=True)
        # After a reset, those ids would be another server's rows.
        if not refs.present([server_ref]):
            raise Stale(_("The bot no longer has this server."))
        approvals: set[tuple[str, str]] = set()
        if self.journal.change.source == Source.RULE:
            approvals = side_tables.approvals_of(server_ref, book.rows[TABLE].values())

        for planned in moves:
            actor_ref = book.actors.get(Actor.of(planned.row))
            move = self._as_things_stand(planned, book) if actor_ref else None
            if not actor_ref or move is None:
                continue
            if approvals and (side_tables.approval_mark(move.row), key_of(move.row, actor_ref)) in approvals:
                continue  # A manager approved it after the rule had judged it.
            made = book.make(move)
            if made and (key := made.row.key) not in self._done:
                self._in_hand.setdefault(key, made)
        lines = write_book(self.plan.server, book, self._in_hand.values())
        return Written(len(self._in_hand), lines, summary=self._summary())

    def count_batch(self) -> None:
        self._groups_done += self._groups_completed()
        self._rows_left -= Counter(key.group for key in self._in_hand)
        self._done.update(self._in_hand)
        for move in self._in_hand.values():
            if move.taken.before and move.target != TABLE and (move.taken.is_removal or move.target == HELD):
                self.removed.append(move.taken.before)

    def _as_things_stand(self, move: Move, book: Book) -> Move | None:
        """None if the move's rows have changed since the plan, and are to be left alone."""
        if book.is_as_planned(move):
            return move
        if self.plan.if_changed is IfChanged.FOLLOW:
            return _followed(move, book)
        if self.plan.if_changed is not IfChanged.LEAVE and not self.journal.has_written:
            raise stale()
        if self.plan.if_changed is IfChanged.REFUSE:
            raise Refused(_("The rest changed meanwhile, so it was left alone."))
        return None

    def _groups_completed(self) -> int:
        """How many groups have the last of their rows in the batch in hand."""
        in_hand = Counter(key.group for key in self._in_hand)
        return sum(rows == self._rows_left[group] for group, rows in in_hand.items())

    def _summary(self) -> str:
        """What the log should say once the batch in hand is written."""
        summary = self.plan.summary
        rows = len(self._done) + len(self._in_hand)
        if rows == self.plan.row_count:
            return summary
        if not isinstance(summary, LogLine) or self.plan.if_changed is IfChanged.REFUSE:
            return log_lines.line("partly", inner=log_lines.stored(summary))
        groups = self._groups_done + self._groups_completed()
        return LogLine.of(summary.kind, summary.values | {"groups": groups, "rows": rows})


def _followed(move: Move, book: Book) -> Move | None:
    """Takes repeats since the plan too, unless they changed the text that a manager approved."""
    seen = move.source_row
    current = book.rows[move.source].get(seen.key)
    if current is None:
        return None
    if move.target == TABLE and (current.reason, current.food) != (seen.reason, seen.food):
        return None
    if move.target != HELD:
        return move._replace(times=current.times)
    times = current.times - times_of(move.taken.after)
    taken, given = Edit(current, move.taken.after), Edit(None, current._replace(times=times))
    return move._replace(times=times, taken=taken, given=given) if times > 0 else None
