"""The Inbox's items and their findings, as `review/_item.html` shows them."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import urlencode

from django.utils.translation import gettext_lazy

from conditioning_admin.alerts.models import BURST_LENGTH
from conditioning_admin.bot.rows import NEWEST_FIRST, Actor, read_rows, server_rows
from conditioning_admin.discord.names import ServerNames, people
from conditioning_admin.ledger.models import HeldRow
from conditioning_admin.pages.cards import Card, Giver, Marks, cards_across, giver_of
from conditioning_admin.prompt.pinning import with_real_time
from conditioning_admin.prompt.rows import last_given, rows_of
from conditioning_admin.prompt.slots import PromptPersona, Slots
from conditioning_admin.review.findings import CONCERNS, Concern, Finding, raiders_in
from conditioning_admin.review.inbox import Inbox, Item
from conditioning_admin.rules.kinds import RuleKind
from conditioning_admin.rules.models import KIND_NAMES
from conditioning_admin.rules.newcomers import newcomers_behind
from conditioning_admin.rules.queries import HeldFilter
from conditioning_admin.rules.suspicious import InjectionSign, tricks_of

_GIVERS_NAMED = 3
_HOLDERS_LISTED = 5
_MOST_ACCOUNTS = 200
_UNTICKED_LISTED = 15
_SIGNS = {
    InjectionSign.ESCAPE: gettext_lazy(
        "It closes its backtick or bracket, so what follows reads as the bot's own prompt."
    ),
    InjectionSign.SPEAKER: gettext_lazy("It poses as a message from the system."),
    InjectionSign.HEADING: gettext_lazy("It imitates a heading or a line of the prompt."),
    InjectionSign.ORDER: gettext_lazy(
        "It gives the model an order instead of describing what the persona did."
    ),
    InjectionSign.HIDDEN: gettext_lazy(
        "It has hidden or direction-changing characters, shown here by their codes."
    ),
}
_RULE_OFFERS = {
    RuleKind.MEMBER: gettext_lazy("Hold what they send"),
    RuleKind.WORDS: gettext_lazy("Hold these words"),
    RuleKind.SUSPICIOUS: gettext_lazy("Hold suspicious text"),
    RuleKind.SLOT_LIMIT: gettext_lazy("Set a slot limit"),
    RuleKind.APPROVAL: gettext_lazy("Require approval"),
}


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
    def signs(self) -> list[str]:
        return [str(_SIGNS[sign]) for sign in self.finding.tricks]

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
        start, end = self.finding.burst_span
        return max(1, math.ceil((end - start).total_seconds() / 60))

    @property
    def directions(self) -> list[tuple[PromptPersona, PromptPersona]]:
        """A loop's giver and receiver, each way."""
        one, other = self.finding.personas
        return [(one, other), (other, one)]

    @property
    def rule(self) -> RuleOffer | None:
        """The rule to offer. None where the fix itself makes one."""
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


@dataclass(frozen=True)
class Account:
    """Someone who gave feedback at the time of a raid or a burst."""

    giver: Giver
    reason: str
    is_new: bool
    is_ticked: bool


@dataclass(frozen=True)
class ItemCard:
    item: Item
    findings: list[FindingCard]
    cards: list[Card]
    """The groups of all its findings."""
    holders: list[Giver]
    """The first few whose feedback is held, each with how much."""
    latest_held: HeldRow | None
    accounts: list[Account]

    @property
    def raider_count(self) -> int:
        return len(raiders_in(self.item.findings))

    @property
    def raided(self) -> str:
        """The personas' names."""
        raids = [card.first.persona for card in self.findings if card.finding.concern is Concern.RAID]
        return ", ".join(persona.name for persona in raids if persona)

    @property
    def handle(self) -> str:
        """Names it within a page, and stays the same as its cause goes on."""
        if self.item.actor:
            return str(self.item.actor)
        if not self.findings:
            return self.item.rule_kinds[0]
        lead = self.findings[0]
        if lead.finding.concern is Concern.RAID:
            return "raid"
        if lead.finding.concern is Concern.BURST:
            return f"burst-{lead.first.row.lineage}-{lead.first.row.kind}"
        return hashlib.sha256(self.marks.encode()).hexdigest()[:12]

    @property
    def marks(self) -> str:
        return " ".join(sorted({mark for finding in self.item.findings for mark in finding.marks}))

    @property
    def other_concerns(self) -> list[str]:
        """Beside that of its headline, so that none is dismissed unseen."""
        concerns = dict.fromkeys(finding.concern for finding in self.item.findings)
        return [str(CONCERNS[concern]) for concern in list(concerns)[1:]]

    @property
    def held_count(self) -> int:
        return self.item.held.total()

    @property
    def held_filter(self) -> dict[str, str]:
        """The parameters that list, approve or discard just its held feedback."""
        if self.item.actor:
            return {"decided": "false", "actor": str(self.item.actor)}
        without = " ".join(map(str, self.item.without))
        return {"decided": "false", "rule_kind": self.item.rule_kinds[0], "without": without}

    @property
    def held_query(self) -> str:
        return urlencode(self.held_filter)

    @property
    def rule_names(self) -> str:
        return ", ".join(str(KIND_NAMES.get(kind, kind)) for kind in self.item.rule_kinds)

    @property
    def is_over_the_limit(self) -> bool:
        return RuleKind.SLOT_LIMIT in self.item.rule_kinds

    @property
    def culprit(self) -> Giver | None:
        """Whose feedback its fix prunes, where that is the fix."""
        # With several members behind it, the fix is that of its headline.
        for card in self.findings if self.item.actor else self.findings[:1]:
            if card.blames_one_actor:
                return card.giver
        if self.item.actor and self.holders and self.is_over_the_limit:
            return self.holders[0]
        return None


def item_cards(items: Sequence[Item], inbox: Inbox) -> list[ItemCard]:
    server_names = inbox.server_names
    server_names.learn(rows_of(group for item in items for group in item.groups))
    leading = [item.held.most_common(_HOLDERS_LISTED) for item in items]
    persons = people(server_names, [actor for counts in leading for actor, _count in counts])
    shown = []
    for item, counts in zip(items, leading, strict=True):
        findings = [_finding_card(finding, inbox.prompts, server_names) for finding in item.findings]
        cards = cards_across(item.groups, server_names, inbox.prompts, Marks())
        holders = [Giver(persons[actor], count, actor) for actor, count in counts if actor in persons]
        latest_held = None if findings else _latest_held(item, inbox)
        shown.append(ItemCard(item, findings, cards, holders, latest_held, _accounts(item, server_names)))
    return shown


def _accounts(item: Item, server_names: ServerNames) -> list[Account]:
    """A raid's accounts are ticked, and so are the newcomers in a burst. A few of the others follow."""
    if not item.findings or item.findings[0].concern not in (Concern.RAID, Concern.BURST):
        return []
    server, rows = server_names.server, [row for finding in item.findings for row in finding.rows_at_fault]
    times = [last_given(with_real_time(row)) for row in rows]
    # A long burst has pushed its own first lines out of the prompt.
    at_that_time = server_rows(server).filter(
        persona_lineage_id__in={row.lineage for row in rows},
        updated_at__range=(min(times) - BURST_LENGTH, max(times)),
    )
    rows += read_rows(at_that_time.exclude(reason_text="").order_by(*NEWEST_FIRST)[:_MOST_ACCOUNTS])
    server_names.learn(rows)
    raiders, newcomers = raiders_in(item.findings), newcomers_behind(server, rows)
    accounts: dict[Actor, Account] = {}
    for row in rows:
        is_new = row.user_id in newcomers
        is_ticked = Actor.of(row) in raiders if raiders else is_new
        accounts.setdefault(
            Actor.of(row), Account(giver_of(row, server_names), row.reason, is_new, is_ticked)
        )
    ticked = [account for account in accounts.values() if account.is_ticked]
    others = [account for account in accounts.values() if not account.is_ticked]
    return [*ticked, *others[:_UNTICKED_LISTED]][:_MOST_ACCOUNTS]


def _finding_card(finding: Finding, prompts: Sequence[Slots], server_names: ServerNames) -> FindingCard:
    cards = cards_across(finding.groups, server_names, prompts, Marks())
    givers = [giver_of(row, server_names) for row in finding.culprits[:_GIVERS_NAMED]]
    return FindingCard(finding, cards, givers)


def _latest_held(item: Item, inbox: Inbox) -> HeldRow | None:
    held_filter = HeldFilter(
        actor=item.actor, rule_kind=item.rule_kinds[0], is_decided=False, without=item.without
    )
    return next(iter(inbox.held.load(list(inbox.held.matching_ids(held_filter)[:1]))), None)
