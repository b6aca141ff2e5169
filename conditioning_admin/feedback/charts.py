"""Bar charts for a server or one persona, loaded after the page that they end."""

from dataclasses import dataclass

from django.contrib.humanize.templatetags.humanize import intcomma
from django.db.models import Sum
from django.http import HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_safe

from conditioning_admin.bot.models import Server
from conditioning_admin.bot.personas import prompt_personas
from conditioning_admin.bot.rows import Actor, Rows, server_rows
from conditioning_admin.bot.slots import slots_of_all
from conditioning_admin.discord.names import ServerNames
from conditioning_admin.feedback.queries import slots_held
from conditioning_admin.permissions import access
from conditioning_admin.permissions.access import Request
from conditioning_admin.prompt.bot_rules import KINDS
from conditioning_admin.prompt.rows import Row, rows_of
from conditioning_admin.prompt.slots import PromptPersona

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
    return _charts(request, server, prompt_personas(server), server_rows(server))


@require_safe
def persona_charts(request: Request, server_id: str, persona_id: int) -> HttpResponse:
    lineage = access.persona(request, server_id, persona_id)
    assert lineage.persona
    return _charts(request, lineage.server, [lineage.persona], lineage.rows)


def _charts(request: Request, server: Server, personas: list[PromptPersona], rows: Rows) -> HttpResponse:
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
    context = {
        "prompt_personas": personas,
        "actor_bars": actor_bars,
        "more_actors": len(held) - len(holders),
        "sections": [_section(kind, gestures) for kind in KINDS] if gestures else [],
    }
    return render(request, "feedback/_charts.html" if request.htmx else "feedback/charts.html", context)


def _section(kind: str, gestures: list[tuple[str, str, int]]) -> dict[str, object]:
    """The chart of one kind's gestures. It is scaled to the largest of either kind, so the two compare."""
    most = max(times for _kind, _action, times in gestures)
    own = [(action, times) for gesture_kind, action, times in gestures if gesture_kind == kind]
    bars = [Bar(action, intcomma(times), times / most) for action, times in own[:BARS]]
    if rest := sum(times for _action, times in own[BARS:]):
        bars.append(Bar(_("all others"), intcomma(rest), min(rest / most, 1)))
    return {"kind": kind, "total": sum(times for _action, times in own), "bars": bars}
