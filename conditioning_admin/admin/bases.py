"""What the admin's pages share."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from django import forms
from django.conf import settings
from django.contrib import admin
from django.contrib.admin.widgets import AdminTextInputWidget
from django.db import models
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils.html import format_html
from django.utils.safestring import SafeString
from django.utils.translation import gettext_lazy as _

from conditioning_admin.admin import names
from conditioning_admin.admin.choosing import FINDERS, ChoiceByName, chooser_for
from conditioning_admin.pages.labels import spelled_out
from conditioning_admin.prompt.text import is_storable

if TYPE_CHECKING:
    ModelAdmin = admin.ModelAdmin[Any]
    ModelForm = forms.ModelForm[Any]
else:
    ModelAdmin = admin.ModelAdmin
    ModelForm = forms.ModelForm


def as_text(text: str | None) -> SafeString:
    """Someone's words, with hidden characters spelled out and their direction kept from the rest."""
    return format_html("<bdi>{}</bdi>", spelled_out(text or ""))


class NamingAdmin(ModelAdmin):
    """Shows, searches and chooses servers, members and personas by name."""

    def server_id_of(self, obj: Any) -> str | None:
        """The Discord id of the object's server, for a table whose objects have one."""
        return getattr(obj, "server_disc_id", None)

    def add_names(self, objs: Sequence[Any]) -> None:
        """Puts on the objects of one page the names that its columns show, so that no row needs a query."""
        server_ids = []
        for obj in objs:
            if server_id := self.server_id_of(obj):
                server_ids.append(server_id)
        server_names = names.server_names(server_ids)
        for obj in objs:
            obj.server_name = server_names.get(self.server_id_of(obj) or "")

    @admin.display(description=_("server"))
    def server_named(self, obj: Any) -> str:
        return as_text(obj.server_name)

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
        return Q(server_disc_id__in=names.server_ids_named(term, "icontains"))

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

    def formfield_for_foreignkey(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        if db_field.related_model in FINDERS:
            kwargs.update(form_class=ChoiceByName, widget=chooser_for(db_field, self.admin_site))
        return super().formfield_for_foreignkey(db_field, request, **kwargs)

    def formfield_for_dbfield(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        if isinstance(db_field, models.ForeignKey):
            # Without Django's buttons beside the menu, which add, edit and delete what is chosen.
            return self.formfield_for_foreignkey(db_field, request, **kwargs)
        return super().formfield_for_dbfield(db_field, request, **kwargs)


class ReadOnlyAdmin(NamingAdmin):
    """Has no forms. Whatever it changes, it changes by actions that call the services."""

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False


class BotTableAdmin(NamingAdmin):
    formfield_overrides = {models.TextField: {"widget": AdminTextInputWidget}}
    ordering = ["-pk"]
    show_full_result_count = False
    show_facets = admin.ShowFacets.NEVER

    def is_writable(self) -> bool:
        return not settings.READ_ONLY

    def has_add_permission(self, request: HttpRequest) -> bool:
        return self.is_writable()

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.is_writable()

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.is_writable()

    def delete_model(self, request: HttpRequest, obj: Any) -> None:
        self.delete_queryset(request, self.get_queryset(request).filter(pk=obj.pk))

    # Django's own history is never erased, so members' words and ids stay out of it.

    def log_addition(self, *args: Any, **kwargs: Any) -> Any:
        return None

    def log_change(self, *args: Any, **kwargs: Any) -> Any:
        return None

    def log_deletions(self, *args: Any, **kwargs: Any) -> Any:
        return None


class RecordedAdmin(BotTableAdmin):
    """For a table whose writes are recorded as changes.

    A change runs its own transactions, so these views skip the one that Django's would open around it.
    """

    def changeform_view(
        self,
        request: HttpRequest,
        object_id: str | None = None,
        form_url: str = "",
        extra_context: Any = None,
    ) -> HttpResponse:
        return self._changeform_view(request, object_id, form_url, extra_context)  # type: ignore[attr-defined,no-any-return]

    def delete_view(self, request: HttpRequest, object_id: str, extra_context: Any = None) -> HttpResponse:
        return self._delete_view(request, object_id, extra_context)  # type: ignore[attr-defined,no-any-return]
