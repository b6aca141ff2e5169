"""Servers, users and personas, which are only shown when attached, and their switches and capabilities."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

from django import forms
from django.conf import settings
from django.contrib import admin
from django.db import transaction
from django.db.models import Count, Q, QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from conditioning_admin.admin import names
from conditioning_admin.admin.site import BotTableAdmin, ModelForm, RecordedAdmin, as_text, author_of, site
from conditioning_admin.bot import models, refs
from conditioning_admin.bot.models import BotUser, Persona, PersonaConfig, Server, ServerCapabilities
from conditioning_admin.bot.personas import match_name, prompt_personas
from conditioning_admin.bot.settings import capabilities
from conditioning_admin.ledger.log import record_event
from conditioning_admin.ledger.log_lines import line
from conditioning_admin.ledger.models import HeldRow, Kind
from conditioning_admin.pages.forms import validate_server_id
from conditioning_admin.servers import erasure
from conditioning_admin.servers.erasure import delete_server
from conditioning_admin.servers.services import set_capability, set_switch
from conditioning_admin.servers.setup import delete_persona, rename_persona

_MOST_WORDS = 5
_ABOUT_LINEAGES = _("Any number. Personas of one server that have the same one share feedback.")


class PartyAdmin(BotTableAdmin):
    row_field: str
    """The field of a conditioning row that deleting one of these cascades through."""
    as_deleted: Any = "%(server)s"
    fixed_fields: list[str] = []
    """Fields that cannot be edited once the object exists, such as an id that our own tables refer to."""

    def is_writable(self) -> bool:
        return super().is_writable() and not settings.ATTACHED

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        return ["created_at", *self.fixed_fields] if obj else ["created_at"]

    def _rows_of(self, objs: Any) -> QuerySet[models.ConditioningRow]:
        return models.ConditioningRow.objects.filter(**{f"{self.row_field}__in": objs})

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        # Django's own would load and list every row.
        references = [refs.ref_of(obj) for obj in objs]
        held = HeldRow.objects.filter(Q(actor_ref__in=references) | Q(server_ref__in=references))
        rows = self._rows_of(objs).count() + held.count()
        counts = {self.opts.verbose_name_plural: len(objs), _("conditioning rows, with no undo"): rows}
        listed = [self.as_deleted % {"server": label} for label in names.labels_of(list(objs))]
        return listed, counts, set(), []  # No permission is missing, and nothing is protected.


@admin.register(Server, site=site)
class ServerAdmin(PartyAdmin):
    row_field = "server"
    as_deleted = _("%(server)s, with its personas, access, API keys, invitations, rules, alerts and history")
    fixed_fields = ["server_disc_id"]
    list_display = ["server_disc_id", "server_named", "is_dm_channel", "created_at"]
    list_filter = ["is_dm_channel"]
    search_fields = ["server_disc_id"]
    field_options = {"server_disc_id": {"validators": [validate_server_id]}}

    @transaction.atomic
    def delete_queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> None:
        for server in list(queryset):
            delete_server(server, author_of(request))


class NicknameInline(admin.StackedInline):  # type: ignore[type-arg]
    model = models.UserPersonalization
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
        on_servers = names.MemberNames(objs).on_servers
        server_names = names.server_names(chain.from_iterable(on_servers.values()))
        for member in objs:
            known_as = on_servers[member.user_disc_id]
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
    field_options = {"persona_lineage_id": {"help_text": _ABOUT_LINEAGES}}

    def matching_by_name(self, term: str) -> Q:
        """Each word may be in the persona's name or its server's, since many servers have a Tomori."""
        wanted = Q()
        for word in term.split()[:_MOST_WORDS]:
            wanted &= Q(persona_nickname__icontains=word) | super().matching_by_name(word)
        return wanted

    def save_model(self, request: HttpRequest, obj: Persona, form: PersonaForm, change: bool) -> None:
        if change and "persona_nickname" in form.changed_data:
            for persona in prompt_personas(obj.server, pk=obj.pk):
                rename_persona(obj.server, persona, obj.persona_nickname, author_of(request))
        obj.save()

    def delete_queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> None:
        for stored in list(queryset):
            for persona in prompt_personas(stored.server, pk=stored.pk):
                delete_persona(stored.server, persona, author_of(request), erase_given=True)


class FlagForm(ModelForm):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for name in self.declared_fields:
            # Compared with what the page showed, so that an old page does not undo the bot's changes.
            self.fields[name].show_hidden_initial = not self.is_bound or f"initial-{name}" in self.data

    @property
    def flipped(self) -> dict[str, bool]:
        """The new state of each box that was changed, by its column."""
        return {name: self.cleaned_data[name] for name in self.changed_data if name in self.declared_fields}

    def clean(self) -> dict[str, Any]:
        super().clean()
        if self.instance._state.adding and not self.flipped:
            self.add_error(None, _("These are the defaults, which apply without a row. Change at least one."))
        return self.cleaned_data


class FlagAdmin(RecordedAdmin):
    """For a table of the bot's settings, with some columns as boxes. Each box that is flipped is a change."""

    owner: str
    """The field that names the persona or server."""

    def boxes(self, obj: Any) -> dict[str, forms.BooleanField]:
        """By column, ticked as `obj` has them, or as the defaults are if it is None."""
        raise NotImplementedError

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        # The bot keeps other settings in the same row.
        return False

    def get_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        if self.is_writable():
            return [self.owner, *self.boxes(obj)]
        return [self.owner, "state"]

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        return [self.owner, "state"] if obj else []

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any) -> Any:
        # The form is made for each request, since an attached bot's capabilities are read from its table.
        form: type = FlagForm
        if self.is_writable():
            form = type("FormWithBoxes", (FlagForm,), self.boxes(obj))
        return super().get_form(request, obj, change, form=form, fields=[] if obj else [self.owner])

    @admin.display(description=_("state"))
    def state(self, obj: Any) -> str:
        states = []
        for box in self.boxes(obj).values():
            wording = _("%(label)s: on") if box.initial else _("%(label)s: off")
            states.append(wording % {"label": box.label})
        return ", ".join(states)


def _box(label: Any, enabled: bool, description: str = "") -> forms.BooleanField:
    return forms.BooleanField(label=label, initial=enabled, help_text=description, required=False)


@admin.register(PersonaConfig, site=site)
class SwitchesAdmin(FlagAdmin):
    owner = "persona"
    server_id_path = "persona__server__server_disc_id"
    list_display = ["persona", "server_named", "state"]
    list_select_related = ["persona__server"]
    list_filter = ["reward_conditioning_enabled", "punish_conditioning_enabled"]
    search_fields = ["persona__persona_nickname", server_id_path]

    def boxes(self, obj: Any) -> dict[str, forms.BooleanField]:
        # A switch that is NULL, or has no row, is on.
        config = obj or PersonaConfig()
        reward_on = config.reward_conditioning_enabled is not False
        punish_on = config.punish_conditioning_enabled is not False
        return {
            "reward_conditioning_enabled": _box(_("Rewards"), reward_on),
            "punish_conditioning_enabled": _box(_("Punishments"), punish_on),
        }

    def save_model(self, request: HttpRequest, obj: PersonaConfig, form: FlagForm, change: bool) -> None:
        server = obj.persona.server
        for column, enabled in form.flipped.items():
            kind = column.removesuffix("_conditioning_enabled")
            if found := prompt_personas(server, pk=obj.persona_id):
                set_switch(server, found, kind, enabled, author_of(request))


@admin.register(ServerCapabilities, site=site)
class CapabilitiesAdmin(FlagAdmin):
    owner = "server"
    server_id_path = "server__server_disc_id"
    list_display = ["server", "server_named"]
    list_select_related = ["server"]
    list_filter = ["server__is_dm_channel"]
    search_fields = [server_id_path]

    def boxes(self, obj: Any) -> dict[str, forms.BooleanField]:
        server = obj.server if obj else Server(pk=-1)  # One that does not exist has the defaults.
        found = capabilities(server).values()
        return {flag.column: _box(flag.label, flag.enabled, flag.description) for flag in found}

    def save_model(self, request: HttpRequest, obj: ServerCapabilities, form: FlagForm, change: bool) -> None:
        for capability in capabilities(obj.server).values():
            if capability.column in form.flipped:
                set_capability(obj.server, capability, form.flipped[capability.column], author_of(request))
