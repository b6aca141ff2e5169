"""What the admin pages of the bot's tables share."""

from typing import TYPE_CHECKING, Any

from django import forms
from django.conf import settings
from django.contrib import admin
from django.contrib.admin.widgets import AdminTextInputWidget
from django.db import models
from django.http import HttpRequest, HttpResponse

if TYPE_CHECKING:
    ModelAdmin = admin.ModelAdmin[Any]
    ModelForm = forms.ModelForm[Any]
else:
    ModelAdmin, ModelForm = admin.ModelAdmin, forms.ModelForm


class BotTableAdmin(ModelAdmin):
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

    log_change = log_deletions = log_addition


class RecordedAdmin(BotTableAdmin):
    """Writes are changes, which run their own transactions. Django's views would open one around them."""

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
