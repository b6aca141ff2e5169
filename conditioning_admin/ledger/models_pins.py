from django.db import models
from django.utils import timezone

from conditioning_admin.prompt.rows import GroupKey


class Pin(models.Model):
    """A row that should be dated ahead. The bot's repeat resets its time, and this says to date it again."""

    server_disc_id = models.CharField(max_length=100, db_index=True)
    server_ref = models.CharField(max_length=80)
    subject = models.CharField(max_length=80)
    """A reference to the row's actor."""
    key = models.CharField(max_length=32)
    """From `queries.ledger.key_of`."""
    lineage = models.BigIntegerField()
    kind = models.TextField()
    action = models.TextField()
    normalized = models.TextField()
    given_at = models.CharField(max_length=26, blank=True, default="")
    """The row's real time, as the bot's table holds it. It tells a repeat from an unpin or a deletion."""
    reason = models.TextField(default="", db_default="")
    food = models.TextField(null=True)  # noqa: DJ001
    times = models.IntegerField(default=0, db_default=0)
    """With the reason and food, what stays if a repeat is held. 0 for a pin that is yet to be read."""
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["server_ref", "key"], name="one_pin_per_row")]

    def __str__(self) -> str:
        return f"Pin {self.pk}"

    @property
    def group_key(self) -> GroupKey:
        return GroupKey(self.lineage, self.kind, self.action, self.normalized)
