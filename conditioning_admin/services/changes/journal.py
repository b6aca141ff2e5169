"""Keeps a change's record and the bot's tables in step, though they cannot share a transaction.

For each batch: write in the bot's transaction, commit a pending record with the rows, commit the bot's
transaction, mark the record written. Whatever fails in between, `settling` can tell which way it went.
A server has one batch at a time, and each begins by settling the one before it.
"""

import logging
import random
import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import TypeVar

from django import db
from django.conf import settings
from django.contrib.humanize.templatetags.humanize import intcomma
from django.utils import timezone
from django.utils.translation import gettext as _

from conditioning_admin import log_lines
from conditioning_admin.errors import BotDatabaseError, Busy, Refused
from conditioning_admin.models.changes import Batch, Change, ChangedPersona, Entry, Kind
from conditioning_admin.queries import refs
from conditioning_admin.queries.rows import chunks
from conditioning_admin.services.changes import settling, tables
from conditioning_admin.services.changes.authors import Author
from conditioning_admin.services.changes.plans import PartlyDone
from conditioning_admin.services.changes.signals import change_starting, change_written
from conditioning_admin.services.changes.transactions import is_contention, ours_then_the_bots, refusal_for

Item = TypeVar("Item")
logger = logging.getLogger(__name__)

BATCH_SIZE = 2000
_SMALLEST_SPLIT = 100
_ATTEMPTS = 40
_PAUSE_SECONDS = 0.02


def new_change(server_disc_id: str, kind: Kind, author: Author, summary: str, **fields: object) -> Change:
    return Change(
        server_disc_id=server_disc_id,
        kind=kind,
        source=author.source,
        account=author.account,
        author_name=author.name,
        summary=str(summary),
        line=log_lines.stored(summary),
        **fields,
    )


def record_event(
    server_disc_id: str, kind: Kind, author: Author, summary: str, before: str = "", after: str = ""
) -> Change:
    """Logs something that happened in our own tables, and has nothing to undo."""
    change = new_change(server_disc_id, kind, author, summary, before=before, after=after)
    change.finished_at = change.created_at
    change.save()
    return change


def require_writable() -> None:
    if settings.READ_ONLY:
        raise Refused(_("This dashboard is read-only. Its operator can turn READ_ONLY off."))


def take_turn(server_disc_id: str, server_ref: str) -> None:
    """Inside `ours_then_the_bots`: waits until no other write of ours to this server is under way."""
    _model, server_id = refs.parse(server_ref)
    tables.lock_server(server_id)
    pending = Batch.objects.filter(pending=True, change__server_ref=server_ref)
    if settings.ATTACHED and pending.exists():
        settling.settle(server_disc_id)
        if pending.exists():
            raise Busy(_("The bot's database has not confirmed an earlier change. Try again in a moment."))


def is_counted(change: Change, entry: Entry) -> bool:
    """A row that moves between the bot's table and the held one has an entry for each, and counts once."""
    original = change.undoes or change
    return entry.is_held == (original.kind == Kind.DISCARD)


class Journal:
    """Saves its change with the first batch that writes, so a change of nothing leaves no record."""

    def __init__(self, change: Change, persona_names: Iterable[str] = ()) -> None:
        self.change = change
        self.persona_names = set(persona_names)
        self.written = 0
        self.summary: str | None = None
        """`write` may set this to what the log should say once its batch is written."""
        self.left_alone = 0
        """An undo's `write` sets this to its batch's `Batch.left_alone`."""

    def run(
        self,
        items: Sequence[Item],
        write: Callable[[Sequence[Item]], list[Entry]],
        *,
        planned: int | None = None,
        committed: Callable[[], None] = lambda: None,
    ) -> None:
        """Calls `write` inside a transaction for each batch of items, and `committed` after it.

        `write` may be called again for the same items. `planned` is their number of rows, if not one each.
        """
        require_writable()
        self.change.planned = len(items) if planned is None else planned
        if items:
            change_starting.send_robust(Change, change=self.change, persona_names=self.persona_names)
        try:
            self._drain(deque(chunks(items, BATCH_SIZE)), write, committed)
        except Exception as error:
            self._stop(error)
            raise
        if self.written:
            self._finish()

    def _drain(
        self,
        waiting: deque[list[Item]],
        write: Callable[[Sequence[Item]], list[Entry]],
        committed: Callable[[], None],
    ) -> None:
        failures = 0
        while waiting:
            items = waiting.popleft()
            try:
                self._commit(items, write)
                committed()
                failures = 0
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
        smallest = 1 if self.written else _SMALLEST_SPLIT
        if half >= smallest:
            waiting.extendleft([items[half:], items[:half]])
        else:
            waiting.append(items)

    def _commit(self, items: Sequence[Item], write: Callable[[Sequence[Item]], list[Entry]]) -> None:
        is_first = self.change.pk is None
        try:
            with ours_then_the_bots():
                take_turn(self.change.server_disc_id, self.change.server_ref)
                entries = write(items)
                if not entries:
                    return
                batch = self._save_record(entries)
        except Exception:
            if is_first:
                self.change.pk = None
            raise
        self.written += batch.size
        if self.summary:
            self.change.summary = str(self.summary)
            self.change.line = batch.line
        if batch.pending:
            # The rows are written whether or not this is. The next batch, or the worker, would settle it.
            with suppress(db.OperationalError):
                settling.mark_written(batch, entries)

    def _save_record(self, entries: list[Entry]) -> Batch:
        size = sum(is_counted(self.change, entry) for entry in entries)
        batch = Batch(size=size, left_alone=self.left_alone, pending=settings.ATTACHED)
        if self.summary:
            batch.line = log_lines.stored(self.summary)
        if settings.ATTACHED:
            batch.transaction_id, batch.database_epoch = settling.current_transaction()
            batch.table_id = tables.table_id()
        if self.change.pk is None:
            self.change.save()
            ChangedPersona.objects.bulk_create(
                ChangedPersona(change=self.change, name=name) for name in self.persona_names
            )
        batch.change = self.change
        batch.save()
        for entry in entries:
            entry.batch_id = batch.pk
        Entry.objects.bulk_create(entries)
        if not batch.pending:
            settling.complete(batch, entries)
        return batch

    def _finish(self) -> None:
        self.change.finished_at = timezone.now()
        self.change.skipped = self.change.planned - self.written
        # Until it is saved as finished, the worker does not take its rows for the bot's doing.
        change_written.send_robust(Change, change=self.change)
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
            if self.written:
                sizes = self.change.batches.values_list("size", flat=True)
                is_settled = sum(sizes) == self.written
        if not self.written:
            return
        logger.warning("Change %s stopped after writing %s", self.change.pk, self.written)
        change_written.send_robust(Change, change=self.change)
        if isinstance(error, Refused):
            raise self._partly_done(str(error)) from error
        if isinstance(error, BotDatabaseError) and is_settled:
            raise self._partly_done(_("The bot's database stopped answering.")) from error

    def _partly_done(self, cause: str) -> PartlyDone:
        return PartlyDone(f"{how_far(self.change, self.written)} {cause}", self.change, self.written)


def how_far(change: Change, written: int) -> str:
    """The sentence for a change that stopped part-way."""
    counts = {"written": intcomma(written), "planned": intcomma(change.planned)}
    return _("Only part of it was done: %(written)s of %(planned)s rows.") % counts
