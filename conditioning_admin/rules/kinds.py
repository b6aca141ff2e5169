"""From rules, arrivals and slots to verdicts. An arrival is a row that has just been added or repeated."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple, assert_never

from conditioning_admin.prompt.rows import Group, GroupKey, Row, RowKey, recency
from conditioning_admin.prompt.text import trim
from conditioning_admin.rules.guard_crowding import Crowding
from conditioning_admin.rules.guard_rules import (
    ActiveRule,
    ActorIds,
    RuleAction,
    RuleKind,
    actor_ids,
    reason_digest,
)
from conditioning_admin.rules.suspicious import InjectionSign, tricks_in


@dataclass
class Facts:
    """What the rules need to know beyond the arrivals themselves."""

    now: datetime
    trusted: Collection[ActorIds] = ()
    banned: Collection[str] = ()
    """The member ids on the bot's blacklist for this server."""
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
        return _keyword_in(self.row, self.rule)


def judge(rules: Iterable[ActiveRule], arrivals: Iterable[Row], facts: Facts) -> list[Verdict]:
    """Takes the arrivals oldest first, as if each had been dealt with before the next came.

    An arrival that is held gets one verdict. Any other gets one from each alerting rule that it breaks.
    """
    rules = sorted(rules, key=_precedence)
    crowding = Crowding(facts.groups, facts.slots, facts.pinned)
    has_slot_limit = any(rule.kind is RuleKind.SLOT_LIMIT for rule in rules)

    verdicts: list[Verdict] = []
    for row in sorted(arrivals, key=_arrival_order):
        if not trim(row.reason):
            continue
        found = _verdicts_on(row, rules, facts, crowding)
        verdicts += found
        is_held = any(verdict.holds for verdict in found)
        if is_held:
            crowding.remove(row)
        elif has_slot_limit:
            crowding.admit(row)
    return verdicts


def is_suspicious(text: str) -> bool:
    """Whether a `suspicious` rule catches the text. Wording like an order is too uncertain to count."""
    return any(sign is not InjectionSign.ORDER for sign in tricks_in(text))


def _precedence(rule: ActiveRule) -> tuple[bool, int, int]:
    """A sort key: the rules that hold come first, then in the order of `RuleKind`, then the oldest."""
    only_alerts = rule.action is not RuleAction.HOLD
    return only_alerts, list(RuleKind).index(rule.kind), rule.id


def _arrival_order(row: Row) -> tuple[float, float]:
    time, row_id = recency(row)
    return time.timestamp(), row_id


def _verdicts_on(row: Row, rules: list[ActiveRule], facts: Facts, crowding: Crowding) -> list[Verdict]:
    if actor_ids(row) in facts.trusted or row.key in facts.approved:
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
            return actor_ids(row) == rule.actor
        case RuleKind.BANNED:
            return row.member_id in facts.banned
        case RuleKind.WORDS:
            return bool(_keyword_in(row, rule))
        case RuleKind.PRUNED:
            return reason_digest(row.reason) in facts.kept_out
        case RuleKind.SUSPICIOUS:
            return is_suspicious(row.reason) or is_suspicious(row.food or "")
        case RuleKind.SLOT_LIMIT:
            return crowding.slots_alone(row) > rule.limit
        case RuleKind.APPROVAL:
            return row.key not in facts.familiar.get(rule.id, ())
        case _:
            assert_never(rule.kind)


def _keyword_in(row: Row, rule: ActiveRule) -> str:
    if rule.keywords is None:
        return ""
    return rule.keywords.found_in(row.reason) or rule.keywords.found_in(row.food or "")
