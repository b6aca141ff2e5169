"""The form field that chooses a server, member, persona or account by name or Discord id."""

from typing import TYPE_CHECKING, Any

from django import forms
from django.contrib.admin import AdminSite
from django.contrib.admin.views.autocomplete import AutocompleteJsonView
from django.contrib.admin.widgets import AutocompleteSelect
from django.contrib.auth.models import User
from django.db.models import Model
from django.utils.html import format_html
from django.utils.safestring import SafeString
from django.utils.translation import gettext_lazy as _

from conditioning_admin.admin import names
from conditioning_admin.bot.models import BotUser, Persona, Server
from conditioning_admin.pages.labels import spelled_out
from conditioning_admin.prompt.text import is_storable

if TYPE_CHECKING:
    ModelChoiceField = forms.ModelChoiceField[Any]
else:
    ModelChoiceField = forms.ModelChoiceField

FINDERS: dict[type[Model], Any] = {
    Server: names.servers_matching,
    BotUser: names.members_matching,
    Persona: names.personas_matching,
    User: names.accounts_matching,
}

_MOST_DIGITS_IN_A_SERIAL_ID = 10


class Typed(str):
    """What someone typed. It is a name or a Discord id, and never one of the serial ids that a menu posts."""


class SuggestionsView(AutocompleteJsonView):
    """Django's suggestions, under the names that people know."""

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        context = super().get_context_data(**kwargs)
        choices = list(context["object_list"])
        self.labels = dict(zip(choices, names.labels_of(choices), strict=True))
        return context

    def serialize_result(self, obj: Model, to_field_name: str) -> dict[str, str]:
        return {"id": str(obj.pk), "text": spelled_out(self.labels[obj])}


class Chooser(AutocompleteSelect):
    """A menu that is searched as you type. Without JavaScript, a box for a whole name or an id joins it."""

    def render(self, name: str, value: Any, attrs: Any = None, renderer: Any = None) -> SafeString:
        return format_html(
            '{menu}<noscript><input name="{name}_typed" aria-label="{hint}" placeholder="{hint}"></noscript>',
            menu=super().render(name, value, attrs, renderer),
            name=name,
            hint=_("Name or Discord id"),
        )

    def use_required_attribute(self, initial: Any) -> bool:
        return False

    def value_from_datadict(self, data: Any, files: Any, name: str) -> Any:
        if typed := data.get(f"{name}_typed", "").strip():
            return Typed(typed)
        return super().value_from_datadict(data, files, name)


class ChoiceByName(ModelChoiceField):
    def label_from_instance(self, obj: Model) -> str:
        [label] = names.labels_of([obj])
        return spelled_out(label)

    def to_python(self, value: Any) -> Any:
        if value in self.empty_values:
            return None
        matches = self._matches(value)
        if not matches:
            raise forms.ValidationError(_("Nothing here has that name or Discord id."))
        if len(matches) > 1:
            raise forms.ValidationError(_("Several have that name. Choose one from the suggestions."))
        return matches[0]

    def prepare_value(self, value: Any) -> Any:
        """The menu shows its choice by serial id, so a name is looked up when a form is shown again."""
        if not isinstance(value, str) or not value:
            return super().prepare_value(value)
        matches = self._matches(value)
        if len(matches) == 1:
            return matches[0].pk
        return None

    def _matches(self, value: Any) -> list[Model]:
        if isinstance(value, Model):
            return [value]
        text = str(value).strip()
        if not is_storable(text):
            return []
        assert self.queryset is not None
        is_serial_id = text.isascii() and text.isdigit() and len(text) <= _MOST_DIGITS_IN_A_SERIAL_ID
        if is_serial_id and not isinstance(value, Typed):
            return list(self.queryset.filter(pk=text))
        return list(FINDERS[self.queryset.model](text, "iexact")[:2])

    def has_changed(self, initial: Any, data: Any) -> bool:
        return str(self.prepare_value(initial) or "") != str(self.prepare_value(data) or "")


def chooser_for(db_field: Any, site: AdminSite) -> Chooser:
    """`db_field` is a foreign key to what is being chosen."""
    return Chooser(db_field, site, attrs={"data-width": "100%"})
