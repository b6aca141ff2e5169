"""Feedback that waits for a manager's decision, out of the bot's table."""

from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from conditioning_admin.ledger.moves import Holding
from conditioning_admin.prompt.rows import Row


class HeldRow(models.Model):
    """One actor's held repeats of one gesture and reason. It stays until a manager decides, or erasure."""

    server_disc_id = models.CharField(max_length=100)
    server_ref = models.CharField(max_length=80)
    subject = models.CharField(max_length=80, db_index=True)
    """A reference to the actor."""
    key = models.CharField(max_length=32)
    """From `queries.ledger.key_of`."""
    lineage = models.BigIntegerField()
    kind = models.TextField()
    action = models.TextField()
    normalized = models.TextField()
    reason = models.TextField()
    food = models.TextField(null=True)  # noqa: DJ001
    times = models.IntegerField()
    row_id = models.IntegerField(null=True)
    """The id that it had in the bot's table."""
    created_at = models.DateTimeField(null=True)
    updated_at = models.DateTimeField(null=True)
    rule_id = models.BigIntegerField(null=True)
    """No foreign key: what a rule has held outlives the rule."""
    rule_kind = models.CharField(max_length=20, blank=True)
    keyword = models.TextField(blank=True, default="", db_default="")
    """The one that caught it, if a keyword rule did."""
    held_at = models.DateTimeField(default=timezone.now)

    class Meta:
        verbose_name = verbose_name_plural = _("held feedback")
        constraints = [models.UniqueConstraint(fields=["server_ref", "key"], name="one_held_row_per_key")]
        indexes = [
            models.Index(fields=["server_disc_id", "-held_at", "-id"], name="held_by_server"),
            models.Index(fields=["server_ref", "subject"], name="held_by_actor"),
        ]

    def __str__(self) -> str:
        return f"Held row {self.pk}"

    @property
    def holding(self) -> Holding:
        return Holding(self.rule_id, self.rule_kind, self.held_at, self.keyword)

    @property
    def row(self) -> Row:
        """The feedback as a `Row`, without its actor's Discord id and name."""
        noun, actor_id, _created_at = self.subject.split(":", 2)
        return Row(
            id=self.row_id,
            lineage=self.lineage,
            kind=self.kind,
            action=self.action,
            normalized=self.normalized,
            reason=self.reason,
            food=self.food,
            times=self.times,
            created_at=self.created_at,
            updated_at=self.updated_at,
            user_id=int(actor_id) if noun == "user" else None,
            persona_id=int(actor_id) if noun == "persona" else None,
        )


class Approval(models.Model):
    """A manager approved a reason and food for a lineage, so they are not held again."""

    server_ref = models.CharField(max_length=80)
    mark = models.CharField(max_length=32)
    """A digest of the lineage, the reason and the food."""
    key = models.CharField(max_length=32)
    """The key of the row that was approved, so that an undo takes back only its own approval."""
    subject = models.CharField(max_length=80, default="")
    """A reference to that row's actor. Holding them ends the approval."""
    reason_digest = models.CharField(max_length=32, default="")
    """As a `pruned` rule stores the reason. Keeping it out ends the approval."""

    class Meta:
        constraints = [models.UniqueConstraint(fields=["server_ref", "mark", "key"], name="one_approval")]

    def __str__(self) -> str:
        return f"Approval {self.pk}"
