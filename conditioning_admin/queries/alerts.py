"""Who wants alerts."""

from django.db.models import QuerySet

from conditioning_admin.models.alerts import ALL_SERVERS, Webhook


def webhook_of(server_disc_id: str) -> Webhook | None:
    return Webhook.objects.filter(server_disc_id=server_disc_id).first()


def live_webhooks() -> QuerySet[Webhook]:
    return Webhook.objects.filter(is_dead=False)


def webhooks_hearing(server_disc_id: str) -> QuerySet[Webhook]:
    """The server's own and the operator's, if they work."""
    return live_webhooks().filter(server_disc_id__in=[server_disc_id, ALL_SERVERS])
