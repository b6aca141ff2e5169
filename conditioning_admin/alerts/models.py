"""Where alerts go, and those that have yet to be sent."""

from datetime import timedelta

from django.conf import settings
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from conditioning_admin.permissions.models import Sponsored

BURST_LENGTH = timedelta(minutes=10)


class Topic(models.TextChoices):
    """What a manager can choose to be told about."""

    FINDING = "finding", _("A serious finding enters the prompt")
    FLOOD = "flood", _("A persona is flooded with feedback")
    HELD = "held", _("A rule holds feedback")
    PIN_ENDED = "pin_ended", _("A pin ends")


class Event(models.TextChoices):
    """What happened, most urgent first."""

    RAID = "raid"
    FINDING = "finding"
    FLOOD = "flood"
    HELD_FINDING = "held_finding"
    HELD_FLOOD = "held_flood"
    HELD = "held"
    CAUGHT = "caught"
    PIN_ENDED = "pin_ended"


class Failure(models.TextChoices):
    GONE = "gone", _("Discord says that this webhook no longer exists. Make a new one and paste it here.")
    UNREADABLE = "unreadable", _("The dashboard's secret key has changed. Paste the webhook's URL again.")
    RATE_LIMITED = "rate_limited", _("Discord asked us to slow down.")
    UNAVAILABLE = "unavailable", _("Discord did not confirm the message. It may be having an outage.")
    REDIRECTED = "redirected", _("The answer was a redirect, which we do not follow.")
    TEXT_BLOCKED = "text_blocked", _("AutoMod or Discord's link filter blocked the message.")
    THREAD_LOCKED = "thread_locked", _("The webhook's thread is locked. Unlock it in Discord.")
    NEEDS_THREAD = (
        "needs_thread",
        _("The webhook needs a thread. Paste its URL again, followed by ?thread_id= and a thread's id."),
    )
    THREAD_GONE = (
        "thread_gone",
        _("The webhook's thread no longer exists. Paste its URL with another thread's id."),
    )
    SUSPENDED = "suspended", _("The webhook is suspended, since the bot lacked this server for over a day.")
    REFUSED = "refused", _("Discord refused the message.")


def default_topics() -> list[str]:
    return [Topic.FINDING.value, Topic.FLOOD.value]


class Webhook(Sponsored):
    """One server's alert settings, or the operator's for all servers."""

    server_disc_id = models.CharField(max_length=100, unique=True, blank=True)
    encrypted_address = models.TextField()
    topics = models.JSONField(default=default_topics)
    language = models.CharField(max_length=15)
    site_url = models.TextField()
    """Where its manager reached the dashboard. Links use this when BASE_URL is not set."""
    is_dead = models.BooleanField(default=False)
    """Nothing more is sent until the URL is replaced."""
    created_at = models.DateTimeField(default=timezone.now)
    next_send_at = models.DateTimeField(default=timezone.now)
    delivered_at = models.DateTimeField(null=True)
    failed_at = models.DateTimeField(null=True)
    failure = models.CharField(max_length=20, choices=Failure, blank=True)
    """Why the last attempt failed. Empty if it did not."""
    failures_in_a_row = models.IntegerField(default=0)

    def __str__(self) -> str:
        return f"Webhook of {self.server_disc_id or 'all servers'}"

    @property
    def base_url(self) -> str:
        return settings.BASE_URL or self.site_url

    @property
    def needs_operator(self) -> bool:
        return self.is_for_all_servers


class Alert(models.Model):
    """A row of the outbox, deleted once Discord confirms it. It holds no names: they are read at sending."""

    webhook = models.ForeignKey(Webhook, models.CASCADE, related_name="waiting")
    event = models.CharField(max_length=20, choices=Event)
    server_ref = models.CharField(max_length=80)
    lineage = models.BigIntegerField()
    actor_ref = models.CharField(max_length=80, blank=True)
    """A reference to whoever gave the feedback. Without one, the reason and the food are empty."""
    reason = models.TextField(blank=True)
    food = models.TextField(blank=True)
    created_at = models.DateTimeField(default=timezone.now)
