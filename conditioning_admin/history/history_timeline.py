"""The timeline of a server or a persona, and its chart."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db.models import QuerySet
from django.http import Http404, HttpResponse, HttpResponseRedirect
from django.shortcuts import render
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.http import require_safe

from conditioning_admin.bot.models_bot import Server
from conditioning_admin.bot.personas import learners
from conditioning_admin.history.history_recording import catch_up
from conditioning_admin.history.models import Version
from conditioning_admin.history.queries import history_of, kept_since, versions_of, versions_of_lineage
from conditioning_admin.history.queries_history_timeline import Day, feedback_by_day, timeline
from conditioning_admin.history.timeline import entries_of
from conditioning_admin.history.views import past_prompt
from conditioning_admin.pages.responses import whole_number
from conditioning_admin.permissions import access
from conditioning_admin.permissions.access import Request
from conditioning_admin.permissions.services_visits import last_visit
from conditioning_admin.prompt.slots import Learner

_LONGEST_CHART = timedelta(days=29)


@require_safe
def server_history(request: Request, server_id: str) -> HttpResponse:
    server = access.server(request, server_id)
    personas = learners(server)
    if request.GET.get("at") and personas:
        persona_id = whole_number(request.GET.get("persona") or str(personas[0].id), "persona")
        url = reverse("persona_history", args=[server_id, _one_of(personas, persona_id).id])
        return HttpResponseRedirect(f"{url}?{request.GET.urlencode()}")
    context = _timeline(request, server, versions_of(server), personas, for_one_persona=False)
    return render(request, "history/history.html", context | {"personas": personas})


@require_safe
def persona_history(request: Request, server_id: str, persona_id: int) -> HttpResponse:
    lineage = access.persona(request, server_id, persona_id)
    assert lineage.learner
    context: dict[str, Any] = {"lineage": lineage, "personas": learners(lineage.server)}
    if request.GET.get("at") or request.GET.get("version"):
        return render(request, "history/then.html", context | past_prompt(request, lineage))
    context |= _timeline(
        request, lineage.server, versions_of_lineage(lineage), [lineage.learner], for_one_persona=True
    )
    return render(request, "history/history.html", context)


def _one_of(personas: list[Learner], persona_id: int) -> Learner:
    for persona in personas:
        if persona.id == persona_id:
            return persona
    raise Http404


def _timeline(
    request: Request,
    server: Server,
    versions: QuerySet[Version],
    personas: list[Learner],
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
