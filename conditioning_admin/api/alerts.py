"""A server's alerts. No answer holds the webhook's URL."""

from datetime import datetime
from typing import Annotated

from django.db import transaction
from ninja import Router
from pydantic import BaseModel, Field, StrictStr

from conditioning_admin.alerts import services
from conditioning_admin.alerts.events import webhook_of
from conditioning_admin.alerts.models import Topic
from conditioning_admin.api.access import ApiRequest
from conditioning_admin.api.errors import ApiError, or_failure
from conditioning_admin.api.values import Input, ShortText, WhichServer
from conditioning_admin.errors import Invalid
from conditioning_admin.pages.responses import public_url

router = Router(tags=["Alerts"])


class WantedAlerts(Input):
    webhook_url: Annotated[StrictStr, Field(max_length=500, description="A Discord webhook's URL.")]
    topics: list[Topic] | None = Field(
        None, max_length=20, description="Left out, they stay as they are: at first `finding` and `flood`."
    )
    language: ShortText | None = Field(default=None, description="The messages' language, such as `en`.")


class Alerts(BaseModel):
    enabled: bool = Field(description="There is a webhook, and it is not suspended or known to be dead.")
    suspended: bool = Field(default=False, description="Whoever set the webhook up has lost their access.")
    topics: list[Topic] = []
    language: str | None = None
    waiting: int = Field(default=0, description="How many alerts have yet to be sent.")
    delivered_at: datetime | None = None
    failed_at: datetime | None = None
    failure: str | None = Field(default=None, description="Why the last attempt failed. Null if it did not.")


@router.get("alerts", response=or_failure(Alerts))
def get_alerts(request: ApiRequest, server_id: WhichServer = None) -> Alerts:
    return _describe(request.auth.server(server_id).server_disc_id)


@router.put("alerts", response=or_failure(Alerts))
def set_alerts(request: ApiRequest, body: WantedAlerts, server_id: WhichServer = None) -> Alerts:
    """Sends the server's alerts to this webhook, in place of any other."""
    server_disc_id = request.auth.server(server_id).server_disc_id
    author = request.auth.writer()
    site_url = public_url(request, "/").removesuffix("/")
    with transaction.atomic():
        try:
            webhook = services.set_webhook(server_disc_id, body.webhook_url, author, site_url)
        except Invalid as refusal:
            raise ApiError(422, "invalid", "webhook_url", str(refusal)) from None
        topics = webhook.topics if body.topics is None else body.topics
        try:
            services.choose(webhook, topics, body.language or webhook.language, author)
        except Invalid as refusal:
            raise ApiError(422, "invalid", "language", str(refusal)) from None
    return _describe(server_disc_id)


@router.delete("alerts", response=or_failure(Alerts))
def remove_alerts(request: ApiRequest, server_id: WhichServer = None) -> Alerts:
    """Forgets the webhook, and the alerts that were waiting for it."""
    server_disc_id = request.auth.server(server_id).server_disc_id
    services.remove_webhook(server_disc_id, request.auth.writer())
    return _describe(server_disc_id)


def _describe(server_disc_id: str) -> Alerts:
    webhook = webhook_of(server_disc_id)
    if webhook is None:
        return Alerts(enabled=False)
    return Alerts(
        enabled=not webhook.is_dead and not webhook.is_suspended,
        suspended=webhook.is_suspended,
        topics=webhook.topics,
        language=webhook.language,
        waiting=webhook.waiting.count(),
        delivered_at=webhook.delivered_at,
        failed_at=webhook.failed_at,
        failure=webhook.failure or None,
    )
