"""Reads past versions of a prompt. Whatever an erased member wrote is left out as it is read."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta, tzinfo

from django.conf import settings
from django.db.models import Exists, OuterRef, Q, QuerySet, Sum
from django.db.models.functions import TruncDate
from django.utils import timezone
from django.utils.translation import gettext as _

from conditioning_admin.bot import refs
from conditioning_admin.bot.models import Persona, Server
from conditioning_admin.bot.personas import Lineage
from conditioning_admin.bot.refs import named_rows
from conditioning_admin.bot.sql import bot_zone, from_wall_clock
from conditioning_admin.errors import Refused
from conditioning_admin.history.models import Cause, Gap, History, PastRow, Version
from conditioning_admin.installation import locks
from conditioning_admin.installation.models import Checkpoint
from conditioning_admin.ledger.log_lines import worded_time
from conditioning_admin.prompt.rows import Group, Row, RowKey, group_rows
from conditioning_admin.prompt.slots import PromptPersona, Slots

LAST_WATCHED = "history watched"
"""The name of the `Checkpoint` that the worker moves while it can see the bot's tables."""
LONGEST_PAUSE = timedelta(seconds=20)
"""Enough for another process to take over the work. A longer one is a gap."""
_STILL_NOW = timedelta(minutes=1)
"""A time this little ahead of our clock is taken for the present."""


class NotWatched(Refused):
    """We do not know what the prompt was at that time."""


@dataclass(frozen=True)
class PastPrompt:
    """One persona's slots in one version."""

    version: Version
    slots: Slots
    is_complete: bool
    """False if some of its feedback has been erased."""
    replaced_by: Version | None = None
    """The next version, if the prompt may already have been on its way there at the time asked for."""


def history_of(server: Server) -> History | None:
    return History.objects.filter(server_ref=refs.ref_of(server)).first()


def versions_of(server: Server) -> QuerySet[Version]:
    """The versions of all the server's lineages, newest first."""
    return Version.objects.filter(history__server_ref=refs.ref_of(server)).order_by("-at", "-id")


def versions_of_lineage(lineage: Lineage) -> QuerySet[Version]:
    return versions_of(lineage.server).filter(lineage=lineage.number)


def version_before(version: Version) -> Version | None:
    earlier = Version.objects.filter(history=version.history_id, lineage=version.lineage, at__lte=version.at)
    return earlier.filter(pk__lt=version.pk).order_by("-at", "-id").first()


def version_after(version: Version) -> Version | None:
    later = Version.objects.filter(history=version.history_id, lineage=version.lineage, at__gte=version.at)
    return later.filter(pk__gt=version.pk).order_by("at", "id").first()


def kept_since() -> datetime:
    """On the hour, so that it is still true when someone who has read it types it in."""
    cut = timezone.now() - timedelta(days=settings.HISTORY_DAYS)
    return cut.replace(minute=0, second=0, microsecond=0)


def gaps_between(start: datetime, end: datetime) -> list[Gap]:
    """The times in which nothing was watching, oldest first. A gap that has not ended yet has no id."""
    if not settings.ATTACHED:
        return []  # Nothing else writes to our own tables, so nothing is missed while we are off.
    gaps = list(Gap.objects.filter(end__gt=start, start__lt=end).order_by("start"))
    last_watched = Checkpoint.objects.filter(name=LAST_WATCHED).values_list("at", flat=True).first()
    now = timezone.now()
    if last_watched and last_watched < end and not _is_still_watched(now - last_watched):
        gaps.append(Gap(start=last_watched, end=now + _STILL_NOW))
    return gaps


def _is_still_watched(since_stored: timedelta) -> bool:
    if since_stored <= LONGEST_PAUSE:
        return True
    return since_stored <= locks.CONFIRM_EVERY + LONGEST_PAUSE and locks.is_taken(locks.WATCHING)


def prompt_at(lineage: Lineage, moment: datetime) -> PastPrompt:
    """The persona's prompt at that moment. Raises `NotWatched`, with the reason, if it is not known."""
    if moment > timezone.now() + _STILL_NOW:
        raise NotWatched(_("That time has not come yet."))
    last = _end_of(moment)
    version = versions_of_lineage(lineage).filter(at__lte=last).first()
    if version is None:
        raise _before_the_history(lineage, moment)
    if version.at < moment:  # Whatever else is unknown, a version's own time is not.
        if moment < kept_since():
            raise _before_the_history(lineage, moment)
        if gaps := gaps_between(last, moment):  # Only one that covers the whole second.
            message = _("Nothing was watching from %(start)s to %(end)s, so the prompt then is not known.")
            end = min(gaps[0].end, timezone.now())
            raise NotWatched(message % {"start": worded_time(gaps[0].start), "end": worded_time(end)})

    past = prompt_in(lineage, version)
    following = version_after(version)
    if following and following.unsure_from and following.unsure_from <= last:
        return PastPrompt(version, past.slots, past.is_complete, replaced_by=following)
    return past


def is_a_versions_time(lineage: Lineage, moment: datetime) -> bool:
    return versions_of_lineage(lineage).filter(at__range=(moment, _end_of(moment))).exists()


def _end_of(moment: datetime) -> datetime:
    """Times are stored to the microsecond and shown to the second, so a whole second stands for all of it."""
    return moment.replace(microsecond=moment.microsecond or 999_999)


def _before_the_history(lineage: Lineage, moment: datetime) -> NotWatched:
    # A persona can join a lineage whose history has begun already.
    with_new_readers = versions_of_lineage(lineage).filter(
        Q(cause=Cause.START) | Q(earlier_personas__isnull=False)
    )
    persona_ref = _persona_ref(lineage)
    times = [version.at for version in with_new_readers if persona_ref in personas_in(version)]
    start = max(min(times, default=timezone.now()), kept_since())
    if moment < kept_since():
        message = _("That is older than the history that is kept, which begins at %(start)s.")
    else:
        message = _("This persona's history begins at %(start)s.")
    return NotWatched(message % {"start": worded_time(start)})


def _persona_ref(lineage: Lineage) -> str:
    assert lineage.persona is not None
    return refs.current_refs(Persona, [lineage.persona.id]).get(lineage.persona.id, "")


def prompt_in(lineage: Lineage, version: Version) -> PastPrompt:
    persona = personas_in(version).get(_persona_ref(lineage))
    if persona is None:
        raise NotWatched(_("This persona did not exist then, or read other feedback."))
    groups, is_complete = groups_in(lineage.server, version)
    return PastPrompt(version, Slots(persona, groups, settings.RULES), is_complete)


def personas_in(version: Version) -> dict[str, PromptPersona]:
    """The personas as they were then, by reference."""
    prompt_personas = {}
    for persona in version.readers:
        _model, pk = refs.parse(persona.ref)
        prompt_personas[persona.ref] = PromptPersona(
            pk, persona.name, version.lineage, persona.reward_on, persona.punish_on
        )
    return prompt_personas


def _past_rows_of(version: Version) -> QuerySet[PastRow]:
    return PastRow.objects.filter(
        Q(ended_by_version=None) | Q(ended_by_version__gt=version.pk),
        history=version.history_id,
        group_number__in=version.group_numbers,
        first_version__lte=version.pk,
    )


def rows_in(version: Version) -> dict[RowKey, Row]:
    """Not for showing, since it has those of erased members too."""
    zone = bot_zone()
    rows = [
        row_of(stored, zone)._replace(actor_name=stored.persona_name) for stored in _past_rows_of(version)
    ]
    return {row.key: row for row in rows}


def groups_in(server: Server, version: Version) -> tuple[tuple[Group, ...], bool]:
    """The groups in the order of their slots, and whether none of their rows has been erased."""
    past_rows = list(_past_rows_of(version))
    readable = readable_rows(server, past_rows)
    by_number: dict[int, list[Row]] = defaultdict(list)
    for past_row in past_rows:
        if past_row.pk in readable:
            by_number[past_row.group_number].append(readable[past_row.pk])
    groups = []
    for number in version.group_numbers:
        for group in group_rows(by_number[number]):
            if group.has_reason:
                groups.append(group)
    return tuple(groups), len(readable) == version.row_count


def readable_rows(server: Server, past_rows: Iterable[PastRow]) -> dict[int, Row]:
    """By `PastRow` id, those whose actor the bot still has. Members have the names that they have today."""
    past_rows = list(past_rows)
    if not past_rows:
        return {}
    present = refs.present(past_row.actor_ref for past_row in past_rows)
    kept = [past_row for past_row in past_rows if past_row.actor_ref in present]
    zone = bot_zone()
    unnamed = [row_of(past_row, zone) for past_row in kept]
    named = named_rows(server, unnamed)
    rows = {}
    for past_row, row in zip(kept, named, strict=True):
        if row.persona_id is not None:
            row = row._replace(actor_name=past_row.persona_name)
        rows[past_row.pk] = row
    return rows


def row_of(past_row: PastRow, zone: tzinfo) -> Row:
    """A past row as a `Row`, without its actor's Discord id and name."""
    actor = refs.actor_of(past_row.actor_ref)
    return Row(
        id=past_row.row_id,
        lineage=past_row.lineage,
        kind=past_row.kind,
        action=past_row.action,
        normalized=past_row.normalized,
        reason=past_row.reason,
        food=past_row.food,
        times=past_row.times,
        created_at=from_wall_clock(past_row.created_at, zone),
        updated_at=from_wall_clock(past_row.updated_at, zone),
        user_id=actor.user_id,
        persona_id=actor.persona_id,
    )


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
