"""Keeps a change's record and the bot's tables in step, though they cannot share a transaction.

For each batch: write in the bot's transaction, commit a pending record with the rows, commit the bot's
transaction, mark the record written. Whatever fails in between, `settling` can tell which way it went.
A server has one batch at a time, and each begins by settling the one before it.
"""

import logging
import random
import time
from collections import deque
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from typing import TypeVar

from django import db
from django.conf import settings
from django.contrib.humanize.templatetags.humanize import intcomma
from django.utils import timezone
from django.utils.translation import gettext as _

from conditioning_admin.bot import refs
from conditioning_admin.bot.rows import chunks
from conditioning_admin.errors import BotDatabaseError, Busy, Refused
from conditioning_admin.ledger import changes_settling, settling, tables
from conditioning_admin.ledger.changes_log import Written, require_writable, save_batch
from conditioning_admin.ledger.changes_plans import PartlyDone
from conditioning_admin.ledger.changes_transactions import is_contention, ours_then_the_bots, refusal_for
from conditioning_admin.ledger.models import Batch, Change, ChangedPersona
from conditioning_admin.servers import changes_nukes

Item = TypeVar("Item")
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
        changes_settling.settle(server_disc_id)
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

    def run(
        self,
        items: Sequence[Item],
        write: Callable[[Sequence[Item]], Written],
        *,
        planned: int | None = None,
        committed: Callable[[], None] = lambda: None,
    ) -> None:
        """Calls `write` inside a transaction for each batch of items, and `committed` after it.

        `write` may be called again for the same items. `planned` is their number of rows, if not one each.
        """
        require_writable()
        changes_nukes.before_a_change(self.change)
        self.change.planned = len(items) if planned is None else planned
        try:
            self._drain(deque(chunks(items, BATCH_SIZE)), write, committed)
        except Exception as error:
            self._stop(error)
            raise
        if self.has_written:
            self._finish()

    def _drain(
        self,
        waiting: deque[list[Item]],
        write: Callable[[Sequence[Item]], Written],
        committed: Callable[[], None],
    ) -> None:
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

    def _commit(self, items: Sequence[Item], write: Callable[[Sequence[Item]], Written]) -> None:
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
        if batch.pending:
            # The rows are written whether or not this is. The next batch, or the worker, would settle it.
            with suppress(db.OperationalError):
                changes_settling.mark_written(batch, written.moves)
        if written.summary:
            self.change.summary, self.change.line = str(written.summary), batch.line

    def _save_record(self, written: Written, table_id: str) -> Batch:
        batch = Batch(pending=settings.ATTACHED, table_id=table_id)
        if settings.ATTACHED:
            batch.transaction_id, batch.database_epoch = changes_settling.current_transaction()
        if self.change.pk is None:
            self.change.save()
            ChangedPersona.objects.bulk_create(
                ChangedPersona(change=self.change, name=name) for name in self.persona_names
            )
        batch.change = self.change
        save_batch(batch, written, self.lineages)
        if not batch.pending:
            changes_settling.complete(batch, written.moves)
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
                changes_settling.settle(self.change.server_disc_id)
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
    return _("Only part of it was done: %(written)s of %(planned)s rows.") % counts
