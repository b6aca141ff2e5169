"""Sends someone to Discord to sign in, and receives them when they come back."""

import ipaddress
import logging
import math
import secrets
import time
from urllib.parse import urlencode, urlsplit

from django.conf import settings
from django.contrib import auth, messages
from django.contrib.auth.decorators import login_not_required
from django.dispatch import receiver
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.crypto import constant_time_compare
from django.utils.http import url_has_allowed_host_and_scheme
from django.utils.translation import gettext as _
from django.utils.translation import ngettext
from django.views.decorators.http import require_GET

from conditioning_admin.accounts.views_accounts import start_session
from conditioning_admin.discord.models import DiscordSignIn
from conditioning_admin.discord.oauth import ApplicationRejected, ScopeMissing
from conditioning_admin.discord.outcomes import DiscordError, Unavailable
from conditioning_admin.pages.responses import public_url
from conditioning_admin.permissions import discord_signing_in
from conditioning_admin.permissions.access import DISCORD_SIGN_IN

logger = logging.getLogger(__name__)

# Keys of the session.
_ATTEMPT = "discord_attempt"
_ASK_AGAIN = "discord_ask_again"

_ATTEMPT_SECONDS = 600


@login_not_required
@require_GET
def start(request: HttpRequest) -> HttpResponse:
    redirect_uri = _redirect_uri(request)
    next_url = request.GET.get("next", "")
    if not (next_url.startswith("/") and url_has_allowed_host_and_scheme(next_url, None)):
        next_url = "/"
    # Discord sends people back to BASE_URL, where the browser would not send this host's cookie.
    # It is done only once, since a proxy may give us another Host than the browser asked for.
    if _is_at_a_side_address(request) and "moved" not in request.GET:
        query = urlencode({"next": next_url, "moved": "1"})
        return redirect(f"{public_url(request, request.path)}?{query}")

    state = secrets.token_urlsafe()
    request.session[_ATTEMPT] = {"state": state, "next": next_url, "at": time.time()}
    ask_again = request.session.get(_ASK_AGAIN, False)
    return redirect(
        discord_signing_in.application(redirect_uri).authorization_url(state, ask_again=ask_again)
    )


def _is_at_a_side_address(request: HttpRequest) -> bool:
    """Whether this is `localhost` or an IP address, which we answer at whatever BASE_URL says."""
    host = urlsplit(f"//{request.get_host()}").hostname or ""
    if not settings.BASE_URL or host == urlsplit(settings.BASE_URL).hostname:
        return False
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost"
    return True


@login_not_required
@require_GET
def callback(request: HttpRequest) -> HttpResponse:
    redirect_uri = _redirect_uri(request)
    attempt = request.session.get(_ATTEMPT)
    if not attempt or not constant_time_compare(attempt["state"], request.GET.get("state", "")):
        explanation = _("That sign-in was used already, or began in another browser or at another address.")
        return _try_again(request, explanation)
    del request.session[_ATTEMPT]
    if time.time() - attempt["at"] > _ATTEMPT_SECONDS:
        return _try_again(request, _("That sign-in took too long. Try again."), attempt["next"])
    code = request.GET.get("code")
    if not code:
        request.session[_ASK_AGAIN] = True
        return _try_again(request, _("The sign-in was cancelled, and nothing was shared."), attempt["next"])
    try:
        sign_in = discord_signing_in.sign_in(code, redirect_uri)
    except DiscordError as error:
        logger.warning("A Discord sign-in failed: %s %s", type(error).__name__, error)
        request.session[_ASK_AGAIN] = True
        return _try_again(request, _explanation(error), attempt["next"])
    if not sign_in.account.is_active:
        sign_in.delete()
        return _try_again(request, _("The operator has disabled your account."))
    start_session(request, sign_in.account)
    request.session[DISCORD_SIGN_IN] = sign_in.pk
    request.session.set_expiry(sign_in.expires_at)
    return redirect(attempt["next"])


@receiver(auth.user_logged_out)
def forget_token(request: HttpRequest, **signal: object) -> None:
    # The token is not revoked: Discord would end the person's sign-ins on every device.
    DiscordSignIn.objects.filter(pk=request.session.get(DISCORD_SIGN_IN, "")).delete()


def _redirect_uri(request: HttpRequest) -> str:
    if not discord_signing_in.is_offered():
        raise Http404
    return public_url(request, reverse("discord_callback"))


def _explanation(error: DiscordError) -> str:
    if isinstance(error, Unavailable):
        seconds = math.ceil(error.wait)
        return ngettext(
            "Discord is unavailable. Try again in %(seconds)d second.",
            "Discord is unavailable. Try again in %(seconds)d seconds.",
            seconds,
        ) % {"seconds": seconds}
    if isinstance(error, ScopeMissing):
        return _("Discord did not share your list of servers, which we need to see which ones you manage.")
    if isinstance(error, ApplicationRejected):
        return _(
            "Discord rejected this dashboard. Its operator should check DISCORD_CLIENT_SECRET and its id."
        )
    return _("Discord did not accept that sign-in. Try again.")


def _try_again(request: HttpRequest, explanation: str, next_url: str = "/") -> HttpResponse:
    messages.error(request, explanation)
    return redirect(f"{reverse('sign_in')}?{urlencode({'next': next_url})}")
