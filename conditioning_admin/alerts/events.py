"""The events that raise an alert. Each goes in the outbox of the webhooks that asked for it.

Call these before recording that the event has been dealt with, or in the same transaction. A crash in between
then repeats an alert rather than losing it, and repeats in one message are shown once.
"""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from django.db.models import QuerySet
from django.dispatch import receiver

from conditioning_admin import signals
from conditioning_admin.alerts.models import BURST_LENGTH, Alert, Event, Topic, Webhook
from conditioning_admin.bot import refs
from conditioning_admin.bot.models import Server
from conditioning_admin.bot.rows import Actor
from conditioning_admin.ledger.models import HeldRow, Pin
from conditioning_admin.permissions.models import ALL_SERVERS
from conditioning_admin.permissions.queries import in_force, with_state
from conditioning_admin.prompt.rows import Row


def webhook_of(server_disc_id: str) -> Webhook | None:
    found = with_state(Webhook.objects.filter(server_disc_id=server_disc_id))
    return found[0] if found else None


def live_webhooks() -> QuerySet[Webhook]:
    """Those that Discord still takes. Suspended ones are included."""
    return Webhook.objects.filter(is_dead=False)


def webhooks_hearing(server_disc_id: str) -> list[Webhook]:
    """The server's own and the operator's, if they work."""
    return in_force(live_webhooks().filter(server_disc_id__in=[server_disc_id, ALL_SERVERS]))


def held_lately(server_ref: str, lineage: int, moment: datetime) -> QuerySet[HeldRow]:
    """What rules have held since a burst's length before that moment."""
    return HeldRow.objects.filter(server_ref=server_ref, lineage=lineage, held_at__gte=moment - BURST_LENGTH)


class Feedback(NamedTuple):
    """What an alert quotes. For an actor who is gone it has no words, which erasure could never reach."""

    lineage: int
    actor_ref: str = ""
    reason: str = ""
    food: str = ""


def announce(event: Event, server: Server, rows: Sequence[Row]) -> None:
    """For rows in the bot's table: a serious finding, a flood or a raid."""
    if rows and (webhooks := _listeners(server.server_disc_id, event)):
        queue(webhooks, refs.ref_of(server), event, feedback_in(rows))


def announce_caught(server: Server, rows: Sequence[Row], *, by_operator: bool) -> None:
    """Making a rule that only alerts is itself a request to be told, from the server or the operator."""
    hearing = webhooks_hearing(server.server_disc_id) if rows else []
    if told := [one for one in hearing if one.is_for_all_servers == by_operator or Topic.HELD in one.topics]:
        queue(told, refs.ref_of(server), Event.CAUGHT, feedback_in(rows))


@receiver(signals.pin_ended)
def pin_ended(pin: Pin, **_sent: object) -> None:
    """Its group's last row has gone, without a manager unpinning or pruning it."""
    feedback = Feedback(pin.lineage)
    if refs.present([pin.actor_ref]):
        feedback = Feedback(pin.lineage, pin.actor_ref, pin.normalized)
    queue(_listeners(pin.server_disc_id, Event.PIN_ENDED), pin.server_ref, Event.PIN_ENDED, [feedback])


def feedback_in(rows: Sequence[Row]) -> list[Feedback]:
    actor_refs = refs.actor_refs(rows)
    feedback = []
    for row in rows:
        if actor_ref := actor_refs.get(Actor.of(row)):
            feedback.append(Feedback(row.lineage, actor_ref, row.reason, row.food or ""))
        else:
            feedback.append(Feedback(row.lineage))
    return feedback


def queue(webhooks: list[Webhook], server_ref: str, event: Event, feedback: list[Feedback]) -> None:
    alerts = []
    for webhook in webhooks:
        for one in feedback:
            alerts.append(Alert(webhook=webhook, event=event, server_ref=server_ref, **one._asdict()))
    Alert.objects.bulk_create(alerts, batch_size=500)


def _listeners(server_disc_id: str, event: Event) -> list[Webhook]:
    topics = {Topic.FINDING, Topic.FLOOD} if event == Event.RAID else {event}
    return [one for one in webhooks_hearing(server_disc_id) if not topics.isdisjoint(one.topics)]
