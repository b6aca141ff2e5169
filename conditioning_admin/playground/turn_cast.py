"""The playground's form, and the people and personas that it offers."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from django import forms
from django.conf import settings
from django.http import QueryDict
from django.utils.translation import gettext_lazy as _

from conditioning_admin.bot.filters import Actor
from conditioning_admin.bot.personas import Lineage, learners
from conditioning_admin.discord.names import Directory
from conditioning_admin.feedback.parties import latest_member_ids, member_party, own_users, persona_party
from conditioning_admin.feedback.plans import Teacher
from conditioning_admin.pages import labels
from conditioning_admin.pages.spelling import spelled_out
from conditioning_admin.playground.turn_labels import CHANNELS
from conditioning_admin.prompt.gestures import Party
from conditioning_admin.prompt.turn import Channel

ME = "me"
MEMBERS_OFFERED = 200


@dataclass(frozen=True)
class Player:
    """Someone who can make or receive a gesture. Only a persona has a `lineage`."""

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
    user_ids = _user_ids(named)
    if offer:
        user_ids += latest_member_ids(server, MEMBERS_OFFERED)
    users = own_users(server, pk__in=user_ids)
    nicknames = {member_id: name for _pk, member_id, name in users}
    directory.learn_members(nicknames)
    members = []
    for user_id, member_id, name in users:
        members.append(Player(member_party(directory, member_id, name), name, user_id))
    for member in sorted(members, key=lambda member: member.party.name.lower()):
        cast[str(Actor(member.user_id, None))] = member
    return cast


def _user_ids(values: list[str]) -> list[int]:
    """The members among a form's values. The form itself refuses a value that names nobody."""
    user_ids = []
    for value in values:
        with suppress(ValueError):
            if user_id := Actor.parse(value).user_id:
                user_ids.append(user_id)
    return user_ids


def gesture_choices() -> list[tuple[Any, list[tuple[str, str]]]]:
    """For a drop-down list: the rewards, then the punishments."""
    choices = []
    for kind, label in labels.KINDS.items():
        gestures = []
        for key, action in settings.RULES.actions.items():
            if action.kind == kind:
                gestures.append((key, key))
        choices.append((label, gestures))
    return choices


def _people_choices(cast: dict[str, Player]) -> list[tuple[Any, Any]]:
    """For a drop-down list: the visitor, the personas, then the members."""
    personas, members = [], []
    for value, player in cast.items():
        if player.lineage:
            personas.append((value, spelled_out(player.party.name)))
        elif value != ME:
            members.append((value, spelled_out(player.party.name)))
    choices: list[tuple[Any, Any]] = [(ME, _("You (%(name)s)") % {"name": spelled_out(cast[ME].party.name)})]
    if personas:
        choices.append((_("Personas"), personas))
    if members:
        choices.append((_("Members"), members))
    return choices


def _picker(label: Any) -> forms.ChoiceField:
    unknown = _("Choose yourself, a persona, or a member who has given feedback on this server.")
    return forms.ChoiceField(label=label, error_messages={"invalid_choice": unknown})


def _text(label: Any) -> forms.CharField:
    # The real limit counts what is left after the bot's clean-up, which is not Python's `strip`.
    return forms.CharField(label=label, required=False, strip=False, max_length=4 * settings.RULES.max_length)


class GestureForm(forms.Form):
    actor = _picker(_("From"))
    target = _picker(_("To"))
    action = forms.ChoiceField(label=_("Gesture"), choices=gesture_choices)
    channel = forms.ChoiceField(label=_("Where"), choices=list(CHANNELS.items()))
    reason = _text(_("Reason"))
    food = _text(_("Food"))

    def __init__(self, values: QueryDict, cast: dict[str, Player], persona_id: int) -> None:
        data: dict[str, Any] = {
            "actor": ME,
            "target": str(Actor(None, persona_id)),
            "action": "hug",
            "channel": Channel.ORDINARY.value,
        }
        for name, value in values.dict().items():
            if value:
                data[name] = value
        super().__init__(data, auto_id="gesture-%s", use_required_attribute=False)
        self.cast = cast
        for name in ("actor", "target"):
            self.fields[name].choices = _people_choices(cast)  # type: ignore[attr-defined]

    def player(self, field: str) -> Player:
        return self.cast[self.cleaned_data[field]]
