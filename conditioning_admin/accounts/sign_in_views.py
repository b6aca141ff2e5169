"""Signing in with a password, a one-time link or Discord, and choosing a password."""

import ipaddress
import logging
import math
import secrets
import time
from typing import Any
from urllib.parse import urlencode, urlsplit

from django.conf import settings
from django.contrib import auth, messages
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.forms import PasswordChangeForm, SetPasswordForm
from django.contrib.auth.models import User
from django.contrib.auth.views import LoginView
from django.core.exceptions import PermissionDenied
from django.dispatch import receiver
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.crypto import constant_time_compare
from django.utils.http import url_has_allowed_host_and_scheme
from django.utils.translation import gettext as _
from django.utils.translation import ngettext
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_GET

from conditioning_admin.accounts.services import note_new_password, signs_in_with_discord
from conditioning_admin.discord.client import DiscordError, Unavailable
from conditioning_admin.discord.models import DiscordSignIn
from conditioning_admin.discord.oauth import ApplicationRejected, ScopeMissing, authorization_url
from conditioning_admin.pages.display import REMIND_OF_PASSWORD
from conditioning_admin.pages.responses import client_address, problem, public_url
from conditioning_admin.permissions import discord
from conditioning_admin.permissions.access import DISCORD_SIGN_IN, Request
from conditioning_admin.permissions.models import SignInLink

logger = logging.getLogger(__name__)

_ATTEMPT_SECONDS = 600
# Keys of the session.
_ATTEMPT = "discord_attempt"
_ASK_AGAIN = "discord_ask_again"
_LINK_USED_AT = "link_used_at"


class SignIn(LoginView):
    template_name = "accounts/sign_in.html"

    def get_success_url(self) -> str:
        return _landing(super().get_success_url())


sign_in = SignIn.as_view()


def _landing(next_url: str) -> str:
    """With `start`, the list of servers leads straight on if it has only one."""
    return "/?start" if next_url == "/" else next_url


def start_session(request: HttpRequest, account: User) -> None:
    auth.login(request, account, backend="django.contrib.auth.backends.ModelBackend")


def locked_out(request: HttpRequest, *context: Any) -> HttpResponse:
    # The username is not logged, since people type their password there by mistake.
    logger.warning("Too many wrong passwords from %s", client_address(request))
    seconds = settings.AXES_COOLOFF_TIME.seconds
    minutes = seconds // 60
    explanation = ngettext(
        "Try again in %(minutes)d minute, or ask the operator for a sign-in link.",
        "Try again in %(minutes)d minutes, or ask the operator for a sign-in link.",
        minutes,
    ) % {"minutes": minutes}
    response = problem(request, 429, _("Too many wrong passwords"), explanation)
    response["Retry-After"] = str(seconds)
    return response


@login_not_required
def sign_in_link(request: HttpRequest, token: str) -> HttpResponse:
    """Signs in with a one-time link. Only a post spends it, so that a chat's preview of the link cannot."""
    link = SignInLink.find(token, account__is_active=True)
    if link is None or (request.method == "POST" and not link.spend()):
        return render(request, "accounts/dead_link.html", status=410)
    if request.method != "POST":
        return render(request, "accounts/link.html", {"account": link.account})
    start_session(request, link.account)
    request.session[_LINK_USED_AT] = time.time()
    request.session[REMIND_OF_PASSWORD] = not link.account.has_usable_password()
    logger.info("Account %s signed in with a link", link.account_id)
    return redirect(_landing("/"))


@sensitive_post_parameters()
def password(request: Request) -> HttpResponse:
    account = request.user
    if signs_in_with_discord(account):
        raise PermissionDenied(_("You sign in with Discord, so this account has no password."))
    # The old password is not asked of someone who has none, or who has just used a link to get back in.
    has_used_a_link = time.time() - request.session.get(_LINK_USED_AT, 0) < SignInLink.LIFETIME.seconds
    asks_for_old = account.has_usable_password() and not has_used_a_link
    form_class = PasswordChangeForm if asks_for_old else SetPasswordForm
    if request.method != "POST":
        return render(request, "accounts/password.html", {"form": form_class(account)})
    form = form_class(account, request.POST)
    if not form.is_valid():
        return render(request, "accounts/password.html", {"form": form}, status=422)
    form.save()
    note_new_password(account)
    auth.update_session_auth_hash(request, account)
    request.session.pop(_LINK_USED_AT, None)
    messages.success(request, _("Your password is saved, and your other devices are signed out."))
    return redirect("servers")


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
    return redirect(authorization_url(redirect_uri, state, ask_again=ask_again))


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
        sign_in = discord.sign_in(code, redirect_uri)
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
    return redirect(_landing(attempt["next"]))


@receiver(auth.user_logged_out)
def forget_token(request: HttpRequest, **signal: object) -> None:
    # The token is not revoked: Discord would end the person's sign-ins on every device.
    DiscordSignIn.objects.filter(pk=request.session.get(DISCORD_SIGN_IN, "")).delete()


def _redirect_uri(request: HttpRequest) -> str:
    if not discord.is_offered():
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
