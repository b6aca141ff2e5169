"""Carries a new secret to the page that shows it, so that reloading that page does not make another.

It travels in a cookie that lasts for the redirect, and is stored nowhere on our side.
"""

from collections.abc import Callable

from django.conf import settings
from django.http import HttpResponse, HttpResponseRedirect

from conditioning_admin.permissions.access import Request

_COOKIE = "conditioning_admin_shown_once"
_SECONDS = 60


def redirect_with_secret(request: Request, secret: str) -> HttpResponse:
    """Answers a post with a redirect to its own address."""
    response = HttpResponseRedirect(request.path, status=303)
    response.set_signed_cookie(
        _COOKIE,
        secret,
        salt=_salt(request),
        max_age=_SECONDS,
        path=request.path,
        secure=settings.SESSION_COOKIE_SECURE,
        httponly=True,
        samesite="Strict",
    )
    return response


def page_with_secret(request: Request, page: Callable[[str], HttpResponse]) -> HttpResponse:
    """Calls `page` with the secret, which is empty on every load but the first."""
    secret = request.get_signed_cookie(_COOKIE, default="", salt=_salt(request), max_age=_SECONDS)
    response = page(secret or "")
    if secret:
        response.delete_cookie(_COOKIE, path=request.path)
    return response


def _salt(request: Request) -> str:
    return f"{request.user.pk} {request.path}"
