"""What a server's managers must be told about its rules and its webhook, wherever they look."""

from collections.abc import Mapping
from dataclasses import dataclass

from django.db.models import Q

from conditioning_admin.alerts.models import Failure, Webhook
from conditioning_admin.permissions.access import Request
from conditioning_admin.rules.models import Obstacle

_OF_EVERY_RULE = {Obstacle.READ_ONLY, Obstacle.CANNOT_WRITE, Obstacle.NOT_WATCHING, Obstacle.FAILING}
_FAILURES_WORTH_TELLING = 3


@dataclass(frozen=True)
class Warnings:
    """For `rules/_warnings.html`."""

    is_suspended: bool
    shared: list[Obstacle]
    by_rule: dict[int, Obstacle]
    failing_webhook: Webhook | None


def warnings_for(request: Request, obstacles: Mapping[int, Obstacle]) -> Warnings:
    webhook = None
    if request.place.is_manager:
        has_stopped = Q(is_dead=True) | Q(failures_in_a_row__gte=_FAILURES_WORTH_TELLING)
        webhook = Webhook.objects.filter(has_stopped, server_disc_id=request.place.discord_id).first()
    is_webhook_suspended = webhook is not None and webhook.failure == Failure.SUSPENDED
    return Warnings(
        is_suspended=is_webhook_suspended or Obstacle.SUSPENDED in obstacles.values(),
        shared=sorted(_OF_EVERY_RULE.intersection(obstacles.values())),
        by_rule={
            pk: one for pk, one in obstacles.items() if one not in {*_OF_EVERY_RULE, Obstacle.SUSPENDED}
        },
        failing_webhook=None if is_webhook_suspended else webhook,
    )
