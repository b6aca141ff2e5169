"""Plain words for the values that the bot's rules work with, and for people."""

from typing import Any

from django.utils.translation import gettext_lazy as _

from conditioning_admin.discord.names import Person
from conditioning_admin.prompt.block import Absence, Move
from conditioning_admin.prompt.bot_rules import PUNISH, REWARD
from conditioning_admin.prompt.hidden import split_hidden
from conditioning_admin.prompt.slots import Status

KINDS = {REWARD: _("Reward"), PUNISH: _("Punishment")}

STATUSES = {
    Status.IN_PROMPT: _("In the prompt"),
    Status.OVER_CAP: _("Pushed out"),
    Status.NO_REASON: _("No reason"),
    Status.SWITCHED_OFF: _("Switched off"),
    Status.NOT_READ: _("No persona reads it"),
}

STATUS_REASONS = {
    Status.OVER_CAP: _("newer groups fill every slot"),
    Status.NO_REASON: _("never sent"),
    Status.SWITCHED_OFF: _("this section is hidden"),
    Status.NOT_READ: _("never sent"),
}

ABSENCES = {
    Absence.IMPERSONATION: _("The bot sends no conditioning while it impersonates a member."),
    Absence.NEGATIVE_LINEAGE: _("The bot reads no feedback for this persona."),
    Absence.SWITCHED_OFF: _("Rewards and punishments are both switched off."),
    Absence.HIDDEN_SECTION: _("The only feedback with a reason is in the section that is switched off."),
    Absence.NO_REASONS: _("Nobody has rewarded or punished this persona with a reason yet."),
}

MOVES = {
    Move.STAYS: "",
    # Translators: This and the next three mark a line of the prompt that goes, comes or changes.
    Move.LEAVES: _("Leaves"),
    Move.ENTERS: _("Moves in"),
    Move.WAS: _("Was"),
    Move.BECOMES: _("Becomes"),
}

ALL: dict[Any, object] = {**KINDS, **ABSENCES, **MOVES}

AGES = {
    "day": _("Last 24 hours"),
    "week": _("Last 7 days"),
    "month": _("Last 30 days"),
    "over_week": _("Older than 7 days"),
    "over_month": _("Older than 30 days"),
    "over_quarter": _("Older than 90 days"),
}

_ID_DIGITS_SHOWN = 5


def spelled_out(text: object) -> str:
    """The text, with each hidden character written as its code point."""
    pieces = split_hidden(str(text))
    return "".join(f"[U+{ord(piece):04X}]" if is_hidden else piece for piece, is_hidden in pieces)


def short_name(person: Person) -> str:
    """For someone with no known name, the end of their id: ids of one age all begin alike."""
    if person.is_known or not person.name.isdigit():
        return person.name
    return f"@…{person.name[-_ID_DIGITS_SHOWN:]}"
