"""Switches and capabilities. Each box that was changed is written by itself, as a change."""

from typing import Any

from django import forms
from django.contrib import admin
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from conditioning_admin.admin.site import ModelForm, RecordedAdmin, author_of, site
from conditioning_admin.bot.models import PersonaConfig, Server, ServerCapabilities
from conditioning_admin.bot.personas import prompt_personas
from conditioning_admin.bot.settings import capabilities
from conditioning_admin.servers.services import set_capability, set_switch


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
    """For a table of the bot's settings, of which we show some columns as boxes to tick."""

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
