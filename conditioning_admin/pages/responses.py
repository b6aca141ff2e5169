"""What every page's view shares: reading a request, and answering with a redirect, a secret or a problem."""

import ipaddress
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.contrib import messages
from django.core import signing
from django.core.exceptions import RequestDataTooBig, TooManyFieldsSent
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.middleware.csrf import get_token
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme
from django.utils.translation import gettext as _

from conditioning_admin.errors import Invalid
from conditioning_admin.installation import disk
from conditioning_admin.ledger.models import Change
from conditioning_admin.permissions import discord
from conditioning_admin.permissions.access import Request

# Django's messages carry only text, so the change that a message offers to undo travels beside it.
_UNDO_COOKIE = "conditioning_undo"
_UNDO_SECONDS = 300
_SECRET_COOKIE = "conditioning_admin_shown_once"
_SECRET_SECONDS = 60
_ADDRESS_AND_PORT = re.compile(r"\[(?P<v6>.+)\](?::\d+)?|(?P<v4>[\d.]+):\d+")


@dataclass
class Middleware:
    get_response: Callable[[Any], HttpResponse]


def shared_context(request: HttpRequest) -> dict[str, Any]:
    """What every template can use."""
    is_htmx = bool(getattr(request, "htmx", None))
    return {
        "frame": "pages/frames/_main.html" if is_htmx else "pages/frames/document.html",
        "undo_offer": _undo_offer(request),
        "server_access": getattr(request, "server_access", None),
        "attached": settings.ATTACHED,
        "read_only": settings.READ_ONLY,
        "rules": settings.RULES,
        "discord_sign_in": discord.is_offered(),
        "model_name": settings.MODEL_NAME,
        "model_host": urlsplit(settings.MODEL_URL).netloc,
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
    if hasattr(request, "server_access"):
        return reverse("server", args=[request.server_access.discord_id])
    return "/"


def redirect_back(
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
    set_cookie(response, _UNDO_COOKIE, signing.dumps(offer, salt=_UNDO_COOKIE, compress=True), _UNDO_SECONDS)
    return response


def set_cookie(response: HttpResponse, name: str, value: str, max_age: int | timedelta) -> None:
    """One that scripts cannot read."""
    secure = settings.SESSION_COOKIE_SECURE
    response.set_cookie(name, value, max_age, secure=secure, httponly=True, samesite="Lax")


def _undo_offer(request: HttpRequest) -> dict[str, str]:
    """The last write's `message`, and the `url` that undoes it. Empty if it has none."""
    try:
        return dict(signing.loads(request.COOKIES.get(_UNDO_COOKIE, ""), salt=_UNDO_COOKIE))
    except signing.BadSignature:
        return {}


def menu(name: str, label: str, options: dict[str, Any], chosen: dict[str, Any]) -> dict[str, Any]:
    """What `pages/_menu.html` shows. With no entry for its filter, the next search would drop that."""
    value = chosen.get(name, "")
    options = options | {value: options.get(value, value)}
    return {"name": name, "label": label, "options": options.items(), "chosen": value}


def whole_number(text: str, name: str) -> int:
    if not (text.isascii() and text.isdigit() and len(text) <= 15):
        raise Invalid(_("“%(name)s” must be a whole number.") % {"name": name})
    return int(text)


def posted_numbers(request: HttpRequest, name: str) -> list[int]:
    """Every value that was posted under this name, as from a list of ticked boxes."""
    return [whole_number(text, name) for text in request.POST.getlist(name)]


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


def redirect_with_secret(request: Request, secret: str) -> HttpResponse:
    """Answers a post with a redirect to its own address."""
    response = HttpResponseRedirect(request.path, status=303)
    response.set_signed_cookie(
        _SECRET_COOKIE,
        secret,
        salt=_secret_salt(request),
        max_age=_SECRET_SECONDS,
        path=request.path,
        secure=settings.SESSION_COOKIE_SECURE,
        httponly=True,
        samesite="Strict",
    )
    return response


def page_with_secret(request: Request, page: Callable[[str], HttpResponse]) -> HttpResponse:
    """Calls `page` with the secret, which is empty on every load but the first."""
    secret = request.get_signed_cookie(_SECRET_COOKIE, "", _secret_salt(request), max_age=_SECRET_SECONDS)
    response = page(secret or "")
    if secret:
        response.delete_cookie(_SECRET_COOKIE, path=request.path)
    return response


def _secret_salt(request: Request) -> str:
    return f"{request.user.pk} {request.path}"


def problem(request: HttpRequest, status: int, title: str, explanation: str) -> HttpResponse:
    if request.headers.get("HX-Request"):
        # The page stays as it is, and its script shows this in the alert.
        text = _("%(title)s. %(explanation)s") % {"title": title, "explanation": explanation}
        headers = {"HX-Reswap": "none", "X-Problem": "explained"}
        return HttpResponse(text, "text/plain; charset=utf-8", status, headers=headers)
    context = {
        "status": status,
        "title": title,
        "explanation": explanation,
        "server_access": getattr(request, "server_access", None),
    }
    # The cookies alone decide, because asking who is signed in needs the database.
    if settings.SESSION_COOKIE_NAME in request.COOKIES and "CSRF_COOKIE" in request.META:
        context |= {"can_sign_out": True, "csrf_token": get_token(request)}
    return HttpResponse(render_to_string("pages/problem.html", context), status=status)


def with_unknown_outcome(request: HttpRequest, explanation: str) -> str:
    """For a post, adds where to see if it was written, since the failure may have come before or after."""
    if request.method != "POST":
        return explanation
    return explanation + " " + _("History shows whether any of your change was written.")


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    explanation = _("Go back and try again.")
    if isinstance(exception, RequestDataTooBig | TooManyFieldsSent):
        explanation = _("It holds more than this page accepts.")
    return problem(request, 400, _("That request could not be read"), explanation)


def forbidden(request: HttpRequest, exception: Exception) -> HttpResponse:
    explanation = str(exception) or _("Ask a manager or the operator.")
    return problem(request, 403, _("You cannot do that"), explanation)


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    explanation = _("It may have been removed, or it belongs to a server that you have no access to.")
    return problem(request, 404, _("There is nothing here"), explanation)


def server_error(request: HttpRequest) -> HttpResponse:
    if disk.notice(sys.exception()):
        explanation = _("The dashboard cannot save anything until its operator frees some space.")
        return problem(request, 507, _("The disk is full"), with_unknown_outcome(request, explanation))
    explanation = _("The fault is ours, and it is in the dashboard's log. Try again, or tell the operator.")
    return problem(request, 500, _("Something went wrong"), with_unknown_outcome(request, explanation))


def csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    if request.META.get("HTTP_ORIGIN") == "null":
        explanation = _(
            "Nothing was changed, because your browser did not say which site the form came from. If a proxy "
            "adds Referrer-Policy: no-referrer, the operator should change it to same-origin."
        )
        return problem(request, 403, _("That form could not be checked"), explanation)
    explanation = _(
        "Nothing was changed. Reload the page and try again. If it keeps happening, the operator should "
        "check that BASE_URL is the address in your browser."
    )
    return problem(request, 403, _("This page is out of date"), explanation)


def client_address(request: HttpRequest) -> str | None:
    """The client's IP address, as the outermost of the PROXY_COUNT proxies saw it.

    Each proxy appends the address that it saw to X-Forwarded-For. Anything before those could be forged.
    """
    peer = request.META.get("REMOTE_ADDR", "")
    hops = [*request.headers.get("X-Forwarded-For", "").split(","), peer]
    first_trusted = max(0, len(hops) - 1 - settings.PROXY_COUNT)
    return _address_in(hops[first_trusted].strip()) or _address_in(peer)


def _address_in(hop: str) -> str | None:
    """The IP address in one entry of X-Forwarded-For, without the port that some proxies add."""
    if found := _ADDRESS_AND_PORT.fullmatch(hop):
        hop = found["v6"] or found["v4"]
    try:
        address = ipaddress.ip_address(hop)
    except ValueError:
        return None
    if isinstance(address, ipaddress.IPv4Address):
        return str(address)
    if address.ipv4_mapped:
        return str(address.ipv4_mapped)
    # One IPv6 customer has a whole /64 to choose from.
    return str(ipaddress.IPv6Network((int(address), 64), strict=False).network_address)
