"""The converters, fields and forms that turn a request's values into those that queries and services take."""

from collections.abc import Mapping
from typing import Any

from django import forms
from django.core.validators import RegexValidator
from django.urls.converters import IntConverter, StringConverter
from django.utils.translation import gettext_lazy as _

from conditioning_admin.bot.filters import GroupFilter, StatusRange
from conditioning_admin.bot.rows import Actor
from conditioning_admin.errors import InvalidField
from conditioning_admin.pages import labels
from conditioning_admin.prompt.slots import Status
from conditioning_admin.prompt.text import is_storable

STATUS_CHOICES: dict[str, Any] = {status.value: label for status, label in labels.STATUSES.items()}
STATUS_CHOICES[StatusRange.NOT_IN_PROMPT] = _("Not in the prompt")
PINNED_CHOICES = {"true": _("Pinned"), "false": _("Not pinned")}
_STATUSES: dict[str, Status | StatusRange] = {status.value: status for status in (*Status, *StatusRange)}


class ServerId(StringConverter):
    """A Discord id or, standalone, whatever id another bot has for a server."""

    regex = "[A-Za-z0-9][A-Za-z0-9_.:-]{0,99}"


validate_server_id = RegexValidator(
    rf"\A{ServerId.regex}\Z", _("Use up to 100 letters, digits and _ . : -, starting with a letter or digit.")
)


class Where(StringConverter):
    regex = "personas/[0-9]{1,15}|lineages/-?[0-9]{1,19}"


class Id(IntConverter):
    regex = "[0-9]{1,15}"


class ActorId(StringConverter):
    """A member such as `u12`, or a persona such as `p3`."""

    regex = "[up][0-9]{1,10}"


def cleaned(form: forms.Form) -> dict[str, Any]:
    """The form's values, or `InvalidField` for its first error. For input with no form to show errors in."""
    if form.errors:
        field = next(iter(form.errors))
        raise InvalidField(field, str(form.errors[field][0]))
    return form.cleaned_data


def one_value(values: Mapping[str, Any], name: str, field: forms.Field) -> Any:
    """As a form with only that field would clean it."""
    form = forms.Form(values)
    form.fields[name] = field
    return cleaned(form)[name]


class TextField(forms.CharField):
    """Text that both databases can store."""

    def validate(self, value: str) -> None:
        super().validate(value)
        if not is_storable(value):
            raise forms.ValidationError(_("This has a character that cannot be stored."))


class ActorField(forms.CharField):
    """A member such as `u12`, or a persona such as `p3`."""

    def clean(self, value: Any) -> Actor | None:
        text = super().clean(value)
        try:
            return Actor.parse(text) if text else None
        except ValueError:
            raise forms.ValidationError(_("Write a member like u12, or a persona like p3.")) from None


class GroupFilterForm(forms.Form):
    q = TextField(required=False, max_length=1000)
    type = forms.ChoiceField(required=False, choices=list(labels.KINDS.items()))
    status = forms.ChoiceField(required=False, choices=list(STATUS_CHOICES.items()))
    action = TextField(required=False, max_length=1000)
    actor = ActorField(required=False)
    age = forms.ChoiceField(required=False, choices=list(labels.AGES.items()))
    pinned = forms.ChoiceField(required=False, choices=list(PINNED_CHOICES.items()))
    sort = forms.ChoiceField(required=False, choices=[("newest", _("Newest")), ("count", _("Most repeated"))])


def parse_group_filter(values: Mapping[str, Any], *, wide_search: bool = True) -> GroupFilter:
    """Reads a filter from query parameters. A bad value is refused, since ignoring it would widen a prune.

    The API and commands turn `wide_search` off, since scripts delete what their search finds.
    """
    data = cleaned(GroupFilterForm(values))
    return GroupFilter(
        kind=data["type"],
        status=_STATUSES.get(data["status"]),
        action=data["action"],
        search=data["q"],
        actor=data["actor"],
        age=data["age"],
        by_count=data["sort"] == "count",
        pinned={"true": True, "false": False}.get(data["pinned"]),
        wide_search=wide_search,
    )


def filter_parameters(group_filter: GroupFilter) -> dict[str, str]:
    """The inverse of `parse_group_filter`."""
    values = {
        "q": group_filter.search,
        "type": group_filter.kind,
        "status": group_filter.status,
        "action": group_filter.action,
        "actor": group_filter.actor,
        "age": group_filter.age,
    }
    if group_filter.pinned is not None:
        values["pinned"] = str(group_filter.pinned).lower()
    if group_filter.by_count:
        values["sort"] = "count"
    return {name: str(value) for name, value in values.items() if value}


class SearchForm(forms.Form):
    q = TextField(required=False, max_length=1000)
