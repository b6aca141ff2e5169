"""Grants and revokes access to a server, and checks who manages it in Discord."""

from contextlib import suppress

from django.db import transaction
from django.utils import timezone

from conditioning_admin.errors import SignInAgain
from conditioning_admin.levels import Level
from conditioning_admin.log_lines import NO_ACCESS, line
from conditioning_admin.models.access import Grant, Role
from conditioning_admin.models.api import ApiKey
from conditioning_admin.models.changes import Kind
from conditioning_admin.models.discord import DiscordSignIn
from conditioning_admin.queries.sharing import holders
from conditioning_admin.services import api_keys
from conditioning_admin.services.changes.authors import Author
from conditioning_admin.services.changes.journal import record_event
from conditioning_admin.services.discord import permissions

_MOST_CALLS_TO_DISCORD = 5


def holder_of(grant: Grant) -> str:
    """As the log stores it, in English. `log_lines.worded_name` gives it in the reader's language."""
    if grant.account:
        return Author.of(grant.account).name
    return f"Discord user {grant.user_disc_id}"


def record_grant(grant: Grant, author: Author, old_role: str | None = None) -> None:
    summary = line("granted", holder=holder_of(grant))
    record_event(grant.server_disc_id, Kind.ACCESS, author, summary, old_role or NO_ACCESS, grant.role)


@transaction.atomic
def share(server_disc_id: str, user_disc_id: str, author: Author) -> bool:
    """Lets a Discord user look. False if they have a grant already."""
    author.require(Level.MANAGER, server_disc_id)
    grant, is_new = Grant.objects.get_or_create(
        server_disc_id=server_disc_id, user_disc_id=user_disc_id, defaults={"role": Role.VIEWER}
    )
    if is_new:
        record_grant(grant, author)
    return is_new


def level_to_revoke(grant: Grant) -> Level:
    """A manager can take back only the kind of access that a manager can give."""
    if grant.role == Role.VIEWER and grant.user_disc_id:
        return Level.MANAGER
    return Level.OPERATOR


@transaction.atomic
def revoke(grant: Grant, author: Author) -> None:
    author.require(level_to_revoke(grant), grant.server_disc_id)
    deleted, _by_model = Grant.objects.filter(pk=grant.pk).delete()
    if deleted:
        summary = line("revoked", holder=holder_of(grant))
        record_event(grant.server_disc_id, Kind.ACCESS, author, summary, grant.role, NO_ACCESS)


@transaction.atomic
def revoke_with_keys(grant: Grant, author: Author) -> list[ApiKey]:
    """Also revokes the keys that the grant's holder made for its server, and returns them."""
    keys = []
    for holder in holders(Grant.objects.filter(pk=grant.pk)):
        keys += holder.keys
    for key in keys:
        api_keys.revoke_key(key, author)
    revoke(grant, author)
    return keys


def managers_in_discord(server_disc_id: str) -> list[DiscordSignIn]:
    """The most recently checked sign-in of each person whom Discord says manages the server.

    A sign-in is otherwise checked only when its owner opens a page, so the oldest answers are renewed first.
    """
    oldest_first = sorted(_managers_last_seen(server_disc_id), key=lambda sign_in: sign_in.checked_at)
    for sign_in in oldest_first[:_MOST_CALLS_TO_DISCORD]:
        with suppress(SignInAgain):
            if not permissions.managed_servers(sign_in.pk).holds(for_writing=True):
                break  # Discord is not answering.
    return sorted(_managers_last_seen(server_disc_id), key=lambda sign_in: sign_in.account.first_name)


def _managers_last_seen(server_disc_id: str) -> list[DiscordSignIn]:
    current = DiscordSignIn.objects.filter(expires_at__gt=timezone.now(), account__is_active=True)
    candidates = current.filter(server_ids__contains=server_disc_id).values("account")
    # Someone signed in on two devices has two answers, and the later one counts.
    latest = {}
    for sign_in in current.filter(account__in=candidates).select_related("account").order_by("checked_at"):
        latest[sign_in.account_id] = sign_in
    managers = []
    for sign_in in latest.values():
        if server_disc_id in sign_in.server_ids.split():
            managers.append(sign_in)
    return managers
