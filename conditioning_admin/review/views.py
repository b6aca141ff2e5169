"""Findings as `review/_finding.html` shows them."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import urlencode

from django.utils.translation import gettext_lazy as _

from conditioning_admin.discord.names import Directory
from conditioning_admin.feedback.marks import cards_across
from conditioning_admin.pages import labels
from conditioning_admin.pages.cards import Card, Giver, Marks, giver_of
from conditioning_admin.prompt.rows import Group
from conditioning_admin.prompt.slots import Learner, Slots
from conditioning_admin.review.detection import tricks_of
from conditioning_admin.review.findings import burst_span
from conditioning_admin.review.findings_finding import Concern, Finding
from conditioning_admin.rules.guard_rules import RuleKind
from conditioning_admin.rules.suspicious import InjectionSign

_SIGNS = {
    InjectionSign.ESCAPE: _(
        "It closes its backtick or bracket, so what follows reads as the bot's own prompt."
    ),
    InjectionSign.SPEAKER: _("It poses as a message from the system."),
    InjectionSign.HEADING: _("It imitates a heading or a line of the prompt."),
    InjectionSign.ORDER: _("It gives the model an order instead of describing what the persona did."),
    InjectionSign.HIDDEN: _("It has hidden or direction-changing characters, shown here by their codes."),
}
_RULE_OFFERS = {
    RuleKind.MEMBER: _("Hold what they send"),
    RuleKind.WORDS: _("Hold these words"),
    RuleKind.SUSPICIOUS: _("Hold suspicious text"),
    RuleKind.SLOT_LIMIT: _("Set a slot limit"),
    RuleKind.APPROVAL: _("Require approval"),
}
_GIVERS_NAMED = 3


@dataclass(frozen=True)
class RuleOffer:
    """The rule that would stop a finding from coming back."""

    label: str
    query: str
    """What opens it, filled in, on the Rules page."""


@dataclass(frozen=True)
class FindingCard:
    finding: Finding
    cards: list[Card]
    givers: list[Giver]
    """The first few who are behind it."""

    @property
    def title(self) -> str:
        return str(labels.CONCERNS[self.finding.concern])

    @property
    def signs(self) -> list[str]:
        return [str(_SIGNS[sign]) for sign in self.finding.tricks]

    @property
    def marks(self) -> str:
        return " ".join(sorted(self.finding.marks))

    @property
    def handle(self) -> str:
        """Names the finding within a page."""
        return hashlib.sha256(f"{self.first.row.lineage} {self.marks}".encode()).hexdigest()[:12]

    @property
    def first(self) -> Card:
        return self.cards[0]

    @property
    def giver(self) -> Giver:
        return self.givers[0]

    @property
    def other_givers(self) -> int:
        return len(self.finding.culprits) - len(self.givers)

    @property
    def blames_one_actor(self) -> bool:
        """Whether its fix is to remove one actor's feedback, rather than some groups."""
        return self.finding.concern in (Concern.HOGGING, Concern.RETURNED) or self.finding.is_about_a_name

    @property
    def minutes(self) -> int:
        """How long a burst took to fill its slots, rounded up."""
        start, end = burst_span(self.finding)
        return max(1, math.ceil((end - start).total_seconds() / 60))

    @property
    def best_wording(self) -> Group:
        """Of some duplicates, the most repeated that is not suspicious."""
        groups = self.finding.groups
        harmless = []
        for group in groups:
            if not tricks_of(group.first.reason, group.first.food):
                harmless.append(group)
        return max(harmless or groups, key=lambda group: group.times)

    @property
    def directions(self) -> list[tuple[Learner, Learner]]:
        """A loop's giver and receiver, each way."""
        one, other = self.finding.personas
        return [(one, other), (other, one)]

    @property
    def rule(self) -> RuleOffer | None:
        """The rule to offer. None where the fix itself lasts, as a pin does, or where no rule would help."""
        concern = self.finding.concern
        if concern is Concern.HOGGING:
            return _offer(RuleKind.SLOT_LIMIT)
        if concern is Concern.BURST:
            return _offer(RuleKind.APPROVAL)
        if concern in (Concern.RETURNED, Concern.LOOP) or self.finding.is_about_a_name:
            return _offer(RuleKind.MEMBER, actor=str(self.giver.actor))
        if concern is not Concern.TRICK:
            return None
        if self.finding.tricks != (InjectionSign.ORDER,):
            return _offer(RuleKind.SUSPICIOUS)
        # The `suspicious` rule does not catch a plainly worded order, so offer to hold these very words.
        row = self.first.row
        if tricks_of(row.reason, None):
            return _offer(RuleKind.WORDS, words=row.reason)
        return _offer(RuleKind.WORDS, words=row.food or "")


def _offer(kind: RuleKind, **fields: str) -> RuleOffer:
    return RuleOffer(str(_RULE_OFFERS[kind]), urlencode({"kind": kind.value, **fields}))


def finding_cards(
    findings: Sequence[Finding], prompts: Sequence[Slots], directory: Directory
) -> list[FindingCard]:
    for finding in findings:
        for group in finding.groups:
            directory.learn(group.rows)

    shown = []
    for finding in findings:
        cards = cards_across(finding.groups, directory, prompts, Marks())
        givers = [giver_of(row, directory) for row in finding.culprits[:_GIVERS_NAMED]]
        shown.append(FindingCard(finding, cards, givers))
    return shown
