"""Puts what happened in the outbox of each webhook that asked for it. Nothing here calls Discord.

Call these before recording that the event has been dealt with, or in the same transaction. A crash in between
then repeats an alert rather than losing it, and repeats in one message are shown once.
"""

from collections.abc import Sequence
from typing import NamedTuple

from conditioning_admin.guard.moves import HELD
from conditioning_admin.models.alerts import Alert, Event, Topic, Webhook
from conditioning_admin.models.bot import Server
from conditioning_admin.models.changes import Change
from conditioning_admin.models.pins import Pin
from conditioning_admin.prompt.rows import Row
from conditioning_admin.queries import refs
from conditioning_admin.queries.alerts import webhooks_hearing
from conditioning_admin.queries.filters import Actor
from conditioning_admin.queries.ledger import Saved


class _Feedback(NamedTuple):
    """What an alert quotes. For an actor who is gone it has no words, which erasure could never reach."""

    lineage: int
    subject: str = ""
    reason: str = ""
    food: str = ""


def finding_entered(server: Server, rows: Sequence[Row]) -> None:
    """These rows make a serious finding, and have just entered a prompt."""
    _queue_rows(server, Event.FINDING, rows)


def flooded(server: Server, rows: Sequence[Row]) -> None:
    """These rows arrived as a flood."""
    _queue_rows(server, Event.FLOOD, rows)


def held(server: Server, rows: Sequence[Row]) -> None:
    """A rule held these gestures as we recorded them."""
    _queue_rows(server, Event.HELD, rows)


def held_by_change(change: Change, moves: Sequence[Saved]) -> None:
    """A rule's change has made these moves, and so taken rows from the bot's table."""
    feedback = []
    for saved in moves:
        if saved.move.target == HELD:
            row = saved.move.row
            feedback.append(_Feedback(row.lineage, saved.subject, row.reason, row.food or ""))
    _queue(_listeners(change.server_disc_id, Event.HELD), change.server_ref, Event.HELD, feedback)


def caught(server: Server, rows: Sequence[Row]) -> None:
    """A rule that only alerts has matched these rows, and left them where they are."""
    _queue_rows(server, Event.CAUGHT, rows)


def pin_ended(pin: Pin) -> None:
    """Its group's last row has gone, without a manager unpinning or pruning it."""
    feedback = _Feedback(pin.lineage)
    if refs.present([pin.subject]):
        feedback = _Feedback(pin.lineage, pin.subject, pin.normalized)
    _queue(_listeners(pin.server_disc_id, Event.PIN_ENDED), pin.server_ref, Event.PIN_ENDED, [feedback])


def _queue_rows(server: Server, event: Event, rows: Sequence[Row]) -> None:
    if not rows:
        return
    webhooks = _listeners(server.server_disc_id, event)
    if not webhooks:
        return

    actor_refs = refs.actor_refs(list(rows))
    feedback = []
    for row in rows:
        if subject := actor_refs.get(Actor.of(row)):
            feedback.append(_Feedback(row.lineage, subject, row.reason, row.food or ""))
        else:
            feedback.append(_Feedback(row.lineage))
    _queue(webhooks, refs.ref_of(server), event, feedback)


def _queue(webhooks: list[Webhook], server_ref: str, event: Event, feedback: list[_Feedback]) -> None:
    alerts = []
    for webhook in webhooks:
        for one in feedback:
            alerts.append(Alert(webhook=webhook, event=event, server_ref=server_ref, **one._asdict()))
    Alert.objects.bulk_create(alerts, batch_size=500)


def _listeners(server_disc_id: str, event: Event) -> list[Webhook]:
    webhooks = webhooks_hearing(server_disc_id)
    return [webhook for webhook in webhooks if _wants(webhook, event)]


def _wants(webhook: Webhook, event: Event) -> bool:
    if event != Event.CAUGHT:
        return event in webhook.topics
    # Making a rule that only alerts is itself the server's request to be told.
    return not webhook.is_for_all_servers or Topic.HELD in webhook.topics
