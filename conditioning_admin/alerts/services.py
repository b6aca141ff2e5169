"""A manager's changes to a server's alerts, and the operator's to those for all servers."""

from collections.abc import Iterable

from django.conf import settings
from django.db import transaction
from django.utils import timezone, translation
from django.utils.translation import gettext as _

from conditioning_admin.alerts import sending, wording
from conditioning_admin.alerts.events import webhook_of
from conditioning_admin.alerts.models import Failure, Topic, Webhook
from conditioning_admin.alerts.sending import WebhookAddress
from conditioning_admin.discord import lookups
from conditioning_admin.errors import Invalid, Refused
from conditioning_admin.ledger.log import record_event
from conditioning_admin.ledger.log_lines import line
from conditioning_admin.ledger.models import Kind
from conditioning_admin.permissions.authors import Author
from conditioning_admin.permissions.models import ALL_SERVERS, Level
from conditioning_admin.permissions.queries import in_force, sponsorship

SECONDS_BETWEEN_TESTS = 5


@transaction.atomic
def set_webhook(server_disc_id: str, url: str, author: Author, site_url: str) -> Webhook:
    """Adds a webhook, or replaces its URL and keeps the choices and whatever waits to be sent.

    `site_url` is where the author reached the dashboard. A new webhook takes the author's language.
    """
    _require_permission(server_disc_id, author)
    address = WebhookAddress.parse(url, settings.DISCORD_URL)
    if address.pace.is_rejected():
        raise Invalid(str(Failure.GONE.label))
    existing = webhook_of(server_disc_id)
    if existing and not existing.is_dead and WebhookAddress.of(existing) == address:
        if existing.is_suspended:
            raise Invalid(_("That is the suspended webhook. Adopt it, or use another."))
        return existing

    fields = {
        "encrypted_address": address.encrypted(),
        "site_url": site_url,
        "is_dead": False,
        "next_send_at": timezone.now(),
        "delivered_at": None,
        "failed_at": None,
        "failure": "",
        "failures_in_a_row": 0,
        **sponsorship(author.sponsor),
    }
    active = translation.get_language() or settings.LANGUAGE_CODE
    language = translation.get_supported_language_variant(active)
    webhook, is_new = Webhook.objects.update_or_create(
        server_disc_id=server_disc_id, defaults=fields, create_defaults={**fields, "language": language}
    )
    record_event(server_disc_id, Kind.ALERTS, author, line("added_webhook" if is_new else "replaced_webhook"))
    return webhook


@transaction.atomic
def choose(webhook: Webhook, topics: Iterable[str], language: str, author: Author) -> None:
    """Sets what is alerted, and in which language. Each difference is a line in the log."""
    server_disc_id = webhook.server_disc_id
    _require_permission(server_disc_id, author)
    chosen = set(topics)
    if not chosen <= set(Topic.values):
        raise Invalid(_("Choose among these alerts: %(topics)s.") % {"topics": ", ".join(Topic.values)})
    languages = dict(settings.LANGUAGES)
    if language not in languages:
        raise Invalid(_("Choose among these languages: %(codes)s.") % {"codes": ", ".join(languages)})

    for topic in Topic:
        is_on = topic in chosen
        if is_on == (topic in webhook.topics):
            continue
        with translation.override(None):
            label = str(topic.label)
        summary = line("alert_on" if is_on else "alert_off", label=label)
        record_event(server_disc_id, Kind.ALERTS, author, summary)
    if language != webhook.language:
        record_event(server_disc_id, Kind.ALERTS, author, line("alert_language"), webhook.language, language)

    webhook.topics = [topic for topic in Topic.values if topic in chosen]
    webhook.language = language
    Webhook.objects.filter(pk=webhook.pk).update(topics=webhook.topics, language=language)


@transaction.atomic
def remove_webhook(server_disc_id: str, author: Author) -> bool:
    """Also drops the alerts that were waiting for it. False if there was none."""
    _require_permission(server_disc_id, author)
    deleted, _by_model = Webhook.objects.filter(server_disc_id=server_disc_id).delete()
    if deleted:
        record_event(server_disc_id, Kind.ALERTS, author, line("removed_webhook"))
    return bool(deleted)


def send_test(webhook: Webhook, author: Author) -> Failure | None:
    """Posts at once, outside the outbox and its minute. Returns why it failed, or None if it arrived."""
    _require_permission(webhook.server_disc_id, author)
    if not in_force(Webhook.objects.filter(pk=webhook.pk)):
        raise Refused(_("That is the suspended webhook. Adopt it, or use another."))
    if webhook.is_dead:
        return Failure(webhook.failure)
    # Each refusal from Discord counts towards a ban of this host, and of the bot on it.
    tests = lookups.Pace(f"tests of alerts for {webhook.server_disc_id}")
    if tests.seconds_to_wait() > 0:
        raise Refused(_("Wait a few seconds between tests."))
    tests.hold_off(SECONDS_BETWEEN_TESTS)

    with translation.override(webhook.language):
        content = wording.trial_message(webhook)
    failure = sending.post(webhook, content).failure
    if failure is None and webhook.failure:
        # It works again, so what waits need not sit out the pause that followed the failure.
        sending.unless_replaced(webhook).update(next_send_at=timezone.now())
    return failure


def _require_permission(server_disc_id: str, author: Author) -> None:
    author.require(Level.OPERATOR if server_disc_id == ALL_SERVERS else Level.MANAGER, server_disc_id)
