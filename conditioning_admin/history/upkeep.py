"""The worker's jobs for history: noting when it was not watching, and dropping what is too old."""

from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import F
from django.utils import timezone

from conditioning_admin.bot.rows import chunks
from conditioning_admin.history.models import Cause, Gap, History, PastRow, Version
from conditioning_admin.history.queries import LAST_WATCHED, LONGEST_PAUSE, kept_since
from conditioning_admin.installation import locks
from conditioning_admin.rules.models_watching import SeenRow
from conditioning_admin.rules.watching_memory import EACH_SECOND, Progress

# Without a lock to vouch for the time since, every move is stored.
_watched = Progress(LAST_WATCHED, locks.CONFIRM_EVERY if locks.are_available() else timedelta())
_lock = locks.Lock(locks.WATCHING)


def note_watching() -> None:
    """Notes that the worker is watching, and records a gap if it has not been. Runs every few seconds.

    Only a recent probe counts as watching, so time in which the bot's database is down is a gap too.
    """
    probed = EACH_SECOND.moved_at
    if probed is None or timezone.now() - probed > LONGEST_PAUSE:
        stop_watching()
        return
    last_watched = _watched.reached()
    another_watches = not _lock.is_held and locks.is_taken(locks.WATCHING)
    if last_watched is None or probed < last_watched or another_watches:
        return

    if probed - last_watched > LONGEST_PAUSE:
        _lock.release()  # Until it is recorded, the gap must show as one that has not ended.
        Gap.objects.update_or_create(start=last_watched, defaults={"end": probed})
        _watched.store(probed)
    elif SeenRow.objects.filter(at__gt=_watched.stored()).exists():
        # If we are killed, the gap begins at the stored time, and should cover nothing that we saw.
        _watched.store(probed)
    else:
        _watched.move_to(probed)
    _lock.take()


def stop_watching() -> None:
    """Stores where a gap would begin."""
    if _lock.is_held:
        _lock.release()
        if last_watched := _watched.reached():
            _watched.store(last_watched)


def expire() -> None:
    """Keeps each lineage's version that was in force `HISTORY_DAYS` ago, and drops all before it."""
    cut = kept_since()
    Gap.objects.filter(end__lt=cut).delete()
    for history in History.objects.filter(started_at__lt=cut):
        overdue = history.versions.filter(at__lte=cut).exclude(cause=Cause.START)
        for lineage in set(overdue.values_list("lineage", flat=True)):
            _expire_lineage(history, lineage, cut)
    # A history begins at the cut, and the gestures in its first version were given before that. The cut moves
    # each hour, which is too often to write every lineage's version again.
    first_versions = Version.objects.filter(
        history__started_at__lt=cut, at__lt=cut - timedelta(days=1), cause=Cause.START
    )
    first_versions.update(at=cut, rewards=0, punishments=0)


def _expire_lineage(history: History, lineage: int, cut: datetime) -> None:
    versions = history.versions.filter(lineage=lineage)
    in_force = versions.filter(at__lte=cut).latest("at", "id")
    rows = PastRow.objects.filter(history=history, lineage=lineage)
    older_version_ids = list(versions.filter(pk__lt=in_force.pk).values_list("pk", flat=True))
    for ids in chunks(older_version_ids):
        Version.objects.filter(pk__in=ids).delete()
    ended_row_ids = list(rows.filter(ended_by_version__lte=in_force.pk).values_list("pk", flat=True))
    for ids in chunks(ended_row_ids):
        PastRow.objects.filter(pk__in=ids).delete()

    with transaction.atomic():
        # The lock that a new version takes, since one could bring back a group that is being dropped.
        History.objects.filter(pk=history.pk).update(groups_numbered=F("groups_numbered"))
        unused = set(rows.filter(first_version__lt=in_force.pk).values_list("group_number", flat=True))
        for slots in versions.values_list("slots", flat=True).iterator():
            for section in slots.values():
                unused.difference_update(section)
        for numbers in chunks(unused):
            rows.filter(group_number__in=numbers).delete()
        versions.filter(pk=in_force.pk).update(
            cause=Cause.START,
            change=None,
            steps=[],
            earlier_personas=None,
            unsure_from=None,
            at=cut,
            rewards=0,
            punishments=0,
        )
