"""A standing rule, as the judging needs it."""

import hashlib
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum

from conditioning_admin.guard.folding import fold
from conditioning_admin.guard.keywords import Keywords
from conditioning_admin.prompt.rows import Row


class RuleKind(StrEnum):
    """When several rules would hold the same feedback, the first kind here is given as the cause."""

    MEMBER = "member"
    BANNED = "banned"
    WORDS = "words"
    PRUNED = "pruned"
    SUSPICIOUS = "suspicious"
    SLOT_LIMIT = "slot_limit"
    APPROVAL = "approval"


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
    """A rule that is on, with its member and personas looked up in the bot's tables as they are now."""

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

    def covers(self, row: Row, now: datetime) -> bool:
        """Whether the row was given to one of this rule's personas while the rule stood."""
        if self.lineages is not None and row.lineage not in self.lineages:
            return False
        if row.updated_at is None:
            return self.since is None
        given_at = instant_of(row.updated_at, now)
        if self.since is not None and given_at < self.since:
            return False
        return self.until is None or given_at < self.until


def instant_of(local: datetime, now: datetime) -> datetime:
    """In UTC. The bot's times are local, so one hour repeats each autumn: this takes its latest past pass."""
    second_pass = local.replace(fold=1).astimezone(UTC)
    if second_pass <= now:
        return second_pass
    return local.replace(fold=0).astimezone(UTC)


def reason_digest(reason: str) -> str:
    """What is stored of a reason that is kept out, so that a member's words do not outlive their rows."""
    return _digest(fold(reason))


def wording_digest(lineage: int, normalized: str, food: str | None) -> str:
    """What is stored of a reason and food that a lineage had when an `approval` rule began."""
    return _digest(f"{lineage}\0{normalized}\0{food or ''}")


def _digest(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=16).hexdigest()
