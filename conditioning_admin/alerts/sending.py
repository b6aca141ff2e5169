"""Posts one message through a webhook, keeps to Discord's limits, and records how it went."""

import json
import logging
from dataclasses import asdict, dataclass

from cryptography.fernet import InvalidToken
from django.conf import settings
from django.db.models import F, QuerySet
from django.utils import timezone

from conditioning_admin.alerts import webhooks
from conditioning_admin.alerts.models import Failure, Webhook
from conditioning_admin.alerts.webhooks import WebhookAddress
from conditioning_admin.discord import discord_pacing
from conditioning_admin.discord.outcomes import DiscordError, TokenRejected, Unavailable
from conditioning_admin.installation import secrets

logger = logging.getLogger(__name__)

_EVERY_WEBHOOK = "every webhook"
_FINAL_FAILURES = (Failure.GONE, Failure.THREAD_GONE, Failure.UNREADABLE)


@dataclass(frozen=True)
class Attempt:
    failure: Failure | None = None
    wait_seconds: float = 0.0
    """How long Discord has asked us to wait."""


def encrypt_address(address: WebhookAddress) -> str:
    return secrets.encrypt(json.dumps(asdict(address)))


def address_of(webhook: Webhook) -> WebhookAddress | None:
    """None if it was encrypted under another SECRET_KEY."""
    try:
        return WebhookAddress(**json.loads(secrets.decrypt(webhook.encrypted_address)))
    except InvalidToken:
        return None


def pace_of(address: WebhookAddress) -> discord_pacing.Pace:
    """Kept by the token, so it holds when several servers share a webhook, or one is pasted again."""
    return discord_pacing.Pace(f"{address.id}/{address.token}")


def site_url_of(webhook: Webhook) -> str:
    return settings.BASE_URL or webhook.site_url


def unless_replaced(webhook: Webhook) -> QuerySet[Webhook]:
    """The webhook's row, or nothing if a manager has pasted another URL since it was read."""
    return Webhook.objects.filter(pk=webhook.pk, encrypted_address=webhook.encrypted_address)


def post(webhook: Webhook, content: str) -> Attempt:
    attempt = _attempt(webhook, content)
    row = unless_replaced(webhook)
    if attempt.failure is None:
        row.update(delivered_at=timezone.now(), failure="", failures_in_a_row=0)
        return attempt

    if attempt.failure != webhook.failure:
        logger.warning("%s: a message was not delivered (%s).", webhook, attempt.failure.value)
    row.update(
        failed_at=timezone.now(),
        failure=attempt.failure,
        failures_in_a_row=F("failures_in_a_row") + 1,
        is_dead=attempt.failure in _FINAL_FAILURES,
    )
    return attempt


def _attempt(webhook: Webhook, content: str) -> Attempt:
    address = address_of(webhook)
    if address is None:
        return Attempt(Failure.UNREADABLE)
    pace = pace_of(address)
    shared_pace = discord_pacing.Pace(_EVERY_WEBHOOK)
    if pace.is_rejected():
        return Attempt(Failure.GONE)
    wait = max(pace.seconds_to_wait(), shared_pace.seconds_to_wait())
    if wait > 0:
        return Attempt(Failure.RATE_LIMITED, wait)

    try:
        pause = webhooks.post(
            settings.DISCORD_URL, address, content, site_url_of(webhook), discord_pacing.TIMEOUT_SECONDS
        )
    except TokenRejected:
        pace.reject()
        return Attempt(Failure.GONE)
    except webhooks.ThreadGone:
        return Attempt(Failure.THREAD_GONE)
    except Unavailable as outage:
        if not outage.is_rate_limit:
            return Attempt(Failure.UNAVAILABLE, outage.wait)
        pace.hold_off(outage.wait)
        if outage.is_global:
            shared_pace.hold_off(outage.wait)
        return Attempt(Failure.RATE_LIMITED, outage.wait)
    except DiscordError as error:
        return Attempt(_refusal(error))

    if pause:
        pace.hold_off(pause)
    return Attempt(wait_seconds=pause)


def _refusal(error: DiscordError) -> Failure:
    if not isinstance(error, webhooks.MessageRefused):
        return Failure.REDIRECTED
    if error.code in webhooks.BLOCKED_TEXT_CODES:
        return Failure.TEXT_BLOCKED
    if error.code == webhooks.LOCKED_THREAD_CODE:
        return Failure.THREAD_LOCKED
    if error.code in webhooks.MISSING_THREAD_CODES:
        return Failure.NEEDS_THREAD
    return Failure.REFUSED
