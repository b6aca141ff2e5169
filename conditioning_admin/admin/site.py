"""The admin site, and what its pages share. It is for operators, and uses the dashboard's own sign-in."""

from collections.abc import Sequence
from operator import attrgetter
from typing import TYPE_CHECKING, Any, cast

from django import forms
from django.conf import settings
from django.contrib import admin
from django.contrib.admin.widgets import AdminTextInputWidget
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.models import User
from django.db import models
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils.decorators import method_decorator
from django.utils.html import format_html
from django.utils.safestring import SafeString
from django.utils.translation import gettext_lazy as _

from conditioning_admin.accounts import sign_in_views
from conditioning_admin.admin import names
from conditioning_admin.pages.labels import spelled_out
from conditioning_admin.permissions import access
from conditioning_admin.permissions.authors import Author
from conditioning_admin.permissions.models import Source
from conditioning_admin.prompt.text import is_storable

if TYPE_CHECKING:
    ModelAdmin = admin.ModelAdmin[Any]
    ModelForm = forms.ModelForm[Any]
else:
    ModelAdmin = admin.ModelAdmin
    ModelForm = forms.ModelForm


class OperatorSite(admin.AdminSite):
    site_header = site_title = "Conditioning Admin"
    index_title = _("Tables")
    enable_nav_sidebar = False

    def has_permission(self, request: HttpRequest) -> bool:
        """False sends a visitor to sign in. Anyone else who is no operator is refused."""
        if request.user.is_authenticated:
            access.require_operator(cast(access.Request, request))
        return request.user.is_authenticated

    @method_decorator(login_not_required)
    def login(self, request: HttpRequest, extra_context: dict[str, Any] | None = None) -> HttpResponse:
        return cast(HttpResponse, sign_in_views.sign_in(request))

    def password_change(self, request: HttpRequest, extra_context: dict[str, Any] | None = None) -> Any:
        # Django's page always asks for the old password, and the first operator has none.
        return sign_in_views.password(cast(access.Request, request))

    def autocomplete_view(self, request: HttpRequest) -> Any:
        return names.SuggestionsView.as_view(admin_site=self)(request)


site = OperatorSite()


def author_of(request: HttpRequest) -> Author:
    return Author.of(cast(User, request.user), Source.ADMIN)


def as_text(text: str | None) -> SafeString:
    """Someone's words, with hidden characters spelled out and their direction kept from the rest."""
    return format_html("<bdi>{}</bdi>", spelled_out(text or ""))


class NamingAdmin(ModelAdmin):
    """Shows, searches and chooses servers, members and personas by name. It is read-only by default."""

    server_id_path = "server_disc_id"
    """The lookup that leads from an object to the Discord id of its server."""
    field_options: dict[str, dict[str, Any]] = {}
    """By name, more arguments for a form's field."""

    def is_writable(self) -> bool:
        return False

    def has_add_permission(self, request: HttpRequest) -> bool:
        return self.is_writable() and super().has_add_permission(request)

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.is_writable() and super().has_change_permission(request, obj)

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.is_writable() and super().has_delete_permission(request, obj)

    def add_names(self, objs: Sequence[Any]) -> None:
        """Puts on the objects of one page the names that its columns show, so that no row needs a query."""
        server_id_of = attrgetter(self.server_id_path.replace("__", "."))
        server_names = names.server_names(server_id_of(obj) for obj in objs)
        for obj in objs:
            obj.server_name = server_names[server_id_of(obj)]

    @admin.display(description=_("server"))
    def server_named(self, obj: Any) -> str:
        return as_text(obj.server_name)

    @admin.display(description=_("persona"))
    def read_by(self, obj: Any) -> str:
        return as_text(obj.lineage_name)

    @admin.display(description=_("given by"))
    def actor(self, obj: Any) -> str:
        return as_text(obj.actor_name)

    def get_changelist_instance(self, request: HttpRequest) -> Any:
        changelist = super().get_changelist_instance(request)
        self.add_names(list(changelist.result_list))
        return changelist

    def get_object(self, request: HttpRequest, object_id: str, from_field: str | None = None) -> Any:
        obj = super().get_object(request, object_id, from_field)
        if obj is not None:
            self.add_names([obj])
        return obj

    def matching_by_name(self, term: str) -> Q:
        """What a search finds besides the matches in `search_fields`. By default, a server's name."""
        return Q(**{f"{self.server_id_path}__in": names.server_ids_named(term, "icontains")})

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[Any], search_term: str
    ) -> tuple[QuerySet[Any], bool]:
        term = search_term.strip()
        if not term:
            return queryset, False
        if not is_storable(term):
            return queryset.none(), False
        return self.search(request, queryset, term), False

    def search(self, request: HttpRequest, queryset: QuerySet[Any], term: str) -> QuerySet[Any]:
        by_fields, _may_repeat = super().get_search_results(request, queryset, term)
        return by_fields | queryset.filter(self.matching_by_name(term))

    def formfield_for_dbfield(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        kwargs.update(self.field_options.get(db_field.name, {}))
        if db_field.related_model not in names.FINDERS:
            return super().formfield_for_dbfield(db_field, request, **kwargs)
        # Without Django's buttons beside the menu, which add, edit and delete what is chosen.
        kwargs.update(form_class=names.ChoiceByName, widget=names.Chooser(db_field, self.admin_site))
        return self.formfield_for_foreignkey(db_field, request, **kwargs)


class BotTableAdmin(NamingAdmin):
    formfield_overrides = {models.TextField: {"widget": AdminTextInputWidget}}
    ordering = ["-pk"]
    show_full_result_count = False
    show_facets = admin.ShowFacets.NEVER

    def is_writable(self) -> bool:
        return not settings.READ_ONLY

    def delete_model(self, request: HttpRequest, obj: Any) -> None:
        self.delete_queryset(request, self.get_queryset(request).filter(pk=obj.pk))

    def _log_nothing(self, *args: Any, **kwargs: Any) -> Any:
        """Django's own history is never erased, so members' words and ids stay out of it."""

    log_addition = log_change = log_deletions = _log_nothing


class RecordedAdmin(BotTableAdmin):
    """For a table whose writes are recorded as changes.

    A change runs its own transactions, so these views skip the one that Django's would open around it.
    """

    def changeform_view(self, *args: Any, **kwargs: Any) -> HttpResponse:
        return self._changeform_view(*args, **kwargs)  # type: ignore[attr-defined,no-any-return]

    def delete_view(self, request: HttpRequest, object_id: str, extra_context: Any = None) -> HttpResponse:
        return self._delete_view(request, object_id, extra_context)  # type: ignore[attr-defined,no-any-return]
