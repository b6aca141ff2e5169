"""A grant, an API key or a webhook is in force only while its sponsor could still make it.

That is worked out at each use and never stored, so no way of losing access has to remember to suspend it.
Only an operator can give a manager's grant, and no grant makes an operator. So a chain of grants is at most
two long, and no circle of them holds itself up.
"""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, TypeVar

from django.conf import settings
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from conditioning_admin.alerts.models import Webhook
from conditioning_admin.discord.models import DiscordStanding
from conditioning_admin.permissions.models import Grant, Identity, Role, ServerProfile
from conditioning_admin.playground.models import ApiKey

Item = TypeVar("Item", Grant, ApiKey, Webhook)

DOUBTED_AFTER = timedelta(days=7)
"""How long Discord may go without confirming a sponsor, before the other managers are told."""


def with_state(queryset: QuerySet[Item]) -> list[Item]:
    """Reads them with `is_suspended` and `needs_adopting`."""
    items = list(queryset.select_related("sponsor"))
    on_a_manager = []
    for item in items:
        sponsor = item.sponsor
        if not item.sponsor_name or (sponsor and sponsor.is_active and sponsor.is_superuser):
            item.is_suspended = item.needs_adopting = False
        elif sponsor is None or not sponsor.is_active or item.needs_operator:
            item.is_suspended = item.needs_adopting = True
        else:
            on_a_manager.append((item, sponsor.pk))

    managers = _managers_among({account_id for _item, account_id in on_a_manager})
    for item, account_id in on_a_manager:
        confirmed_at = managers.get((account_id, item.server_disc_id))
        item.is_suspended = confirmed_at is None
        item.needs_adopting = confirmed_at is None or timezone.now() - confirmed_at > DOUBTED_AFTER
    return items


def in_force(queryset: QuerySet[Item]) -> list[Item]:
    return [item for item in with_state(queryset) if not item.is_suspended]


def _managers_among(account_ids: Collection[int]) -> dict[tuple[int, str], datetime]:
    """By account and server, when it was last known that the one manages the other."""
    found: dict[tuple[int, str], datetime] = {}
    if not account_ids:
        return found
    for standing in DiscordStanding.objects.filter(account__in=account_ids, manages=True):
        found[standing.account_id, standing.server_disc_id] = standing.answered_at
    identities = Identity.objects.filter(account__in=account_ids, signs_in=True)
    signing_in = dict(identities.values_list("user_disc_id", "account"))
    theirs = Q(account__in=account_ids) | Q(user_disc_id__in=signing_in)
    for grant in in_force(Grant.objects.filter(theirs, role=Role.MANAGER)):
        found[grant.account_id or signing_in[grant.user_disc_id], grant.server_disc_id] = timezone.now()
    return found


def _usable() -> list[QuerySet[Any]]:
    """Every grant, key and webhook that a sponsor could keep working."""
    keys = ApiKey.objects.filter(revoked_at=None)
    if settings.ATTACHED:
        keys = keys.exclude(server_disc_id="")
    return [Webhook.objects.all(), keys, Grant.objects.all()]


def sponsors_standings() -> QuerySet[DiscordStanding]:
    """What Discord said about the people on whom something rests."""
    sponsors_something = Q()
    for items in _usable():
        theirs = items.filter(server_disc_id=OuterRef("server_disc_id"), sponsor=OuterRef("account"))
        sponsors_something |= Q(Exists(theirs))
    return DiscordStanding.objects.filter(sponsors_something, account__is_active=True)


@dataclass(frozen=True)
class Unattended:
    """One or more things of a kind, on one server, that wait to be adopted or deleted."""

    server: ServerProfile
    kind: str
    is_suspended: bool


def unattended(server_disc_id: str | None = None) -> list[Unattended]:
    """On one server, or else everywhere."""
    waiting = set()
    for items in _usable():
        if server_disc_id is not None:
            items = items.filter(server_disc_id=server_disc_id)
        for item in with_state(items):
            if item.needs_adopting:
                waiting.add((item.server_disc_id, item.kind, item.is_suspended))
    server_ids = {server_id for server_id, _kind, _is_suspended in waiting}
    profiles = ServerProfile.objects.in_bulk(server_ids, field_name="server_disc_id")
    found = []
    for server_id, kind, is_suspended in sorted(waiting):
        profile = profiles.get(server_id) or ServerProfile(server_disc_id=server_id)
        found.append(Unattended(profile, kind, is_suspended))
    return found
