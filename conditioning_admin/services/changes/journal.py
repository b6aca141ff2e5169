"""Keeps a change's record and the bot's tables in step, though they cannot share a transaction.

For each batch: write in the bot's transaction, commit a pending record with the rows, commit the bot's
transaction, mark the record applied. Whatever fails in between, `settling` can tell which way it went.
"""

import logging
import random
import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import TypeVar

import psycopg
from django import db
from django.conf import settings
from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext as _

from conditioning_admin import log_lines
from conditioning_admin.errors import Refused
from conditioning_admin.models.changes import Batch, Change, ChangedPersona, Entry, Kind
from conditioning_admin.services.changes import settling
from conditioning_admin.services.changes.authors import Author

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


def is_contention(error: db.Error) -> bool:
    """A row was locked, or someone else inserted the same key first. Trying again sees their work."""
    lost_race = psycopg.errors.LockNotAvailable | psycopg.errors.UniqueViolation
    return isinstance(error.__cause__, lost_race | psycopg.errors.DeadlockDetected)


class Journal:
    """Saves its change with the first batch that writes, so a change of nothing leaves no record."""

    def __init__(self, change: Change, persona_names: Iterable[str] = ()) -> None:
        self.change = change
        self.persona_names = set(persona_names)
        self.written = 0

    def run(self, items: Sequence[Item], write: Callable[[Sequence[Item]], list[Entry]]) -> None:
        """Calls `write` inside a transaction for each batch of items. It may be called again for the same."""
        require_writable()
        self.change.planned = len(items)
        waiting = deque(items[start : start + BATCH_SIZE] for start in range(0, len(items), BATCH_SIZE))
        try:
            self._drain(waiting, write)
        except Exception:
            self._stop()
            raise
        if self.written:
            self.change.finished_at = timezone.now()
            self.change.skipped = len(items) - self.written
            self.change.save(update_fields=["finished_at", "skipped"])
            logger.info("Change %s (%s) wrote %s", self.change.pk, self.change.kind, self.written)

    def _drain(self, waiting: deque[Sequence[Item]], write: Callable[[Sequence[Item]], list[Entry]]) -> None:
        failures = 0
        while waiting:
            batch = waiting.popleft()
            try:
                self._commit(batch, write)
                failures = 0
            except db.Error as error:
                if not is_contention(error):
                    raise
                failures += 1
                if failures == _ATTEMPTS:
                    raise Refused(_("The bot is busy with these rows. Try again in a moment.")) from error
                # A smaller batch is less likely to meet a busy bot again.
                half = len(batch) // 2
                waiting.extendleft([batch[half:], batch[:half]] if half >= _SMALLEST_SPLIT else [batch])
            if waiting:
                time.sleep(_PAUSE_SECONDS * random.uniform(0.5, 1.5 + failures / 4))

    def _commit(self, items: Sequence[Item], write: Callable[[Sequence[Item]], list[Entry]]) -> None:
        with transaction.atomic(settings.BOT_ALIAS, durable=True):
            if not (entries := write(items)):
                return
            batch = self._save_record(entries)
        self.written += len(entries)
        if batch.pending:
            Batch.objects.filter(pk=batch.pk).update(pending=False)

    def _save_record(self, entries: list[Entry]) -> Batch:
        batch = Batch(size=len(entries), pending=settings.ATTACHED)
        if batch.pending:
            batch.transaction_id, batch.database_epoch = settling.current_transaction()
        is_first = self.change.pk is None
        try:
            # Durable when attached: the record must be on disk before the bot's transaction commits.
            with transaction.atomic(durable=settings.ATTACHED):
                if is_first:
                    self.change.save()
                    ChangedPersona.objects.bulk_create(
                        ChangedPersona(change=self.change, name=name) for name in self.persona_names
                    )
                batch.change = self.change
                batch.save()
                for entry in entries:
                    entry.batch_id = batch.pk
                Entry.objects.bulk_create(entries)
        except db.Error as error:
            if is_first:
                self.change.pk = None
            if isinstance(error, db.IntegrityError):
                raise Refused(_("Someone else is undoing this change right now.")) from error
            raise
        return batch

    def _stop(self) -> None:
        if self.change.pk is not None:
            logger.warning("Change %s stopped after writing %s", self.change.pk, self.written)
            # Either database may be what failed. The record is settled later if not now.
            with suppress(db.Error):
                Change.objects.filter(pk=self.change.pk).update(stopped_at=timezone.now())
                settling.settle(self.change.server_disc_id)
