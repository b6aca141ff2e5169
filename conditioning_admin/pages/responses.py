"""What every page's view shares."""

from typing import Any

from django.conf import settings
from django.contrib import messages
from django.core import signing
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme
from django.utils.translation import gettext as _
from django.views.decorators.http import require_http_methods

from conditioning_admin.errors import Invalid
from conditioning_admin.ledger.models import Change
from conditioning_admin.permissions import discord_signing_in
from conditioning_admin.permissions.access import Request
from conditioning_admin.prompt.bot_rules import KINDS

page_with_form = require_http_methods(["GET", "HEAD", "POST"])

# Django's messages carry only text, so the change that a message offers to undo travels beside it.
_UNDO_COOKIE = "conditioning_undo"
_UNDO_COOKIE_SECONDS = 300


def shared_context(request: HttpRequest) -> dict[str, Any]:
    """What every template can use."""
    is_htmx = bool(getattr(request, "htmx", None))
    return {
        "frame": "frames/_main.html" if is_htmx else "frames/document.html",
        "undo_offer": _undo_offer(request),
        "place": getattr(request, "place", None),
        "attached": settings.ATTACHED,
        "read_only": settings.READ_ONLY,
        "rules": settings.RULES,
        "discord_sign_in": discord_signing_in.is_offered(),
    }


def public_url(request: HttpRequest, path: str) -> str:
    if settings.BASE_URL:
        return settings.BASE_URL + path
    return request.build_absolute_uri(path)


def came_from(request: Request) -> str:
    """The page that a form was on, with its filters."""
    for url in (request.POST.get("next"), request.htmx.current_url, request.headers.get("Referer")):
        if url and url_has_allowed_host_and_scheme(url, {request.get_host()}):
            return url
    if hasattr(request, "place"):
        return reverse("server", args=[request.place.discord_id])
    return "/"


def go_back(
    request: Request,
    message: str,
    change: Change | None = None,
    *,
    to: str = "",
    level: int = messages.SUCCESS,
) -> HttpResponse:
    """Ends a write with a redirect to the page that it came from, or to `to`. htmx swaps that page in.

    With `change`, the message has a button that undoes it.
    """
    messages.add_message(request, level, message)
    response = HttpResponseRedirect(to or came_from(request), status=303)
    if change is None or not change.is_undoable_kind:
        response.delete_cookie(_UNDO_COOKIE)
        return response
    offer = {"message": message, "url": reverse("undo", args=[change.server_disc_id, change.pk])}
    response.set_cookie(
        _UNDO_COOKIE,
        signing.dumps(offer, salt=_UNDO_COOKIE, compress=True),
        max_age=_UNDO_COOKIE_SECONDS,
        secure=settings.SESSION_COOKIE_SECURE,
        httponly=True,
        samesite="Lax",
    )
    return response


def _undo_offer(request: HttpRequest) -> dict[str, str]:
    """The last write's `message`, and the `url` that undoes it. Empty if it has none."""
    try:
        return dict(signing.loads(request.COOKIES.get(_UNDO_COOKIE, ""), salt=_UNDO_COOKIE))
    except signing.BadSignature:
        return {}


def menu(name: str, label: str, options: dict[str, Any], chosen: dict[str, Any]) -> dict[str, Any]:
    """What `parts/_menu.html` shows."""
    return {"name": name, "label": label, "options": options.items(), "chosen": chosen.get(name, "")}


def whole_number(text: str, name: str) -> int:
    if not (text.isascii() and text.isdigit() and len(text) <= 15):
        raise Invalid(_("“%(name)s” must be a whole number.") % {"name": name})
    return int(text)


def posted_numbers(request: HttpRequest, name: str) -> list[int]:
    """Every value that was posted under this name, as from a list of ticked boxes."""
    return [whole_number(text, name) for text in request.POST.getlist(name)]


def posted_kind(request: HttpRequest) -> str:
    kind = request.POST.get("kind", "")
    if kind not in KINDS:
        raise Invalid(_("“kind” must be reward or punish."))
    return kind


def unsigned(text: str, salt: str) -> Any:
    """Reads back a value that a confirmation's form carried with our signature."""
    try:
        return signing.loads(text, salt=salt)
    except signing.BadSignature:
        raise Invalid(_("This confirmation is out of date. Start it again.")) from None


def page_number(request: HttpRequest) -> int:
    return max(1, whole_number(request.GET.get("page") or "1", "page"))


def wanted_state(request: HttpRequest) -> bool:
    """A switch posts the state that it wants, so a double click cannot flip it back."""
    state = request.POST.get("enabled")
    if state not in {"on", "off"}:
        raise Invalid(_("“enabled” must be on or off."))
    return state == "on"
