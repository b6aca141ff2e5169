"""The bot's conditioning rows. Every edit and deletion is a change, which is logged and can be undone."""

from collections.abc import Iterable, Sequence
from typing import Any

from django.conf import settings
from django.contrib import admin
from django.db.models import Q, QuerySet
from django.http import HttpRequest
from django.utils import timezone
from django.utils.formats import localize
from django.utils.translation import gettext_lazy as _

from conditioning_admin.admin import names
from conditioning_admin.admin.row_form import RowForm, row_of
from conditioning_admin.admin.site import RecordedAdmin, as_text, author_of, site
from conditioning_admin.bot.models import ConditioningRow, Server
from conditioning_admin.bot.personas import names_by_lineage
from conditioning_admin.bot.rows import IS_PINNED, Actor, ids_by_key, read_bare_rows, real_updated_at
from conditioning_admin.errors import Refused
from conditioning_admin.ledger.book import IfChanged, PartlyDone, Plan, removals
from conditioning_admin.ledger.log_lines import line
from conditioning_admin.ledger.models import Kind
from conditioning_admin.ledger.moves import TABLE, Edit, Move
from conditioning_admin.ledger.writing import apply_plan
from conditioning_admin.prompt.pinning import has_pin, is_pinned, real_time, unpinned
from conditioning_admin.prompt.rows import Row
from conditioning_admin.prompt.text import normalize

_LISTED_FOR_DELETION = 100
_MOST_MATCHING_IDS = 500


class ActionFilter(admin.SimpleListFilter):
    """Offers the known actions. Django's own filter would read the whole table to find its choices."""

    title = _("action")
    parameter_name = "action"

    def lookups(self, request: HttpRequest, model_admin: Any) -> Iterable[tuple[str, str]]:
        return [(key, key) for key in settings.RULES.actions]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        if self.value() in settings.RULES.actions:
            return queryset.filter(action_key=self.value())
        return queryset


class PinnedFilter(admin.SimpleListFilter):
    title = _("pin")
    parameter_name = "pinned"

    def lookups(self, request: HttpRequest, model_admin: Any) -> Iterable[tuple[str, Any]]:
        return [("true", _("Pinned")), ("false", _("Not pinned"))]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        if self.value() == "true":
            return queryset.filter(IS_PINNED)
        if self.value() == "false":
            return queryset.exclude(IS_PINNED)
        return queryset


class RealTimeFilter(admin.DateFieldListFilter):
    """Django's filter for `updated_at`, applied to the time that a row has without its pin."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.title = _("last given")
        used = self.used_parameters
        self.used_parameters = {name.replace("updated_at", "real_time"): used[name] for name in used}

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> Any:
        return super().queryset(request, queryset.alias(real_time=real_updated_at()))


@admin.register(ConditioningRow, site=site)
class RowAdmin(RecordedAdmin):
    form = RowForm
    server_id_path = "server__server_disc_id"
    list_display = ["__str__", "reason", "actor", "count", "read_by", "server_named", "last_given"]
    list_select_related = ["server", "user", "actor_persona"]
    list_filter = [
        "conditioning_type",
        ActionFilter,
        ("user", admin.EmptyFieldListFilter),
        PinnedFilter,
        ("updated_at", RealTimeFilter),
    ]
    readonly_fields = ["read_by", "actor", "server_named", "reason_normalized", "created_at", "last_given"]
    search_fields = ["reason_normalized"]
    search_help_text = _("Part of a reason or a food, or a member's or server's whole name or Discord id.")

    def add_names(self, objs: Sequence[Any]) -> None:
        super().add_names(objs)
        members = names.MemberNames({row.user for row in objs if row.user})
        readers = names_by_lineage({row.server_id for row in objs})
        for row in objs:
            lineage = row.persona_lineage_id
            row.lineage_name = names.lineage_label(readers[row.server_id, lineage], lineage)
            if row.user:
                row.actor_name = members.on_server(row.user, row.server.server_disc_id)
            else:
                row.actor_name = str(row.actor_persona)

    @admin.display(description=_("reason"))
    def reason(self, row: ConditioningRow) -> str:
        return as_text(row.reason_text)

    @admin.display(description=_("last given"), ordering=real_updated_at())
    def last_given(self, row: ConditioningRow) -> str:
        time = real_time(row.updated_at)
        shown = localize(timezone.localtime(time)) if time else self.get_empty_value_display()
        if is_pinned(row.updated_at):
            return _("%(time)s (pinned)") % {"time": shown}
        return shown

    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> Any:
        feedback = ["action_key", "conditioning_type", "reason_text", "action_text", "count"]
        stored = ["server_named", "persona_lineage_id", "reason_normalized", "created_at", "last_given"]
        if not self.is_writable():
            return [(None, {"fields": ["read_by", *feedback, "actor", *stored]})]

        given_by = {"fields": ["user", "actor_persona"], "description": _("Choose one of the two.")}
        fieldsets = [(None, {"fields": ["persona", *feedback, "version"]}), (_("Given by"), given_by)]
        if obj is not None:
            return [*fieldsets, (_("As stored"), {"fields": stored})]
        description = _("Only for feedback whose persona is gone. Otherwise the persona above sets both.")
        lineage = {"fields": ["server", "persona_lineage_id"], "description": description}
        return [*fieldsets, (_("Lineage"), lineage)]

    def formfield_for_choice_field(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        if db_field.name == "conditioning_type":
            kwargs["choices"] = [("", _("The action's own")), *db_field.choices]
        return super().formfield_for_choice_field(db_field, request, **kwargs)

    def search(self, request: HttpRequest, queryset: QuerySet[Any], term: str) -> QuerySet[Any]:
        # Ids are looked up first: a join in the condition would be made for every row.
        members = list(names.members_matching(term, "iexact")[:_MOST_MATCHING_IDS])
        servers = list(names.servers_matching(term, "iexact")[:_MOST_MATCHING_IDS])
        in_the_text = Q(reason_normalized__contains=normalize(term)) | Q(action_text__icontains=term)
        return queryset.filter(in_the_text | Q(user__in=members) | Q(server__in=servers))

    def save_model(self, request: HttpRequest, obj: ConditioningRow, form: RowForm, change: bool) -> None:
        before = form.before
        after = row_of(obj)
        if before is None:
            summary = line("added_row")
            moves = [Move.of(None, after)]
        else:
            # The time is not on the form. It carries the row's pin, so the pin is kept too.
            after = after._replace(updated_at=before.updated_at)
            if before == after:
                return
            summary = line("edited_row")
            moves = _edit_moves(before, after)

        outcome = apply_plan(Plan(obj.server, Kind.EDIT, summary, moves), author_of(request))
        if not outcome.change:
            raise Refused(_("The bot no longer has this row's actor."))
        # Django's next page links to the row, whose id may be new.
        if written_ids := ids_by_key(obj.server, [after.key]):
            obj.pk = written_ids[0]

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        count = objs.count() if isinstance(objs, QuerySet) else len(objs)
        listed = [f"{row}: {row.reason_text}" for row in objs[:_LISTED_FOR_DELETION]]
        # No permission is missing, and nothing is protected.
        return listed, {self.opts.verbose_name_plural: count}, set(), []

    def delete_queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> None:
        """Makes one change for each server."""
        last_change = None
        written = 0
        for server in list(Server.objects.filter(pk__in=queryset.values("server_id")).order_by("pk")):
            rows = read_bare_rows(queryset.filter(server=server))
            plan = Plan(server, Kind.PRUNE, line("deleted_rows"), removals(rows), IfChanged.FOLLOW)
            try:
                outcome = apply_plan(plan, author_of(request))
            except Refused as refusal:
                if last_change is None:
                    raise
                message = _("The rows of some servers were deleted, and then it stopped. %(cause)s")
                raise PartlyDone(message % {"cause": refusal}, last_change, written) from refusal
            last_change = outcome.change or last_change
            written += len(outcome.removed)


def _edit_moves(before: Row, after: Row) -> list[Move]:
    if before.key == after.key:
        return [Move.of(before, after)]
    if Actor.of(before) == Actor.of(after):
        moved = after._replace(times=before.times)
        moves = [Move(TABLE, TABLE, before.times, Edit(before, None), Edit(None, moved))]
        moves += [Move.of(moved, after)] if moved != after else []
    else:
        moves = [Move.of(before, None), Move.of(None, after)]
    # The row takes its pin along.
    return [Move.of(before, unpinned(before)), *moves] if has_pin(before) else moves
