"""What the worker remembers between its looks at the bot's table. None of it holds a member's words."""

from django.db import models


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


class ChangedLineage(models.Model):
    """A notice that waits to be passed on, so that slow listeners never delay a rule."""

    server_disc_id = models.CharField(max_length=100, db_index=True)
    lineage = models.BigIntegerField()

    def __str__(self) -> str:
        return f"{self.server_disc_id}/{self.lineage}"
