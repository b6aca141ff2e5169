"""The worker's job that drops what is too old."""

from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import F

from conditioning_admin.bot.rows import chunks
from conditioning_admin.history.models import Cause, Gap, History, PastRow, Version
from conditioning_admin.history.queries import kept_since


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
    for ids in chunks(versions.filter(pk__lt=in_force.pk).values_list("pk", flat=True)):
        Version.objects.filter(pk__in=ids).delete()
    for ids in chunks(rows.filter(ended_by_version__lte=in_force.pk).values_list("pk", flat=True)):
        PastRow.objects.filter(pk__in=ids).delete()

    with transaction.atomic():
        # The lock that a new version takes, since one could bring back a group that is being dropped.
        History.objects.filter(pk=history.pk).update(groups_numbered=F("groups_numbered"))
        unused = set(rows.filter(first_version__lt=in_force.pk).values_list("group_number", flat=True))
        for slots in versions.values_list("slots", flat=True).iterator():
            unused.difference_update(*slots.values())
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
