"""The timeline and its chart. A page reads a fixed number of versions, however many there are."""

from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta

from django.db.models import Exists, OuterRef, Q, QuerySet, Sum
from django.db.models.functions import TruncDate
from django.utils import timezone

from conditioning_admin.history.models import Cause, Gap, Version
from conditioning_admin.history.queries import gaps_between

_VERSIONS_ON_A_PAGE = 150
_BURSTS_ON_A_PAGE = 20
_PAUSE_BETWEEN_BURSTS = timedelta(minutes=5)
_LONGEST_BURST = timedelta(hours=1)
_FOLDED = (Cause.MEMBER, Cause.RULE)


@dataclass
class Burst:
    """Versions of one lineage that followed each other closely, newest first. Most have only one."""

    versions: list[Version]

    @property
    def newest(self) -> Version:
        return self.versions[0]

    @property
    def oldest(self) -> Version:
        return self.versions[-1]

    def takes(self, older: Version, last_visit: datetime) -> bool:
        """Whether the version before `oldest` belongs in this burst. No burst spans the last visit."""
        if older.cause not in _FOLDED or self.oldest.cause not in _FOLDED:
            return False
        if older.at <= last_visit < self.oldest.at:
            return False
        pause = self.oldest.at - older.at
        length = self.newest.at - older.at
        return pause < _PAUSE_BETWEEN_BURSTS and length < _LONGEST_BURST


@dataclass
class Timeline:
    bursts: list[Burst] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)
    continues_at: Version | None = None
    """The first version of the next page."""


def timeline(
    versions: QuerySet[Version], start: Version | None, last_visit: datetime, fold: bool
) -> Timeline:
    """One page of `versions`, which are newest first, from `start` on."""
    if start is not None:
        versions = versions.filter(Q(at__lt=start.at) | Q(pk__lte=start.pk), at__lte=start.at)
    page = Timeline()
    open_bursts: dict[int, Burst] = {}
    for number, version in enumerate(versions.defer("slots", "digest")[: _VERSIONS_ON_A_PAGE + 1]):
        burst = open_bursts.get(version.lineage)
        joins = fold and burst is not None and burst.takes(version, last_visit)
        if number == _VERSIONS_ON_A_PAGE or (not joins and len(page.bursts) == _BURSTS_ON_A_PAGE):
            page.continues_at = version
            break
        if burst is not None and joins:
            burst.versions.append(version)
        else:
            open_bursts[version.lineage] = Burst([version])
            page.bursts.append(open_bursts[version.lineage])

    if page.bursts:
        since = (page.continues_at or page.bursts[-1].oldest).at
        until = start.at if start else timezone.now()
        page.gaps = gaps_between(since, until)
    return page


@dataclass
class Day:
    date: date
    rewards: int = 0
    punishments: int = 0
    has_gap: bool = False


def feedback_by_day(versions: QuerySet[Version], since: datetime) -> list[Day]:
    """Every day from then until today, in the reader's zone. What was given during a gap is left out."""
    now = timezone.now()
    first, today = timezone.localdate(since), timezone.localdate(now)
    days = {}
    for offset in range((today - first).days + 1):
        day = first + timedelta(days=offset)
        days[day] = Day(day)

    gaps = gaps_between(since, now)
    for day_total in days.values():
        begins = timezone.make_aware(datetime.combine(day_total.date, time()))
        ends = begins + timedelta(days=1)
        day_total.has_gap = any(gap.start < ends and gap.end > begins for gap in gaps)

    in_a_gap = Gap.objects.filter(start__lt=OuterRef("at"), end__gt=OuterRef("at"))
    watched = versions.filter(~Exists(in_a_gap), at__gte=since).order_by()
    totals = watched.values_list(TruncDate("at")).annotate(Sum("rewards"), Sum("punishments"))
    for day, rewards, punishments in totals:
        if day in days:
            days[day].rewards = rewards
            days[day].punishments = punishments
    return list(days.values())
