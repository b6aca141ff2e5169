"""What the worker remembers between its looks at the bot's table."""

from django.db import models
from django.utils import timezone

from conditioning_admin.ledger.models import Batch


class SeenRow(models.Model):
    """One version of a row. Probes overlap, and this keeps the same arrival from being judged twice."""

    digest = models.CharField(max_length=32, primary_key=True)
    at = models.DateTimeField(db_index=True)

    def __str__(self) -> str:
        return self.digest


class ServerOutline(models.Model):
    """A digest of each lineage's size, personas and switches, as of the last full comparison."""

    server_disc_id = models.CharField(max_length=100, primary_key=True)
    lineages = models.JSONField(default=dict)

    def __str__(self) -> str:
        return self.server_disc_id


class Notice(models.Model):
    """Something may have changed. It waits here for the worker, so that no request or rule waits for that."""

    server_disc_id = models.CharField(max_length=100, db_index=True)
    lineage = models.BigIntegerField(null=True)
    """None if only the server's figures are concerned."""
    at = models.DateTimeField(default=timezone.now)
    batch = models.ForeignKey(Batch, models.CASCADE, null=True, related_name="+")
    """If a change wrote it."""
    subject = models.CharField(max_length=80, blank=True, default="")
    rows = models.TextField(blank=True, default="")
    """If we saved a gesture: its actor, and its row before and after, as a `SavedMove` has them."""

    def __str__(self) -> str:
        return f"{self.server_disc_id}/{self.lineage}"


class CapabilitiesRow(models.Model):
    """A server's row of capabilities, as we last saw it. Only an erasure of the server replaces it."""

    server_ref = models.CharField(max_length=80, primary_key=True)
    created_at = models.DateTimeField()
    seen_at = models.DateTimeField()
    """By the bot's clock, as is `created_at`."""
    gone_since = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return self.server_ref
