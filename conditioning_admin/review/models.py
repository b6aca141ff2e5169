"""Dismissals, and what the worker has found on each server, so that no page has to look at them all.

All but the dismissals can be made again from the bot's tables. None of it holds a member's words or name.
"""

from datetime import UTC, datetime

from django.db import models
from django.db.models import Q

NEVER = datetime(1970, 1, 1, tzinfo=UTC)
"""Stored for a time that has never happened. SQLite and PostgreSQL would sort a null at opposite ends."""

ORDERS = {
    "urgent": ["-urgency", "-serious", "-held", "-recent", "-last_activity", "sort_name"],
    "name": ["sort_name"],
    "serious": ["-serious", "sort_name"],
    "held": ["-held", "sort_name"],
    "recent": ["-recent", "sort_name"],
    "activity": ["-last_activity", "sort_name"],
    "rules": ["-rules", "sort_name"],
}
"""Each has an index, so that a page of the list reads only its own rows."""


class Dismissal(models.Model):
    """One of a dismissed finding's `marks`. A digest, so that no member's words outlive their rows here."""

    server_disc_id = models.CharField(max_length=100)
    mark = models.CharField(max_length=64)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["server_disc_id", "mark"], name="one_dismissal")]


class ServerSummary(models.Model):
    """A line of the list of servers. Until it has `summarised_at`, its figures mean nothing."""

    server_disc_id = models.CharField(max_length=100, unique=True)
    server_ref = models.CharField(max_length=80)
    sort_name = models.TextField()
    """It ends in the Discord id, so no two are equal."""
    names = models.TextField()
    """The server's id and names, folded for search and one to a line, as are `persona_names`."""
    persona_names = models.TextField(blank=True)
    urgency = models.IntegerField(default=0)
    """Higher for a worse kind of serious finding, and zero with none."""
    serious = models.IntegerField(default=0)
    """The serious findings that nobody has dismissed."""
    held = models.IntegerField(default=0)
    recent = models.IntegerField(default=0)
    """Rows that were added or repeated in the last day."""
    last_activity = models.DateTimeField(default=NEVER)
    rules = models.IntegerField(default=0)
    summarised_at = models.DateTimeField(null=True)
    """When we first looked."""
    version = models.BigIntegerField(default=0)
    """Goes up whenever findings are saved, so that an older check cannot overwrite a newer one."""

    class Meta:
        indexes = [
            *[models.Index(fields=fields, name=f"summary_by_{name}") for name, fields in ORDERS.items()],
            models.Index(fields=["id"], condition=Q(summarised_at=None), name="summaries_to_make"),
        ]

    @property
    def has_had_activity(self) -> bool:
        return self.last_activity != NEVER


class LineageCheck(models.Model):
    """Our last check of one lineage's findings."""

    summary = models.ForeignKey(ServerSummary, models.CASCADE, related_name="checks", db_index=False)
    lineage = models.BigIntegerField()
    checked_at = models.DateTimeField()
    outline = models.CharField(max_length=16, blank=True)
    """What `lineage_outlines` gave before the worker's round last checked it."""

    class Meta:
        constraints = [models.UniqueConstraint(fields=["summary", "lineage"], name="one_check_per_lineage")]


class KnownFinding(models.Model):
    """A serious finding as of the last check. Dismissed ones are kept, so that restoring one is no news."""

    summary = models.ForeignKey(ServerSummary, models.CASCADE, related_name="findings")
    lineage = models.BigIntegerField()
    other_lineage = models.BigIntegerField()
    """It differs from `lineage` only in a loop."""
    concern = models.CharField(max_length=20)
    urgency = models.IntegerField()
    is_dismissed = models.BooleanField()
    marks = models.JSONField()
    """The digests that a dismissal remembers."""
    row_id = models.IntegerField(null=True)
    """The row that the queue quotes. Its text is read from the bot's table each time."""
    group_count = models.IntegerField()
    latest_at = models.DateTimeField()
    """When the newest of its groups was given."""

    class Meta:
        indexes = [
            models.Index(
                fields=["-urgency", "-latest_at", "-id"],
                condition=Q(is_dismissed=False),
                name="findings_in_the_queue",
            )
        ]

    @property
    def has_a_time(self) -> bool:
        return self.latest_at != NEVER


class FindingGiver(models.Model):
    """A member or persona whose feedback is part of a finding."""

    finding = models.ForeignKey(KnownFinding, models.CASCADE, related_name="givers")
    actor_ref = models.CharField(max_length=80, db_index=True)
    """A reference, as in `bot.refs`."""
