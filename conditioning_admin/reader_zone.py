"""Shows and reads times in the zone of the reader's browser, which `zone.js` puts in a cookie."""

from collections.abc import Callable
from functools import cache
from typing import Any
from zoneinfo import available_timezones

from django.http import HttpRequest, HttpResponse
from django.utils import timezone

COOKIE = "conditioning_admin_zone"

_known_zones = cache(available_timezones)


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
