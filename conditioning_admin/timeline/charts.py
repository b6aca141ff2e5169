"""History's charts, for a server or one persona: feedback by day, who fills the slots, and the gestures."""

from dataclasses import dataclass
from datetime import date, datetime, time, timedelta

from django.contrib.humanize.templatetags.humanize import intcomma
from django.db.models import Exists, OuterRef, QuerySet, Sum
from django.db.models.functions import TruncDate
from django.http import HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.utils.translation import gettext as _

from conditioning_admin.bot.models import Server
from conditioning_admin.bot.personas import prompt_personas
from conditioning_admin.bot.rows import Actor, Rows, server_rows
from conditioning_admin.bot.slots import slots_of_all
from conditioning_admin.discord.names import ServerNames
from conditioning_admin.feedback.queries import slots_held
from conditioning_admin.history import queries
from conditioning_admin.history.models import Gap, Version
from conditioning_admin.permissions import access
from conditioning_admin.permissions.access import Request
from conditioning_admin.prompt.bot_rules import KINDS
from conditioning_admin.prompt.rows import Row, rows_of
from conditioning_admin.prompt.slots import PromptPersona

BARS = 8
"""The most actors, and the most gestures of each kind."""
_LONGEST_BAR_PERCENT = 62
_LONGEST_CHART = timedelta(days=29)


@dataclass(frozen=True)
class Bar:
    name: str
    value: str
    fraction: float

    @property
    def width(self) -> str:
        """As a share of the chart's width, so that a narrow screen shortens the bars and not the letters."""
        return f"{max(self.fraction * _LONGEST_BAR_PERCENT, 0.5):.1f}%"


def charts(request: Request, server_id: str, persona_id: int | None = None) -> HttpResponse:
    if persona_id is None:
        server, persona = access.server(request, server_id), None
        rows, versions = server_rows(server), queries.versions_of(server)
    else:
        lineage = access.persona(request, server_id, persona_id)
        server, persona = lineage.server, lineage.persona
        rows, versions = lineage.rows, queries.versions_of_lineage(lineage)
    personas = prompt_personas(server)
    context = _bar_charts(server, [persona] if persona else personas, rows) | _day_chart(server, versions)
    return render(request, "timeline/charts.html", context | {"persona": persona, "personas": personas})


def _bar_charts(server: Server, personas: list[PromptPersona], rows: Rows) -> dict[str, object]:
    """Who fills the slots of these personas, all together, and how often each gesture is among `rows`."""
    prompts = slots_of_all(server, personas)
    held = slots_held(*prompts)
    filled = sum(len(slots.numbers) for slots in prompts)
    row_of: dict[Actor, Row] = {}
    for slots in prompts:
        row_of |= {Actor.of(row): row for row in rows_of(slots.groups)}
    holders = [(row_of[actor], count) for actor, count in held.most_common(BARS)]
    server_names = ServerNames(server)
    server_names.learn(row for row, _count in holders)
    actor_bars = []
    for row, count in holders:
        value = _("%(held)s of %(filled)s") % {"held": count, "filled": filled}
        actor_bars.append(Bar(server_names.person(row.member_id, row.actor_name).name, value, count / filled))

    totals = rows.values_list("conditioning_type", "action_key").annotate(times=Sum("count"))
    gestures = list(totals.order_by("-times", "action_key"))
    return {
        "actor_bars": actor_bars,
        "more_actors": len(held) - len(holders),
        "sections": [_section(kind, gestures) for kind in KINDS] if gestures else [],
    }


def _section(kind: str, gestures: list[tuple[str, str, int]]) -> dict[str, object]:
    """The chart of one kind's gestures. It is scaled to the largest of either kind, so the two compare."""
    most = max(times for _kind, _action, times in gestures)
    own = [(action, times) for gesture_kind, action, times in gestures if gesture_kind == kind]
    bars = [Bar(action, intcomma(times), times / most) for action, times in own[:BARS]]
    if rest := sum(times for _action, times in own[BARS:]):
        bars.append(Bar(_("all others"), intcomma(rest), min(rest / most, 1)))
    return {"kind": kind, "total": sum(times for _action, times in own), "bars": bars}


@dataclass
class Day:
    date: date
    rewards: int
    punishments: int
    has_gap: bool


def _day_chart(server: Server, versions: QuerySet[Version]) -> dict[str, object]:
    history = queries.history_of(server)
    started_at = history.started_at if history else timezone.now()
    days = _feedback_by_day(versions, max(started_at, queries.kept_since(), timezone.now() - _LONGEST_CHART))
    return {
        "columns": _columns(days),
        "days": days,
        "rewards": sum(day.rewards for day in days),
        "punishments": sum(day.punishments for day in days),
        "has_gap": any(day.has_gap for day in days),
    }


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


def _columns(days: list[Day]) -> list[dict[str, object]]:
    """Each day's bars, in percent of the chart. Rewards rise from its middle, and punishments hang."""
    most = max(1, *[day.rewards for day in days], *[day.punishments for day in days])
    step = 100 / len(days)
    width = min(step * 0.7, 8)
    columns = []
    for number, day in enumerate(days):
        left = number * step + (step - width) / 2
        rise, fall = 49 * day.rewards / most, 49 * day.punishments / most
        sizes = {"left": left, "width": width, "reward_top": 49.5 - rise}
        sizes |= {"reward_height": rise, "punish_height": fall}
        columns.append({"day": day, **{name: f"{percent:.2f}%" for name, percent in sizes.items()}})
    return columns
