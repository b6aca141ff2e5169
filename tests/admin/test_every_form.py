"""Every form of the admin, posted with each of its fields changed: it is saved, or it says what is wrong."""

import pytest
from django import forms
from django.contrib.auth.models import User

from conditioning_admin.admin.site import site
from conditioning_admin.bot.models import BotUser, Persona, Server
from tests.admin.test_site import one_of_everything, page_of
from tests.support import bot

ODD_TEXTS = ["", "a\0b", "9" * 300]


def bound_fields(page):
    """Of the form and its inlines, by the name that each is posted under."""
    found = list(page.context["adminform"].form)
    for inline in page.context["inline_admin_formsets"]:
        found += inline.formset.management_form
        for form in inline.formset:
            found += form
    return {field.html_name: field for field in found}


def as_shown(fields):
    return {name: field.value() for name, field in fields.items() if field.value() is not None}


def other_values(field, taken):
    """What someone might put in the field. `taken` is what another object has there."""
    match field.field:
        case forms.NullBooleanField():
            return ["true", "false", "unknown"]
        case forms.BooleanField():
            return [not field.value()]
        case forms.ModelChoiceField():
            return ["", "99999", *field.field.queryset.order_by("-pk").values_list("pk", flat=True)[:2]]
        case forms.ChoiceField():
            offered = [option["value"] for option in (widget.data for widget in field.subwidgets)]
            return ["unheard of", *offered[:2], offered[-1]]
        case forms.IntegerField():
            return ["", -1, 2**31, 2**63, taken]
    return [*ODD_TEXTS, str(taken), str(taken).upper(), "7" * 18]


@pytest.fixture
def two_of_everything(operator):
    one_of_everything()
    one_of_everything()
    newest = Server.objects.last()
    bot.persona(newest, "Élodie")
    bot.persona(newest, "Aoi")


@pytest.mark.both_modes
@pytest.mark.parametrize("model", list(site._registry), ids=lambda model: model.__name__)
def test_no_value_of_any_field_breaks_a_form(operator, two_of_everything, model):
    operator.raise_request_exception = False
    neighbour, newest = list(model.objects.order_by("pk"))[-2:]
    change_url, add_url = page_of(model, "change", newest.pk), page_of(model, "add")
    page = operator.get(change_url)
    if not page.context["has_change_permission"]:
        assert [operator.post(url).status_code for url in (change_url, add_url)] == [403, 403]
        return
    taken = as_shown(bound_fields(operator.get(page_of(model, "change", neighbour.pk))))
    shown = as_shown(bound_fields(page)) | {"version": ""}
    add_fields = bound_fields(operator.get(add_url))
    new = shown | as_shown(add_fields) | new_values(model)

    outcomes = {}
    for url, fields, usual in [(change_url, bound_fields(page), shown), (add_url, add_fields, new)]:
        for name, field in fields.items():
            if field.is_hidden:
                continue
            for value in other_values(field, taken.get(name, "")):
                reply = operator.post(url, usual | {name: value})
                if reply.status_code == 302:
                    outcomes[url, name, value] = "saved"
                elif reply.status_code == 200 and reply.context["errors"]:
                    outcomes[url, name, value] = "explained"
                else:
                    outcomes[url, name, value] = reply.status_code
    assert {case: got for case, got in outcomes.items() if got not in ("saved", "explained")} == {}
    assert {url for (url, _name, _value), got in outcomes.items() if got == "saved"} == {change_url, add_url}


def new_values(model):
    """With what the newest object has, these make an add form valid."""
    server = bot.server()
    persona = bot.persona(bot.server())
    return {
        "user": {"username": "kim", "password1": "plum-otter-lamp", "password2": "plum-otter-lamp"},
        "grant": {"server_disc_id": server.server_disc_id, "user_disc_id": "5" * 18},
        "identity": {"account": User.objects.create(username="unlinked").pk},
        "server": {"server_disc_id": "lobby"},
        "botuser": {"user_disc_id": "5" * 18},
        "persona": {"server": Persona.objects.first().server_id, "persona_nickname": "Kai", "is_alter": True},
        "personaconfig": {"persona": persona.pk, "reward_conditioning_enabled": False},
        "servercapabilities": {"server": server.pk, "web_search_enabled": False},
        "conditioningrow": {
            "user": BotUser.objects.first().pk,
            "actor_persona": "",
            "persona_lineage_id": "",
        },
    }[model._meta.model_name]
