"""What a bot's retries are recognised by. Every process shares it, so it is a table."""

from django.db import models
from django.utils import timezone


class GestureReceipt(models.Model):
    """What came of a gesture that had an idempotency key or a turn id.

    It holds nobody's words, name or id. A retry brings those itself, and its reply is built again from them.
    """

    retry_digest = models.CharField(max_length=32, null=True, unique=True)  # noqa: DJ001
    turn_digest = models.CharField(max_length=32, null=True, unique=True)  # noqa: DJ001
    request_digest = models.CharField(max_length=32, blank=True)
    outcome = models.CharField(max_length=20)
    row_id = models.BigIntegerField(null=True)
    times = models.IntegerField(null=True)
    rule_id = models.BigIntegerField(null=True)
    """The rule that held the gesture, if one did."""
    rule_kind = models.CharField(max_length=20, blank=True, default="")
    transaction_id = models.CharField(max_length=20, blank=True)
    """The bot's transaction, until it is known to have committed."""
    database_epoch = models.TextField(blank=True)
    created_at = models.DateTimeField(default=timezone.now, db_index=True)
