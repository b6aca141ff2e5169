"""Servers, users and personas. An attached bot's are its own, and only shown."""

from typing import Any

from django.conf import settings
from django.contrib import admin
from django.core.validators import RegexValidator
from django.db import transaction
from django.db.models import Count, QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from conditioning_admin.admin.bases import BotTableAdmin
from conditioning_admin.admin.site import author_of, site
from conditioning_admin.converters import ServerId
from conditioning_admin.log_lines import line
from conditioning_admin.models.bot import BotUser, ConditioningRow, Persona, Server
from conditioning_admin.models.bot_settings import UserPersonalization
from conditioning_admin.models.changes import Kind
from conditioning_admin.services.changes.journal import record_event


class PartyAdmin(BotTableAdmin):
    row_field: str
    """The field of a conditioning row that deleting one of these cascades through."""
    fixed_fields: list[str] = []

    def is_writable(self) -> bool:
        return super().is_writable() and not settings.ATTACHED

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        # Access, the log and saved rows recognise it by these.
        return ["created_at", *(self.fixed_fields if obj else [])]

    def _rows_of(self, objs: Any) -> QuerySet[ConditioningRow]:
        return ConditioningRow.objects.filter(**{f"{self.row_field}__in": objs})

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        # Django's own would load and list every row.
        rows = self._rows_of(objs).count()
        counts = {self.opts.verbose_name_plural: len(objs), _("conditioning rows, with no undo"): rows}
        return [str(obj) for obj in objs], counts, set(), []

    @transaction.atomic
    def delete_queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> None:
        by_server = self._rows_of(queryset).values_list("server__server_disc_id").annotate(Count("pk"))
        for server_id, rows in by_server:
            summary = line(f"deleted_{self.opts.model_name}", rows=rows)
            record_event(server_id, Kind.SERVER, author_of(request), summary)
        queryset.delete()


@admin.register(Server, site=site)
class ServerAdmin(PartyAdmin):
    row_field = "server"
    fixed_fields = ["server_disc_id"]
    list_display = ["server_disc_id", "is_dm_channel", "created_at"]
    list_filter = ["is_dm_channel"]
    search_fields = ["server_disc_id"]

    def formfield_for_dbfield(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        if db_field.name == "server_disc_id":
            kwargs["validators"] = [server_id_validator]
        return super().formfield_for_dbfield(db_field, request, **kwargs)


server_id_validator = RegexValidator(
    rf"\A{ServerId.regex}\Z", _("Use up to 100 letters, digits and _ . : -, starting with a letter or digit.")
)


class NicknameInline(admin.StackedInline):  # type: ignore[type-arg]
    model = UserPersonalization
    fields = ["user_nickname"]
    formfield_overrides = BotTableAdmin.formfield_overrides
    verbose_name = _("nickname")
    can_delete = False


@admin.register(BotUser, site=site)
class BotUserAdmin(PartyAdmin):
    row_field = "user"
    inlines = [NicknameInline]
    list_display = ["user_disc_id", "personalization__user_nickname", "created_at"]
    list_select_related = ["personalization"]
    list_filter = ["created_at"]
    search_fields = ["user_disc_id", "personalization__user_nickname"]


@admin.register(Persona, site=site)
class PersonaAdmin(PartyAdmin):
    row_field = "actor_persona"
    fixed_fields = ["server"]
    raw_id_fields = ["server"]
    list_display = ["persona_nickname", "server", "persona_lineage_id", "is_alter"]
    list_select_related = ["server"]
    list_filter = ["is_alter"]
    search_fields = ["persona_nickname", "server__server_disc_id", "persona_lineage_id__exact"]
