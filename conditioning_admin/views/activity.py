"""The activity log, one change's page, and undo."""

from typing import Any

from django.conf import settings
from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.http import Http404, HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST, require_safe

from conditioning_admin import access
from conditioning_admin.access import Need, Request
from conditioning_admin.errors import BotDatabaseError
from conditioning_admin.forms import ActivityFilterForm, cleaned
from conditioning_admin.models.changes import Change, Entry, Kind
from conditioning_admin.queries.activity import (
    change_with_token,
    changes_of,
    people_and_personas,
    progress_of,
)
from conditioning_admin.services.changes import flags, retention, settling, undoing
from conditioning_admin.services.changes.authors import Author
from conditioning_admin.views.pages import go_back, menu, page_number
from conditioning_admin.views.saved_rows import saved_rows

_ROWS_IN_THE_LIST = 3


@require_safe
def activity(request: Request, server_id: str) -> HttpResponse:
    access.place(request, server_id)
    chosen = cleaned(ActivityFilterForm(request.GET))
    changes = changes_of(server_id, **chosen).prefetch_related("personas")
    page = Paginator(changes, 25).get_page(page_number(request))
    small = [change.pk for change in page if change.planned <= _ROWS_IN_THE_LIST]
    context = _saved_text(server_id, Entry.objects.filter(batch__change__in=small).order_by("pk"))
    rows = context.pop("rows")
    if not (context.get("directory") or context.get("bot_is_down") or changes_of(server_id).exists()):
        raise Http404
    context |= {
        "page": page,
        "is_filtered": any(chosen.values()),
        "changes": [
            (progress, [row for row in rows if row.change_id == progress.change.pk])
            for progress in progress_of(list(page))
        ],
    }
    if request.htmx.target == "changes":
        return render(request, "activity/_changes.html", context)
    people, personas = people_and_personas(server_id)
    context["menus"] = [
        menu("person", _("Person"), {"": _("Anyone")} | {name: name for name in people}, chosen),
        menu("persona", _("Persona"), {"": _("Any")} | {name: name for name in personas}, chosen),
        menu("kind", _("Kind"), {"": _("Any"), **dict(Kind.choices)}, chosen),
    ]
    return render(request, "activity/activity.html", context | {"undo_days": settings.UNDO_DAYS})


@require_safe
def change(request: Request, server_id: str, change_id: int) -> HttpResponse:
    access.place(request, server_id)
    found = get_object_or_404(Change, server_disc_id=server_id, pk=change_id)
    entries = Entry.objects.filter(batch__change=found).order_by("pk")
    page = Paginator(entries, 50).get_page(page_number(request))
    shown = entries[max(0, page.start_index() - 1) : page.end_index()]
    context = _saved_text(server_id, shown) | {"page": page, "progress": progress_of([found])[0]}
    context["switches"] = [
        (flags.Flag.of(one).label, *flags.values_of(one)) for one in shown if flags.is_flag(one)
    ]
    return render(request, "activity/change.html", context)


@require_safe
def progress(request: Request, server_id: str) -> HttpResponse:
    """Polled while the request that applies a large change is still running."""
    access.place(request, server_id)
    if found := change_with_token(server_id, request.GET.get("token", "")):
        return JsonResponse({"planned": found.planned, "written": progress_of([found])[0].written})
    return JsonResponse({})


@require_POST
def undo(request: Request, server_id: str, change_id: int) -> HttpResponse:
    access.place(request, server_id, Need.WRITE)
    found = get_object_or_404(Change, server_disc_id=server_id, pk=change_id)
    return go_back(request, undoing.undo(found, Author.of(request.user)).message)


def _saved_text(server_id: str, entries: QuerySet[Entry]) -> dict[str, Any]:
    """Without the bot's database nobody can tell who has been erased, so no saved text is shown."""
    try:
        settling.settle(server_id)
        retention.sweep_if_due()
        rows, directory = saved_rows(server_id, list(entries.select_related("batch__change")))
    except BotDatabaseError:
        return {"rows": [], "bot_is_down": True}
    return {"rows": rows, "directory": directory}
