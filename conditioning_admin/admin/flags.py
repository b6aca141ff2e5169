"""Switches and capabilities. Each box that was changed is written by itself, as a change."""

from typing import Any

from django import forms
from django.contrib import admin
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from conditioning_admin.admin.bases import ModelForm, RecordedAdmin
from conditioning_admin.admin.site import author_of, site
from conditioning_admin.models.bot import Server
from conditioning_admin.models.bot_settings import PersonaConfig, ServerCapabilities
from conditioning_admin.prompt.rules import KINDS
from conditioning_admin.queries.capabilities import capabilities
from conditioning_admin.queries.personas import learners
from conditioning_admin.services.switches import set_capability, set_switch


class FlagForm(ModelForm):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for name in self.declared_fields:
            # Compared with what the page showed, so that an old page does not undo the bot's changes.
            self.fields[name].show_hidden_initial = not self.is_bound or f"initial-{name}" in self.data

    @property
    def flipped(self) -> dict[str, bool]:
        return {name: self.cleaned_data[name] for name in self.changed_data if name in self.declared_fields}

    def clean(self) -> dict[str, Any]:
        super().clean()
        if self.instance._state.adding and not self.flipped:
            self.add_error(None, _("These are the defaults, which apply without a row. Change at least one."))
        return self.cleaned_data


class FlagAdmin(RecordedAdmin):
    owner: str
    """The field that names the persona or server."""

    def boxes(self, obj: Any) -> dict[str, forms.BooleanField]:
        raise NotImplementedError

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        # The bot keeps other settings in the same row.
        return False

    def get_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        return [self.owner, *(self.boxes(obj) if self.is_writable() else ["state"])]

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        return [self.owner, "state"] if obj else []

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any) -> Any:
        form = type("Form", (FlagForm,), self.boxes(obj) if self.is_writable() else {})
        return super().get_form(request, obj, change, form=form, fields=[] if obj else [self.owner])

    @admin.display(description=_("state"))
    def state(self, obj: Any) -> str:
        boxes = self.boxes(obj).values()
        return ", ".join(f"{box.label}: {_('on') if box.initial else _('off')}" for box in boxes)


def _box(label: Any, enabled: bool, description: str = "") -> forms.BooleanField:
    return forms.BooleanField(label=label, initial=enabled, help_text=description, required=False)


@admin.register(PersonaConfig, site=site)
class SwitchesAdmin(FlagAdmin):
    owner = "persona"
    raw_id_fields = ["persona"]
    list_display = ["persona", "persona__server", "state"]
    list_select_related = ["persona__server"]
    list_filter = ["reward_conditioning_enabled", "punish_conditioning_enabled"]
    search_fields = ["persona__persona_nickname", "persona__server__server_disc_id"]

    def boxes(self, obj: Any) -> dict[str, forms.BooleanField]:
        columns = (f"{kind}_conditioning_enabled" for kind in KINDS)
        return {
            column: _box(label, getattr(obj, column, True) is not False)
            for column, label in zip(columns, (_("Rewards"), _("Punishments")), strict=True)
        }

    def save_model(self, request: HttpRequest, obj: PersonaConfig, form: FlagForm, change: bool) -> None:
        server = obj.persona.server
        for column, enabled in form.flipped.items():
            if found := learners(server, pk=obj.persona_id):
                set_switch(server, found, column.partition("_")[0], enabled, author_of(request))


@admin.register(ServerCapabilities, site=site)
class CapabilitiesAdmin(FlagAdmin):
    owner = "server"
    raw_id_fields = ["server"]
    list_filter = ["server__is_dm_channel"]
    search_fields = ["server__server_disc_id"]

    def get_queryset(self, request: HttpRequest) -> Any:
        return super().get_queryset(request).select_related("server")

    def boxes(self, obj: Any) -> dict[str, forms.BooleanField]:
        # A server that does not exist has the defaults.
        found = capabilities(obj.server if obj else Server(pk=-1)).values()
        return {one.column: _box(one.label, one.enabled, one.description) for one in found}

    def save_model(self, request: HttpRequest, obj: ServerCapabilities, form: FlagForm, change: bool) -> None:
        for capability in capabilities(obj.server).values():
            if capability.column in form.flipped:
                set_capability(obj.server, capability, form.flipped[capability.column], author_of(request))
