"""The activity log of every server."""

from django.contrib import admin
from django.utils.translation import gettext_lazy as _

from conditioning_admin.admin.bases import ReadOnlyAdmin, as_text
from conditioning_admin.admin.site import site
from conditioning_admin.ledger.log_lines import worded_name
from conditioning_admin.ledger.models import Change

_LISTED = ("id", "created_at", "server_named", "author", "source", "what")


@admin.register(Change, site=site)
class ChangeAdmin(ReadOnlyAdmin):
    """Shows changes but not their rows, since only the activity log checks what may still be shown."""

    list_display = _LISTED
    fields = [*_LISTED, "kind", "before", "after", "planned", "skipped", "finished_at", "stopped_at"]
    list_filter = ["kind", "source", "created_at"]
    search_fields = ["server_disc_id", "author_name", "summary"]

    @admin.display(description=_("author"), ordering="author_name")
    def author(self, change: Change) -> str:
        return as_text(worded_name(change.author_name))

    @admin.display(description=_("summary"))
    def what(self, change: Change) -> str:
        return as_text(change.text)
