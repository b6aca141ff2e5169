"""From rules, arrivals and slots to verdicts. An arrival is a row that has just been added or repeated."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from typing import NamedTuple, assert_never

from conditioning_admin.installation.secrets import text_digest
from conditioning_admin.ledger.side_tables import reason_digest
from conditioning_admin.prompt.pinning import is_pinned_group
from conditioning_admin.prompt.rows import Group, GroupKey, Row, RowKey, last_given, recency
from conditioning_admin.prompt.text import trim
from conditioning_admin.rules.keywords import Keywords
from conditioning_admin.rules.suspicious import InjectionSign, tricks_in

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
    APPROVAL = "approval"

    @property
    def judges_the_actor(self) -> bool:
        """Whether the rule goes by who gives feedback and how much, rather than by what it says."""
        return self in (RuleKind.MEMBER, RuleKind.BANNED, RuleKind.SLOT_LIMIT)


class RuleAction(StrEnum):
    HOLD = "hold"
    ALERT = "alert"
    """Only tell the managers, so that they can try a rule first."""


ActorIds = tuple[int | None, int | None]
"""A user's id and a persona's id, of which exactly one is set."""


def actor_ids(row: Row) -> ActorIds:
    return row.user_id, row.persona_id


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
    actor: ActorIds | None = None
    keywords: Keywords | None = None
    limit: int = 0
    last_row_id: int | None = None
    """The highest id in the bot's table at `since`."""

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


def instant_of(local: datetime, now: datetime) -> datetime:
    """One of the bot's local times, in UTC.

    When the clocks go back, an hour happens twice. This takes the second, unless that is still to come.
    """
    second_pass = local.replace(fold=1).astimezone(UTC)
    if second_pass <= now + JUST_AHEAD:
        return second_pass
    return local.replace(fold=0).astimezone(UTC)


def wording_digest(lineage: int, normalized: str, food: str | None) -> str:
    """What is stored of a reason and food that a lineage had when an `approval` rule began."""
    return text_digest(f"{lineage}\0{normalized}\0{food or ''}")


def catch_digest(row: Row) -> str:
    """What is stored of a row that an alerting rule has caught. A repeat with another food has another."""
    return text_digest(repr((*row.group_key, row.user_id, row.persona_id, row.food)))


_Section = tuple[int, str]
"""A lineage and a kind."""


class Crowding:
    """The slots of a server's lineages.

    `groups` are as they stood before the arrivals: those in the slots, and any others that an arrival joins.
    `pinned` names groups whose pin does not show in their time, because it has just been repeated.
    """

    def __init__(self, groups: Iterable[Group], slots: int, pinned: Collection[GroupKey] = ()) -> None:
        self._slots = slots
        self._pinned = set(pinned)
        self._times_by_actor: dict[GroupKey, dict[ActorIds, float]] = defaultdict(dict)
        self._newest: dict[GroupKey, float] = {}
        self._leading: dict[_Section, list[GroupKey]] = defaultdict(list)
        for group in groups:
            if is_pinned_group(group):
                self._pinned.add(group.key)
            for row in group.rows:
                self._times_by_actor[group.key][actor_ids(row)] = _time(group.first)
            self.admit(group.first)

    def slots_alone(self, row: Row) -> int:
        """How many unpinned slots would hold only this actor's feedback, once the row is admitted.

        Zero if the row's own group would not be one of those slots.
        """
        actor = actor_ids(row)
        if not self._is_only_theirs(row.group_key, actor):
            return 0
        in_slots = self._ordered_with(row)[: self._slots]
        if row.group_key not in in_slots:
            return 0
        count = 0
        for key in in_slots:
            if self._is_only_theirs(key, actor):
                count += 1
        return count

    def admit(self, row: Row) -> None:
        """Adds a row that stays in the bot's table."""
        key = row.group_key
        # Twice the slots, so that there are groups to move up when one leaves.
        self._leading[row.lineage, row.kind] = self._ordered_with(row)[: 2 * self._slots]
        self._times_by_actor[key][actor_ids(row)] = _time(row)
        self._newest[key] = self._group_time_with(row)

    def remove(self, row: Row) -> None:
        """Takes out a held row. Holding a repeat takes the whole row, so it loses its old slot too."""
        key = row.group_key
        actor = actor_ids(row)
        times = self._times_by_actor[key]
        if actor not in times:
            return
        del times[actor]
        if times:
            self._newest[key] = max(times.values())
            return
        del self._newest[key]
        leading = self._leading[row.lineage, row.kind]
        if key in leading:
            leading.remove(key)

    def _is_only_theirs(self, key: GroupKey, actor: ActorIds) -> bool:
        if key in self._pinned:
            return False
        givers = self._times_by_actor[key]
        return not givers or (len(givers) == 1 and actor in givers)

    def _group_time_with(self, row: Row) -> float:
        return max(_time(row), self._newest.get(row.group_key, float("-inf")))

    def _ordered_with(self, row: Row) -> list[GroupKey]:
        """The leading groups of the row's section, as they would be with the row. It wins a tie."""
        times = {row.group_key: self._group_time_with(row)}
        for key in self._leading[row.lineage, row.kind]:
            times.setdefault(key, self._newest[key])
        return sorted(times, key=lambda key: (key in self._pinned, times[key]), reverse=True)


def _time(row: Row) -> float:
    return last_given(row).timestamp()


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
