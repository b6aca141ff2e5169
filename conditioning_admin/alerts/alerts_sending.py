"""Empties the outbox: all that waits for a webhook becomes one message, at most once a minute."""

import time
from datetime import timedelta

from django.db import transaction
from django.db.models import Exists, OuterRef
from django.utils import timezone, translation

from conditioning_admin.alerts import sending, wording
from conditioning_admin.alerts.alerts_reports import Report, reports_for
from conditioning_admin.alerts.models import Alert, Failure, Webhook
from conditioning_admin.alerts.queries_alerts import live_webhooks
from conditioning_admin.bot.rows import chunks
from conditioning_admin.permissions.queries import in_force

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
    unclaimed = sending.unless_replaced(webhook).filter(next_send_at=webhook.next_send_at)
    return bool(unclaimed.update(next_send_at=timezone.now() + timedelta(seconds=_CLAIM_SECONDS)))


def _send(webhook: Webhook) -> None:
    with translation.override(webhook.language):
        reports = reports_for(webhook)
        if not reports:
            return
        attempt = sending.post(webhook, wording.message(webhook, reports))
        if attempt.failure == Failure.TEXT_BLOCKED:
            # Otherwise a member could silence the alert about them by tripping AutoMod.
            attempt = sending.post(webhook, wording.message(webhook, reports, with_quotes=False))

    wait = max(attempt.wait_seconds, _least_wait(webhook, attempt.failure))
    with transaction.atomic():
        sending.unless_replaced(webhook).update(next_send_at=timezone.now() + timedelta(seconds=wait))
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
