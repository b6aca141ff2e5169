"""API keys, and what a bot's retries are recognised by. Shared by every process, so they are tables."""

from django.conf import settings
from django.db import models
from django.utils import timezone

from conditioning_admin.bot.models_bot import BotUser, Server
from conditioning_admin.permissions.models import Sponsored


class ApiKey(Sponsored):
    server_disc_id = models.CharField(max_length=100, blank=True, db_index=True)
    """Blank for an operator's instance-wide key."""
    name = models.CharField(max_length=100, blank=True)
    digest = models.CharField(max_length=64, unique=True)
    writes = models.BooleanField()
    maker_name = models.TextField()
    made_by_operator = models.BooleanField()
    created_at = models.DateTimeField(default=timezone.now)
    last_used_at = models.DateTimeField(null=True)
    revoked_at = models.DateTimeField(null=True)
    revoker_name = models.TextField(blank=True)
    minute_began_at = models.DateTimeField(default=timezone.now)
    requests_this_minute = models.IntegerField(default=0)

    def __str__(self) -> str:
        return f"#{self.pk} {self.name}".rstrip()

    @property
    def is_instance_wide(self) -> bool:
        return not self.server_disc_id

    @property
    def needs_operator(self) -> bool:
        return self.is_instance_wide or (settings.ATTACHED and self.can_write)

    @property
    def can_write(self) -> bool:
        # A manager's write key from standalone days gains nothing when a bot is attached later.
        return self.writes and (self.made_by_operator or not settings.ATTACHED)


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

    def __str__(self) -> str:
        return f"Receipt {self.pk}"


class SentName(models.Model):
    """Standalone, what one server's bot calls a member. No other server sees it."""

    server = models.ForeignKey(Server, models.CASCADE, related_name="+")
    user = models.ForeignKey(BotUser, models.CASCADE, related_name="+")
    name = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["server", "user"], name="one_sent_name_per_server")]

    def __str__(self) -> str:
        return self.name
