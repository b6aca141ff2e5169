"""Servers, users and personas. An attached bot's are its own, and only shown."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

from django.conf import settings
from django.contrib import admin
from django.db import transaction
from django.db.models import Count, Q, QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from conditioning_admin.admin import names
from conditioning_admin.admin.site import BotTableAdmin, ModelForm, RecordedAdmin, as_text, author_of, site
from conditioning_admin.bot import refs
from conditioning_admin.bot.models import BotUser, ConditioningRow, Persona, Server, UserPersonalization
from conditioning_admin.bot.personas import match_name, prompt_personas
from conditioning_admin.ledger.log import record_event
from conditioning_admin.ledger.log_lines import line
from conditioning_admin.ledger.models import HeldRow, Kind
from conditioning_admin.pages.forms import validate_server_id
from conditioning_admin.servers import erasure
from conditioning_admin.servers.deletion import delete_server
from conditioning_admin.servers.setup import delete_persona, rename_persona

_MOST_WORDS = 5


class PartyAdmin(BotTableAdmin):
    row_field: str
    """The field of a conditioning row that deleting one of these cascades through."""
    fixed_fields: list[str] = []
    """Fields that cannot be edited once the object exists, such as an id that our own tables refer to."""

    def is_writable(self) -> bool:
        return super().is_writable() and not settings.ATTACHED

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        return ["created_at", *self.fixed_fields] if obj else ["created_at"]

    def _rows_of(self, objs: Any) -> QuerySet[ConditioningRow]:
        return ConditioningRow.objects.filter(**{f"{self.row_field}__in": objs})

    def describe_deletion(self, label: str) -> str:
        return label

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        # Django's own would load and list every row.
        references = [refs.ref_of(obj) for obj in objs]
        held = HeldRow.objects.filter(Q(actor_ref__in=references) | Q(server_ref__in=references))
        rows = self._rows_of(objs).count() + held.count()
        counts = {self.opts.verbose_name_plural: len(objs), _("conditioning rows, with no undo"): rows}
        listed = [self.describe_deletion(label) for label in names.labels_of(list(objs))]
        return listed, counts, set(), []  # No permission is missing, and nothing is protected.


@admin.register(Server, site=site)
class ServerAdmin(PartyAdmin):
    row_field = "server"
    fixed_fields = ["server_disc_id"]
    list_display = ["server_disc_id", "server_named", "is_dm_channel", "created_at"]
    list_filter = ["is_dm_channel"]
    search_fields = ["server_disc_id"]

    def formfield_for_dbfield(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        if db_field.name == "server_disc_id":
            kwargs["validators"] = [validate_server_id]
        return super().formfield_for_dbfield(db_field, request, **kwargs)

    def describe_deletion(self, label: str) -> str:
        return _(
            "%(server)s, with its personas, access, API keys, invitations, rules, alerts and activity log"
        ) % {"server": label}

    @transaction.atomic
    def delete_queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> None:
        for server in list(queryset):
            delete_server(server, author_of(request))


class NicknameInline(admin.StackedInline):  # type: ignore[type-arg]
    model = UserPersonalization
    fields = ["user_nickname"]
    formfield_overrides = BotTableAdmin.formfield_overrides
    verbose_name = _("nickname")
    can_delete = False


@admin.register(BotUser, site=site)
class BotUserAdmin(PartyAdmin):
    row_field = "user"
    fixed_fields = ["names_on_servers"]
    inlines = [NicknameInline]
    list_display = ["user_disc_id", "nickname", "names_on_servers", "created_at"]
    list_select_related = ["personalization"]
    list_filter = ["created_at"]
    search_fields = ["user_disc_id", "personalization__user_nickname"]

    def add_names(self, objs: Sequence[Any]) -> None:
        member_names = names.MemberNames(objs)
        on_servers = {member: member_names.on_servers(member) for member in objs}
        server_names = names.server_names(chain.from_iterable(on_servers.values()))
        for member, known_as in on_servers.items():
            member.listed_names = [f"{name} ({server_names[server]})" for server, name in known_as.items()]

    @admin.display(description=_("nickname"), ordering="personalization__user_nickname")
    def nickname(self, member: BotUser) -> str:
        if not hasattr(member, "personalization"):
            return ""
        return as_text(member.personalization.user_nickname)

    @admin.display(description=_("names on servers"))
    def names_on_servers(self, member: Any) -> str:
        return as_text(", ".join(member.listed_names))

    def search(self, request: HttpRequest, queryset: QuerySet[Any], term: str) -> QuerySet[Any]:
        return queryset & names.members_matching(term, "icontains")

    @transaction.atomic
    def delete_queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> None:
        by_server = self._rows_of(queryset).values_list("server__server_disc_id").annotate(Count("pk"))
        for server_id, rows in by_server:
            record_event(server_id, Kind.SERVER, author_of(request), line("deleted_botuser", rows=rows))
        for member in queryset:
            erasure.erase_now(refs.ref_of(member))
        queryset.delete()


class PersonaForm(ModelForm):
    def clean(self) -> dict[str, Any]:
        super().clean()
        server = self.instance.server if self.instance.pk else self.cleaned_data.get("server")
        if server and "persona_nickname" in self.cleaned_data and "persona_nickname" in self.changed_data:
            # The table's constraint lowers only ASCII on SQLite.
            others = [other for other in prompt_personas(server) if other.id != self.instance.pk]
            if match_name(others, self.cleaned_data["persona_nickname"]):
                self.add_error("persona_nickname", _("This server has a persona with that name already."))
        return self.cleaned_data

    def _get_validation_exclusions(self) -> set[str]:
        """Django skips a constraint on a read-only field, and both of this table's are on the server."""
        excluded: set[str] = super()._get_validation_exclusions()  # type: ignore[misc]
        if self.instance.pk:
            excluded.discard("server")
        return excluded


@admin.register(Persona, site=site)
class PersonaAdmin(PartyAdmin, RecordedAdmin):
    form = PersonaForm
    row_field = "actor_persona"
    fixed_fields = ["server"]
    server_id_path = "server__server_disc_id"
    list_display = ["persona_nickname", "server_named", "persona_lineage_id", "is_alter"]
    list_select_related = ["server"]
    list_filter = ["is_alter"]
    search_fields = ["persona_nickname", server_id_path, "persona_lineage_id__exact"]

    def matching_by_name(self, term: str) -> Q:
        """Each word may be in the persona's name or its server's, since many servers have a Tomori."""
        wanted = Q()
        for word in term.split()[:_MOST_WORDS]:
            wanted &= Q(persona_nickname__icontains=word) | super().matching_by_name(word)
        return wanted

    def formfield_for_dbfield(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        if db_field.name == "persona_lineage_id":
            kwargs["help_text"] = _(
                "Any number. Personas of one server that have the same one share feedback."
            )
        return super().formfield_for_dbfield(db_field, request, **kwargs)

    def save_model(self, request: HttpRequest, obj: Persona, form: PersonaForm, change: bool) -> None:
        if change and "persona_nickname" in form.changed_data:
            for persona in prompt_personas(obj.server, pk=obj.pk):
                rename_persona(obj.server, persona, obj.persona_nickname, author_of(request))
        obj.save()

    def delete_queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> None:
        for stored in list(queryset):
            for persona in prompt_personas(stored.server, pk=stored.pk):
                delete_persona(stored.server, persona, author_of(request), erase_given=True)
