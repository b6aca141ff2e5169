"""Browsers share cookies between the ports of a host, so ours must not have Django's usual names."""

from django.conf import global_settings, settings
from django.contrib.messages.storage import cookie, fallback, session
from django.contrib.sessions import middleware
from django.http import HttpRequest, HttpResponse


class SessionMiddleware(middleware.SessionMiddleware):
    """Also accepts a sign-in from release 1.0, under Django's name, and moves it to ours.

    That cookie is never changed or deleted, since it may be another app's.
    """

    def process_request(self, request: HttpRequest) -> None:
        super().process_request(request)
        if old_key := _old_session_key(request):
            request.session = self.SessionStore(old_key)

    def process_response(self, request: HttpRequest, response: HttpResponse) -> HttpResponse:
        # Loading a session forgets a key that is not in our database.
        if _old_session_key(request) and request.session.accessed and request.session.session_key:
            request.session.modified = True
        return super().process_response(request, response)


def _old_session_key(request: HttpRequest) -> str | None:
    if settings.SESSION_COOKIE_NAME in request.COOKIES:
        return None
    return request.COOKIES.get(global_settings.SESSION_COOKIE_NAME)


class _MessageCookie(cookie.CookieStorage):
    cookie_name = "conditioning_admin_messages"


class MessageStorage(fallback.FallbackStorage):
    storage_classes = (_MessageCookie, session.SessionStorage)
