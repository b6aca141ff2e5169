"""Everything that a gesture would set off, worked out without writing anything."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from zlib import crc32

from django.conf import settings
from django.utils.translation import gettext

from conditioning_admin.bot import queries_clock
from conditioning_admin.bot.models_bot import Server
from conditioning_admin.bot.queries_turns import is_blocked, persona_models, turn_facts
from conditioning_admin.feedback.parties import DraftDirectory
from conditioning_admin.feedback.plans import plan_gesture
from conditioning_admin.ledger.changes_plans import Plan
from conditioning_admin.ledger.diffs import prompt_diffs
from conditioning_admin.playground import turn_labels
from conditioning_admin.playground.turn_cast import GestureForm, Player
from conditioning_admin.prompt.diff import BlockDiff
from conditioning_admin.prompt.embed import Embed, build_embed, plan_posting
from conditioning_admin.prompt.gestures import Gesture, GestureError, Outcome, first_row, judge, make_gesture
from conditioning_admin.prompt.mentions import Names
from conditioning_admin.prompt.placement import Model
from conditioning_admin.prompt.reaction import Reaction, later_history, sentence
from conditioning_admin.prompt.rows import Row
from conditioning_admin.prompt.slots import Learner
from conditioning_admin.prompt.turn import Channel, Check, ToolFacts
from conditioning_admin.rules.guard_rules import ActiveRule
from conditioning_admin.rules.judging import holding_verdict
from conditioning_admin.rules.models import KIND_NAMES
from conditioning_admin.rules.queries import is_banned


@dataclass(frozen=True)
class Checklist:
    """Whether a persona has the tool that makes gestures, and each condition with its wording."""

    name: str
    is_available: bool
    checks: list[tuple[bool, str]]


@dataclass(frozen=True)
class TrialDiff:
    """What a gesture would do to one persona's prompt."""

    learner: Learner
    diff: BlockDiff
    model: Model | None
    is_switched_off: bool
    """The persona has the gesture's section switched off."""


class Stage:
    """Who takes part and where. It can say who has the tool even when the gesture is refused."""

    def __init__(self, server: Server, form: GestureForm) -> None:
        self.server = server
        self.actor, self.target = form.player("actor"), form.player("target")
        self.models = persona_models(server)
        self._turn = turn_facts(server, Channel(form.cleaned_data["channel"]), self.actor.party.member_id)

    def model(self, player: Player) -> Model | None:
        return self.models.get(player.party.persona_id or 0)

    def turn(self, player: Player) -> ToolFacts:
        return self._turn.with_model(self.model(player))

    @property
    def target_model(self) -> Model | None:
        return self.model(self.target)

    def checklists(self) -> list[Checklist]:
        """One for each persona that takes part."""
        players = [self.actor]
        if self.target.party != self.actor.party:
            players.append(self.target)
        checklists = []
        for player in players:
            if player.party.is_persona:
                checklists.append(
                    Checklist(player.party.name, self.turn(player).is_available, self._checks(player))
                )
        return checklists

    def _checks(self, player: Player) -> list[tuple[bool, str]]:
        turn, model = self.turn(player), self.model(player)
        values = {"model": model and model.codename, "channel": turn_labels.CHANNELS[turn.channel]}
        checks = []
        for check, passed in turn.checklist.items():
            if check is Check.MODEL and model is None:
                checks.append((passed, str(turn_labels.NO_MODEL)))
            elif check is Check.DELIBERATE_MODE and turn.is_deliberate and passed:
                checks.append((passed, str(turn_labels.HARMLESS_MODE)))
            elif check is not Check.IMPERSONATION:
                checks.append((passed, turn_labels.CHECKS[check, passed] % values))
        return checks


def try_gesture(stage: Stage, form: GestureForm) -> "Trial | None":
    """Tries out the form's gesture. None if the bot would refuse it, and then the form has the reason."""
    actor, target, typed = stage.actor.party, stage.target.party, form.cleaned_data
    try:
        gesture = make_gesture(actor, target, typed["action"], typed["reason"], typed["food"], settings.RULES)
        blocked = is_blocked(stage.server, target.persona_id, actor.member_id)
        banned = is_banned(stage.server, actor.member_id)
        return Trial(stage, gesture, judge(gesture, stage.turn(stage.actor), blocked=blocked, banned=banned))
    except GestureError as error:
        if error.code == "tool_unavailable":
            form.add_error(error.field, turn_labels.NO_TOOL)
        else:
            form.add_error(error.field, error.message(gettext))
        return None


@dataclass(frozen=True)
class Trial:
    """A gesture that the bot would accept, with what it would post, save and tell the model."""

    stage: Stage
    gesture: Gesture
    outcome: Outcome

    @cached_property
    def held_by(self) -> ActiveRule | None:
        """The rule that would hold it. "Teach this" passes every rule, so `outcome` takes no notice."""
        lineage = self.stage.target.lineage
        if settings.READ_ONLY or not (self.outcome.is_saved and lineage):
            return None
        row = first_row(self.gesture, lineage.number, self.stage.actor.user_id, queries_clock.new_row_time())
        verdict = holding_verdict(self.stage.server, row)
        if verdict is None:
            return None
        return verdict.rule

    @property
    def explanation(self) -> str:
        if self.held_by:
            return str(turn_labels.HELD % {"id": self.held_by.id, "kind": KIND_NAMES[self.held_by.kind]})
        return str(turn_labels.OUTCOMES[self.outcome])

    @cached_property
    def directory(self) -> DraftDirectory:
        directory = DraftDirectory(self.stage.server, self.gesture)
        # Someone who has yet to teach has a name that the bot's tables do not hold.
        for player in (self.stage.actor, self.stage.target):
            if player.party.member_id:
                directory.learn_members({player.party.member_id: player.stored_name})
                directory.strangers.discard(player.party.member_id)
        return directory

    @cached_property
    def embed(self) -> Embed:
        def steady(titles: Sequence[str]) -> str:
            """A random title would flicker with each key pressed."""
            return titles[crc32(self.gesture.action.key.encode()) % len(titles)]

        # An attached bot posts its embed before a rule has seen the gesture.
        outcome = self.outcome
        if self.held_by and not settings.ATTACHED:
            outcome = Outcome.HELD
        return build_embed(self.gesture, outcome, choose=steady)

    @cached_property
    def names(self) -> Names:
        return self.directory.names(f"{self.embed.description} {sentence(self.gesture)}")

    @property
    def postings(self) -> dict[str, Any]:
        allowed = plan_posting(self.gesture, webhooks_allowed=True)
        denied = plan_posting(self.gesture, webhooks_allowed=False)
        return {
            "allowed": turn_labels.POSTINGS[allowed.via],
            "denied": turn_labels.POSTINGS[denied.via],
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
        if self.plan is None:
            return None
        return self.plan.moves[0].row

    @cached_property
    def diffs(self) -> list[TrialDiff]:
        if self.plan is None:
            return []
        diffs = []
        for one in prompt_diffs(self.plan, self.directory):
            model = self.stage.models.get(one.learner.id)
            is_switched_off = not one.learner.is_on(self.gesture.action.kind)
            diffs.append(TrialDiff(one.learner, one.diff, model, is_switched_off))
        return diffs

    @cached_property
    def reaction(self) -> Reaction | None:
        if not self.outcome.has_reaction:
            return None
        has_tool = self.stage.turn(self.stage.target).is_available
        return Reaction(self.gesture, self.embed, self.names, has_tool)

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
