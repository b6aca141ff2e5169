"""Posts one message through a webhook, keeps to Discord's limits, and records how it went."""

import json
import logging
import time
from dataclasses import asdict, dataclass
from datetime import timedelta

from cryptography.fernet import InvalidToken
from django.conf import settings
from django.db import transaction
from django.db.models import Exists, F, OuterRef, QuerySet
from django.utils import timezone, translation

from conditioning_admin.alerts import webhooks, wording
from conditioning_admin.alerts.events import live_webhooks
from conditioning_admin.alerts.models import Alert, Failure, Webhook, site_url_of
from conditioning_admin.alerts.webhooks import WebhookAddress
from conditioning_admin.alerts.wording import Report, reports_for
from conditioning_admin.bot.rows import chunks
from conditioning_admin.discord import lookups
from conditioning_admin.discord.client import DiscordError, TokenRejected, Unavailable
from conditioning_admin.installation import secrets
from conditioning_admin.permissions.queries import in_force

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


def pace_of(address: WebhookAddress) -> lookups.Pace:
    """Kept by the token, so it holds when several servers share a webhook, or one is pasted again."""
    return lookups.Pace(f"{address.id}/{address.token}")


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
    shared_pace = lookups.Pace(_EVERY_WEBHOOK)
    if pace.is_rejected():
        return Attempt(Failure.GONE)
    wait = max(pace.seconds_to_wait(), shared_pace.seconds_to_wait())
    if wait > 0:
        return Attempt(Failure.RATE_LIMITED, wait)

    try:
        pause = webhooks.post(
            settings.DISCORD_URL, address, content, site_url_of(webhook), lookups.TIMEOUT_SECONDS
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


SECONDS_BETWEEN_MESSAGES = 60
# Longer than a call to Discord. If the sender is killed, another tries again after this.
_CLAIM_SECONDS = 15
_FIRST_RETRY_SECONDS = 15
_LONGEST_RETRY_SECONDS = 900
_SECONDS_PER_TURN = 20


def send_waiting() -> None:
    """The worker's job. The webhook that has waited longest goes first."""
    deadline = time.monotonic() + _SECONDS_PER_TURN
    has_alerts = Exists(Alert.objects.filter(webhook=OuterRef("pk")))
    due = live_webhooks().filter(has_alerts, next_send_at__lte=timezone.now())
    for webhook in in_force(due.order_by("next_send_at")):
        if time.monotonic() > deadline:
            return
        if _claim(webhook):
            _send(webhook)


def _claim(webhook: Webhook) -> bool:
    """Succeeds for only one of several processes."""
    unclaimed = unless_replaced(webhook).filter(next_send_at=webhook.next_send_at)
    return bool(unclaimed.update(next_send_at=timezone.now() + timedelta(seconds=_CLAIM_SECONDS)))


def _send(webhook: Webhook) -> None:
    with translation.override(webhook.language):
        reports = reports_for(webhook)
        if not reports:
            return
        attempt = post(webhook, wording.message(webhook, reports))
        if attempt.failure == Failure.TEXT_BLOCKED:
            # Otherwise a member could silence the alert about them by tripping AutoMod.
            attempt = post(webhook, wording.message(webhook, reports, with_quotes=False))

    wait = max(attempt.wait_seconds, _least_wait(webhook, attempt.failure))
    with transaction.atomic():
        unless_replaced(webhook).update(next_send_at=timezone.now() + timedelta(seconds=wait))
        if attempt.failure is None:
            _remove_from_outbox(reports)


def _least_wait(webhook: Webhook, failure: Failure | None) -> float:
    if failure is None:
        return SECONDS_BETWEEN_MESSAGES
    if failure == Failure.RATE_LIMITED:
        return 0
    doublings = min(webhook.failures_in_a_row, 10)
    return float(min(_FIRST_RETRY_SECONDS * 2**doublings, _LONGEST_RETRY_SECONDS))


def _remove_from_outbox(reports: list[Report]) -> None:
    for report in reports:
        for ids in chunks(report.alert_ids):
            Alert.objects.filter(pk__in=ids).delete()
