"""What an account may do on each server, by our own tables."""

from django.contrib.auth.models import User
from django.db.models import Q
from django.utils import timezone

from conditioning_admin.levels import Level
from conditioning_admin.models.access import Grant, Identity, Role
from conditioning_admin.models.discord import DiscordSignIn


def granted_levels(account: User) -> dict[str, Level]:
    """By server, from grants to the account or to the Discord user that it signs in as."""
    signed_in_as = Identity.objects.filter(account=account, signs_in=True).values("user_disc_id")
    grants = Grant.objects.filter(Q(account=account) | Q(user_disc_id__in=signed_in_as))
    found: dict[str, Level] = {}
    for server_id, role in grants.values_list("server_disc_id", "role"):
        if role == Role.MANAGER:
            found[server_id] = Level.MANAGER
        else:
            found.setdefault(server_id, Level.VIEWER)
    return found


def level_of(account: User, server_disc_id: str) -> Level | None:
    """Counts what Discord last said about the servers that the account manages, without asking again."""
    if not account.is_active:
        return None
    if account.is_superuser:
        return Level.OPERATOR
    sign_ins = DiscordSignIn.objects.filter(account=account, expires_at__gt=timezone.now())
    for server_ids in sign_ins.values_list("server_ids", flat=True):
        if server_disc_id in server_ids.split():
            return Level.MANAGER
    return granted_levels(account).get(server_disc_id)
