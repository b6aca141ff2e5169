"""The worker's jobs for history: noting when it was not watching, and dropping what is too old."""

from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import F
from django.utils import timezone

from conditioning_admin.models.changes import Marker
from conditioning_admin.models.history import Cause, Gap, History, PastRow, Version
from conditioning_admin.queries import clock
from conditioning_admin.queries.history import LAST_WATCHED, LONGEST_PAUSE, kept_since
from conditioning_admin.queries.rows import chunks
from conditioning_admin.services.watching.memory import EACH_SECOND

_RECENT_PROBE = timedelta(seconds=5)


def note_watching() -> None:
    """Notes that the worker is watching, and records a gap if it has not been. Runs every few seconds.

    Only a recent probe counts as watching, so time in which the bot's database is down is a gap too.
    """
    last_watched = Marker.objects.filter(name=LAST_WATCHED).values_list("at", flat=True).first()
    probed = Marker.objects.filter(name=EACH_SECOND.name).values_list("at", flat=True).first()
    if last_watched is None or probed is None or clock.bot_now() - probed > _RECENT_PROBE:
        return
    now = timezone.now()
    with transaction.atomic():
        # The update succeeds for only one of several processes.
        is_ours = Marker.objects.filter(name=LAST_WATCHED, at=last_watched).update(at=now)
        if is_ours and now - last_watched > LONGEST_PAUSE:
            Gap.objects.create(start=last_watched, end=now)


def expire() -> None:
    """Keeps each lineage's version that was in force `HISTORY_DAYS` ago, and drops all before it."""
    cut = kept_since()
    Gap.objects.filter(end__lt=cut).delete()
    for history in History.objects.filter(started_at__lt=cut):
        overdue = history.versions.filter(at__lte=cut).exclude(cause=Cause.START)
        for lineage in set(overdue.values_list("lineage", flat=True)):
            _expire_lineage(history, lineage, cut)
    # Each history now begins at the cut. The gestures in its first version were given before that.
    first_versions = Version.objects.filter(history__started_at__lt=cut, at__lt=cut, cause=Cause.START)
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
            cause=Cause.START, change=None, steps=[], earlier_personas=None, unsure_from=None
        )
