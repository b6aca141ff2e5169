"""Accounts, their Discord identities, and their access to servers."""

from collections.abc import Sequence
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.contrib.auth import forms as auth_forms
from django.contrib.auth.admin import UserAdmin
from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied
from django.core.validators import RegexValidator
from django.db import transaction
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _

from conditioning_admin.accounts import services, sharing
from conditioning_admin.admin import names
from conditioning_admin.admin.site import ModelAdmin, ModelForm, NamingAdmin, as_text, author_of, site
from conditioning_admin.bot.models import Server
from conditioning_admin.ledger.log_lines import worded_name
from conditioning_admin.pages.labels import spelled_out
from conditioning_admin.permissions.models import Grant, Identity
from conditioning_admin.permissions.queries import grants_to, in_force

_validate_discord_id = RegexValidator(r"\A[0-9]{17,20}\Z", _("A Discord id has 17 to 20 digits."))
_WITH_A_DISCORD_ID = {"user_disc_id": {"validators": [_validate_discord_id]}}


def _server_choices() -> list[tuple[str, str]]:
    labels = names.server_labels(Server.objects.values_list("server_disc_id", flat=True))
    choices = [(server_id, spelled_out(label)) for server_id, label in labels.items()]
    return [("", "---------"), *sorted(choices, key=lambda choice: choice[1].casefold())]


@transaction.atomic
def _revoke(request: HttpRequest, grants: QuerySet[Grant]) -> None:
    for grant in grants.select_related("account"):
        sharing.revoke(grant, author_of(request))


class AccessAdmin(ModelAdmin):
    """For a table in which a change can take away someone's access, and so suspend what they set up."""

    def is_writable(self) -> bool:
        return True

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        if request.method == "GET" and any(waiting.is_suspended for waiting in sharing.unattended()):
            warning = _("Some grants, API keys or alerts are suspended. The list of servers says which.")
            messages.warning(request, format_html('<a href="{}">{}</a>', reverse("servers"), warning))
        return super().changelist_view(request, extra_context)

    def delete_model(self, request: HttpRequest, obj: Any) -> None:
        self.delete_queryset(request, self.model.objects.filter(pk=obj.pk))


@admin.register(Grant, site=site)
class GrantAdmin(AccessAdmin, NamingAdmin):
    field_options = _WITH_A_DISCORD_ID
    list_display = ["server_named", "holder", "role", "is_in_force", "created_at"]
    list_select_related = ["account"]
    list_filter = ["role"]
    search_fields = ["server_disc_id", "user_disc_id", "account__username", "account__first_name"]

    def add_names(self, objs: Sequence[Any]) -> None:
        super().add_names(objs)
        working = in_force(Grant.objects.filter(pk__in=[grant.pk for grant in objs]))
        for grant in objs:
            grant.is_suspended = grant not in working

    @admin.display(description=_("in force"), boolean=True)
    def is_in_force(self, grant: Grant) -> bool:
        return not grant.is_suspended

    @admin.display(description=_("holder"))
    def holder(self, grant: Grant) -> str:
        return as_text(worded_name(sharing.holder_of(grant)))

    def formfield_for_dbfield(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        if db_field.name == "server_disc_id":
            errors = {"invalid_choice": _("The bot has no server with this id.")}
            return forms.ChoiceField(label=_("Server"), choices=_server_choices, error_messages=errors)
        return super().formfield_for_dbfield(db_field, request, **kwargs)

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        # Moving a grant would hide a revocation from the log.
        return ["server_disc_id", "account", "user_disc_id"] if obj else []

    def save_model(self, request: HttpRequest, obj: Grant, form: ModelForm, change: bool) -> None:
        if not form.has_changed():
            return
        author = author_of(request)
        obj.sponsor, obj.sponsor_name = author.sponsor, author.name
        obj.save()
        sharing.record_grant(obj, author, old_role=form.initial["role"] if change else None)

    def delete_queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> None:
        _revoke(request, queryset)


@admin.register(Identity, site=site)
class IdentityAdmin(AccessAdmin, NamingAdmin):
    field_options = _WITH_A_DISCORD_ID
    list_display = ["account", "user_disc_id", "signs_in"]
    list_select_related = ["account"]
    list_filter = ["signs_in"]
    search_fields = ["user_disc_id", "account__username", "account__first_name"]

    def add_names(self, objs: Sequence[Any]) -> None:
        """An identity has no server to name."""

    def matching_by_name(self, term: str) -> Q:
        return Q(account__in=names.accounts_matching(term, "icontains"))

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        """An identity that signs in cannot be edited, since that would let someone else into its account."""
        return not (obj and obj.signs_in)


class NewAccountForm(auth_forms.AdminUserCreationForm):
    def clean_username(self) -> str:
        name: str = self.cleaned_data["username"]
        services.validate_name(name)
        return name


class AccountForm(auth_forms.UserChangeForm):  # type: ignore[type-arg]
    def clean_username(self) -> str:
        return self._checked_name("username")

    def clean_first_name(self) -> str:
        return self._checked_name("first_name")

    def _checked_name(self, field: str) -> str:
        name: str = self.cleaned_data[field]
        if field in self.changed_data:
            services.validate_name(name, self.instance)
        return name

    def clean(self) -> dict[str, Any]:
        super().clean()
        stays_an_operator = self.cleaned_data["is_superuser"] and self.cleaned_data["is_active"]
        if not stays_an_operator and not services.active_operators().exclude(pk=self.instance.pk).exists():
            self.add_error(None, _("This is the only operator. Make someone else an operator first."))
        return self.cleaned_data


class PasswordResetForm(auth_forms.AdminPasswordChangeForm):  # type: ignore[type-arg]
    def save(self, commit: bool = True) -> Any:
        account = super().save(commit)
        services.note_new_password(account)
        return account


@admin.register(User, site=site)
class AccountAdmin(AccessAdmin, UserAdmin):  # type: ignore[type-arg]
    form = AccountForm
    add_form = NewAccountForm
    change_password_form = PasswordResetForm
    fieldsets = [(None, {"fields": ["username", "password", "first_name", "is_active", "is_superuser"]})]
    filter_horizontal = []
    list_display = ["username", "first_name", "identity", "is_superuser", "is_active", "last_login"]
    list_select_related = ["identity"]
    list_filter = ["is_superuser", "is_active"]
    search_fields = ["username", "first_name", "identity__user_disc_id"]

    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> Any:
        if obj and services.signs_in_with_discord(obj):
            return [(None, {"fields": ["username", "first_name", "is_active", "is_superuser"]})]
        return super().get_fieldsets(request, obj)

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        if obj and services.signs_in_with_discord(obj):
            # Signing in sets both, and the username has colons, which Django's form would refuse.
            return ["username", "first_name"]
        return []

    def user_change_password(self, request: HttpRequest, id: str, form_url: str = "") -> Any:
        account = self.get_object(request, id)
        if account and services.signs_in_with_discord(account):
            raise PermissionDenied(_("This account signs in with Discord, so it has no password."))
        return super().user_change_password(request, id, form_url)

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        """Nobody deletes their own account, so an operator is always left."""
        return bool(obj != request.user)

    @transaction.atomic
    def delete_queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> None:
        for account in queryset:
            _revoke(request, grants_to(account))
        queryset.delete()
