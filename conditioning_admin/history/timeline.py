"""The History pages: the timeline of versions, and the chart of feedback by day."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from typing import Any

from django.conf import settings
from django.contrib.humanize.templatetags.humanize import intcomma
from django.db.models import Exists, OuterRef, Q, QuerySet, Sum
from django.db.models.functions import TruncDate
from django.http import Http404, HttpResponse, HttpResponseRedirect
from django.shortcuts import render
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import ngettext_lazy, pgettext_lazy
from django.views.decorators.http import require_safe

from conditioning_admin.bot import refs
from conditioning_admin.bot.models import Persona, Server
from conditioning_admin.bot.personas import prompt_personas
from conditioning_admin.discord.names import ServerNames
from conditioning_admin.history import queries
from conditioning_admin.history.models import Cause, Gap, PastPersona, PastRow, Step, Version
from conditioning_admin.history.recording import catch_up
from conditioning_admin.history.views import past_prompt
from conditioning_admin.ledger.log_lines import WORDINGS, state_of
from conditioning_admin.ledger.models import Change
from conditioning_admin.pages.cards import Giver, giver_of
from conditioning_admin.pages.responses import whole_number
from conditioning_admin.permissions import access
from conditioning_admin.permissions.access import Request
from conditioning_admin.permissions.queries import last_visit
from conditioning_admin.prompt.bot_rules import KINDS
from conditioning_admin.prompt.rows import Row
from conditioning_admin.prompt.slots import PromptPersona

_VERSIONS_ON_A_PAGE = 150
_BURSTS_ON_A_PAGE = 20
_PAUSE_BETWEEN_BURSTS = timedelta(minutes=5)
_LONGEST_BURST = timedelta(hours=1)
_FOLDED = (Cause.MEMBER, Cause.RULE)
_LONGEST_CHART = timedelta(days=29)
_LINES_WHEN_FOLDED = 4
_HELD = "held"

# In the order in which an entry lists them, each with its sign and its label.
_STEPS = {
    _HELD: ("leaves", pgettext_lazy("a group in the timeline", "Held")),
    Step.REMOVED: ("leaves", pgettext_lazy("a group in the timeline", "Removed")),
    Step.GIVEN: ("enters", pgettext_lazy("a group in the timeline", "Entered")),
    Step.REPEATED: ("stays", pgettext_lazy("a group in the timeline", "Repeated")),
    Step.CHANGED: ("stays", pgettext_lazy("a group in the timeline", "Changed")),
    Step.ENTERED: ("enters", pgettext_lazy("a group in the timeline", "Moved in")),
    Step.PUSHED_OUT: ("leaves", pgettext_lazy("a group in the timeline", "Pushed out")),
}
_TOTALS = {
    "enters": ngettext_lazy("%(number)s entered", "%(number)s entered", "count"),
    "stays": ngettext_lazy("%(number)s repeated or changed", "%(number)s repeated or changed", "count"),
    "leaves": ngettext_lazy("%(number)s left", "%(number)s left", "count"),
}

Burst = list[Version]
"""Versions of one lineage that followed each other closely, newest first. Most have only one."""


@dataclass
class Line:
    """What became of one group. It has no row if that has been erased."""

    step: str
    sign: str
    label: str
    past_row_id: int
    is_meanwhile: bool
    """A gesture that was made while a manager's change was being written."""
    row: Row | None = None
    giver: Giver | None = None


@dataclass
class TimelineEntry:
    """A gap, or a burst with its newest and oldest version."""

    at: datetime
    gap: Gap | None = None
    newest: Version | None = None
    oldest: Version | None = None
    change: Change | None = None
    persona_id: int | None = None
    """One that read this version and is still there, for the link to its prompt."""
    persona_names: list[str] = field(default_factory=list)
    lines: list[Line] = field(default_factory=list)
    totals: list[str] = field(default_factory=list)
    """Only when there are more lines than are shown."""
    notes: list[str] = field(default_factory=list)
    is_new: bool = False
    has_holds: bool = False
    has_gestures: bool = False

    @property
    def day(self) -> date:
        return timezone.localdate(min(self.at, timezone.now()))


@require_safe
def server_history(request: Request, server_id: str) -> HttpResponse:
    server = access.server(request, server_id)
    personas = prompt_personas(server)
    if request.GET.get("at") and personas:
        persona_id = whole_number(request.GET.get("persona") or str(personas[0].id), "persona")
        if not any(persona.id == persona_id for persona in personas):
            raise Http404
        url = reverse("persona_history", args=[server_id, persona_id])
        return HttpResponseRedirect(f"{url}?{request.GET.urlencode()}")
    context = _timeline(request, server, queries.versions_of(server), personas, for_one_persona=False)
    return render(request, "history/history.html", context | {"personas": personas})


@require_safe
def persona_history(request: Request, server_id: str, persona_id: int) -> HttpResponse:
    lineage = access.persona(request, server_id, persona_id)
    assert lineage.persona
    context: dict[str, Any] = {"lineage": lineage, "personas": prompt_personas(lineage.server)}
    if request.GET.get("at") or request.GET.get("version"):
        return render(request, "history/then.html", context | past_prompt(request, lineage))
    versions = queries.versions_of_lineage(lineage)
    context |= _timeline(request, lineage.server, versions, [lineage.persona], for_one_persona=True)
    return render(request, "history/history.html", context)


def _timeline(
    request: Request,
    server: Server,
    versions: QuerySet[Version],
    personas: list[PromptPersona],
    for_one_persona: bool,
) -> dict[str, Any]:
    """One page of `versions`. With `for_one_persona`, it tells only of the one in `personas`."""
    catch_up(server)
    start = None
    if request.GET.get("from"):
        start = versions.filter(pk=whole_number(request.GET["from"], "from")).first()
    if start is not None:
        versions = versions.filter(Q(at__lt=start.at) | Q(pk__lte=start.pk), at__lte=start.at)
    fold = "unfolded" not in request.GET
    visited_at = last_visit(request.user, server.server_disc_id)
    bursts, continues_at = _page_of_bursts(versions, visited_at, fold)

    present = set(refs.current_refs(Persona, [persona.id for persona in personas]).values())
    changes = Change.objects.in_bulk({burst[0].change_id for burst in bursts} - {None})
    entries = []
    for burst in bursts:
        newest = burst[0]
        entry = _entry(burst, present, for_one_persona, fold)
        entry.is_new = newest.at > visited_at and newest.cause != Cause.START
        if newest.cause == Cause.CHANGE:
            entry.change = changes.get(newest.change_id)
        has_news = newest.cause in (Cause.START, Cause.CHANGE) or entry.lines or entry.notes
        if has_news and entry.persona_names:
            entries.append(entry)
    _add_rows(server, entries)
    if bursts:
        since = (continues_at or bursts[-1][-1]).at
        until = start.at if start else timezone.now()
        entries += [TimelineEntry(at=gap.end, gap=gap) for gap in queries.gaps_between(since, until)]
    return {
        "entries": sorted(entries, key=lambda entry: entry.at, reverse=True),
        "continues_at": continues_at,
        "is_first_page": start is None and fold,
        "shows_personas": not for_one_persona and len(personas) > 1,
        "days_kept": settings.HISTORY_DAYS,
        "chosen_time": timezone.now().replace(microsecond=0),
    }


def _page_of_bursts(
    versions: QuerySet[Version], visited_at: datetime, fold: bool
) -> tuple[list[Burst], Version | None]:
    """The bursts that fit on a page, and the first version of the next page."""
    bursts: list[Burst] = []
    open_bursts: dict[int, Burst] = {}
    for number, version in enumerate(versions.defer("slots", "digest")[: _VERSIONS_ON_A_PAGE + 1]):
        burst = open_bursts.get(version.lineage)
        joins = fold and burst is not None and _belongs_in(burst, version, visited_at)
        if number == _VERSIONS_ON_A_PAGE or (not joins and len(bursts) == _BURSTS_ON_A_PAGE):
            return bursts, version
        if not joins:
            open_bursts[version.lineage] = []
            bursts.append(open_bursts[version.lineage])
        open_bursts[version.lineage].append(version)
    return bursts, None


def _belongs_in(burst: Burst, older: Version, visited_at: datetime) -> bool:
    """Whether the version before the burst is part of it. No burst spans the last visit."""
    newest, oldest = burst[0], burst[-1]
    if older.cause not in _FOLDED or oldest.cause not in _FOLDED or older.at <= visited_at < oldest.at:
        return False
    return oldest.at - older.at < _PAUSE_BETWEEN_BURSTS and newest.at - older.at < _LONGEST_BURST


def _entry(burst: Burst, present: set[str], for_one_persona: bool, fold: bool) -> TimelineEntry:
    newest = burst[0]
    entry = TimelineEntry(at=newest.at, newest=newest, oldest=burst[-1])
    entry.has_holds = any(version.cause == Cause.RULE for version in burst)
    entry.has_gestures = any(version.cause == Cause.MEMBER for version in burst)
    for ref, persona in queries.personas_in(newest).items():
        if ref in present and entry.persona_id is None:
            entry.persona_id = persona.id
        if ref in present or not for_one_persona:
            entry.persona_names.append(persona.name)
    if not for_one_persona and not entry.persona_names:
        # The lineage has just lost its last reader, so the entry names those that it had before.
        entry.persona_names = [past_persona.name for past_persona in newest.earlier_readers]

    for version in burst:
        readers = [reader for reader in version.readers if reader.ref in present or not for_one_persona]
        entry.lines += _lines(version, readers)
        entry.notes += _notes(version, readers, for_one_persona)
    order = list(_STEPS)
    entry.lines.sort(key=lambda line: order.index(line.step))
    if fold and len(entry.lines) > _LINES_WHEN_FOLDED:
        counts = Counter(line.sign for line in entry.lines)
        for sign, phrase in _TOTALS.items():
            if counts[sign]:
                entry.totals.append(phrase % {"count": counts[sign], "number": intcomma(counts[sign])})
        entry.lines = entry.lines[:_LINES_WHEN_FOLDED]
    return entry


def _lines(version: Version, readers: list[PastPersona]) -> list[Line]:
    """What became of each group, leaving out a section that all the readers had switched off."""
    lines = []
    for step, kind, past_row_id in version.steps:
        if not any(reader.is_on(kind) for reader in readers):
            continue
        if step == Step.REMOVED and version.cause == Cause.RULE:
            step = _HELD
        is_meanwhile = version.cause == Cause.CHANGE and step in (Step.GIVEN, Step.REPEATED)
        sign, label = _STEPS[step]
        lines.append(Line(step, sign, str(label), past_row_id, is_meanwhile))
    return lines


def _notes(version: Version, readers: list[PastPersona], for_one_persona: bool) -> list[str]:
    """What became of the personas themselves."""
    if version.earlier_personas is None:
        return []
    earlier = {persona.ref: persona for persona in version.earlier_readers}
    notes = []
    for reader in readers:
        before = earlier.pop(reader.ref, None)
        if before is None:
            notes.append(_("%(persona)s began to read this feedback") % {"persona": reader.name})
            continue
        if before.name != reader.name:
            notes.append(_("%(old)s was renamed to %(new)s") % {"old": before.name, "new": reader.name})
        for kind in KINDS:
            # A change of ours says this in its own summary.
            if before.is_on(kind) != reader.is_on(kind) and version.cause != Cause.CHANGE:
                wording = WORDINGS[f"{kind}_{state_of(reader.is_on(kind))}"]
                notes.append(_(wording) % {"persona": reader.name})
    if not for_one_persona:
        for gone in earlier.values():
            notes.append(_("%(persona)s no longer reads this feedback") % {"persona": gone.name})
    return notes


def _add_rows(server: Server, entries: list[TimelineEntry]) -> None:
    """Gives each line its row and giver, unless the row has been erased."""
    lines: list[Line] = []
    for entry in entries:
        lines += entry.lines
    past_rows = PastRow.objects.filter(pk__in={line.past_row_id for line in lines})
    rows = {past_row.pk: row for past_row, row in queries.readable_rows(server, past_rows).items()}
    server_names = ServerNames(server)
    server_names.learn(rows.values())
    for line in lines:
        if row := rows.get(line.past_row_id):
            line.row, line.giver = row, giver_of(row, server_names)


@dataclass
class Day:
    date: date
    rewards: int
    punishments: int
    has_gap: bool


@dataclass(frozen=True)
class Column:
    """One day's bars, in percent of the chart. Rewards rise from its middle, and punishments hang from it."""

    day: Day
    left: str
    width: str
    reward_top: str
    reward_height: str
    punish_height: str


@require_safe
def server_chart(request: Request, server_id: str) -> HttpResponse:
    server = access.server(request, server_id)
    return _chart(request, server, queries.versions_of(server))


@require_safe
def persona_chart(request: Request, server_id: str, persona_id: int) -> HttpResponse:
    lineage = access.persona(request, server_id, persona_id)
    return _chart(request, lineage.server, queries.versions_of_lineage(lineage))


def _chart(request: Request, server: Server, versions: QuerySet[Version]) -> HttpResponse:
    history = queries.history_of(server)
    started_at = history.started_at if history else timezone.now()
    days = _feedback_by_day(versions, max(started_at, queries.kept_since(), timezone.now() - _LONGEST_CHART))
    context = {
        "columns": _columns(days),
        "days": days,
        "rewards": sum(day.rewards for day in days),
        "punishments": sum(day.punishments for day in days),
        "has_gap": any(day.has_gap for day in days),
    }
    return render(request, "history/chart.html#chart" if request.htmx else "history/chart.html", context)


def _feedback_by_day(versions: QuerySet[Version], since: datetime) -> list[Day]:
    """Every day from then until today, in the reader's zone. What was given during a gap is left out."""
    in_a_gap = Gap.objects.filter(start__lt=OuterRef("at"), end__gt=OuterRef("at"))
    watched = versions.filter(~Exists(in_a_gap), at__gte=since).order_by()
    sums = watched.values_list(TruncDate("at")).annotate(Sum("rewards"), Sum("punishments"))
    totals = {day: (rewards, punishments) for day, rewards, punishments in sums}
    gaps = queries.gaps_between(since, timezone.now())

    days = []
    day = timezone.localdate(since)
    while day <= timezone.localdate():
        begins = timezone.make_aware(datetime.combine(day, time()))
        has_gap = any(gap.start < begins + timedelta(days=1) and gap.end > begins for gap in gaps)
        days.append(Day(day, *totals.get(day, (0, 0)), has_gap))
        day += timedelta(days=1)
    return days


def _columns(days: list[Day]) -> list[Column]:
    most = max(1, *[day.rewards for day in days], *[day.punishments for day in days])
    step = 100 / len(days)
    width = min(step * 0.7, 8)
    columns = []
    for number, day in enumerate(days):
        left = number * step + (step - width) / 2
        rise, fall = 49 * day.rewards / most, 49 * day.punishments / most
        sizes = [f"{percent:.2f}%" for percent in (left, width, 49.5 - rise, rise, fall)]
        columns.append(Column(day, *sizes))
    return columns
