"""The activity log of every server."""

from django.contrib import admin

from conditioning_admin.admin.bases import ReadOnlyAdmin
from conditioning_admin.admin.site import site
from conditioning_admin.models.changes import Change

_LISTED = ("id", "created_at", "server_named", "author_name", "source", "summary")


@admin.register(Change, site=site)
class ChangeAdmin(ReadOnlyAdmin):
    """Without the entries: only the activity log checks whether their text may still be shown."""

    list_display = _LISTED
    fields = [*_LISTED, "kind", "before", "after", "planned", "skipped", "finished_at", "stopped_at"]
    list_filter = ["kind", "source", "created_at"]
    search_fields = ["server_disc_id", "author_name", "summary"]
