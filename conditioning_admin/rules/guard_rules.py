"""A standing rule, as the judging needs it."""

import hashlib
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from enum import StrEnum

from conditioning_admin.prompt.folding import fold
from conditioning_admin.prompt.rows import Row
from conditioning_admin.rules.keywords import Keywords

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


def reason_digest(reason: str) -> str:
    """What is stored of a reason that is kept out, so that a member's words do not outlive their rows."""
    return _digest(fold(reason))


def wording_digest(lineage: int, normalized: str, food: str | None) -> str:
    """What is stored of a reason and food that a lineage had when an `approval` rule began."""
    return _digest(f"{lineage}\0{normalized}\0{food or ''}")


def catch_digest(row: Row) -> str:
    """What is stored of a row that an alerting rule has caught. A repeat with another food has another."""
    return _digest(repr((*row.group_key, row.user_id, row.persona_id, row.food)))


def _digest(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=16).hexdigest()
