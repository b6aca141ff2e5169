"""The playground's form, and the people and personas that it offers."""

from dataclasses import dataclass
from typing import Any

from django import forms
from django.conf import settings
from django.http import QueryDict
from django.utils.translation import gettext_lazy as _

from conditioning_admin import labels
from conditioning_admin.prompt.gestures import Party
from conditioning_admin.prompt.tool import Channel
from conditioning_admin.queries.filters import Actor
from conditioning_admin.queries.names import Directory
from conditioning_admin.queries.parties import latest_member_ids, member_party, own_users, persona_party
from conditioning_admin.queries.personas import Lineage, learners
from conditioning_admin.services.teaching import Teacher
from conditioning_admin.templatetags.display import spelled_out
from conditioning_admin.views.turn.labels import CHANNELS

ME = "me"
MEMBERS_OFFERED = 200


@dataclass(frozen=True)
class Player:
    party: Party
    stored_name: str | None
    user_id: int | None = None
    lineage: Lineage | None = None


def find_cast(directory: Directory, teacher: Teacher, named: list[str], *, offer: bool) -> dict[str, Player]:
    """By their values in the form: the visitor, the personas, and members with feedback on this server.

    Finding the latest members reads the whole server, so without `offer` there are only those `named`.
    """
    server = directory.server
    me = member_party(directory, teacher.member_id, teacher.stored_name)
    cast = {ME: Player(me, teacher.stored_name, teacher.user_id)}
    for learner in learners(server):
        player = Player(persona_party(learner), learner.name, lineage=Lineage.of(server, learner))
        cast[str(Actor(None, learner.id))] = player
    ids = [
        *filter(None, map(_user_id, named)),
        *(latest_member_ids(server, MEMBERS_OFFERED) if offer else ()),
    ]
    users = own_users(server, pk__in=ids)
    directory.learn_members({member_id: name for _pk, member_id, name in users})
    members = [Player(member_party(directory, member_id, name), name, pk) for pk, member_id, name in users]
    members.sort(key=lambda member: member.party.name.lower())
    return cast | {str(Actor(member.user_id, None)): member for member in members}


def _user_id(value: str) -> int | None:
    try:
        return Actor.parse(value).user_id
    except ValueError:
        return None


def _picker(label: Any) -> forms.ChoiceField:
    unknown = _("Choose yourself, a persona, or a member who has given feedback on this server.")
    return forms.ChoiceField(label=label, error_messages={"invalid_choice": unknown})


def _text(label: Any) -> forms.CharField:
    # The real limit counts what is left after the bot's clean-up, which is not Python's `strip`.
    return forms.CharField(label=label, required=False, strip=False, max_length=4 * settings.RULES.max_length)


class GestureForm(forms.Form):
    actor = _picker(_("From"))
    target = _picker(_("To"))
    action = forms.ChoiceField(label=_("Gesture"))
    channel = forms.ChoiceField(label=_("Where"), choices=list(CHANNELS.items()))
    reason = _text(_("Reason"))
    food = _text(_("Food"))

    def __init__(self, values: QueryDict, cast: dict[str, Player], persona_id: int) -> None:
        defaults = {
            "actor": ME,
            "target": str(Actor(None, persona_id)),
            "action": "hug",
            "channel": Channel.ORDINARY.value,
        }
        given = {name: value for name, value in values.dict().items() if value}
        super().__init__(defaults | given, auto_id="gesture-%s", use_required_attribute=False)
        self.cast = cast
        names = {value: spelled_out(player.party.name) for value, player in cast.items()}
        me = names.pop(ME)
        people = [
            (ME, _("You (%(name)s)") % {"name": me}),
            (_("Personas"), [(value, name) for value, name in names.items() if cast[value].lineage]),
            (_("Members"), [(value, name) for value, name in names.items() if not cast[value].lineage]),
        ]
        actions = [
            (label, [(key, key) for key, action in settings.RULES.actions.items() if action.kind == kind])
            for kind, label in labels.KINDS.items()
        ]
        for name, choices in (("actor", people), ("target", people), ("action", actions)):
            self.fields[name].choices = [choice for choice in choices if choice[1]]  # type: ignore[attr-defined]

    def player(self, field: str) -> Player:
        return self.cast[self.cleaned_data[field]]
