"""What every request meets first: who it is from, whether it may enter, and its line in the log."""

import logging
import time
from enum import Enum, auto
from urllib.parse import urlsplit

from django.core.exceptions import DisallowedHost
from django.http import HttpRequest, HttpResponse
from django.utils.encoding import escape_uri_path
from django.utils.translation import gettext as _

from conditioning_admin.api.access import MAX_BODY_BYTES
from conditioning_admin.api.errors import ApiError
from conditioning_admin.pages import responses
from conditioning_admin.pages.responses import Middleware, client_address
from conditioning_admin.transfer.formats.entries import MAX_BYTES, MAX_MEGABYTES

logger = logging.getLogger("conditioning_admin.requests")

BODY_PROBLEM = "conditioning_admin.body_problem"
"""The key of `request.META` under which `serve` says why it could not receive a body."""
_FORM_ALLOWANCE = 1024 * 1024


class BodyProblem(Enum):
    STALLED = auto()
    NO_ROOM = auto()


def body_limit(path: str) -> int:
    return MAX_BODY_BYTES if _is_api(path) else MAX_BYTES + _FORM_ALLOWANCE


class FrontDoorMiddleware(Middleware):
    def __call__(self, request: HttpRequest) -> HttpResponse:
        started = time.perf_counter()
        _drop_unreadable_urls(request)
        response = _refuse_host(request) or _refuse_body(request)
        if response is None:
            _restore_origin(request)
            response = self.get_response(request)

        is_routine = request.path == "/healthz" and response.status_code == 200
        # No query string: it can hold an OAuth code, or a member's words in a search.
        logger.log(
            logging.DEBUG if is_routine else logging.INFO,
            "%s %s %s %s %.0f ms",
            client_address(request),
            request.method,
            escape_uri_path(request.path[:300]),
            response.status_code,
            (time.perf_counter() - started) * 1000,
        )
        return response


def _drop_unreadable_urls(request: HttpRequest) -> None:
    """Empties the headers that say where to go back to if they are not URLs, since parsing would fail."""
    for key in ("HTTP_HX_CURRENT_URL", "HTTP_REFERER"):
        try:
            urlsplit(request.META.get(key, ""))
        except ValueError:
            _set_header(request, key, "")
    # django-htmx would decode the URL when told to, and so parse something other than what was checked.
    if "HTTP_HX_CURRENT_URL_URI_AUTOENCODED" in request.META:
        _set_header(request, "HTTP_HX_CURRENT_URL_URI_AUTOENCODED", "")


def _restore_origin(request: HttpRequest) -> None:
    """Under `Referrer-Policy: no-referrer`, a browser posts our own forms with `Origin: null`.

    Sec-Fetch-Site, which no page can set, still says where the form was. The CSRF token is checked as ever.
    """
    if request.META.get("HTTP_ORIGIN") == "null" and request.META.get("HTTP_SEC_FETCH_SITE") == "same-origin":
        _set_header(request, "HTTP_ORIGIN", f"{request.scheme}://{request.get_host()}")


def _set_header(request: HttpRequest, key: str, value: str) -> None:
    request.META[key] = value
    vars(request).pop("headers", None)  # A cached copy of META.


def _refuse_host(request: HttpRequest) -> HttpResponse | None:
    try:
        request.get_host()
    except DisallowedHost:
        host = request.headers.get("Host", "")[:100]
        logger.warning("Refused the host name %r. If it is yours, set BASE_URL to that address.", host)
        explanation = _(
            "This dashboard does not answer to “%(host)s”. If you run it, set BASE_URL to the address in "
            "your browser, with http:// or https:// and no path, and start it again."
        ) % {"host": host}
        if _is_api(request.path):
            return ApiError(400, "wrong_host", "Host", explanation).response
        return responses.problem(request, 400, _("This address is not set up"), explanation)
    return None


def _refuse_body(request: HttpRequest) -> HttpResponse | None:
    body_problem = request.META.get(BODY_PROBLEM)
    if body_problem is BodyProblem.STALLED:
        explanation = _("Nothing was changed. Check your connection and try again.")
        if _is_api(request.path):
            return ApiError(408, "timed_out", "body", explanation).response
        return responses.problem(request, 408, _("The upload stopped part-way"), explanation)
    if body_problem is BodyProblem.NO_ROOM:
        explanation = _("Nothing was changed. Other uploads have taken the space, or the disk is full.")
        return responses.problem(request, 503, _("There is no room for that upload now"), explanation)

    # The API checks its own far lower limit, and answers in JSON.
    if _is_api(request.path):
        return None
    # Checked here, because the CSRF check would first read the whole body.
    length = str(request.META.get("CONTENT_LENGTH", ""))
    if length.isdecimal() and int(length[:20]) > body_limit(request.path):
        explanation = _("The file is larger than %(megabytes)d MB.") % {"megabytes": MAX_MEGABYTES}
        return responses.problem(request, 413, _("That is too large"), explanation)
    return None


def _is_api(path: str) -> bool:
    return path.startswith("/api/")
