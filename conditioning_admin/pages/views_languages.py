"""The language menu's choice, which a cookie remembers."""

from datetime import timedelta

from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.http import require_POST

_REMEMBERED_FOR = timedelta(days=365)


@login_not_required
@require_POST
def choose_language(request: HttpRequest) -> HttpResponse:
    """Anything but one of our languages means "follow the browser"."""
    # The referrer has the filters that were set since the menu was drawn.
    page = request.POST.get("next") or request.headers.get("Referer", "")
    if not url_has_allowed_host_and_scheme(page, request.get_host()) or not page.isprintable():
        page = "/"
    response = HttpResponseRedirect(page)

    language = request.POST.get("language", "")
    if language in dict(settings.LANGUAGES):
        response.set_cookie(
            settings.LANGUAGE_COOKIE_NAME,
            language,
            max_age=_REMEMBERED_FOR,
            secure=settings.SESSION_COOKIE_SECURE,
            httponly=True,
            samesite="Lax",
        )
    else:
        response.delete_cookie(settings.LANGUAGE_COOKIE_NAME, samesite="Lax")
    return response
