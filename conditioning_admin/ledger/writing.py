"""Keeps a change's record and the bot's tables in step, though they cannot share a transaction.

For each batch: write in the bot's transaction, commit a pending record with the rows, commit the bot's
transaction, mark the record written. Whatever fails in between, `settling` can tell which way it went.
A server has one batch at a time, and each begins by settling the one before it.
"""

import logging
import random
import time
from collections import Counter, deque
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

from django import db
from django.conf import settings
from django.contrib.humanize.templatetags.humanize import intcomma
from django.utils import timezone
from django.utils.translation import gettext as _

from conditioning_admin import signals
from conditioning_admin.bot import refs
from conditioning_admin.bot.models import Server
from conditioning_admin.bot.personas import prompt_personas
from conditioning_admin.bot.rows import Actor, chunks
from conditioning_admin.errors import BotDatabaseError, Busy, Refused
from conditioning_admin.ledger import held_rows, log_lines, settling, tables
from conditioning_admin.ledger.book import Book, IfChanged, PartlyDone, Plan, Stale
from conditioning_admin.ledger.log import Written, new_change, require_writable, save_batch
from conditioning_admin.ledger.log_lines import LogLine
from conditioning_admin.ledger.models import Batch, Change, ChangedPersona
from conditioning_admin.ledger.moves import HELD, TABLE, Edit, Move, net_edits, times_of
from conditioning_admin.ledger.queries import Saved, key_of
from conditioning_admin.ledger.tables import is_contention, ours_then_the_bots, refusal_for
from conditioning_admin.permissions.authors import Author
from conditioning_admin.permissions.models import Source
from conditioning_admin.prompt.rows import Row, RowKey

Item = TypeVar("Item")
Write = Callable[[Sequence[Item]], Written]
logger = logging.getLogger(__name__)

BATCH_SIZE = 2000
_SMALLEST_SPLIT = 100
_ATTEMPTS = 40
_PAUSE_SECONDS = 0.02


class NotReconciled(Busy):
    """The bot has been restored from a backup, and nothing may move until we have caught up with that."""


def take_turn(server_disc_id: str, server_ref: str) -> str:
    """Inside `ours_then_the_bots`: waits until no other write of ours to this server is under way.

    Returns the id of the bot's table.
    """
    _model, server_id = refs.parse(server_ref)
    table_id = tables.lock_server(server_id)
    batches = Batch.objects.filter(change__server_ref=server_ref)
    if settings.ATTACHED and batches.filter(pending=True).exists():
        settling.settle(server_disc_id)
        if batches.filter(pending=True).exists():
            raise Busy(_("The bot's database has not confirmed an earlier change. Try again in a moment."))
    if settings.ATTACHED and batches.filter(settling.before_a_restore(table_id)).exists():
        raise NotReconciled(_("The bot is being restored from a backup. Try again in a moment."))
    return table_id


class Journal:
    """Saves its change with the first batch that writes, so a change of nothing leaves no record."""

    def __init__(
        self, change: Change, persona_names: Iterable[str] = (), lineages: Collection[int] = ()
    ) -> None:
        """`lineages` are those whose prompts it may change other than by moves."""
        self.change = change
        self.persona_names = set(persona_names)
        self.lineages = lineages
        self.written = 0
        self.has_written = False
        self._moved_in: set[int] = set()

    def run(
        self,
        items: Sequence[Item],
        write: Write[Item],
        *,
        planned: int | None = None,
        committed: Callable[[], None] = lambda: None,
    ) -> None:
        """Calls `write` inside a transaction for each batch of items, and `committed` after it.

        `write` may be called again for the same items. `planned` is their number of rows, if not one each.
        """
        require_writable()
        signals.about_to_write.send(None, server_ref=self.change.server_ref, kind=self.change.kind)
        self.change.planned = len(items) if planned is None else planned
        try:
            self._drain(deque(chunks(items, BATCH_SIZE)), write, committed)
        except Exception as error:
            self._stop(error)
            raise
        if self.has_written:
            self._finish()
        if self._moved_in and self.change.source != Source.RULE:
            signals.change_written.send(None, change=self.change, lineages=self._moved_in)

    def _drain(self, waiting: deque[list[Item]], write: Write[Item], committed: Callable[[], None]) -> None:
        failures = 0
        while waiting:
            items = waiting.popleft()
            try:
                self._commit(items, write)
                committed()
                failures = 0
            except NotReconciled:
                if not settling.reconcile(self.change.server_disc_id):
                    raise
                waiting.appendleft(items)
            except db.Error as error:
                if not is_contention(error):
                    raise
                failures += 1
                if failures == _ATTEMPTS:
                    raise refusal_for(error) from error
                self._put_back(items, waiting)
            if waiting:
                time.sleep(_PAUSE_SECONDS * random.uniform(0.5, 1.5 + failures / 4))

    def _put_back(self, items: list[Item], waiting: deque[list[Item]]) -> None:
        """A smaller batch is less likely to meet a busy bot. A small change stays whole."""
        half = len(items) // 2
        smallest = 1 if self.has_written else _SMALLEST_SPLIT
        if half >= smallest:
            waiting.extendleft([items[half:], items[:half]])
        else:
            waiting.append(items)

    def _commit(self, items: Sequence[Item], write: Write[Item]) -> None:
        is_first = self.change.pk is None
        try:
            with ours_then_the_bots():
                table_id = take_turn(self.change.server_disc_id, self.change.server_ref)
                written = write(items)
                if not written.moves and not written.flags:
                    return
                batch = self._save_record(written, table_id)
        except Exception:
            if is_first:
                self.change.pk = None
            raise
        self.written += written.size
        self.has_written = True
        self._moved_in.update(saved.move.row.lineage for saved in written.moves)
        if batch.pending:
            # The rows are written whether or not this is. The next batch, or the worker, would settle it.
            with suppress(db.OperationalError):
                settling.mark_written(batch, written.moves)
        if written.summary:
            self.change.summary, self.change.line = str(written.summary), batch.line

    def _save_record(self, written: Written, table_id: str) -> Batch:
        batch = Batch(pending=settings.ATTACHED, table_id=table_id)
        if settings.ATTACHED:
            batch.transaction_id, batch.database_epoch = settling.current_transaction()
        if self.change.pk is None:
            self.change.save()
            ChangedPersona.objects.bulk_create(
                ChangedPersona(change=self.change, name=name) for name in self.persona_names
            )
        batch.change = self.change
        save_batch(batch, written, self.lineages)
        if not batch.pending:
            settling.complete(batch, written.moves)
        return batch

    def _finish(self) -> None:
        self.change.finished_at = timezone.now()
        self.change.skipped = self.change.planned - self.written
        # Everything is written, so failing to note that must not be reported as the change failing.
        with suppress(db.OperationalError):
            self.change.save(update_fields=["finished_at", "skipped"])
        logger.info("Change %s (%s) wrote %s", self.change.pk, self.change.kind, self.written)

    def _stop(self, error: Exception) -> None:
        """Notes that the change stopped, and raises `PartlyDone` if we know how much of it is written."""
        is_settled = False
        # Either database may be what failed. The record is settled later if not now.
        with suppress(db.Error):
            if self.change.pk is not None:
                Change.objects.filter(pk=self.change.pk).update(stopped_at=timezone.now())
            if isinstance(error, db.Error):
                settling.settle(self.change.server_disc_id)
            if self.has_written:
                sizes = self.change.batches.values_list("size", flat=True)
                is_settled = sum(sizes) == self.written
        if not self.has_written:
            return
        logger.warning("Change %s stopped after writing %s", self.change.pk, self.written)
        if isinstance(error, Refused):
            raise self._partly_done(str(error)) from error
        if isinstance(error, BotDatabaseError) and is_settled:
            raise self._partly_done(_("The bot's database stopped answering.")) from error

    def _partly_done(self, cause: str) -> PartlyDone:
        return PartlyDone(f"{how_far(self.change, self.written)} {cause}", self.change, self.written)


def how_far(change: Change, written: int) -> str:
    """The sentence for a change that stopped part-way."""
    counts = {"written": intcomma(written), "planned": intcomma(change.planned)}
    return _("Only part of it was done: %(written)s of %(planned)s.") % counts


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
    server_id = plan.server.server_disc_id
    author.require(plan.kind.level_needed, server_id)
    if plan.has_changed_from(reviewed):
        raise stale()
    fields = {"server_ref": refs.ref_of(plan.server), "progress_token": progress_token}
    change = new_change(server_id, plan.kind, author, plan.summary, **fields)
    readers = prompt_personas(plan.server, persona_lineage_id__in=plan.lineages)
    journal = Journal(change, [reader.name for reader in readers])
    writer = _Writer(plan, journal)
    journal.run(plan.moves, writer.write, planned=plan.row_count, committed=writer.count_batch)
    skipped = plan.row_count - journal.written
    return Outcome(change if journal.has_written else None, journal.written, skipped, writer.removed)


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
        actor_ref = book.actors.get(Actor.of(move.row)) or refs.ref_of_actor(Actor.of(move.row)) or ""
        lines.append(Saved(0, 0, actor_ref, is_counted, move))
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
            approvals = held_rows.approvals_of(server_ref, book.rows[TABLE].values())

        for planned in moves:
            actor_ref = book.actors.get(Actor.of(planned.row))
            move = self._as_things_stand(planned, book) if actor_ref else None
            if not actor_ref or move is None:
                continue
            if approvals and (held_rows.approval_mark(move.row), key_of(move.row, actor_ref)) in approvals:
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
        return summary.with_counts(self._groups_done + self._groups_completed(), rows)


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
