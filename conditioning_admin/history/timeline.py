"""Turns bursts of versions into the entries that the timeline shows."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from typing import Any

from django.conf import settings
from django.contrib.humanize.templatetags.humanize import intcomma
from django.db.models import QuerySet
from django.http import Http404, HttpResponse, HttpResponseRedirect
from django.shortcuts import render
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy, ngettext_lazy, pgettext_lazy
from django.views.decorators.http import require_safe

from conditioning_admin.bot import refs
from conditioning_admin.bot.models import Persona, Server
from conditioning_admin.bot.personas import prompt_personas
from conditioning_admin.bot.rows import Actor
from conditioning_admin.discord.names import Person, ServerNames
from conditioning_admin.history.models import Cause, Gap, PastPersona, PastRow, Step, Version
from conditioning_admin.history.queries import (
    Burst,
    Day,
    Timeline,
    feedback_by_day,
    history_of,
    kept_since,
    personas_in,
    readable_rows,
    timeline,
    versions_of,
    versions_of_lineage,
)
from conditioning_admin.history.recording import catch_up
from conditioning_admin.history.views import past_prompt
from conditioning_admin.ledger.models import Change
from conditioning_admin.pages.responses import whole_number
from conditioning_admin.permissions import access
from conditioning_admin.permissions.access import Request
from conditioning_admin.permissions.queries import last_visit
from conditioning_admin.prompt.bot_rules import KINDS, PUNISH, REWARD
from conditioning_admin.prompt.rows import Row
from conditioning_admin.prompt.slots import PromptPersona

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
_SWITCHED = {
    (REWARD, True): gettext_lazy("Rewards for %(persona)s switched on"),
    (REWARD, False): gettext_lazy("Rewards for %(persona)s switched off"),
    (PUNISH, True): gettext_lazy("Punishments for %(persona)s switched on"),
    (PUNISH, False): gettext_lazy("Punishments for %(persona)s switched off"),
}


@dataclass
class Line:
    """What became of one group. It has no row if that has been erased."""

    step: str
    past_row_id: int
    is_meanwhile: bool
    """A gesture that was made while a manager's change was being written."""
    row: Row | None = None
    person: Person | None = None
    actor: Actor | None = None

    @property
    def sign(self) -> str:
        sign, _label = _STEPS[self.step]
        return sign

    @property
    def label(self) -> str:
        _sign, label = _STEPS[self.step]
        return str(label)


@dataclass
class TimelineEntry:
    at: datetime
    gap: Gap | None = None
    burst: Burst | None = None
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


def entries_of(
    server: Server,
    page: Timeline,
    personas: list[PromptPersona],
    last_visit: datetime,
    *,
    for_one_persona: bool,
    fold: bool,
) -> list[TimelineEntry]:
    """A page's entries, newest first. With `for_one_persona`, they tell only of the one in `personas`."""
    present = refs.current_refs(Persona, [persona.id for persona in personas])
    present_refs = set(present.values())
    change_ids = {burst.newest.change_id for burst in page.bursts}
    change_ids.discard(None)
    changes = Change.objects.in_bulk(change_ids)
    entries = []
    for burst in page.bursts:
        entry = _entry(burst, present_refs, for_one_persona)
        is_start = burst.newest.cause == Cause.START
        entry.is_new = burst.newest.at > last_visit and not is_start
        if burst.newest.cause == Cause.CHANGE:
            entry.change = changes.get(burst.newest.change_id)
        elif not (is_start or entry.lines or entry.notes):
            continue  # It has nothing to tell.
        if fold and len(entry.lines) > _LINES_WHEN_FOLDED:
            entry.totals = _totals(entry.lines)
            entry.lines = entry.lines[:_LINES_WHEN_FOLDED]
        if entry.persona_names:
            entries.append(entry)
    _add_rows(server, entries)
    entries += [TimelineEntry(at=gap.end, gap=gap) for gap in page.gaps]
    return sorted(entries, key=lambda entry: entry.at, reverse=True)


def _entry(burst: Burst, present: set[str], for_one_persona: bool) -> TimelineEntry:
    entry = TimelineEntry(at=burst.newest.at, burst=burst)
    for ref, persona in personas_in(burst.newest).items():
        if ref in present and entry.persona_id is None:
            entry.persona_id = persona.id
        if ref in present or not for_one_persona:
            entry.persona_names.append(persona.name)
    if not for_one_persona and not entry.persona_names:
        # The lineage has just lost its last reader, so the entry names those that it had before.
        entry.persona_names = [past_persona.name for past_persona in _earlier_personas(burst.newest)]

    for version in burst.versions:
        readers = version.readers
        if for_one_persona:
            readers = [reader for reader in readers if reader.ref in present]
        entry.lines += _lines(version, readers)
        entry.notes += _notes(version, readers, for_one_persona)
        if version.cause == Cause.RULE:
            entry.has_holds = True
        if version.cause == Cause.MEMBER:
            entry.has_gestures = True
    order = list(_STEPS)
    entry.lines.sort(key=lambda line: order.index(line.step))
    return entry


def _earlier_personas(version: Version) -> list[PastPersona]:
    """The readers before this version. Empty if they did not change."""
    stored = version.earlier_personas or []
    return [PastPersona(*values) for values in stored]


def _lines(version: Version, readers: list[PastPersona]) -> list[Line]:
    """What became of each group, leaving out a section that all the readers had switched off."""
    lines = []
    for step, kind, past_row_id in version.steps:
        if not any(reader.is_on(kind) for reader in readers):
            continue
        if step == Step.REMOVED and version.cause == Cause.RULE:
            step = _HELD
        is_meanwhile = version.cause == Cause.CHANGE and step in (Step.GIVEN, Step.REPEATED)
        lines.append(Line(step, past_row_id, is_meanwhile))
    return lines


def _notes(version: Version, readers: list[PastPersona], for_one_persona: bool) -> list[str]:
    """What became of the personas themselves."""
    if version.earlier_personas is None:
        return []
    earlier = {persona.ref: persona for persona in _earlier_personas(version)}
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
                notes.append(_SWITCHED[kind, reader.is_on(kind)] % {"persona": reader.name})
    if not for_one_persona:
        for gone in earlier.values():
            notes.append(_("%(persona)s no longer reads this feedback") % {"persona": gone.name})
    return notes


def _totals(lines: list[Line]) -> list[str]:
    counts = Counter(line.sign for line in lines)
    totals = []
    for sign, phrase in _TOTALS.items():
        if counts[sign]:
            totals.append(phrase % {"count": counts[sign], "number": intcomma(counts[sign])})
    return totals


def _add_rows(server: Server, entries: list[TimelineEntry]) -> None:
    """Gives each line its row and actor, unless the row has been erased."""
    lines: list[Line] = []
    for entry in entries:
        lines += entry.lines
    past_row_ids = {line.past_row_id for line in lines}
    rows = readable_rows(server, PastRow.objects.filter(pk__in=past_row_ids))
    server_names = ServerNames(server)
    server_names.learn(rows.values())
    for line in lines:
        if row := rows.get(line.past_row_id):
            line.row = row
            line.person = server_names.person(row.member_id, row.actor_name)
            line.actor = Actor.of(row)


_LONGEST_CHART = timedelta(days=29)


@require_safe
def server_history(request: Request, server_id: str) -> HttpResponse:
    server = access.server(request, server_id)
    personas = prompt_personas(server)
    if request.GET.get("at") and personas:
        persona_id = whole_number(request.GET.get("persona") or str(personas[0].id), "persona")
        url = reverse("persona_history", args=[server_id, _one_of(personas, persona_id).id])
        return HttpResponseRedirect(f"{url}?{request.GET.urlencode()}")
    context = _timeline(request, server, versions_of(server), personas, for_one_persona=False)
    return render(request, "history/history.html", context | {"personas": personas})


@require_safe
def persona_history(request: Request, server_id: str, persona_id: int) -> HttpResponse:
    lineage = access.persona(request, server_id, persona_id)
    assert lineage.persona
    context: dict[str, Any] = {"lineage": lineage, "personas": prompt_personas(lineage.server)}
    if request.GET.get("at") or request.GET.get("version"):
        return render(request, "history/then.html", context | past_prompt(request, lineage))
    context |= _timeline(
        request, lineage.server, versions_of_lineage(lineage), [lineage.persona], for_one_persona=True
    )
    return render(request, "history/history.html", context)


def _one_of(personas: list[PromptPersona], persona_id: int) -> PromptPersona:
    for persona in personas:
        if persona.id == persona_id:
            return persona
    raise Http404


def _timeline(
    request: Request,
    server: Server,
    versions: QuerySet[Version],
    personas: list[PromptPersona],
    for_one_persona: bool,
) -> dict[str, Any]:
    catch_up(server)
    start = None
    if request.GET.get("from"):
        start = versions.filter(pk=whole_number(request.GET["from"], "from")).first()
    fold = "unfolded" not in request.GET
    since = last_visit(request.user, server.server_disc_id)
    page = timeline(versions, start, since, fold)
    return {
        "entries": entries_of(server, page, personas, since, for_one_persona=for_one_persona, fold=fold),
        "continues_at": page.continues_at,
        "is_first_page": start is None and fold,
        "shows_personas": not for_one_persona and len(personas) > 1,
        "days_kept": settings.HISTORY_DAYS,
        "chosen_time": timezone.now().replace(microsecond=0),
    }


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
    return _chart(request, server, versions_of(server))


@require_safe
def persona_chart(request: Request, server_id: str, persona_id: int) -> HttpResponse:
    lineage = access.persona(request, server_id, persona_id)
    return _chart(request, lineage.server, versions_of_lineage(lineage))


def _chart(request: Request, server: Server, versions: QuerySet[Version]) -> HttpResponse:
    history = history_of(server)
    started_at = history.started_at if history else timezone.now()
    since = max(started_at, kept_since(), timezone.now() - _LONGEST_CHART)
    days = feedback_by_day(versions, since)
    context = {
        "columns": _columns(days),
        "days": days,
        "rewards": sum(day.rewards for day in days),
        "punishments": sum(day.punishments for day in days),
        "has_gap": any(day.has_gap for day in days),
    }
    if request.htmx:
        return render(request, "history/chart.html#chart", context)
    return render(request, "history/chart.html", context)


def _columns(days: list[Day]) -> list[Column]:
    most = 1
    for day in days:
        most = max(most, day.rewards, day.punishments)
    step = 100 / len(days)
    width = min(step * 0.7, 8)
    columns = []
    for number, day in enumerate(days):
        reward_height = 49 * day.rewards / most
        columns.append(
            Column(
                day,
                left=f"{number * step + (step - width) / 2:.2f}%",
                width=f"{width:.2f}%",
                reward_top=f"{49.5 - reward_height:.2f}%",
                reward_height=f"{reward_height:.2f}%",
                punish_height=f"{49 * day.punishments / most:.2f}%",
            )
        )
    return columns
