"""The pages that give access to a server: grants, invitations and API keys."""

from urllib.parse import urlsplit

from django import forms
from django.conf import settings
from django.contrib import messages
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.forms import UserCreationForm
from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.debug import sensitive_post_parameters

from conditioning_admin.accounts import sharing as sharing_services
from conditioning_admin.accounts.services import active_operators, validate_name
from conditioning_admin.accounts.sharing import holder_of, keys_of, make_key, revoke_key
from conditioning_admin.accounts.sign_in_views import start_session
from conditioning_admin.alerts.models import Webhook
from conditioning_admin.discord.client import is_discord_id
from conditioning_admin.discord.models import ServerProfile
from conditioning_admin.errors import Invalid
from conditioning_admin.ledger.log_lines import worded_name
from conditioning_admin.pages import responses
from conditioning_admin.pages.forms import TextField, one_value
from conditioning_admin.pages.responses import redirect_back
from conditioning_admin.permissions import access
from conditioning_admin.permissions.access import Need, Request
from conditioning_admin.permissions.models import ALL_SERVERS, ApiKey, Grant, Invitation, Role
from conditioning_admin.permissions.queries import holders, in_force, open_invitations, with_state

_REVOKED_KEYS_SHOWN = 20
_ADOPTABLE: dict[str, type[Grant | ApiKey | Webhook]] = {"grant": Grant, "apikey": ApiKey, "webhook": Webhook}


class ShareForm(forms.Form):
    user_disc_id = forms.CharField()
    role = forms.ChoiceField(required=False, choices=[(role, role) for role in (Role.VIEWER, Role.MODERATOR)])

    def clean_user_disc_id(self) -> str:
        """Also takes a mention, such as `<@80351110224678912>`."""
        text: str = self.cleaned_data["user_disc_id"].removeprefix("<@").lstrip("!").removesuffix(">")
        if not is_discord_id(text):
            raise forms.ValidationError(_("A Discord id is a number of 17 to 20 digits, not a username."))
        return text


class NewAccountForm(UserCreationForm):  # type: ignore[type-arg]
    def clean_username(self) -> str:
        name: str = self.cleaned_data["username"]
        validate_name(name)
        return name


class KeyForm(forms.Form):
    name = TextField(required=False, max_length=100)
    access = forms.ChoiceField(required=False, choices=[("read", "read"), ("write", "write")])


def sharing(request: Request, server_id: str) -> HttpResponse:
    access.server(request, server_id, Need.MANAGE)
    if request.method != "POST":
        return _sharing_page(request, ShareForm())
    form = ShareForm(request.POST)
    if not form.is_valid():
        return _sharing_page(request, form, status=422)
    role = Role(form.cleaned_data["role"] or Role.VIEWER)
    if not sharing_services.share(server_id, form.cleaned_data["user_disc_id"], request.author, role):
        return redirect_back(request, _("They have access already."))
    if role is Role.MODERATOR:
        return redirect_back(request, _("They can now sign in with Discord and moderate this server."))
    return redirect_back(request, _("They can now sign in with Discord and look at this server."))


def _sharing_page(request: Request, form: ShareForm, status: int = 200) -> HttpResponse:
    server_id = request.server_access.discord_id
    context = {
        "form": form,
        "operators": active_operators().order_by("username"),
        "discord_managers": sharing_services.managers_in_discord(server_id),
        "holders": holders(Grant.objects.filter(server_disc_id=server_id)),
        "unattended": sharing_services.unattended(server_id),
        "invitations": open_invitations(server_id),
    }
    return render(request, "accounts/sharing.html", context, status=status)


def revoke(request: Request, server_id: str, grant_id: int) -> HttpResponse:
    access.server(request, server_id, Need.MANAGE)
    found = holders(Grant.objects.filter(server_disc_id=server_id, pk=grant_id))
    if not found:
        raise Http404
    [holder] = found
    sharing_services.revoke(holder.grant, request.author)
    name = holder.name or worded_name(holder_of(holder.grant))
    return redirect_back(request, _("%(name)s no longer has that access.") % {"name": name})


def adopt(request: Request, server_id: str = ALL_SERVERS) -> HttpResponse:
    access.server(request, server_id, Need.MANAGE)
    model = _ADOPTABLE.get(request.POST.get("kind", ""))
    if model is None:
        raise Invalid(_("“kind” must be grant, apikey or webhook."))
    item_id = responses.whole_number(request.POST.get("id", ""), "id")
    item = model.objects.filter(server_disc_id=server_id, pk=item_id).first()
    if item and sharing_services.adopt(item, request.author):
        return redirect_back(request, _("Adopted. It now lasts for as long as your own access does."))
    return redirect_back(request, _("That no longer needs adopting."), level=messages.INFO)


def invite(request: Request, server_id: str) -> HttpResponse:
    access.server(request, server_id, Need.MANAGE)
    access.require_operator(request)
    if request.method != "POST":
        return responses.page_with_secret(request, lambda token: _link_page(request, token))
    if request.POST.get("role") not in Role.values:
        raise Invalid(_("“role” must be viewer, moderator or manager."))
    role = Role(request.POST["role"])
    user_disc_id = request.POST.get("user_disc_id", "").strip()
    if user_disc_id and not is_discord_id(user_disc_id):
        raise Invalid(_("A Discord id is a number of 17 to 20 digits, not a username."))
    note = one_value(request.POST, "note", TextField(required=False, max_length=100))
    token = sharing_services.invite(server_id, role, request.author, user_disc_id, note)
    return responses.redirect_with_secret(request, token)


def _link_page(request: Request, token: str) -> HttpResponse:
    made = sharing_services.find(token)
    if made is None:
        return redirect("sharing", request.server_access.discord_id)
    link = responses.public_url(request, reverse("invitation", args=[token]))
    host = urlsplit(link).hostname or ""
    is_local = host in ("localhost", "::1") or host.startswith("127.")
    context = {"link": link, "invitation": made, "days": Invitation.LIFETIME.days, "is_local": is_local}
    return render(request, "accounts/invited.html", context)


def withdraw(request: Request, server_id: str, invitation_id: int) -> HttpResponse:
    access.check(request, server_id, Need.MANAGE)
    access.require_operator(request)
    found = Invitation.unexpired(server_disc_id=server_id, pk=invitation_id).first()
    if found is None:
        return redirect_back(request, _("That invitation was used or withdrawn already."))
    sharing_services.withdraw(found, request.author)
    return redirect_back(request, _("That invitation no longer works."))


@login_not_required
@sensitive_post_parameters()
def invitation(request: HttpRequest, token: str) -> HttpResponse:
    """A visitor makes a new account. Someone who is signed in adds the server to their own."""
    found = sharing_services.find(token)
    if found is None:
        return render(request, "accounts/dead_link.html", {"is_invitation": True}, status=410)
    account = request.user
    if request.method != "POST":
        return _invitation_page(request, found, None if account.is_authenticated else NewAccountForm())
    if isinstance(account, User):
        sharing_services.accept(found, lambda: account)
    else:
        form = NewAccountForm(request.POST)
        with transaction.atomic():
            if not form.is_valid():
                return _invitation_page(request, found, form, status=422)
            new_account = sharing_services.accept(found, form.save)
        start_session(request, new_account)
    return redirect("server", found.server_disc_id)


def _invitation_page(
    request: HttpRequest, found: Invitation, form: NewAccountForm | None, status: int = 200
) -> HttpResponse:
    context = {"form": form, "invitation": found, "server_name": ServerProfile.of(found.server_disc_id).name}
    return render(request, "accounts/invitation.html", context, status=status)


def api_keys(request: Request, server_id: str = ALL_SERVERS) -> HttpResponse:
    access.server(request, server_id, Need.MANAGE)
    if server_id == ALL_SERVERS:
        access.require_standalone()
    may_write = not settings.ATTACHED or request.server_access.is_operator
    keys = keys_of(server_id)
    for_all_servers = keys_of(ALL_SERVERS).filter(revoked_at=None)
    context = {
        "form": KeyForm(),
        "may_write": may_write,
        "keys": with_state(keys.filter(revoked_at=None)),
        "revoked": keys.exclude(revoked_at=None).order_by("-revoked_at")[:_REVOKED_KEYS_SHOWN],
        "api_url": request.build_absolute_uri(reverse("api:api-root")),
        "has_instance_keys": not settings.ATTACHED and bool(in_force(for_all_servers)),
    }
    if request.method != "POST":
        return responses.page_with_secret(
            request, lambda secret: render(request, "accounts/keys.html", context | {"secret": secret})
        )
    form = KeyForm(request.POST)
    if not form.is_valid():
        return render(request, "accounts/keys.html", context | {"form": form}, status=422)
    writes = form.cleaned_data["access"] == "write"
    if writes and not may_write:
        raise PermissionDenied(_("Only an operator can make a write key for an attached bot."))
    _key, secret = make_key(server_id, form.cleaned_data["name"], writes, request.author)
    return responses.redirect_with_secret(request, secret)


def revoke_api_key(request: Request, key_id: int, server_id: str = ALL_SERVERS) -> HttpResponse:
    if server_id == ALL_SERVERS:
        access.require_operator(request)
        access.require_standalone()
        page_url = reverse("instance_keys")
    else:
        access.check(request, server_id, Need.MANAGE)
        page_url = reverse("api_keys", args=[server_id])
    key = get_object_or_404(keys_of(server_id), pk=key_id)
    revoke_key(key, request.author)
    messages.success(request, _("The key %(key)s no longer works.") % {"key": key})
    return HttpResponseRedirect(page_url, status=303)
