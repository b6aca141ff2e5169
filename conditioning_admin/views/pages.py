"""What every page's view shares."""

from typing import Any

from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme
from django.utils.translation import gettext as _
from django.views.decorators.http import require_http_methods

from conditioning_admin.access import Request
from conditioning_admin.errors import Invalid
from conditioning_admin.models.changes import Change
from conditioning_admin.services.discord import signing_in

page_with_form = require_http_methods(["GET", "HEAD", "POST"])


def shared_context(request: HttpRequest) -> dict[str, Any]:
    htmx = getattr(request, "htmx", None)
    return {
        "frame": "frames/_main.html" if htmx else "frames/document.html",
        "place": getattr(request, "place", None),
        "attached": settings.ATTACHED,
        "read_only": settings.READ_ONLY,
        "rules": settings.RULES,
        "discord_sign_in": signing_in.is_offered(),
    }


def public_url(request: HttpRequest, path: str) -> str:
    return settings.BASE_URL + path if settings.BASE_URL else request.build_absolute_uri(path)


def came_from(request: Request) -> str:
    """The page that a form was on, with its filters."""
    for url in (request.POST.get("next"), request.htmx.current_url, request.headers.get("Referer")):
        if url and url_has_allowed_host_and_scheme(url, {request.get_host()}):
            return url
    return reverse("server", args=[request.place.discord_id]) if hasattr(request, "place") else "/"


def go_back(request: Request, message: str, change: Change | None = None) -> HttpResponse:
    """Ends a write. htmx follows the redirect and swaps in the page's fresh content."""
    undo_url = reverse("undo", args=[change.server_disc_id, change.pk]) if change else ""
    messages.success(request, message, extra_tags=undo_url)
    return HttpResponseRedirect(came_from(request), status=303)


def menu(name: str, label: str, options: dict[str, Any], chosen: dict[str, Any]) -> dict[str, Any]:
    """What `parts/_menu.html` shows."""
    return {"name": name, "label": label, "options": options.items(), "chosen": chosen.get(name, "")}


def whole_number(text: str, name: str) -> int:
    if not (text.isascii() and text.isdigit() and len(text) <= 15):
        raise Invalid(_("“%(name)s” must be a whole number.") % {"name": name})
    return int(text)


def page_number(request: HttpRequest) -> int:
    return max(1, whole_number(request.GET.get("page") or "1", "page"))


def wanted_state(request: HttpRequest) -> bool:
    """A switch posts the state that it wants, so a double click cannot flip it back."""
    state = request.POST.get("enabled")
    if state not in {"on", "off"}:
        raise Invalid(_("“enabled” must be on or off."))
    return state == "on"
