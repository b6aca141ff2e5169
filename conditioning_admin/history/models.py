"""Past versions of each lineage's slots. Members' words are only in `PastRow`, where erasure reaches them."""

from enum import StrEnum
from itertools import chain
from typing import Any, NamedTuple

from django.db import models
from django.utils import timezone

from conditioning_admin.ledger.models import Change
from conditioning_admin.prompt.bot_rules import REWARD


class History(models.Model):
    """Owns one server's versions and past rows. It starts the first time that someone opens the server."""

    server_disc_id = models.CharField(max_length=100, db_index=True)
    server_ref = models.CharField(max_length=80, unique=True)
    started_at = models.DateTimeField(default=timezone.now)
    groups_numbered = models.BigIntegerField(default=0)


class Cause(models.TextChoices):
    START = "start"
    """The oldest version that is kept."""
    MEMBER = "member"
    CHANGE = "change"
    RULE = "rule"
    CHOICE = "choice"
    """The rule that chooses the best lessons."""
    OUTSIDE = "outside"
    """Neither a gesture nor a change of ours: a deletion, a rename or a switch in Discord, for example."""


def cause_choices() -> list[tuple[str, Any]]:
    return list(Cause.choices)


class Step(StrEnum):
    """What became of a group between two versions. The values are stored."""

    GIVEN = "given"
    REPEATED = "repeated"
    ENTERED = "entered"
    """Without a gesture: it moved up to a free slot, or a change put it there."""
    CHANGED = "changed"
    PUSHED_OUT = "pushed"
    REMOVED = "removed"
    CHOSEN = "chosen"
    UNCHOSEN = "unchosen"
    MOVED = "moved"
    """It was chosen, or is no longer, and has a slot either way."""


class PastPersona(NamedTuple):
    ref: str
    name: str
    reward_on: bool
    punish_on: bool

    def is_on(self, kind: str) -> bool:
        if kind == REWARD:
            return self.reward_on
        return self.punish_on


class Version(models.Model):
    """One lineage's slots and personas, from `at` until its next version."""

    history = models.ForeignKey(History, models.CASCADE, related_name="versions", db_index=False)
    lineage = models.BigIntegerField()
    at = models.DateTimeField()
    unsure_from = models.DateTimeField(null=True)
    """If set, the version before this one ended at some moment between this and `at`."""
    cause = models.CharField(max_length=10, choices=cause_choices)
    change = models.ForeignKey(Change, models.SET_NULL, null=True, related_name="versions")
    position = models.BigIntegerField(default=0)
    """How far into the queue of notices it is, so that a notice which is passed on twice adds nothing."""
    digest = models.CharField(max_length=16)
    personas = models.JSONField()
    """Each as a `PastPersona`."""
    earlier_personas = models.JSONField(null=True)
    """Those of the version before, if they differ."""
    slots = models.JSONField()
    """By kind, the `PastRow.group_number` of each slot."""
    row_count = models.IntegerField()
    """If fewer rows than this can be read, some were erased."""
    steps = models.JSONField(default=list)
    """Each is a `Step`, the group's kind, and the id of the `PastRow` to show for it."""
    rewards = models.IntegerField(default=0)
    punishments = models.IntegerField(default=0)
    """How many gestures we saw in this version."""

    class Meta:
        indexes = [
            models.Index(fields=["history", "lineage", "at", "id"], name="versions_of_lineage"),
            models.Index(fields=["history", "at", "id"], name="versions_of_server"),
        ]

    @property
    def group_numbers(self) -> list[int]:
        return list(chain.from_iterable(self.slots.values()))

    @property
    def readers(self) -> list[PastPersona]:
        return [PastPersona(*persona) for persona in self.personas]

    @property
    def earlier_readers(self) -> list[PastPersona]:
        return [PastPersona(*persona) for persona in self.earlier_personas or []]


class PastRow(models.Model):
    """One state of a row, shared by all the versions that have its group in a slot.

    It stays open while its group is out of the slots, so a crowded group is not copied when it returns.
    """

    history = models.ForeignKey(History, models.CASCADE, related_name="rows", db_index=False)
    group_digest = models.CharField(max_length=16)
    group_number = models.BigIntegerField()
    """What versions call the group. Unlike a digest, it says nothing of the words once they are erased."""
    first_version = models.BigIntegerField()
    ended_by_version = models.BigIntegerField(null=True)
    actor_ref = models.CharField(max_length=80, db_index=True)
    """A reference to the actor."""
    persona_name = models.TextField(blank=True)
    """What an acting persona was called. A member's name is never stored."""
    row_id = models.BigIntegerField()
    lineage = models.BigIntegerField()
    kind = models.TextField()
    action = models.TextField()
    normalized = models.TextField()
    reason = models.TextField()
    food = models.TextField(null=True)  # noqa: DJ001
    times = models.IntegerField()
    created_at = models.CharField(max_length=26, blank=True)
    updated_at = models.CharField(max_length=26, blank=True)
    """Both as the bot's table has them, with no zone, so that a restored row gets the very same times."""

    class Meta:
        indexes = [
            models.Index(fields=["history", "group_number", "ended_by_version"], name="past_rows_of_group"),
            models.Index(
                fields=["history", "group_digest"],
                condition=models.Q(ended_by_version=None),
                name="open_past_rows",
            ),
        ]


class Gap(models.Model):
    """A time in which no worker could see the bot's tables."""

    start = models.DateTimeField()
    end = models.DateTimeField(db_index=True)
