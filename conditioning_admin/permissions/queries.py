"""Who has what access to a server, and when they last visited it.

A grant, an API key or a webhook is in force only while its sponsor could still make it.
That is worked out at each use and never stored, so no way of losing access has to remember to suspend it.
Only an operator can give a manager's grant, and no grant makes an operator. So a chain of grants is at most
two long, and no circle of them holds itself up.
"""

import logging
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, TypeVar

from django.contrib.auth.models import User
from django.db import OperationalError
from django.db.models import Q, QuerySet
from django.utils import timezone

from conditioning_admin.discord.models import DiscordStanding
from conditioning_admin.permissions.models import Grant, Identity, Invitation, Level, Role, Sponsored, Visit

Item = TypeVar("Item", bound=Sponsored)
logger = logging.getLogger(__name__)

DOUBTED_AFTER = timedelta(days=7)
"""How long Discord may go without confirming a sponsor, before the other managers are told."""
PAUSE_BETWEEN_VISITS = timedelta(minutes=30)
_PAUSE_BETWEEN_WRITES = timedelta(minutes=1)


def sponsorship(account: User | None) -> dict[str, Any]:
    """The fields of a grant, key or webhook that rests on this account, or on nobody."""
    return {"sponsor": account, "sponsor_name": account_name(account) if account else ""}


def account_name(account: User) -> str:
    """What the log and the pages call an account."""
    return account.get_full_name() or account.get_username()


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
    if not account_ids:
        return {}
    standings = DiscordStanding.objects.filter(account__in=account_ids, manages=True)
    found = {(standing.account_id, standing.server_disc_id): standing.answered_at for standing in standings}
    identities = Identity.objects.filter(account__in=account_ids, signs_in=True)
    signing_in = dict(identities.values_list("user_disc_id", "account"))
    theirs = Q(account__in=account_ids) | Q(user_disc_id__in=signing_in)
    for grant in in_force(Grant.objects.filter(theirs, role=Role.MANAGER)):
        found[grant.account_id or signing_in[grant.user_disc_id], grant.server_disc_id] = timezone.now()
    return found


def grants_to(account: User) -> QuerySet[Grant]:
    """To the account, or to the Discord user that it signs in as. Suspended ones are included."""
    signed_in_as = Identity.objects.filter(account=account, signs_in=True).values("user_disc_id")
    return Grant.objects.filter(Q(account=account) | Q(user_disc_id__in=signed_in_as))


def granted_levels(account: User) -> dict[str, Level]:
    """By server, from the grants that are in force."""
    found: dict[str, Level] = {}
    for grant in in_force(grants_to(account)):
        found[grant.server_disc_id] = max(
            Role(grant.role).level, found.get(grant.server_disc_id, Level.VIEWER)
        )
    return found


def managed_server_ids(account_id: int) -> frozenset[str]:
    """The servers that Discord last said that the account manages."""
    standings = DiscordStanding.objects.filter(account_id=account_id, manages=True)
    return frozenset(standings.values_list("server_disc_id", flat=True))


def level_of(account: User, server_disc_id: str) -> Level | None:
    """Counts what Discord last said, without asking again."""
    if not account.is_active:
        return None
    if account.is_superuser:
        return Level.OPERATOR
    if server_disc_id in managed_server_ids(account.pk):
        return Level.MANAGER
    return granted_levels(account).get(server_disc_id)


@dataclass(frozen=True)
class Holder:
    grant: Grant
    account: User | None
    """None for a Discord user who has yet to sign in."""

    @property
    def name(self) -> str:
        return account_name(self.account) if self.account else ""

    @property
    def is_disabled(self) -> bool:
        return self.account is not None and not self.account.is_active


def holders(grants: QuerySet[Grant]) -> list[Holder]:
    """One for each grant, managers first."""
    found = with_state(grants.select_related("account").order_by("role", "pk"))
    identities = Identity.objects.filter(signs_in=True, user_disc_id__in=grants.values("user_disc_id"))
    signed_in = {identity.user_disc_id: identity.account for identity in identities.select_related("account")}
    return [Holder(grant, grant.account or signed_in.get(grant.user_disc_id)) for grant in found]


def live_invitations() -> QuerySet[Invitation]:
    """An invitation lapses when it expires, and when whoever made it is no longer an operator."""
    return Invitation.unexpired(invited_by__is_superuser=True, invited_by__is_active=True)


def open_invitations(server_disc_id: str) -> QuerySet[Invitation]:
    """A server's live invitations, newest first."""
    invitations = live_invitations().filter(server_disc_id=server_disc_id)
    return invitations.select_related("invited_by").order_by("-pk")


def last_visit(account: User, server_disc_id: str, *, is_looking: bool = True) -> datetime:
    """When their previous visit ended. Without `is_looking`, as for a page left open, nothing is noted."""
    now = timezone.now()
    visit = Visit.objects.filter(account_id=account.pk, server_disc_id=server_disc_id).first()
    if visit is None:
        since = now
    elif not is_looking or now - visit.seen_at < _PAUSE_BETWEEN_WRITES:
        return visit.previous_ended_at
    elif now - visit.seen_at > PAUSE_BETWEEN_VISITS:
        since = visit.seen_at
    else:
        since = visit.previous_ended_at

    try:
        times = {"seen_at": now, "previous_ended_at": since}
        Visit.objects.update_or_create(account=account, server_disc_id=server_disc_id, defaults=times)
    except OperationalError as error:
        # A full disk is no reason to keep someone from reading.
        logger.warning("A visit could not be noted: %s", error)
    return since
