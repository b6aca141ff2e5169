"""What every request meets first: who it is from, whether it may enter, and its line in the log."""

import ipaddress
import logging
import time
from collections.abc import Callable

from django.conf import settings
from django.core.exceptions import DisallowedHost
from django.http import HttpRequest, HttpResponse
from django.utils.encoding import escape_uri_path
from django.utils.translation import gettext as _

from conditioning_admin.api.errors import ApiError
from conditioning_admin.formats.entries import MAX_BYTES, MAX_MEGABYTES
from conditioning_admin.views.problems import problem

logger = logging.getLogger("conditioning_admin.requests")

_FORM_ALLOWANCE = 1024 * 1024


def client_address(request: HttpRequest) -> str | None:
    """Each proxy appends the address that it saw. Whatever comes before those is the client's own claim."""
    peer = request.META.get("REMOTE_ADDR", "")
    hops = [*request.headers.get("X-Forwarded-For", "").split(","), peer]
    for candidate in (hops[max(0, len(hops) - 1 - settings.PROXY_COUNT)].strip(), peer):
        try:
            address = ipaddress.ip_address(candidate)
        except ValueError:
            continue
        if isinstance(address, ipaddress.IPv4Address):
            return str(address)
        # One IPv6 customer has a whole /64 to choose from.
        return str(address.ipv4_mapped or ipaddress.IPv6Address(int(address) >> 64 << 64))
    return None


class FrontDoorMiddleware:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        started = time.perf_counter()
        response = _refusal(request) or self.get_response(request)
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


def _refusal(request: HttpRequest) -> HttpResponse | None:
    try:
        request.get_host()
    except DisallowedHost:
        host = request.headers.get("Host", "")[:100]
        logger.warning("Refused the host name %r. If it is yours, set BASE_URL to that address.", host)
        explanation = _(
            "This dashboard does not answer to “%(host)s”. If you run it, set BASE_URL to the address in "
            "your browser, with http:// or https:// and no path, and start it again."
        )
        if request.path.startswith("/api/"):
            return ApiError(400, "wrong_host", "Host", explanation % {"host": host}).response
        return problem(request, 400, _("This address is not set up"), explanation % {"host": host})
    # Checked here, because the CSRF check would first spool the whole body to disk.
    length = str(request.META.get("CONTENT_LENGTH", ""))
    is_too_large = length.isdecimal() and int(length[:20]) > MAX_BYTES + _FORM_ALLOWANCE
    # The API has a far lower limit of its own, and answers in JSON.
    if is_too_large and not request.path.startswith("/api/"):
        return problem(
            request, 413, _("That is too large"), _("The file is larger than %d MB.") % MAX_MEGABYTES
        )
    return None
