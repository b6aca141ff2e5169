"""What an account may do on each server, by our own tables."""

from django.contrib.auth.models import User
from django.db.models import Q, QuerySet

from conditioning_admin.discord.models import DiscordStanding
from conditioning_admin.permissions.levels import Level
from conditioning_admin.permissions.models import Grant, Identity, Role
from conditioning_admin.permissions.queries import in_force


def grants_to(account: User) -> QuerySet[Grant]:
    """To the account, or to the Discord user that it signs in as. Suspended ones are included."""
    signed_in_as = Identity.objects.filter(account=account, signs_in=True).values("user_disc_id")
    return Grant.objects.filter(Q(account=account) | Q(user_disc_id__in=signed_in_as))


def granted_levels(account: User) -> dict[str, Level]:
    """By server, from the grants that are in force."""
    found: dict[str, Level] = {}
    for grant in in_force(grants_to(account)):
        if grant.role == Role.MANAGER:
            found[grant.server_disc_id] = Level.MANAGER
        else:
            found.setdefault(grant.server_disc_id, Level.VIEWER)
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
