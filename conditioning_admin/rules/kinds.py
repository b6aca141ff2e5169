"""The kinds of rule: what each says and catches. An arrival is a row that has just been added or repeated.

A new kind takes a `RuleKind`, its sentences and a case in `_breaks` here, and a name in `models.KIND_NAMES`.
What it must look up goes in `Facts`, which `judging.py` fills. A field of its own goes where `limit` is:
in `Rule`, `services.py`, `editor.py` and that form's template.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from typing import NamedTuple, assert_never

from django.utils.translation import gettext_lazy as _
from django.utils.translation import ngettext_lazy

from conditioning_admin.bot.rows import Actor
from conditioning_admin.installation.secrets import text_digest
from conditioning_admin.ledger.held_rows import reason_digest
from conditioning_admin.prompt.rows import Group, GroupKey, Row, RowKey, recency
from conditioning_admin.prompt.text import trim
from conditioning_admin.rules.crowding import Crowding
from conditioning_admin.rules.keywords import Keywords
from conditioning_admin.rules.suspicious import InjectionSign, tricks_of

LATE_COMMIT = timedelta(minutes=5)
"""A row is dated when its transaction begins, and can appear up to this much later."""
JUST_AHEAD = timedelta(seconds=10)
"""A row can be this much newer than our last reading of the clock."""


class RuleKind(StrEnum):
    """When several rules would hold the same feedback, the first kind here is given as the cause."""

    MEMBER = "member"
    BANNED = "banned"
    WORDS = "words"
    PRUNED = "pruned"
    SUSPICIOUS = "suspicious"
    SLOT_LIMIT = "slot_limit"
    NEWCOMER = "newcomer"
    APPROVAL = "approval"
    BEST = "best"
    """It judges nothing. The `lessons` package does its work."""

    @property
    def judges_the_actor(self) -> bool:
        """Whether the rule goes by who gives feedback and how much, rather than by what it says."""
        return self in (RuleKind.MEMBER, RuleKind.BANNED, RuleKind.SLOT_LIMIT, RuleKind.NEWCOMER)

    @property
    def suits_all_servers(self) -> bool:
        """The others rest on one server's members, prunes or choice."""
        return self not in (RuleKind.MEMBER, RuleKind.PRUNED, RuleKind.BEST)


class RuleAction(StrEnum):
    HOLD = "hold"
    ALERT = "alert"
    """Only tell the managers, so that they can try a rule first."""


PURPOSES = {
    RuleKind.MEMBER: _("Everything from one member or persona, for a while or until lifted."),
    RuleKind.BANNED: _("Feedback from anyone on the bot's blacklist for this server."),
    RuleKind.WORDS: _("A reason or food with one of your keywords, written as in AutoMod."),
    RuleKind.PRUNED: _("A reason that was pruned with “keep it out”, whoever posts it again."),
    RuleKind.SUSPICIOUS: _("Text that leaves its slot, poses as the system or hides characters."),
    RuleKind.SLOT_LIMIT: _("Feedback that would give one member too many slots to themselves."),
    RuleKind.NEWCOMER: _("Feedback from members who have none here that is three days old."),
    RuleKind.APPROVAL: _("Every reason or food that is new, until a manager approves it."),
    RuleKind.BEST: _("The lessons that members agree on get the slots, in place of the newest feedback."),
}
WHEN_HOLDING = {
    RuleKind.MEMBER: _("When %(member)s gives feedback, hold it."),
    RuleKind.BANNED: _("When feedback is from a member whom the bot has banned, hold it."),
    RuleKind.WORDS: _("When a reason or food has one of these keywords, hold it."),
    RuleKind.PRUNED: _("When a reason that is kept out is posted again, hold it."),
    RuleKind.SUSPICIOUS: _("When text leaves its slot, poses as the system or hides characters, hold it."),
    RuleKind.SLOT_LIMIT: ngettext_lazy(
        "When feedback would leave a member alone in more than %(limit)s slot of a section, hold it.",
        "When feedback would leave a member alone in more than %(limit)s slots of a section, hold it.",
        "limit",
    ),
    RuleKind.NEWCOMER: _("When feedback is from a newcomer, hold it."),
    RuleKind.APPROVAL: _("When a reason or food is new, hold it until a manager approves."),
    RuleKind.BEST: ngettext_lazy(
        "Keep %(limit)s slot of each section for the lessons that most members agree on.",
        "Keep %(limit)s slots of each section for the lessons that most members agree on.",
        "limit",
    ),
}
WHEN_ALERTING = {
    RuleKind.MEMBER: _("When %(member)s gives feedback, only alert us."),
    RuleKind.BANNED: _("When feedback is from a member whom the bot has banned, only alert us."),
    RuleKind.WORDS: _("When a reason or food has one of these keywords, only alert us."),
    RuleKind.PRUNED: _("When a reason that is kept out is posted again, only alert us."),
    RuleKind.SUSPICIOUS: _(
        "When text leaves its slot, poses as the system or hides characters, only alert us."
    ),
    RuleKind.SLOT_LIMIT: ngettext_lazy(
        "When feedback leaves a member alone in more than %(limit)s slot of a section, only alert us.",
        "When feedback leaves a member alone in more than %(limit)s slots of a section, only alert us.",
        "limit",
    ),
    RuleKind.NEWCOMER: _("When feedback is from a newcomer, only alert us."),
    RuleKind.APPROVAL: _("When a reason or food is new, only alert us."),
}


@dataclass(frozen=True)
class ActiveRule:
    """A rule that is on, with its member and personas looked up, and its times by the bot's clock."""

    id: int
    kind: RuleKind
    action: RuleAction = RuleAction.HOLD
    since: datetime | None = None
    until: datetime | None = None
    lineages: frozenset[int] | None = None
    """None for a rule that covers every persona."""
    actor: Actor | None = None
    keywords: Keywords | None = None
    limit: int = 0
    last_row_id: int | None = None
    """The highest id in the bot's table at `since`."""
    is_for_all_servers: bool = False

    def covers(self, row: Row, now: datetime) -> bool:
        """Whether the row was given to one of this rule's personas while the rule stood."""
        if self.lineages is not None and row.lineage not in self.lineages:
            return False
        if row.updated_at is None:
            return self.since is None
        given_at = instant_of(row.updated_at, now)
        if self.until is not None and given_at >= self.until:
            return False
        if self.since is None:
            return True
        if row.id is not None and self.last_row_id is not None and row.id > self.last_row_id:
            # Its id shows that it was added after the rule. If its time is much older, it is from a backup.
            return given_at >= self.since - LATE_COMMIT
        # A row that is dated ahead of the clock may have been there all along.
        return self.since <= given_at <= now + JUST_AHEAD

    def keyword_in(self, row: Row) -> str:
        if self.keywords is None:
            return ""
        return self.keywords.found_in(row.reason) or self.keywords.found_in(row.food or "")


def instant_of(local: datetime, now: datetime) -> datetime:
    """One of the bot's local times, in UTC.

    When the clocks go back, an hour happens twice. This takes the second, unless that is still to come.
    """
    second_pass = local.replace(fold=1).astimezone(UTC)
    return second_pass if second_pass <= now + JUST_AHEAD else local.replace(fold=0).astimezone(UTC)


def wording_digest(lineage: int, normalized: str, food: str | None) -> str:
    """What is stored of a reason and food that a lineage had when an `approval` rule began."""
    return text_digest(f"{lineage}\0{normalized}\0{food or ''}")


def catch_digest(row: Row) -> str:
    """What is stored of a row that an alerting rule has caught. A repeat with another food has another."""
    return text_digest(repr((*row.group_key, row.user_id, row.persona_id, row.food)))


@dataclass
class Facts:
    """What the rules need to know beyond the arrivals themselves."""

    now: datetime
    trusted: Collection[Actor] = ()
    banned: Collection[str] = ()
    """The member ids on the bot's blacklist for this server."""
    newcomers: Collection[int | None] = ()
    kept_out: Collection[str] = ()
    """Digests of the reasons that were pruned with "keep it out"."""
    approved: Collection[RowKey] = ()
    """The arrivals that a manager has approved: this gesture, reason and food, from this actor."""
    approved_wording: Collection[RowKey] = ()
    """The arrivals whose reason and food a manager has approved, from anyone and with any gesture."""
    familiar: dict[int, set[RowKey]] = field(default_factory=dict)
    """By an `approval` rule's id, the arrivals whose reason and food are older than that rule."""
    groups: Collection[Group] = ()
    """The slots before the arrivals, and any other group that an arrival joins."""
    pinned: Collection[GroupKey] = ()
    slots: int = 10


class Verdict(NamedTuple):
    row: Row
    rule: ActiveRule

    @property
    def holds(self) -> bool:
        return self.rule.action is RuleAction.HOLD

    @property
    def keyword(self) -> str:
        return self.rule.keyword_in(self.row)


def judge(rules: Iterable[ActiveRule], arrivals: Iterable[Row], facts: Facts) -> list[Verdict]:
    """Takes the arrivals oldest first, as if each had been dealt with before the next came.

    An arrival that is held gets one verdict. Any other gets one from each alerting rule that it breaks.
    """
    kinds = list(RuleKind)
    rules = sorted(rules, key=lambda rule: (rule.action is RuleAction.ALERT, kinds.index(rule.kind), rule.id))
    crowding = Crowding(facts.groups, facts.slots, facts.pinned)
    has_slot_limit = any(rule.kind is RuleKind.SLOT_LIMIT for rule in rules)

    verdicts: list[Verdict] = []
    for row in sorted(arrivals, key=_arrival_order):
        if not trim(row.reason):
            continue
        found = _verdicts_on(row, rules, facts, crowding)
        verdicts += found
        if any(verdict.holds for verdict in found):
            crowding.remove(row)
        elif has_slot_limit:
            crowding.admit(row)
    return verdicts


def _arrival_order(row: Row) -> tuple[float, float]:
    time, row_id = recency(row)
    return time.timestamp(), row_id


def _verdicts_on(row: Row, rules: list[ActiveRule], facts: Facts, crowding: Crowding) -> list[Verdict]:
    if Actor.of(row) in facts.trusted or row.key in facts.approved:
        return []
    verdicts = []
    for rule in rules:
        # Anyone can copy approved words from the prompt, so they are no way round a hold or a slot limit.
        if row.key in facts.approved_wording and not rule.kind.judges_the_actor:
            continue
        if rule.covers(row, facts.now) and _breaks(row, rule, facts, crowding):
            verdicts.append(Verdict(row, rule))
            if rule.action is RuleAction.HOLD:
                break
    return verdicts


def _breaks(row: Row, rule: ActiveRule, facts: Facts, crowding: Crowding) -> bool:
    match rule.kind:
        case RuleKind.MEMBER:
            return Actor.of(row) == rule.actor
        case RuleKind.BANNED:
            return row.member_id in facts.banned
        case RuleKind.WORDS:
            return bool(rule.keyword_in(row))
        case RuleKind.PRUNED:
            return reason_digest(row.reason) in facts.kept_out
        case RuleKind.SUSPICIOUS:
            # Wording like an order is too uncertain to count.
            signs = set(tricks_of(row.reason, row.food))
            return bool(signs - {InjectionSign.ORDER})
        case RuleKind.SLOT_LIMIT:
            return crowding.slots_alone(row) > rule.limit
        case RuleKind.NEWCOMER:
            return row.user_id in facts.newcomers
        case RuleKind.APPROVAL:
            return row.key not in facts.familiar.get(rule.id, ())
        case RuleKind.BEST:
            return False
        case _:
            assert_never(rule.kind)
