"""Findings as `review/_finding.html` shows them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from django.utils.translation import gettext_lazy as _

from conditioning_admin import labels
from conditioning_admin.findings.detect import tricks_of
from conditioning_admin.findings.finding import Finding, Memory
from conditioning_admin.findings.orders import Trick
from conditioning_admin.prompt.rows import Group
from conditioning_admin.prompt.slots import Learner
from conditioning_admin.queries.filters import Actor
from conditioning_admin.queries.groups import ACTORS_SHOWN
from conditioning_admin.queries.names import Directory
from conditioning_admin.templatetags.display import spelled_out
from conditioning_admin.views.cards import Card, cards_for

_TRICKS = {
    Trick.ESCAPE: _("It closes its backtick or bracket, so what follows reads as the bot's own prompt."),
    Trick.SPEAKER: _("It poses as a message from the system."),
    Trick.HEADING: _("It imitates a heading or a line of the prompt."),
    Trick.ORDER: _("It gives the model an order instead of describing what the persona did."),
    Trick.HIDDEN: _("It has hidden or direction-changing characters, shown here by their codes."),
}
_NAME = _("The name “%s” goes into the prompt too, and tries to leave its place or to give orders.")


@dataclass(frozen=True)
class FindingCard:
    finding: Finding
    groups: list[tuple[Learner | None, Card]]
    """Each with the persona whose page it opens on."""
    learners: Sequence[Learner]

    @property
    def title(self) -> str:
        return str(labels.CONCERNS[self.finding.concern])

    @property
    def tricks(self) -> str:
        about_names = (_NAME % spelled_out(name) for name in self.finding.names[:ACTORS_SHOWN])
        return " ".join([*(str(_TRICKS[trick]) for trick in self.finding.tricks), *about_names])

    @property
    def marks(self) -> str:
        return " ".join(sorted(self.finding.marks))

    @property
    def first(self) -> Card:
        return self.groups[0][1]

    @property
    def actor(self) -> Actor:
        return Actor(self.first.row.user_id, self.first.row.persona_id)

    @property
    def best_wording(self) -> Group:
        return max(self.finding.groups, key=lambda g: (not tricks_of(g.first.reason, g.first.food), g.times))

    @property
    def directions(self) -> list[Sequence[Learner]]:
        """A loop's giver and receiver, each way."""
        return [self.finding.personas, self.finding.personas[::-1]]


def finding_cards(
    findings: Sequence[Finding], memories: Mapping[int, Memory], directory: Directory
) -> list[FindingCard]:
    directory.learn(row for one in findings for group in one.groups for row in group.rows[:ACTORS_SHOWN])

    def card(group: Group) -> tuple[Learner | None, Card]:
        slots = memories[group.first.lineage].reader_of(group)
        return slots.learner, cards_for([group], directory, slots)[0]

    return [
        FindingCard(
            finding,
            [card(group) for group in finding.groups],
            finding.personas or memories[finding.groups[0].first.lineage].learners,
        )
        for finding in findings
    ]
