"""Erases what has expired, and saved rows whose actor or server the bot has deleted."""

import logging
import threading
import time
from datetime import timedelta

from django import db
from django.conf import settings
from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from conditioning_admin.models.changes import Absence, Change, Entry, Marker
from conditioning_admin.models.discord import DiscordAnswer, DiscordSignIn
from conditioning_admin.models.uploads import Upload
from conditioning_admin.queries import discord_cache, refs
from conditioning_admin.queries.rows import chunks
from conditioning_admin.services.changes import settling

logger = logging.getLogger(__name__)

# Everyone is absent for a while when the bot is restored from a backup.
GRACE = timedelta(days=1)
INTERVAL = timedelta(minutes=10)


def sweep() -> None:
    now = timezone.now()
    _erase(Entry.objects.filter(batch__change__created_at__lt=now - timedelta(days=settings.UNDO_DAYS)))
    Upload.erase_expired()
    DiscordSignIn.objects.filter(expires_at__lte=now).delete()
    DiscordAnswer.objects.filter(asked_at__lt=now - discord_cache.KEPT_FOR).delete()
    settling.settle()
    with_entries = Change.objects.filter(Exists(Entry.objects.filter(batch__change=OuterRef("pk"))))
    named = {
        *Entry.objects.values_list("subject", flat=True).distinct(),
        *with_entries.values_list("server_ref", flat=True).distinct(),
    }
    absent = named - refs.present(named)
    for returned in chunks(set(Absence.objects.values_list("ref", flat=True)) - absent):
        Absence.objects.filter(ref__in=returned).delete()
    Absence.objects.bulk_create((Absence(ref=ref, since=now) for ref in absent), ignore_conflicts=True)
    long_gone = Absence.objects.filter(since__lte=now - GRACE)
    if long_gone.exists():
        _erase(Entry.objects.filter(subject__in=long_gone.values("ref")))
        _erase(Entry.objects.filter(batch__change__server_ref__in=long_gone.values("ref")))
        long_gone.delete()


def _erase(entries: QuerySet[Entry]) -> None:
    # In pieces, so that SQLite's one writer is never held for long.
    for ids in chunks(list(entries.values_list("pk", flat=True))):
        Entry.objects.filter(pk__in=ids).delete()


def sweep_if_due() -> None:
    now = timezone.now()
    marker, is_new = Marker.objects.get_or_create(name="sweep", defaults={"at": now})
    is_due = now - marker.at >= INTERVAL
    # The update succeeds for only one of several processes.
    if is_new or (is_due and Marker.objects.filter(name="sweep", at=marker.at).update(at=now)):
        sweep()


def sweep_in_background() -> None:
    def keep_sweeping() -> None:
        while True:
            try:
                sweep_if_due()
            except db.Error as error:
                logger.warning("Sweeping saved rows will be tried again: %s", error)
            finally:
                db.connections.close_all()
            time.sleep(60)

    threading.Thread(target=keep_sweeping, name="sweeper", daemon=True).start()
