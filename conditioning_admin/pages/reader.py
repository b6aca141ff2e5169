"""Shows and reads times in the zone of the reader's browser, which `zone.js` puts in a cookie."""

import re
from collections.abc import Callable
from datetime import datetime
from functools import cache
from typing import Any
from zoneinfo import available_timezones

from django.http import HttpRequest, HttpResponse
from django.utils import timezone

COOKIE = "conditioning_admin_zone"

_known_zones = cache(available_timezones)
_OFFSET_AFTER_A_SPACE = re.compile(r"(:[0-9.]+) ([0-9:]+)$")


def worded_time(moment: datetime) -> str:
    """For a sentence. It is to the second, so that History takes it back as the same moment."""
    return f"{timezone.localtime(moment):%Y-%m-%d %H:%M:%S %Z}"


def as_iso(text: str) -> str:
    """Mends a time whose `+` an address has turned into a space, or that `worded_time` gave in UTC."""
    return _OFFSET_AFTER_A_SPACE.sub(r"\1+\2", text.strip().replace(" UTC", "Z"))


class ReaderZoneMiddleware:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        # Django looks the zone up for each time on a page, and is much slower when none has been set.
        timezone.activate(timezone.get_default_timezone())
        try:
            return self.get_response(request)
        finally:
            timezone.deactivate()

    def process_view(self, request: HttpRequest, *view_and_arguments: Any) -> None:
        # The API and the admin have namespaces, and stay in UTC.
        if request.resolver_match and request.resolver_match.namespace:
            return
        zone = request.COOKIES.get(COOKIE)
        if zone and zone in _known_zones():
            timezone.activate(zone)
