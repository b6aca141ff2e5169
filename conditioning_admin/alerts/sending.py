"""Posts the outbox to Discord within its limits. A webhook's token is secret, so no error here holds it."""

import json
import logging
import re
import time
from dataclasses import asdict, dataclass, field
from datetime import timedelta
from typing import NamedTuple
from urllib.parse import parse_qs, urlsplit

import requests
from cryptography.fernet import InvalidToken
from django.conf import settings
from django.db import transaction
from django.db.models import Exists, F, OuterRef, QuerySet
from django.utils import timezone, translation
from django.utils.translation import gettext as _

from conditioning_admin.alerts import wording
from conditioning_admin.alerts.events import live_webhooks
from conditioning_admin.alerts.models import Alert, Failure, Webhook
from conditioning_admin.bot.rows import delete_among
from conditioning_admin.discord import client, lookups
from conditioning_admin.errors import Invalid
from conditioning_admin.installation import secrets
from conditioning_admin.permissions.queries import in_force

logger = logging.getLogger(__name__)

SECONDS_BETWEEN_MESSAGES = 60
# Longer than a call to Discord. If the sender is killed, another tries again after this.
_CLAIM_SECONDS = 15
_FIRST_RETRY_SECONDS = 15
_LONGEST_RETRY_SECONDS = 900
_SECONDS_PER_TURN = 20

_CLIENTS_ORIGIN = re.compile(r"https://(ptb\.|canary\.)?discord(app)?\.com")
_PATH = re.compile(r"/api(?:/v[0-9]{1,2})?/webhooks/([0-9]{1,20})/([A-Za-z0-9_-]{1,200})/?")
_SUPPRESS_EMBEDS = 4

# Discord's error codes.
_GONE_CODES = (10015, 50027)
_MISSING_THREAD_CODES = (220001, 10003)
_REFUSAL_CODES = {
    Failure.TEXT_BLOCKED: (200000, 240000),
    Failure.THREAD_LOCKED: (160005,),
    Failure.NEEDS_THREAD: _MISSING_THREAD_CODES,
}


@dataclass(frozen=True)
class WebhookAddress:
    """The parts of a webhook's URL. The host is not kept, so nothing is posted anywhere but to Discord."""

    id: str
    token: str = field(repr=False)
    thread_id: str = ""

    @classmethod
    def parse(cls, url: str, discord_url: str) -> "WebhookAddress":
        start = {"start": f"{discord_url}/api/webhooks/"}
        malformed = _("That is not a webhook's URL. Copy it from Discord: it starts with %(start)s") % start
        try:
            parts = urlsplit(url.strip())
        except ValueError:
            raise Invalid(malformed) from None
        if not parts.netloc:
            raise Invalid(malformed)
        origin = f"{parts.scheme}://{parts.netloc}".lower()
        if origin != discord_url.lower() and not _CLIENTS_ORIGIN.fullmatch(origin):
            raise Invalid(_("Alerts go only to Discord. The URL must start with %(start)s") % start)

        path = _PATH.fullmatch(parts.path)
        thread_id = parse_qs(parts.query).get("thread_id", [""])[0]
        if path is None or not re.fullmatch("[0-9]{0,20}", thread_id):
            raise Invalid(malformed)
        return cls(id=path[1], token=path[2], thread_id=thread_id)

    @classmethod
    def of(cls, webhook: Webhook) -> "WebhookAddress | None":
        """None if it was encrypted under another SECRET_KEY."""
        try:
            return cls(**json.loads(secrets.decrypt(webhook.encrypted_address)))
        except InvalidToken:
            return None

    def encrypted(self) -> str:
        return secrets.encrypt(json.dumps(asdict(self)))

    @property
    def pace(self) -> lookups.Pace:
        """Kept by the token, so it holds when several servers share a webhook, or one is pasted again."""
        return lookups.Pace(f"{self.id}/{self.token}")


class Attempt(NamedTuple):
    failure: Failure | None = None
    wait_seconds: float = 0.0
    """How long Discord has asked us to wait."""


def send_waiting() -> None:
    """The worker's job. The webhook that has waited longest goes first."""
    deadline = time.monotonic() + _SECONDS_PER_TURN
    has_alerts = Exists(Alert.objects.filter(webhook=OuterRef("pk")))
    due = live_webhooks().filter(has_alerts, next_send_at__lte=timezone.now())
    for webhook in in_force(due.order_by("next_send_at")):
        if time.monotonic() > deadline:
            return
        # The claim succeeds for only one of several processes.
        unclaimed = unless_replaced(webhook).filter(next_send_at=webhook.next_send_at)
        if unclaimed.update(next_send_at=timezone.now() + timedelta(seconds=_CLAIM_SECONDS)):
            _send(webhook)


def unless_replaced(webhook: Webhook) -> QuerySet[Webhook]:
    """The webhook's row, or nothing if a manager has pasted another URL since it was read."""
    return Webhook.objects.filter(pk=webhook.pk, encrypted_address=webhook.encrypted_address)


def _send(webhook: Webhook) -> None:
    with translation.override(webhook.language):
        reports = wording.reports_for(webhook)
        if not reports:
            return
        failure, wait = post(webhook, wording.message(webhook, reports))
        if failure == Failure.TEXT_BLOCKED:
            # Otherwise a member could silence the alert about them by tripping AutoMod.
            failure, wait = post(webhook, wording.message(webhook, reports, with_quotes=False))

    if failure is None:
        wait = max(wait, SECONDS_BETWEEN_MESSAGES)
    elif failure != Failure.RATE_LIMITED:
        backoff = _FIRST_RETRY_SECONDS * 2 ** min(webhook.failures_in_a_row, 10)
        wait = max(wait, min(backoff, _LONGEST_RETRY_SECONDS))
    with transaction.atomic():
        unless_replaced(webhook).update(next_send_at=timezone.now() + timedelta(seconds=wait))
        if failure is None:
            for report in reports:
                delete_among(Alert.objects.all(), [alert.pk for alert in report.alerts])


def post(webhook: Webhook, content: str) -> Attempt:
    """Posts a message that pings nobody and previews nothing, and records how it went."""
    attempt = _attempt(webhook, content)
    if attempt.failure is None:
        unless_replaced(webhook).update(delivered_at=timezone.now(), failure="", failures_in_a_row=0)
        return attempt

    if attempt.failure != webhook.failure:
        logger.warning("%s: a message was not delivered (%s).", webhook, attempt.failure.value)
    unless_replaced(webhook).update(
        failed_at=timezone.now(),
        failure=attempt.failure,
        failures_in_a_row=F("failures_in_a_row") + 1,
        is_dead=attempt.failure in (Failure.GONE, Failure.THREAD_GONE, Failure.UNREADABLE),
    )
    return attempt


def _attempt(webhook: Webhook, content: str) -> Attempt:
    address = WebhookAddress.of(webhook)
    if address is None:
        return Attempt(Failure.UNREADABLE)
    pace, shared_pace = address.pace, lookups.Pace("every webhook")
    if pace.is_rejected():
        return Attempt(Failure.GONE)
    wait = max(pace.seconds_to_wait(), shared_pace.seconds_to_wait())
    if wait > 0:
        return Attempt(Failure.RATE_LIMITED, wait)

    try:
        response = requests.post(
            f"{settings.DISCORD_URL}{client.API_PATH}/webhooks/{address.id}/{address.token}",
            # Without `wait`, Discord answers 204 even when it saved nothing. A value of None is not sent.
            params={"wait": "true", "thread_id": address.thread_id or None},
            json={"content": content, "allowed_mentions": {"parse": []}, "flags": _SUPPRESS_EMBEDS},
            headers={"User-Agent": client.user_agent(webhook.base_url)},
            timeout=lookups.TIMEOUT_SECONDS,
            allow_redirects=False,
        )
    except (requests.RequestException, ValueError) as error:
        return Attempt(Failure.UNAVAILABLE, client.unreachable(error).wait)

    status, body = response.status_code, client.json_object(response)
    if status == 204 or (status == 200 and body):
        if pause := client.pause_after(response):
            pace.hold_off(pause)
        return Attempt(wait_seconds=pause)
    if refusal := _refusal(status, body.get("code")):
        if refusal == Failure.GONE:
            pace.reject()
        return Attempt(refusal)
    outage = client.unavailable(response)
    if not outage.is_rate_limit:
        return Attempt(Failure.UNAVAILABLE, outage.wait)
    pace.hold_off(outage.wait)
    if outage.is_global:
        shared_pace.hold_off(outage.wait)
    return Attempt(Failure.RATE_LIMITED, outage.wait)


def _refusal(status: int, code: object) -> Failure | None:
    if status == 404 and code in _MISSING_THREAD_CODES:
        return Failure.THREAD_GONE
    if status in (401, 404) or code in _GONE_CODES:
        return Failure.GONE
    if 300 <= status < 400:
        return Failure.REDIRECTED
    # Without one of Discord's own error codes, a refusal came from something in front of Discord.
    if status not in (400, 403) or not code:
        return None
    return next((failure for failure, codes in _REFUSAL_CODES.items() if code in codes), Failure.REFUSED)
