"""Queues the alerts about what rules have held."""

from collections.abc import Sequence

from django.conf import settings
from django.db.models import Min
from django.dispatch import receiver
from django.utils import timezone

from conditioning_admin import signals
from conditioning_admin.alerts.events import Feedback, feedback_in, held_lately, queue, webhooks_hearing
from conditioning_admin.alerts.models import BURST_LENGTH, Event, Topic
from conditioning_admin.bot import refs
from conditioning_admin.bot.models import Server
from conditioning_admin.installation.models import Checkpoint
from conditioning_admin.installation.secrets import digest
from conditioning_admin.ledger.models import Change
from conditioning_admin.ledger.moves import HELD
from conditioning_admin.ledger.queries import Saved
from conditioning_admin.prompt.rows import Row
from conditioning_admin.rules.kinds import RuleKind
from conditioning_admin.rules.models import Rule
from conditioning_admin.rules.suspicious import tricks_in


def held(server: Server, rows: Sequence[Row]) -> None:
    """A rule held these gestures as we recorded them."""
    if rows:
        _queue_held(server.server_disc_id, refs.ref_of(server), feedback_in(rows))


@receiver(signals.rows_held)
def held_by_change(change: Change, moves: Sequence[Saved], **_sent: object) -> None:
    """A rule's change has made these moves, and so taken rows from the bot's table."""
    taken = [(saved.move.row, saved.actor_ref) for saved in moves if saved.move.target == HELD]
    feedback = [Feedback(row.lineage, actor_ref, row.reason, row.food or "") for row, actor_ref in taken]
    _queue_held(change.server_disc_id, change.server_ref, feedback)


def _queue_held(server_disc_id: str, server_ref: str, feedback: list[Feedback]) -> None:
    """Those who did not ask for all that is held still hear of an attack, as they would without the rule."""
    webhooks = webhooks_hearing(server_disc_id)
    queue([webhook for webhook in webhooks if Topic.HELD in webhook.topics], server_ref, Event.HELD, feedback)
    others = [webhook for webhook in webhooks if Topic.HELD not in webhook.topics]
    if listeners := [webhook for webhook in others if Topic.FINDING in webhook.topics]:
        suspicious = [one for one in feedback if tricks_in(one.reason) or tricks_in(one.food)]
        queue(listeners, server_ref, Event.HELD_FINDING, suspicious)
    if listeners := [webhook for webhook in others if Topic.FLOOD in webhook.topics]:
        for lineage in {one.lineage for one in feedback}:
            if _starts_a_flood(server_ref, lineage):
                own = [one for one in feedback if one.lineage == lineage]
                queue(listeners, server_ref, Event.HELD_FLOOD, own)


def _starts_a_flood(server_ref: str, lineage: int) -> bool:
    """Whether what is held would have taken most of a section. A flood that goes on starts only once."""
    now = timezone.now()
    lately = held_lately(server_ref, lineage, now)
    limits = Rule.objects.filter(pk__in=lately.values("rule_id"), kind=RuleKind.SLOT_LIMIT)
    let_through = limits.aggregate(least=Min("limit", default=0))["least"]
    if lately.count() + let_through <= settings.RULES.slots // 2:
        return False
    name = digest("held flood", server_ref, lineage)
    is_going_on = Checkpoint.objects.filter(name=name, at__gt=now - BURST_LENGTH).exists()
    Checkpoint.objects.update_or_create(name=name, defaults={"at": now})
    return not is_going_on
