"""What makes a gesture valid, and what comes of it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from conditioning_admin.prompt.bot_rules import Action, ActionText, Rules
from conditioning_admin.prompt.rows import MAX_COUNT, Row, actor_label
from conditioning_admin.prompt.text import collapse, gettext_noop, is_storable, normalize, trim
from conditioning_admin.prompt.turn import TARGET_MAX_LENGTH, Channel, ToolFacts

_REFUSALS = {
    "unknown_action": gettext_noop("There is no such action. Choose one of: {choices}."),
    "unstorable": gettext_noop("This holds a NUL or half of a surrogate pair, which cannot be stored."),
    "too_long": gettext_noop("This is {length} characters long, and the limit is {limit}."),
    "food_required": gettext_noop("The action {action} needs a food."),
    "self_target": gettext_noop("A persona cannot make a gesture at itself."),
    "banned": gettext_noop("This member is on the bot's blacklist for this server, so the bot refuses."),
    "no_server": gettext_noop("Gestures need a server. They do not work in a DM."),
    "tool_unavailable": gettext_noop("This persona does not have the tool on this turn ({failed})."),
    "tool_already_used": gettext_noop("This turn has already used its one gesture."),
    "unknown_target": gettext_noop("No persona or member here has that name."),
    "ambiguous_target": gettext_noop("That name fits several. Start with persona: or user:, or use an id."),
}


class GestureError(ValueError):
    """The gesture is refused: nothing is saved or posted, and a turn's tool call is not used up."""

    def __init__(self, field: str, code: str, **details: object) -> None:
        self.field = field
        self.code = code
        self.details = details
        super().__init__(self.message())

    def message(self, translate: Callable[[str], str] = gettext_noop) -> str:
        return translate(_REFUSALS[self.code]).format(**self.details)


@dataclass(frozen=True)
class Party:
    """A persona (with `persona_id`) or a member (with `member_id`)."""

    name: str
    persona_id: int | None = None
    member_id: str | None = None

    @property
    def is_persona(self) -> bool:
        return self.persona_id is not None

    @property
    def label(self) -> str:
        return actor_label(self.member_id, self.name)


@dataclass(frozen=True)
class Gesture:
    """One reward or punishment. A member makes it with a command, and a persona by calling the tool."""

    actor: Party
    target: Party
    action: Action
    reason: str = ""
    food: str | None = None


class Outcome(StrEnum):
    SAVED = "saved"
    SAVED_BLANK = "saved_blank"
    NO_REASON = "no_reason"
    EMBED_ONLY = "embed_only"
    IGNORED = "ignored"
    HELD = "held"
    """It would have been saved, but a rule keeps it for a manager's decision."""

    @property
    def is_saved(self) -> bool:
        return self in (Outcome.SAVED, Outcome.SAVED_BLANK)

    @property
    def has_reaction(self) -> bool:
        return self.is_saved or self in (Outcome.NO_REASON, Outcome.HELD)


def make_gesture(actor: Party, target: Party, action: str, reason: str, food: str, rules: Rules) -> Gesture:
    """Cleans up and checks what was typed."""
    known = find_action(action, rules)
    check_target(actor, target)
    return Gesture(actor, target, known, clean_reason(reason, rules), clean_food(food, known, rules))


def find_action(key: str, rules: Rules) -> Action:
    if key not in rules.actions:
        raise GestureError("action", "unknown_action", choices=", ".join(rules.actions))
    return rules.actions[key]


def check_target(actor: Party, target: Party) -> None:
    if actor.is_persona and actor.persona_id == target.persona_id:
        raise GestureError("target", "self_target")


def clean_reason(reason: str, rules: Rules) -> str:
    return _checked("reason", collapse(reason), rules.max_length)


def clean_food(food: str, action: Action, rules: Rules) -> str | None:
    if action.text is ActionText.IGNORED:
        return None
    food = _checked("food", trim(food), rules.max_length)
    if action.text is ActionText.REQUIRED and not food:
        raise GestureError("food", "food_required", action=action.key)
    return food or None


def _checked(field: str, text: str, limit: int) -> str:
    if len(text) > limit:
        raise GestureError(field, "too_long", length=len(text), limit=limit)
    if not is_storable(text):
        raise GestureError(field, "unstorable")
    return text


def check_actor(actor: Party, turn: ToolFacts, *, banned: bool) -> None:
    if turn.channel is Channel.DM:
        raise GestureError("channel", "no_server")
    if banned:
        raise GestureError("actor", "banned")
    if actor.is_persona and not turn.is_available:
        raise GestureError("actor", "tool_unavailable", failed=", ".join(turn.failed))


def judge(
    gesture: Gesture, turn: ToolFacts, *, blocked: bool = False, tool_used: bool = False, banned: bool = False
) -> Outcome:
    """What the bot does with the gesture. `turn` is the actor's, and for a member only its channel counts.

    `blocked` says that the target has an unexpired mute or block of the acting member, and `banned` that the
    member is on the server's blacklist.
    """
    check_actor(gesture.actor, turn, banned=banned)
    if gesture.actor.is_persona and tool_used:
        raise GestureError("turn_id", "tool_already_used")
    if not gesture.target.is_persona:
        return Outcome.EMBED_ONLY
    if gesture.actor.is_persona:
        return Outcome.SAVED if gesture.reason else Outcome.NO_REASON
    if blocked:
        return Outcome.IGNORED
    return Outcome.SAVED if gesture.reason else Outcome.SAVED_BLANK


def first_row(gesture: Gesture, lineage: int, user_id: int | None, now: datetime) -> Row:
    """The row that the gesture saves if its actor has not made it before."""
    return Row(
        id=None,
        lineage=lineage,
        kind=gesture.action.kind,
        action=gesture.action.key,
        normalized=normalize(gesture.reason),
        reason=gesture.reason,
        food=gesture.food,
        times=1,
        created_at=now,
        updated_at=now,
        user_id=user_id,
        persona_id=gesture.actor.persona_id,
        member_id=gesture.actor.member_id,
        actor_name=gesture.actor.name,
    )


def upserted(existing: Row | None, row: Row) -> Row:
    """What the bot stores when `row` repeats `existing`: the new text and time, and the counts added up."""
    if existing is None:
        return row
    times = min(existing.times + row.times, MAX_COUNT)
    return row._replace(id=existing.id, times=times, created_at=existing.created_at)


def find_target(text: str, candidates: Iterable[Party]) -> Party:
    """Reads the tool's `target`: a name, a member's id or a mention, after an optional prefix."""
    wanted = _checked("target", trim(text), TARGET_MAX_LENGTH).lower()
    prefix, colon, rest = wanted.partition(":")
    if colon and prefix in ("persona", "user"):
        wanted = trim(rest)
        wants_a_persona = prefix == "persona"
        candidates = [party for party in candidates if party.is_persona == wants_a_persona]
    wanted = wanted.replace("<@!", "<@")

    found = {party for party in candidates if _answers_to(party, wanted)}
    if not found:
        raise GestureError("target", "unknown_target")
    if len(found) > 1:
        raise GestureError("target", "ambiguous_target")
    return found.pop()


def _answers_to(party: Party, wanted: str) -> bool:
    names = (party.name, party.label, party.member_id)
    return any(name and trim(name).lower() == wanted for name in names)
