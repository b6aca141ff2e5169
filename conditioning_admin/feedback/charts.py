"""Bar charts for a server or one persona, loaded after the page that they end."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from django.contrib.humanize.templatetags.humanize import intcomma
from django.db.models import Sum
from django.http import HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_safe

from conditioning_admin.bot.models import Server
from conditioning_admin.bot.personas import prompt_personas
from conditioning_admin.bot.rows import Actor, server_rows
from conditioning_admin.bot.slots import slots_of_all
from conditioning_admin.discord.names import ServerNames
from conditioning_admin.feedback.queries import slots_held
from conditioning_admin.permissions import access
from conditioning_admin.permissions.access import Request
from conditioning_admin.prompt.bot_rules import KINDS
from conditioning_admin.prompt.rows import Row, rows_of
from conditioning_admin.prompt.slots import PromptPersona


@dataclass(frozen=True)
class SlotShares:
    filled: int
    holders: list[tuple[Row, int]]
    """One of each actor's rows, to name them by, and the slots that they appear in. Most first."""


def slot_shares(server: Server, prompt_personas: Sequence[PromptPersona]) -> SlotShares:
    """Who fills the slots of these personas, all together."""
    prompts = slots_of_all(server, prompt_personas)
    held: Counter[Actor] = Counter()
    rows: dict[Actor, Row] = {}
    for slots in prompts:
        held.update(slots_held(slots))
        for row in rows_of(slots.groups):
            rows[Actor.of(row)] = row
    filled = sum(len(slots.numbers) for slots in prompts)
    holders = [(rows[actor], count) for actor, count in held.most_common()]
    return SlotShares(filled, holders)


def gesture_totals(
    server: Server, prompt_personas: Sequence[PromptPersona] | None
) -> list[tuple[str, str, int]]:
    """Kind, action and summed count, most first. A lineage that personas share counts once.

    With None for `prompt_personas`, it is the whole server's, with the feedback of removed personas.
    """
    rows = server_rows(server)
    if prompt_personas is not None:
        lineages = {persona.lineage for persona in prompt_personas}
        rows = rows.filter(persona_lineage_id__in=lineages)
    totals = rows.values_list("conditioning_type", "action_key").annotate(times=Sum("count"))
    return list(totals.order_by("-times", "action_key"))


BARS = 8
"""The most actors, and the most gestures of each kind."""
_LONGEST_BAR_PERCENT = 62


@dataclass(frozen=True)
class Bar:
    name: str
    value: str
    fraction: float

    @property
    def width(self) -> str:
        """As a share of the chart's width, so that a narrow screen shortens the bars and not the letters."""
        return f"{max(self.fraction * _LONGEST_BAR_PERCENT, 0.5):.1f}%"


@require_safe
def server_charts(request: Request, server_id: str) -> HttpResponse:
    server = access.server(request, server_id)
    return _charts(request, server, prompt_personas(server), gesture_totals(server, None))


@require_safe
def persona_charts(request: Request, server_id: str, persona_id: int) -> HttpResponse:
    lineage = access.persona(request, server_id, persona_id)
    assert lineage.persona
    return _charts(
        request, lineage.server, [lineage.persona], gesture_totals(lineage.server, [lineage.persona])
    )


def _charts(
    request: Request, server: Server, shown: list[PromptPersona], gestures: list[tuple[str, str, int]]
) -> HttpResponse:
    shares = slot_shares(server, shown)
    server_names = ServerNames(server)
    sections = []
    if gestures:
        sections = [_section(kind, gestures) for kind in KINDS]
    context = {
        "prompt_personas": shown,
        "actor_bars": _actor_bars(shares, server_names),
        "more_actors": len(shares.holders[BARS:]),
        "sections": sections,
    }
    if request.htmx:
        return render(request, "feedback/_charts.html", context)
    return render(request, "feedback/charts.html", context)


def _actor_bars(shares: SlotShares, server_names: ServerNames) -> list[Bar]:
    holders = shares.holders[:BARS]
    server_names.learn(row for row, _held in holders)
    bars = []
    for row, held in holders:
        name = server_names.person(row.member_id, row.actor_name).name
        value = _("%(held)s of %(filled)s") % {"held": held, "filled": shares.filled}
        bars.append(Bar(name, value, held / shares.filled))
    return bars


def _section(kind: str, gestures: list[tuple[str, str, int]]) -> dict[str, object]:
    """The chart of one kind's gestures. It is scaled to the largest of either kind, so the two compare."""
    most = max(times for _kind, _action, times in gestures)
    totals: dict[str, int] = {}
    for gesture_kind, action, times in gestures:
        if gesture_kind == kind:
            totals[action] = times

    bars: list[Bar] = []
    rest = 0
    for action, times in totals.items():
        if len(bars) < BARS:
            bars.append(Bar(action, intcomma(times), times / most))
        else:
            rest += times
    if rest:
        bars.append(Bar(_("all others"), intcomma(rest), min(rest / most, 1)))
    return {"kind": kind, "total": sum(totals.values()), "bars": bars}
