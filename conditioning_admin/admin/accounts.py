"""Accounts, their Discord identities, and their access to servers."""

from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.auth.admin import UserAdmin
from django.contrib.auth.models import User
from django.core.validators import RegexValidator
from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from conditioning_admin.admin.bases import ModelAdmin, ModelForm
from conditioning_admin.admin.site import author_of, site
from conditioning_admin.models.access import Grant, Identity
from conditioning_admin.models.bot import Server
from conditioning_admin.services import sharing


class DiscordIdForm(ModelForm):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if field := self.fields.get("user_disc_id"):
            field.validators.append(
                RegexValidator(r"\A[0-9]{17,20}\Z", _("A Discord id has 17 to 20 digits."))
            )


class GrantForm(DiscordIdForm):
    def clean_server_disc_id(self) -> str:
        server_id: str = self.cleaned_data["server_disc_id"]
        if not Server.objects.filter(server_disc_id=server_id).exists():
            raise forms.ValidationError(_("The bot has no server with this id."))
        return server_id


@transaction.atomic
def _revoke(request: HttpRequest, grants: QuerySet[Grant]) -> None:
    for grant in grants.select_related("account"):
        sharing.revoke(grant, author_of(request))


@admin.register(Grant, site=site)
class GrantAdmin(ModelAdmin):
    form = GrantForm
    raw_id_fields = ["account"]
    list_display = ["server_disc_id", "account", "user_disc_id", "role", "created_at"]
    list_select_related = ["account"]
    list_filter = ["role"]
    search_fields = ["server_disc_id", "user_disc_id", "account__username"]

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        # Moving a grant would hide a revocation from the log.
        return ["server_disc_id", "account", "user_disc_id"] if obj else []

    def save_model(self, request: HttpRequest, obj: Grant, form: GrantForm, change: bool) -> None:
        obj.save()
        if form.has_changed():
            sharing.record_grant(obj, author_of(request), form.initial["role"] if change else None)

    def delete_model(self, request: HttpRequest, obj: Grant) -> None:
        sharing.revoke(obj, author_of(request))

    def delete_queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> None:
        _revoke(request, queryset)


@admin.register(Identity, site=site)
class IdentityAdmin(ModelAdmin):
    form = DiscordIdForm
    raw_id_fields = ["account"]
    list_display = ["account", "user_disc_id", "signs_in"]
    list_select_related = ["account"]
    list_filter = ["signs_in"]
    search_fields = ["user_disc_id", "account__username"]

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        """One that Discord has proved is a way to sign in, and stays with its account."""
        return not (obj and obj.signs_in)


@admin.register(User, site=site)
class AccountAdmin(UserAdmin):  # type: ignore[type-arg]
    fieldsets = [(None, {"fields": ["username", "password", "first_name", "is_active", "is_superuser"]})]
    filter_horizontal = []
    list_display = ["username", "first_name", "identity", "is_superuser", "is_active", "last_login"]
    list_select_related = ["identity"]
    list_filter = ["is_superuser", "is_active"]
    search_fields = ["username", "first_name", "identity__user_disc_id"]

    def delete_model(self, request: HttpRequest, obj: User) -> None:
        self.delete_queryset(request, User.objects.filter(pk=obj.pk))

    @transaction.atomic
    def delete_queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> None:
        _revoke(request, Grant.objects.filter(account__in=queryset))
        queryset.delete()
