from typing import Any

from django.contrib import admin
from django.http import HttpRequest

from conditioning_admin.admin.bases import ModelAdmin
from conditioning_admin.admin.site import site
from conditioning_admin.models.changes import Change

_LISTED = ("id", "created_at", "server_disc_id", "author_name", "source", "summary")


@admin.register(Change, site=site)
class ChangeAdmin(ModelAdmin):
    """Without the entries: only the activity log checks whether their text may still be shown."""

    list_display = _LISTED
    fields = [*_LISTED, "kind", "before", "after", "planned", "skipped", "finished_at", "stopped_at"]
    list_filter = ["kind", "source", "created_at"]
    search_fields = ["server_disc_id", "author_name", "summary"]

    def has_add_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    has_change_permission = has_delete_permission = has_add_permission
