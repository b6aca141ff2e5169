"""What every page's request passes through: the sign-in check, and the failures that we can explain."""

import logging
from typing import Any, cast

from django.contrib import auth, messages
from django.contrib.auth.middleware import LoginRequiredMiddleware
from django.contrib.auth.views import redirect_to_login
from django.contrib.messages.storage import cookie, fallback, session
from django.http import HttpRequest, HttpResponse
from django.utils.cache import patch_vary_headers
from django.utils.deprecation import MiddlewareMixin
from django.utils.functional import SimpleLazyObject
from django.utils.translation import gettext as _
from django_htmx.http import HttpResponseClientRedirect

from conditioning_admin import errors
from conditioning_admin.ledger.book import PartlyDone
from conditioning_admin.pages.responses import problem, redirect_back, with_unknown_outcome
from conditioning_admin.permissions.access import Request
from conditioning_admin.permissions.authors import Author

logger = logging.getLogger(__name__)


class _MessageCookie(cookie.CookieStorage):
    cookie_name = "conditioning_admin_messages"


class MessageStorage(fallback.FallbackStorage):
    storage_classes = (_MessageCookie, session.SessionStorage)


def to_sign_in(request: Any) -> HttpResponse:
    """Sends the browser to the sign-in page. Given a plain redirect, htmx would swap that into a panel."""
    if request.htmx:
        return HttpResponseClientRedirect(redirect_to_login(request.htmx.current_url_abs_path or "/").url)
    return redirect_to_login(request.get_full_path() if request.method == "GET" else "/")


class SignInRequiredMiddleware(LoginRequiredMiddleware):
    def handle_no_permission(self, request: HttpRequest, view_func: Any) -> Any:
        return to_sign_in(request)


class PageMiddleware(MiddlewareMixin):
    """Names a request's author, keeps pages out of caches, and explains the failures that we expect."""

    def process_request(self, request: Any) -> None:
        request.author = SimpleLazyObject(lambda: Author.of(request.user))

    def process_response(self, request: HttpRequest, response: HttpResponse) -> HttpResponse:
        patch_vary_headers(response, ["HX-Request", "HX-Target"])
        response.headers.setdefault("Cache-Control", "no-store")
        return response

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if isinstance(error, errors.SignInAgain):
            auth.logout(request)
            messages.info(request, _("Your Discord sign-in has ended. Sign in again to go on."))
            return to_sign_in(request)
        if isinstance(error, errors.DiscordUnavailable):
            return problem(request, error.status, _("Discord is unavailable"), str(error))
        if isinstance(error, PartlyDone) and hasattr(request, "server_access"):
            # Back to a fresh page, since the one that is open lists rows that have gone.
            return redirect_back(cast(Request, request), str(error), error.change, level=messages.WARNING)
        if isinstance(error, PartlyDone):
            return problem(request, error.status, _("That stopped part-way"), str(error))
        if isinstance(error, errors.Refused):
            return problem(request, error.status, _("That was not done"), str(error))
        if isinstance(error, errors.BotDatabaseError):
            logger.error("The bot's database failed: %s", errors.first_line(error))
            if isinstance(error, errors.BotSchemaError):
                return _try_later(request, _("The bot's database is not as expected"), str(error.advice))
            explanation = _("It may be restarting, or locked for an upgrade. Try again in a moment.")
            return _try_later(request, _("The bot's database is not answering"), explanation)
        if getattr(error.__cause__, "sqlite_errorname", "").startswith("SQLITE_BUSY"):
            explanation = _("Something else is writing to it. Try again in a moment.")
            return _try_later(request, _("The dashboard's own database is busy"), explanation)
        return None


def _try_later(request: HttpRequest, title: str, explanation: str) -> HttpResponse:
    response = problem(request, 503, title, with_unknown_outcome(request, explanation))
    response["Retry-After"] = "10"
    return response
