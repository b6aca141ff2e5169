"""The reader's language, and the time zone of their browser, which `zone.js` puts in a cookie."""

import re
from datetime import timedelta
from functools import cache
from typing import Any
from zoneinfo import available_timezones

from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.utils import timezone, translation
from django.utils.cache import patch_vary_headers
from django.utils.http import url_has_allowed_host_and_scheme

from conditioning_admin.pages.responses import Middleware, set_cookie

COOKIE = "conditioning_admin_zone"
_known_zones = cache(available_timezones)
_OFFSET_AFTER_A_SPACE = re.compile(r"(:[0-9.]+) ([0-9:]+)$")
_LANGUAGE_KEPT_FOR = timedelta(days=365)


class ReaderLanguageMiddleware(Middleware):
    """Unlike Django's LocaleMiddleware, it keeps the API in English, and leaves no language on the thread."""

    def __call__(self, request: HttpRequest) -> HttpResponse:
        if request.path.startswith("/api/") and request.path != "/api/v1/docs":
            with translation.override(settings.LANGUAGE_CODE):
                return self.get_response(request)

        language = translation.get_language_from_request(request)
        with translation.override(language):
            response = self.get_response(request)
        patch_vary_headers(response, ["Accept-Language", "Cookie"])
        if response.get("Content-Type", "").startswith("text/html"):
            response["Content-Language"] = language
        return response


class ReaderZoneMiddleware(Middleware):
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


@login_not_required
def choose_language(request: HttpRequest) -> HttpResponse:
    """Anything but one of our languages means "follow the browser"."""
    # The referrer has the filters that were set since the menu was drawn.
    page = request.POST.get("next") or request.headers.get("Referer", "")
    if not url_has_allowed_host_and_scheme(page, request.get_host()) or not page.isprintable():
        page = "/"
    response = HttpResponseRedirect(page)

    language = request.POST.get("language", "")
    if language in dict(settings.LANGUAGES):
        set_cookie(response, settings.LANGUAGE_COOKIE_NAME, language, _LANGUAGE_KEPT_FOR)
    else:
        response.delete_cookie(settings.LANGUAGE_COOKIE_NAME, samesite="Lax")
    return response


def as_iso(text: str) -> str:
    """Mends a time whose `+` an address has turned into a space, or that `worded_time` gave in UTC."""
    return _OFFSET_AFTER_A_SPACE.sub(r"\1+\2", text.strip().replace(" UTC", "Z"))
