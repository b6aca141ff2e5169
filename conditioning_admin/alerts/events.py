"""Puts what happened in the outbox of each webhook that asked for it. Nothing here calls Discord.

Call these before recording that the event has been dealt with, or in the same transaction. A crash in between
then repeats an alert rather than losing it, and repeats in one message are shown once.
"""

from collections.abc import Sequence
from typing import NamedTuple

from django.conf import settings
from django.db.models import Min
from django.utils import timezone

from conditioning_admin.alerts.models import Alert, Event, Topic, Webhook
from conditioning_admin.alerts.queries_alerts import held_lately, webhooks_hearing
from conditioning_admin.bot import refs
from conditioning_admin.bot.filters import Actor
from conditioning_admin.bot.models_bot import Server
from conditioning_admin.installation.digests import digest
from conditioning_admin.ledger.models import Change, Marker
from conditioning_admin.ledger.models_pins import Pin
from conditioning_admin.ledger.moves import HELD
from conditioning_admin.ledger.queries import Saved
from conditioning_admin.prompt.rows import Row
from conditioning_admin.review.findings import BURST_LENGTH
from conditioning_admin.rules.guard_rules import RuleKind
from conditioning_admin.rules.models import Rule
from conditioning_admin.rules.suspicious import tricks_in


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
    if rows:
        _queue_held(server.server_disc_id, refs.ref_of(server), _feedback_in(rows))


def held_by_change(change: Change, moves: Sequence[Saved]) -> None:
    """A rule's change has made these moves, and so taken rows from the bot's table."""
    feedback = []
    for saved in moves:
        if saved.move.target == HELD:
            row = saved.move.row
            feedback.append(_Feedback(row.lineage, saved.subject, row.reason, row.food or ""))
    _queue_held(change.server_disc_id, change.server_ref, feedback)


def _queue_held(server_disc_id: str, server_ref: str, feedback: list[_Feedback]) -> None:
    """Those who did not ask for all that is held still hear of an attack, as they would without the rule."""
    webhooks = webhooks_hearing(server_disc_id)
    _queue(
        [webhook for webhook in webhooks if Topic.HELD in webhook.topics], server_ref, Event.HELD, feedback
    )
    others = [webhook for webhook in webhooks if Topic.HELD not in webhook.topics]
    if listeners := [webhook for webhook in others if Topic.FINDING in webhook.topics]:
        suspicious = [one for one in feedback if tricks_in(one.reason) or tricks_in(one.food)]
        _queue(listeners, server_ref, Event.HELD_FINDING, suspicious)
    if listeners := [webhook for webhook in others if Topic.FLOOD in webhook.topics]:
        for lineage in {one.lineage for one in feedback}:
            if _starts_a_flood(server_ref, lineage):
                own = [one for one in feedback if one.lineage == lineage]
                _queue(listeners, server_ref, Event.HELD_FLOOD, own)


def _starts_a_flood(server_ref: str, lineage: int) -> bool:
    """Whether what is held would have taken most of a section. A flood that goes on starts only once."""
    now = timezone.now()
    lately = held_lately(server_ref, lineage, now)
    limits = Rule.objects.filter(pk__in=lately.values("rule_id"), kind=RuleKind.SLOT_LIMIT)
    let_through = limits.aggregate(least=Min("limit", default=0))["least"]
    if lately.count() + let_through <= settings.RULES.slots // 2:
        return False
    name = digest("held flood", server_ref, lineage)
    is_going_on = Marker.objects.filter(name=name, at__gt=now - BURST_LENGTH).exists()
    Marker.objects.update_or_create(name=name, defaults={"at": now})
    return not is_going_on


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
    if rows and (webhooks := _listeners(server.server_disc_id, event)):
        _queue(webhooks, refs.ref_of(server), event, _feedback_in(rows))


def _feedback_in(rows: Sequence[Row]) -> list[_Feedback]:
    actor_refs = refs.actor_refs(rows)
    feedback = []
    for row in rows:
        if subject := actor_refs.get(Actor.of(row)):
            feedback.append(_Feedback(row.lineage, subject, row.reason, row.food or ""))
        else:
            feedback.append(_Feedback(row.lineage))
    return feedback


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
