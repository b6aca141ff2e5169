"""Gives a form that is posted twice the response that its first post got.

Without JavaScript, a double click posts twice and the browser drops the first response. That is harmless for
most forms. For those in `_ROUTES`, that response holds a new session or a secret that is shown only once.
"""

import base64
import json
import time
from contextlib import suppress
from datetime import timedelta
from typing import Any

from cryptography.fernet import Fernet
from django import db
from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.utils.crypto import salted_hmac
from django.utils.deprecation import MiddlewareMixin

from conditioning_admin.web.models import KeptAnswer

_ROUTES = {"sign_in_link", "invitation", "invite", "api_keys", "instance_keys", "connect"}
_KEPT_FOR = timedelta(seconds=5)
_PAUSE_SECONDS = 0.05


class DoublePostMiddleware(MiddlewareMixin):
    """Replays a response. It goes before the session and CSRF middleware, to replay their cookies too."""

    def process_response(self, request: HttpRequest, response: HttpResponse) -> HttpResponse:
        if post := getattr(request, "first_post", None):
            # The view's work is done, and its response must get through whether or not it can be kept.
            with suppress(db.Error):
                post.keep(response)
        return response

    def process_view(self, request: Any, *view: object) -> HttpResponse | None:
        if request.method != "POST" or request.resolver_match.view_name not in _ROUTES:
            return None
        # The token differs each time that a form is drawn, so only a repeat of one press has the same fields.
        if "csrfmiddlewaretoken" not in request.POST or "text/html" not in request.headers.get("Accept", ""):
            return None
        post = _Post(request)
        if post.claim():
            request.first_post = post
            return None
        return post.wait_for_first_response()


class _Post:
    """One post of one form. Only a post of the same fields can find its response, or decrypt it."""

    def __init__(self, request: HttpRequest) -> None:
        self.browser = request.COOKIES.get(settings.CSRF_COOKIE_NAME, "")
        identity = json.dumps([request.path, list(request.POST.lists())])
        self.digest = salted_hmac("double post digest", identity, algorithm="sha256").hexdigest()
        key = salted_hmac("double post key", identity, algorithm="sha256").digest()
        self.cipher = Fernet(base64.urlsafe_b64encode(key))

    def claim(self) -> bool:
        """True for the first of several equal posts, in whichever process each arrives."""
        KeptAnswer.objects.filter(created_at__lt=timezone.now() - _KEPT_FOR).delete()
        _answer, is_first = KeptAnswer.objects.get_or_create(digest=self.digest)
        return is_first

    def keep(self, response: HttpResponse) -> None:
        browsers = [self.browser]
        # Signing in replaces this cookie, and a browser can take the new one before it drops the response.
        if renewed := response.cookies.get(settings.CSRF_COOKIE_NAME):
            browsers.append(renewed.value)
        parts = {
            "browsers": browsers,
            "status": response.status_code,
            "headers": dict(response.headers),
            "cookies": [cookie.OutputString() for cookie in response.cookies.values()],
            "content": response.text,
        }
        encrypted = self.cipher.encrypt(json.dumps(parts).encode()).decode()
        KeptAnswer.objects.filter(digest=self.digest).update(encrypted_response=encrypted)

    def wait_for_first_response(self) -> HttpResponse | None:
        """None if it is late, or was another browser's. The view then answers this post like any other."""
        answers = KeptAnswer.objects.filter(digest=self.digest).exclude(encrypted_response="")
        deadline = time.monotonic() + _KEPT_FOR.total_seconds()
        while (answer := answers.first()) is None:
            if time.monotonic() > deadline:
                return None
            time.sleep(_PAUSE_SECONDS)
        parts = json.loads(self.cipher.decrypt(answer.encrypted_response))
        if not self.browser or self.browser not in parts["browsers"]:
            return None
        response = HttpResponse(parts["content"], status=parts["status"], headers=parts["headers"])
        for cookie in parts["cookies"]:
            response.cookies.load(cookie)
        return response
