"""Reads past versions of a prompt. Whatever an erased member wrote is left out as it is read."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta, tzinfo

from django.conf import settings
from django.db.models import Q, QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from conditioning_admin.bot import refs
from conditioning_admin.bot.models import Persona, Server
from conditioning_admin.bot.personas import Lineage
from conditioning_admin.bot.sql import bot_zone, from_wall_clock
from conditioning_admin.errors import Refused
from conditioning_admin.history.models import Cause, Gap, History, PastRow, Version
from conditioning_admin.installation import locks
from conditioning_admin.installation.models import Checkpoint
from conditioning_admin.ledger.log_lines import worded_time
from conditioning_admin.prompt.rows import Group, Row, RowKey, group_rows, grouped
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
        return replace(past, replaced_by=following)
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
    personas = {}
    for ref, name, reward_on, punish_on in version.readers:
        _model, pk = refs.parse(ref)
        personas[ref] = PromptPersona(pk, name, version.lineage, reward_on, punish_on)
    return personas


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
    rows = [row_of(one, zone)._replace(actor_name=one.persona_name) for one in _past_rows_of(version)]
    return {row.key: row for row in rows}


def groups_in(server: Server, version: Version) -> tuple[tuple[Group, ...], bool]:
    """The groups in the order of their slots, and whether none of their rows has been erased."""
    readable = readable_rows(server, _past_rows_of(version))
    by_number = grouped((past_row.group_number, row) for past_row, row in readable.items())
    groups = []
    for number in version.group_numbers:
        groups += [group for group in group_rows(by_number[number]) if group.has_reason]
    return tuple(groups), len(readable) == version.row_count


def readable_rows(server: Server, past_rows: QuerySet[PastRow]) -> dict[PastRow, Row]:
    """Those whose actor the bot still has. Members have the names that they have today."""
    if not past_rows:
        return {}
    present = refs.present(past_row.actor_ref for past_row in past_rows)
    kept = [past_row for past_row in past_rows if past_row.actor_ref in present]
    zone = bot_zone()
    named = refs.named_rows(server, [row_of(past_row, zone) for past_row in kept])
    rows = {}
    for past_row, row in zip(kept, named, strict=True):
        if row.persona_id is not None:
            row = row._replace(actor_name=past_row.persona_name)
        rows[past_row] = row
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
