"""Signing in with a password or a printed link, and choosing a password."""

import logging
import time
from typing import Any

from axes.utils import reset as forget_failures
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
from django.utils.translation import gettext_lazy
from django.views.decorators.debug import sensitive_post_parameters

from conditioning_admin.access import Request
from conditioning_admin.front_door import client_address
from conditioning_admin.models.access import Identity
from conditioning_admin.models.accounts import SignInLink
from conditioning_admin.views.pages import page_with_form
from conditioning_admin.views.problems import problem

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
    # Not the name: people type their password there by mistake.
    logger.warning("Too many wrong passwords from %s", client_address(request))
    seconds = settings.AXES_COOLOFF_TIME.seconds
    explanation = _("Try again in %d minutes, or ask the operator for a sign-in link.") % (seconds // 60)
    response = problem(request, 429, _("Too many wrong passwords"), explanation)
    response["Retry-After"] = str(seconds)
    return response


@login_not_required
@page_with_form
def sign_in_link(request: HttpRequest, token: str) -> HttpResponse:
    """Only the button spends the link, so that a chat's preview of it cannot."""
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
    if Identity.objects.filter(account=account, signs_in=True).exists():
        raise PermissionDenied(_("You sign in with Discord, so this account has no password."))
    # A link is how someone who forgot their password gets back in.
    came_by_link = time.time() - request.session.get(_LINK_USED_AT, 0) < SignInLink.LIFETIME.seconds
    form_class = PasswordChangeForm if account.has_usable_password() and not came_by_link else SetPasswordForm
    form = form_class(account, request.POST if request.method == "POST" else None)
    if not form.is_valid():
        return render(request, "accounts/password.html", {"form": form}, status=422 if form.errors else 200)
    form.save()
    auth.update_session_auth_hash(request, account)
    request.session.pop(_LINK_USED_AT, None)
    SignInLink.objects.filter(account=account).delete()
    forget_failures(username=account.username)
    messages.success(request, _("Your password is saved, and your other devices are signed out."))
    return redirect("servers")
