from collections.abc import Iterable
from typing import Any

from django.conf import settings
from django.contrib import admin
from django.db.models import Q, QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from conditioning_admin.admin.bases import RecordedAdmin
from conditioning_admin.admin.row_form import RowForm, row_of
from conditioning_admin.admin.site import author_of, site
from conditioning_admin.errors import Refused
from conditioning_admin.log_lines import line
from conditioning_admin.models.bot import BotUser, ConditioningRow, Server
from conditioning_admin.models.bot_settings import UserPersonalization
from conditioning_admin.models.changes import Kind
from conditioning_admin.prompt.text import normalize
from conditioning_admin.queries.rows import ids_by_key, read_bare_rows
from conditioning_admin.services.changes.applying import apply_plan
from conditioning_admin.services.changes.plans import Edit, IfChanged, Plan
from conditioning_admin.services.pins import moves_for_pins
from conditioning_admin.services.pruning import removals
from conditioning_admin.templatetags.display import visible

_LISTED_FOR_DELETION = 100


class ActionFilter(admin.SimpleListFilter):
    """Django's own would read the whole table to find the choices."""

    title = _("action")
    parameter_name = "action"

    def lookups(self, request: HttpRequest, model_admin: Any) -> Iterable[tuple[str, str]]:
        return [(key, key) for key in settings.RULES.actions]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        return (
            queryset.filter(action_key=self.value()) if self.value() in settings.RULES.actions else queryset
        )


@admin.register(ConditioningRow, site=site)
class RowAdmin(RecordedAdmin):
    form = RowForm
    fields = [
        *("server", "persona_lineage_id", "conditioning_type", "action_key", "reason_text", "action_text"),
        *("user", "actor_persona", "count", "reason_normalized", "created_at", "updated_at", "version"),
    ]
    raw_id_fields = ["server", "user", "actor_persona"]
    list_display = ["__str__", "reason", "actor", "count", "server", "persona_lineage_id", "updated_at"]
    list_select_related = ["server", "user__personalization", "actor_persona"]
    list_filter = ["conditioning_type", ActionFilter, ("user", admin.EmptyFieldListFilter), "updated_at"]
    search_fields = ["reason_normalized"]

    @admin.display(description=_("reason"))
    def reason(self, row: ConditioningRow) -> str:
        return visible(row.reason_text)

    @admin.display(description=_("actor"))
    def actor(self, row: ConditioningRow) -> str:
        personalization = getattr(row.user, "personalization", None)
        return visible(getattr(personalization, "user_nickname", None) or str(row.user or row.actor_persona))

    def get_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        return [name for name in self.fields if name != "version" or self.is_writable()]

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        # A change belongs to one server.
        return ["reason_normalized", "created_at", "updated_at", *(["server"] if obj else [])]

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[Any], search_term: str
    ) -> tuple[QuerySet[Any], bool]:
        if not (term := search_term.strip()):
            return queryset, False
        # Ids are looked up first: a join in the condition would be made for every row.
        wanted = (
            Q(reason_normalized__contains=normalize(term))
            | Q(action_text__icontains=term)
            | Q(user__in=list(BotUser.objects.filter(user_disc_id=term)))
            | Q(user__in=UserPersonalization.objects.filter(user_nickname__iexact=term).values("user"))
            | Q(server__in=list(Server.objects.filter(server_disc_id=term)))
        )
        return queryset.filter(wanted), False

    def save_model(self, request: HttpRequest, obj: ConditioningRow, form: RowForm, change: bool) -> None:
        before, after = form.before, row_of(obj)
        if before == after:
            return
        if before and before.key != after.key:
            edits = [Edit(before, None), Edit(None, after)]
        else:
            edits = [Edit(before, after)]
        summary = line("edited_row" if before else "added_row")
        outcome = apply_plan(Plan(obj.server, Kind.EDIT, summary, edits), author_of(request))
        if not outcome.change:
            raise Refused(_("The bot no longer has this row's actor."))
        obj.pk = next(iter(ids_by_key(obj.server, [after.key])), obj.pk)

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        count = objs.count() if isinstance(objs, QuerySet) else len(objs)
        listed = [f"{row}: {row.reason_text}" for row in objs[:_LISTED_FOR_DELETION]]
        return listed, {self.opts.verbose_name_plural: count}, set(), []

    def delete_queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> None:
        for server in list(Server.objects.filter(pk__in=queryset.values("server_id"))):
            rows = read_bare_rows(queryset.filter(server=server))
            edits = moves_for_pins(server, rows) + removals(rows)
            summary = line("deleted_rows")
            apply_plan(Plan(server, Kind.PRUNE, summary, edits, IfChanged.FOLLOW), author_of(request))
