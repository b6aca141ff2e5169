from typing import Any

from django import forms
from django.conf import settings
from django.contrib.admin.widgets import AdminTextInputWidget
from django.utils.translation import gettext_lazy as _

from conditioning_admin.admin.bases import ModelForm
from conditioning_admin.prompt.rows import MAX_COUNT, Row
from conditioning_admin.prompt.text import collapse, normalize, trim
from conditioning_admin.queries.rows import ROW_COLUMNS
from conditioning_admin.services.changes.entries import digest


def row_of(instance: Any) -> Row:
    return Row(*(getattr(instance, column) for column in ROW_COLUMNS))


class RowForm(ModelForm):
    # Python's idea of whitespace is not the bot's.
    reason_text = forms.CharField(label=_("Reason"), required=False, strip=False, widget=AdminTextInputWidget)
    action_text = forms.CharField(label=_("Food"), required=False, strip=False, widget=AdminTextInputWidget)
    count = forms.IntegerField(label=_("Count"), min_value=1, max_value=MAX_COUNT, initial=1)
    version = forms.CharField(required=False, widget=forms.HiddenInput)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.before = row_of(self.instance) if self.instance.pk else None
        self.initial["version"] = digest(self.before)

    def clean_reason_text(self) -> str:
        return self._within_limit("reason_text", collapse(self.cleaned_data["reason_text"]))

    def clean_action_text(self) -> str | None:
        return self._within_limit("action_text", trim(self.cleaned_data["action_text"])) or None

    def _within_limit(self, name: str, text: str) -> str:
        if len(text) > settings.RULES.max_length and name in self.changed_data:
            raise forms.ValidationError(
                _("This is %(length)s characters long, and the limit is %(limit)s."),
                params={"length": len(text), "limit": settings.RULES.max_length},
            )
        return text

    def clean(self) -> dict[str, Any]:
        super().clean()
        values = self.cleaned_data
        if values.get("version") not in {None, "", digest(self.before)}:
            self.add_error(None, _("This row has changed since you opened it. Open it again."))
        self.instance.reason_normalized = normalize(values.get("reason_text", ""))
        server_id = values["server"].pk if "server" in values else self.instance.server_id
        if (actor := values.get("actor_persona")) and server_id and actor.server_id != server_id:
            self.add_error("actor_persona", _("This persona belongs to another server."))
        action = settings.RULES.actions.get(values.get("action_key", ""))
        is_new_gesture = {"action_key", "conditioning_type"} & set(self.changed_data)
        if action and is_new_gesture and values.get("conditioning_type", action.kind) != action.kind:
            message = _("The type of %(action)s is %(type)s.") % {"action": action.key, "type": action.kind}
            self.add_error("conditioning_type", message)
        return values

    def _get_validation_exclusions(self) -> set[str]:
        # Django skips a unique key that has a column which is not on the form.
        excluded: set[str] = super()._get_validation_exclusions()  # type: ignore[misc]
        if self.errors:
            return excluded
        return excluded - {"server", "reason_normalized", "user", "actor_persona"}
