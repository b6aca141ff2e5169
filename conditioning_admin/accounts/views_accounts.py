"""Signing in with a password or a printed link, and choosing a password."""

import logging
import time
from typing import Any

from django.conf import settings
from django.contrib import auth, messages
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.forms import AuthenticationForm, PasswordChangeForm, SetPasswordForm
from django.contrib.auth.models import User
from django.contrib.auth.views import LoginView
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy, ngettext
from django.views.decorators.debug import sensitive_post_parameters

from conditioning_admin.accounts.services import note_new_password, signs_in_with_discord
from conditioning_admin.pages.responses import page_with_form
from conditioning_admin.pages.views_problems import problem
from conditioning_admin.permissions.access import Request
from conditioning_admin.permissions.models_accounts import SignInLink
from conditioning_admin.web.front_door import client_address

logger = logging.getLogger(__name__)

_LINK_USED_AT = "link_used_at"


class SignInForm(AuthenticationForm):
    error_messages = {
        **AuthenticationForm.error_messages,
        "invalid_login": gettext_lazy("That name and password do not match. Capital letters matter in both."),
    }


sign_in = LoginView.as_view(template_name="accounts/sign_in.html", authentication_form=SignInForm)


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
@page_with_form
def sign_in_link(request: HttpRequest, token: str) -> HttpResponse:
    """Signs in with a one-time link. Only a post spends it, so that a chat's preview of the link cannot."""
    link = SignInLink.find(token, account__is_active=True)
    if link is None or (request.method == "POST" and not link.spend()):
        return render(request, "accounts/dead_link.html", status=410)
    if request.method != "POST":
        return render(request, "accounts/link.html", {"account": link.account})
    start_session(request, link.account)
    request.session[_LINK_USED_AT] = time.time()
    logger.info("Account %s signed in with a link", link.account_id)
    return redirect("servers")


@sensitive_post_parameters()
@page_with_form
def password(request: Request) -> HttpResponse:
    account = request.user
    if signs_in_with_discord(account):
        raise PermissionDenied(_("You sign in with Discord, so this account has no password."))
    form_class = _password_form_class(request)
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


def _password_form_class(request: Request) -> "type[SetPasswordForm[User]]":
    """The old password is not asked of someone who has none, or who has just used a link to get back in."""
    seconds_since_link = time.time() - request.session.get(_LINK_USED_AT, 0)
    if seconds_since_link < SignInLink.LIFETIME.seconds or not request.user.has_usable_password():
        return SetPasswordForm
    return PasswordChangeForm
