"""Grants and revokes access to a server, and checks who manages it in Discord."""

from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.db.models.signals import pre_delete
from django.utils import timezone

from conditioning_admin.alerts.models import Webhook
from conditioning_admin.discord.models import DiscordSignIn, DiscordStanding
from conditioning_admin.ledger.changes_log import record_event
from conditioning_admin.ledger.log_lines import NO_ACCESS, line
from conditioning_admin.ledger.models import Kind
from conditioning_admin.permissions import discord
from conditioning_admin.permissions.authors import Author
from conditioning_admin.permissions.levels import Level
from conditioning_admin.permissions.models import Grant, Identity, Role
from conditioning_admin.permissions.queries import with_state
from conditioning_admin.permissions.queries_sharing import sponsorship
from conditioning_admin.playground.models import ApiKey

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
    """Lets a Discord user look. False if they have a grant in force already."""
    author.require(Level.MANAGER, server_disc_id)
    grant, is_new = Grant.objects.get_or_create(
        server_disc_id=server_disc_id,
        user_disc_id=user_disc_id,
        defaults={"role": Role.VIEWER, **sponsorship(author.sponsor)},
    )
    if not is_new:
        [current] = with_state(Grant.objects.filter(pk=grant.pk))
        if current.is_suspended and grant.role != Role.VIEWER:
            grant.role = Role.VIEWER
            grant.save(update_fields=["role"])
            record_grant(grant, author, Role.MANAGER)
        return adopt(grant, author)
    record_grant(grant, author)
    return True


@transaction.atomic
def adopt(item: Grant | ApiKey | Webhook, author: Author) -> bool:
    """Makes the author its sponsor, which ends a suspension. False if it does not need adopting."""
    server_id = item.server_disc_id
    author.require(Level.MANAGER, server_id)
    row: QuerySet[Any] = type(item).objects.filter(pk=item.pk)
    if not any(current.needs_adopting for current in with_state(row.select_for_update(of=["self"]))):
        return False
    if item.needs_operator:
        author.require(Level.OPERATOR, server_id)
    row.update(**sponsorship(author.sponsor))
    match item:
        case Grant():
            record_event(server_id, Kind.ACCESS, author, line("adopted_grant", holder=holder_of(item)))
        case ApiKey():
            record_event(server_id, Kind.API_KEY, author, line("adopted_key", key=str(item)))
        case Webhook():
            record_event(server_id, Kind.ALERTS, author, line("adopted_webhook"))
    return True


@transaction.atomic
def revoke(grant: Grant, author: Author) -> None:
    author.require(Level.OPERATOR if grant.needs_operator else Level.MANAGER, grant.server_disc_id)
    deleted, _by_model = Grant.objects.filter(pk=grant.pk).delete()
    if deleted:
        summary = line("revoked", holder=holder_of(grant))
        record_event(grant.server_disc_id, Kind.ACCESS, author, summary, grant.role, NO_ACCESS)


def connect() -> None:
    pre_delete.connect(_end_with_the_account, sender=Identity)


def _end_with_the_account(instance: Identity, **_signal: object) -> None:
    """A grant to a Discord id would otherwise wait for that person's next sign-in, and a new account."""
    if not instance.signs_in:
        return
    for grant in Grant.objects.filter(user_disc_id=instance.user_disc_id):
        revoke(grant, Author.worker())
    DiscordSignIn.objects.filter(account_id=instance.account_id).delete()
    DiscordStanding.objects.filter(account_id=instance.account_id).delete()


def managers_in_discord(server_disc_id: str) -> QuerySet[DiscordStanding]:
    """Those who are signed in and whom Discord says manage the server. It is asked again about a few."""
    signed_in = DiscordSignIn.objects.filter(expires_at__gt=timezone.now(), account__is_active=True)
    managers = DiscordStanding.objects.filter(
        server_disc_id=server_disc_id, manages=True, account__in=signed_in.values("account")
    )
    discord.ask_again(managers, _MOST_CALLS_TO_DISCORD)
    return managers.select_related("account").order_by("account__first_name")
