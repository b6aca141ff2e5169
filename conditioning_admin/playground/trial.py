"""Everything that a gesture would set off, worked out without writing anything."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any
from zlib import crc32

from django import forms
from django.conf import settings
from django.http import QueryDict
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from conditioning_admin.bot import sql
from conditioning_admin.bot.models import Server
from conditioning_admin.bot.personas import Lineage, prompt_personas
from conditioning_admin.bot.rows import Actor, latest_member_ids
from conditioning_admin.bot.settings import is_blocked, persona_models, turn_facts
from conditioning_admin.discord.names import ServerNames
from conditioning_admin.feedback.editing import OUTCOMES, gesture_choices
from conditioning_admin.feedback.parties import DraftNames, member_party, own_users, persona_party
from conditioning_admin.feedback.plans import Teacher, plan_gesture
from conditioning_admin.ledger.book import Plan
from conditioning_admin.ledger.diffs import prompt_diffs
from conditioning_admin.pages.labels import spelled_out
from conditioning_admin.prompt import gestures
from conditioning_admin.prompt.block import BlockDiff
from conditioning_admin.prompt.embed import (
    Embed,
    Reaction,
    Via,
    build_embed,
    later_history,
    plan_posting,
    sentence,
)
from conditioning_admin.prompt.mentions import Names
from conditioning_admin.prompt.rows import Row
from conditioning_admin.prompt.slots import PromptPersona
from conditioning_admin.prompt.turn import Channel, Check, Model, ToolFacts
from conditioning_admin.rules.judging import holding_verdict
from conditioning_admin.rules.kinds import ActiveRule
from conditioning_admin.rules.models import KIND_NAMES
from conditioning_admin.rules.queries import is_banned

HELD = _("Rule %(id)s (%(kind)s) catches it. The persona still reacts. What a manager adds here is not held.")

CHANNELS = {
    Channel.ORDINARY: _("An ordinary channel"),
    Channel.ROLEPLAY: _("A role-play channel"),
    Channel.DM: _("A DM"),
}

POSTINGS = {
    Via.WEBHOOK: _("A single-use webhook named after the member"),
    Via.REPLY: _("The bot, as its reply to the command"),
    Via.PERSONA: _("The persona, with its own appearance"),
}

CHECKS = {
    (Check.CAPABILITY, True): _("Playful Interactions is on."),
    (Check.CAPABILITY, False): _("Playful Interactions is off."),
    (Check.MASTER_SWITCH, True): _("The master switch, All tools, is on."),
    (Check.MASTER_SWITCH, False): _("The master switch, All tools, is off."),
    (Check.MODEL, True): _("Its model, %(model)s, has tools."),
    (Check.MODEL, False): _("Its model, %(model)s, has no tools."),
    (Check.DELIBERATE_MODE, True): _("Deliberate Tool Mode is off."),
    (Check.DELIBERATE_MODE, False): _("Deliberate Tool Mode is on."),
    (Check.CHANNEL, True): _("%(channel)s allows it."),
    (Check.CHANNEL, False): _("%(channel)s does not allow it in that mode."),
}
NO_MODEL = _("No model is on record, so it is taken to have tools.")
HARMLESS_MODE = _("Deliberate Tool Mode is on, which matters only in role-play channels and DMs.")
NO_TOOL = _("This persona does not have the tool that makes gestures. The checklist says why.")

ME = "me"
MEMBERS_OFFERED = 200


@dataclass(frozen=True)
class Player:
    """Someone who can make or receive a gesture. Only a persona has a `lineage`."""

    party: gestures.Party
    stored_name: str | None
    user_id: int | None = None
    lineage: Lineage | None = None
    model: Model | None = None
    turn: ToolFacts = field(default_factory=ToolFacts)
    """This and `model` are filled in by the `Stage`."""

    @property
    def checks(self) -> list[tuple[bool, str]]:
        """Each condition for having the tool that makes gestures: whether it is met, and its wording."""
        values = {"model": self.model and self.model.codename, "channel": CHANNELS[self.turn.channel]}
        checks = []
        for check, passed in self.turn.checklist.items():
            if check is Check.MODEL and self.model is None:
                checks.append((passed, str(NO_MODEL)))
            elif check is Check.DELIBERATE_MODE and self.turn.is_deliberate and passed:
                checks.append((passed, str(HARMLESS_MODE)))
            elif check is not Check.IMPERSONATION:
                checks.append((passed, CHECKS[check, passed] % values))
        return checks


def find_cast(
    server_names: ServerNames, teacher: Teacher, named: list[str], *, offer: bool
) -> dict[str, Player]:
    """By their values in the form: the visitor, the personas, and members with feedback on this server.

    Finding the latest members reads the whole server, so without `offer` there are only those `named`.
    """
    server = server_names.server
    me = member_party(server_names, teacher.member_id, teacher.stored_name)
    cast = {ME: Player(me, teacher.stored_name, teacher.user_id)}
    for persona in prompt_personas(server):
        player = Player(persona_party(persona), persona.name, lineage=Lineage.of(server, persona))
        cast[str(Actor(None, persona.id))] = player
    user_ids = _user_ids(named)
    if offer:
        user_ids += latest_member_ids(server, MEMBERS_OFFERED)
    users = own_users(server, pk__in=user_ids)
    server_names.learn_members({member_id: name for _pk, member_id, name in users})
    members = [Player(member_party(server_names, member_id, name), name, pk) for pk, member_id, name in users]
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
        target = str(Actor(None, persona_id))
        defaults = {"actor": ME, "target": target, "action": "hug", "channel": Channel.ORDINARY.value}
        data = defaults | {name: value for name, value in values.dict().items() if value}
        super().__init__(data, auto_id="gesture-%s", use_required_attribute=False)
        self.cast = cast
        for name in ("actor", "target"):
            self.fields[name].choices = _people_choices(cast)  # type: ignore[attr-defined]


@dataclass(frozen=True)
class TrialDiff:
    """What a gesture would do to one persona's prompt."""

    persona: PromptPersona
    diff: BlockDiff
    model: Model | None
    is_switched_off: bool
    """The persona has the gesture's section switched off."""


class Stage:
    """Who takes part and where. It can say who has the tool even when the gesture is refused."""

    def __init__(self, server: Server, form: GestureForm) -> None:
        self.server = server
        self.models = persona_models(server)
        actor, target = form.cast[form.cleaned_data["actor"]], form.cast[form.cleaned_data["target"]]
        turn = turn_facts(server, Channel(form.cleaned_data["channel"]), actor.party.member_id)
        self.actor, self.target = self._on_turn(actor, turn), self._on_turn(target, turn)

    def _on_turn(self, player: Player, turn: ToolFacts) -> Player:
        model = self.models.get(player.party.persona_id or 0)
        return replace(player, model=model, turn=turn.with_model(model))

    @property
    def personas(self) -> list[Player]:
        players = [self.actor] if self.target.party == self.actor.party else [self.actor, self.target]
        return [player for player in players if player.party.is_persona]


def try_gesture(stage: Stage, form: GestureForm) -> "Trial | None":
    """Tries out the form's gesture. None if the bot would refuse it, and then the form has the reason."""
    actor, target, typed = stage.actor.party, stage.target.party, form.cleaned_data
    try:
        gesture = gestures.make_gesture(
            actor, target, typed["action"], typed["reason"], typed["food"], settings.RULES
        )
        blocked = is_blocked(stage.server, target.persona_id, actor.member_id)
        banned = is_banned(stage.server, actor.member_id)
        return Trial(
            stage, gesture, gestures.judge(gesture, stage.actor.turn, blocked=blocked, banned=banned)
        )
    except gestures.GestureError as error:
        form.add_error(error.field, NO_TOOL if error.code == "tool_unavailable" else error.message(gettext))
        return None


@dataclass(frozen=True)
class Trial:
    """A gesture that the bot would accept, with what it would post, save and tell the model."""

    stage: Stage
    gesture: gestures.Gesture
    outcome: gestures.Outcome

    @cached_property
    def held_by(self) -> ActiveRule | None:
        """The rule that would hold it. "Teach this" passes every rule, so `outcome` takes no notice."""
        lineage = self.stage.target.lineage
        if settings.READ_ONLY or not (self.outcome.is_saved and lineage):
            return None
        row = gestures.first_row(self.gesture, lineage.number, self.stage.actor.user_id, sql.new_row_time())
        verdict = holding_verdict(self.stage.server, row)
        return verdict.rule if verdict else None

    @property
    def explanation(self) -> str:
        if self.held_by:
            return str(HELD % {"id": self.held_by.id, "kind": KIND_NAMES[self.held_by.kind]})
        return str(OUTCOMES[self.outcome])

    @cached_property
    def server_names(self) -> DraftNames:
        server_names = DraftNames(self.stage.server, self.gesture)
        # Someone who has yet to teach has a name that the bot's tables do not hold.
        for player in (self.stage.actor, self.stage.target):
            if player.party.member_id:
                server_names.learn_members({player.party.member_id: player.stored_name})
                server_names.strangers.discard(player.party.member_id)
        return server_names

    @cached_property
    def embed(self) -> Embed:
        def steady(titles: Sequence[str]) -> str:
            """A random title would flicker with each key pressed."""
            return titles[crc32(self.gesture.action.key.encode()) % len(titles)]

        # An attached bot posts its embed before a rule has seen the gesture.
        outcome = gestures.Outcome.HELD if self.held_by and not settings.ATTACHED else self.outcome
        return build_embed(self.gesture, outcome, choose=steady)

    @cached_property
    def names(self) -> Names:
        return self.server_names.names(f"{self.embed.description} {sentence(self.gesture)}")

    @property
    def postings(self) -> dict[str, Any]:
        allowed = plan_posting(self.gesture, webhooks_allowed=True)
        denied = plan_posting(self.gesture, webhooks_allowed=False)
        return {
            "allowed": POSTINGS[allowed.via],
            "denied": POSTINGS[denied.via],
            "has_fallback": allowed.fallback is not None,
        }

    @cached_property
    def plan(self) -> Plan | None:
        actor, lineage = self.stage.actor, self.stage.target.lineage
        if self.held_by or not (self.outcome.is_saved and lineage):
            return None
        return plan_gesture(lineage, self.gesture, actor.user_id, actor.stored_name)

    @property
    def row(self) -> Row | None:
        return None if self.plan is None else self.plan.moves[0].row

    @cached_property
    def diffs(self) -> list[TrialDiff]:
        if self.plan is None:
            return []
        diffs = []
        for one in prompt_diffs(self.plan, self.server_names):
            model = self.stage.models.get(one.persona.id)
            is_switched_off = not one.persona.is_on(self.gesture.action.kind)
            diffs.append(TrialDiff(one.persona, one.diff, model, is_switched_off))
        return diffs

    @cached_property
    def reaction(self) -> Reaction | None:
        if not self.outcome.has_reaction:
            return None
        return Reaction(self.gesture, self.embed, self.names, self.stage.target.turn.is_available)

    @cached_property
    def texts(self) -> dict[str, dict[str, str]]:
        """What a chat model and NovelAI each read: on the reaction turn, if there is one, and later."""
        found = {}
        for kind, novelai in (("chat", False), ("novelai", True)):
            found[kind] = {"later": later_history(self.embed, self.names, novelai=novelai)}
            if self.reaction:
                found[kind]["inside"] = self.reaction.text(novelai=novelai, embed_in_history=True)
                found[kind]["outside"] = self.reaction.text(novelai=novelai)
        return found
