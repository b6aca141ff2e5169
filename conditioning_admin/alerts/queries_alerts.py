"""Who wants alerts."""

from datetime import datetime

from django.db.models import QuerySet

from conditioning_admin.alerts.models import ALL_SERVERS, Webhook
from conditioning_admin.ledger.models_held import HeldRow
from conditioning_admin.permissions.queries import in_force, with_state
from conditioning_admin.review.findings import BURST_LENGTH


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
