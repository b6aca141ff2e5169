"""The activity log, and one change's page."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, cast

from django.conf import settings
from django.core.paginator import Paginator
from django.http import Http404, HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_safe

from conditioning_admin.bot.models_bot import Server
from conditioning_admin.errors import BotDatabaseError
from conditioning_admin.history.history_changes import diffs_of_change
from conditioning_admin.history.views_saved_rows import SavedText, saved_text
from conditioning_admin.ledger import changes_settling, flags
from conditioning_admin.ledger import queries as ledger_queries
from conditioning_admin.ledger.log import (
    Progress,
    change_with_token,
    changes_of,
    moves_to_show,
    people_and_personas,
    progress_of,
)
from conditioning_admin.ledger.log_lines import worded_name
from conditioning_admin.ledger.models import Change, Kind, Source
from conditioning_admin.ledger.queries import Moves
from conditioning_admin.pages.forms import ActivityFilterForm, cleaned
from conditioning_admin.pages.responses import menu, page_number
from conditioning_admin.permissions import access
from conditioning_admin.permissions.access import Request

_CHANGES_ON_A_PAGE = 25
_ROWS_ON_A_PAGE = 50
_MOST_ROWS_IN_THE_LIST = 3


@dataclass(frozen=True)
class LogItem:
    progress: Progress
    saved: SavedText


@dataclass(frozen=True)
class Log:
    items: list[LogItem]
    bot_is_down: bool = False
    server: Server | None = None


@require_safe
def activity(request: Request, server_id: str) -> HttpResponse:
    access.place(request, server_id)
    chosen = cleaned(ActivityFilterForm(request.GET))
    changes = changes_of(server_id, **chosen).select_related("undoes").prefetch_related("personas")
    # Rules can hold feedback every second, which would bury what people did.
    hides_rules = not (chosen["kind"] or chosen["person"])
    has_hidden = hides_rules and changes.filter(source=Source.RULE).exists()
    if hides_rules:
        changes = changes.exclude(source=Source.RULE)

    page = Paginator(changes, _CHANGES_ON_A_PAGE).get_page(page_number(request))
    small = [change for change in page if change.planned <= _MOST_ROWS_IN_THE_LIST]
    log = _log(server_id, list(page), moves_to_show(small))
    server_is_gone = log.server is None and not log.bot_is_down
    if server_is_gone and not changes_of(server_id).exists():
        raise Http404
    context = {
        "log": log,
        "page": page,
        "is_filtered": any(chosen.values()),
        "has_hidden": has_hidden,
        "menus": _menus(server_id, chosen),
        "undo_days": settings.UNDO_DAYS,
    }
    return render(request, "activity/activity.html", context)


@require_safe
def change(request: Request, server_id: str, change_id: int) -> HttpResponse:
    access.place(request, server_id)
    found = get_object_or_404(Change, server_disc_id=server_id, pk=change_id)
    page = Paginator(moves_to_show([found]), _ROWS_ON_A_PAGE).get_page(page_number(request))
    log = _log(server_id, [found], cast(Moves, page.object_list))
    switches = [(flag.label, not flag.value, flag.value) for flag in flags.saved_by(found)]
    context = {
        "log": log,
        "item": log.items[0],
        "change": found,
        "page": page,
        "switches": switches,
        "prompt_changes": diffs_of_change(log.server, found),
    }
    return render(request, "activity/change.html", context)


@require_safe
def progress(request: Request, server_id: str) -> HttpResponse:
    """Polled while the request that applies a large change is still running."""
    access.place(request, server_id)
    running = change_with_token(server_id, request.GET.get("token", ""))
    if running is None:
        return JsonResponse({})
    [so_far] = progress_of([running])
    return JsonResponse({"planned": running.planned, "written": so_far.written})


def _log(server_id: str, changes: Sequence[Change], moves: Moves) -> Log:
    try:
        changes_settling.settle(server_id)
        server = Server.objects.filter(server_disc_id=server_id).first()
        texts = saved_text(server, changes, list(ledger_queries.read(moves)))
    except BotDatabaseError:
        # Nobody can tell who has been erased, so no saved text is shown.
        without_text = [LogItem(progress, SavedText()) for progress in progress_of(changes)]
        return Log(without_text, bot_is_down=True)
    items = []
    for progress in progress_of(changes):
        items.append(LogItem(progress, texts.get(progress.change.pk, SavedText())))
    return Log(items, server=server)


def _menus(server_id: str, chosen: dict[str, Any]) -> list[dict[str, Any]]:
    people, personas = people_and_personas(server_id)
    people_choices = {name: worded_name(name) for name in people}
    persona_choices = {name: name for name in personas}
    return [
        menu("person", _("Person"), {"": _("Anyone"), **people_choices}, chosen),
        menu("persona", _("Persona"), {"": _("Any"), **persona_choices}, chosen),
        menu("kind", _("Kind"), {"": _("Any"), **dict(Kind.choices)}, chosen),
    ]
