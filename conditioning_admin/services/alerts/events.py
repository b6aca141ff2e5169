"""Puts what happened in the outbox of each webhook that asked for it. Nothing here calls Discord.

Call these before recording that the event has been dealt with, or in the same transaction. A crash in between
then repeats an alert rather than losing it, and repeats in one message are shown once.
"""

from collections.abc import Sequence

from conditioning_admin.models.alerts import ALL_SERVERS, Alert, Event, Topic, Webhook
from conditioning_admin.models.bot import Server
from conditioning_admin.prompt.rows import Row
from conditioning_admin.queries import refs
from conditioning_admin.queries.alerts import live_webhooks
from conditioning_admin.queries.filters import Actor


def finding_entered(server: Server, rows: Sequence[Row]) -> None:
    """These rows make a serious finding, and have just entered a prompt."""
    _queue_rows(server, Event.FINDING, rows)


def flooded(server: Server, rows: Sequence[Row]) -> None:
    """These rows arrived as a flood."""
    _queue_rows(server, Event.FLOOD, rows)


def held(server: Server, rows: Sequence[Row]) -> None:
    _queue_rows(server, Event.HELD, rows)


def caught(server: Server, rows: Sequence[Row]) -> None:
    """A rule that only alerts has matched these rows, and left them where they are."""
    _queue_rows(server, Event.CAUGHT, rows)


def pin_ended(server: Server, lineage: int, row: Row | None = None) -> None:
    """A pin ended without a manager asking for it. `row` is the pinned row, if it is still known."""
    if row is not None:
        _queue_rows(server, Event.PIN_ENDED, [row])
        return
    for webhook in _listeners(server, Event.PIN_ENDED):
        webhook.waiting.create(event=Event.PIN_ENDED, server_ref=refs.ref_of(server), lineage=lineage)


def _queue_rows(server: Server, event: Event, rows: Sequence[Row]) -> None:
    if not rows:
        return
    webhooks = _listeners(server, event)
    if not webhooks:
        return

    server_ref = refs.ref_of(server)
    actor_refs = refs.actor_refs(list(rows))
    alerts = []
    for row in rows:
        subject = actor_refs.get(Actor(row.user_id, row.persona_id))
        for webhook in webhooks:
            alert = Alert(webhook=webhook, event=event, server_ref=server_ref, lineage=row.lineage)
            # Erasure could never reach the words of someone who is already gone.
            if subject:
                alert.subject = subject
                alert.reason = row.reason
                alert.food = row.food or ""
            alerts.append(alert)
    Alert.objects.bulk_create(alerts, batch_size=500)


def _listeners(server: Server, event: Event) -> list[Webhook]:
    webhooks = live_webhooks().filter(server_disc_id__in=[server.server_disc_id, ALL_SERVERS])
    return [webhook for webhook in webhooks if _wants(webhook, event)]


def _wants(webhook: Webhook, event: Event) -> bool:
    if event != Event.CAUGHT:
        return event in webhook.topics
    # Making a rule that only alerts is itself the server's request to be told.
    return not webhook.is_for_all_servers or Topic.HELD in webhook.topics
