"""Grants, invitations and API keys: making and ending them, and adopting those whose sponsor has gone."""

import secrets
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from django.conf import settings
from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.db.models.signals import pre_delete
from django.dispatch import receiver
from django.utils import timezone
from django.utils.translation import gettext as _

from conditioning_admin.alerts.models import Webhook
from conditioning_admin.discord.models import DiscordSignIn, DiscordStanding, ServerProfile
from conditioning_admin.errors import Refused
from conditioning_admin.installation.secrets import digest_of_secret
from conditioning_admin.ledger.log import record_event
from conditioning_admin.ledger.log_lines import NO_ACCESS, line
from conditioning_admin.ledger.models import Kind
from conditioning_admin.permissions.authors import Author
from conditioning_admin.permissions.discord import ask_again
from conditioning_admin.permissions.models import (
    ALL_SERVERS,
    ApiKey,
    Grant,
    Identity,
    Invitation,
    Level,
    Role,
)
from conditioning_admin.permissions.queries import in_force, live_invitations, sponsorship, with_state

_MOST_CALLS_TO_DISCORD = 5
_SPONSORS_PER_TURN = 20


def _usable() -> list[QuerySet[Any]]:
    """Every grant, key and webhook that a sponsor could keep working."""
    keys = ApiKey.objects.filter(revoked_at=None)
    if settings.ATTACHED:
        keys = keys.exclude(server_disc_id=ALL_SERVERS)
    return [Webhook.objects.all(), keys, Grant.objects.all()]


def check_sponsors() -> None:
    """The worker's job: notices the demotion of a sponsor who never opens a page again."""
    sponsors_something = Q()
    for items in _usable():
        theirs = items.filter(server_disc_id=OuterRef("server_disc_id"), sponsor=OuterRef("account"))
        sponsors_something |= Q(Exists(theirs))
    ask_again(DiscordStanding.objects.filter(sponsors_something, account__is_active=True), _SPONSORS_PER_TURN)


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
    profiles = ServerProfile.of_each({server_id for server_id, _kind, _is_suspended in waiting})
    return [Unattended(profiles[where], kind, is_suspended) for where, kind, is_suspended in sorted(waiting)]


def holder_of(grant: Grant) -> str:
    """As the log stores it, in English. `log_lines.worded_name` gives it in the reader's language."""
    if grant.account:
        return Author.of(grant.account).name
    return f"Discord user {grant.user_disc_id}"


def record_grant(grant: Grant, author: Author, old_role: str | None = None) -> None:
    summary = line("granted", holder=holder_of(grant))
    record_event(grant.server_disc_id, Kind.ACCESS, author, summary, old_role or NO_ACCESS, grant.role)


@transaction.atomic
def share(server_disc_id: str, user_disc_id: str, author: Author, role: Role = Role.VIEWER) -> bool:
    """Makes a Discord user a viewer or a moderator. False if they are that already, or a manager."""
    author.require(Level.OPERATOR if role == Role.MANAGER else Level.MANAGER, server_disc_id)
    fields = {"role": role, **sponsorship(author.sponsor)}
    holder: dict[str, Any] = {"server_disc_id": server_disc_id, "user_disc_id": user_disc_id}
    earlier = next(iter(with_state(Grant.objects.filter(**holder))), None)
    if earlier and (earlier.role == role or (earlier.role == Role.MANAGER and not earlier.is_suspended)):
        return adopt(earlier, author)
    grant, _is_new = Grant.objects.update_or_create(**holder, defaults=fields)
    record_grant(grant, author, earlier.role if earlier else None)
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


@receiver(pre_delete, sender=Identity)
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
    ask_again(managers, _MOST_CALLS_TO_DISCORD)
    return managers.select_related("account").order_by("account__first_name")


@transaction.atomic
def invite(server_disc_id: str, role: Role, author: Author, user_disc_id: str = "", note: str = "") -> str:
    """Returns the link's token, which cannot be had again."""
    author.require(Level.OPERATOR, server_disc_id)
    token = Invitation.issue(
        server_disc_id=server_disc_id,
        role=role,
        invited_by=author.account,
        user_disc_id=user_disc_id,
        note=note,
    )
    record_event(server_disc_id, Kind.ACCESS, author, line(f"invited_{role}"))
    return token


def find(token: str) -> Invitation | None:
    return live_invitations().filter(digest=digest_of_secret(token)).first()


@transaction.atomic
def withdraw(invitation: Invitation, author: Author) -> None:
    author.require(Level.OPERATOR, invitation.server_disc_id)
    if invitation.spend():
        record_event(invitation.server_disc_id, Kind.ACCESS, author, line(f"withdrew_{invitation.role}"))


@transaction.atomic
def accept(invitation: Invitation, get_account: Callable[[], User]) -> User:
    """If making the account fails, the invitation is not spent. Nobody loses a role by accepting."""
    if not invitation.spend():
        raise Refused(_("This invitation has just been used. Ask the operator for another."))
    account = get_account()
    if invitation.user_disc_id:
        # An account that has a Discord identity already keeps its own.
        Identity.objects.get_or_create(account=account, defaults={"user_disc_id": invitation.user_disc_id})
    server_id = invitation.server_disc_id
    working = in_force(Grant.objects.filter(server_disc_id=server_id, account=account))
    before = working[0].role if working else NO_ACCESS
    after = before
    if not working or Role(invitation.role).level >= Role(before).level:
        after = invitation.role
        fields = {"role": after, **sponsorship(invitation.invited_by)}
        Grant.objects.update_or_create(server_disc_id=server_id, account=account, defaults=fields)
    summary = line("accepted", inviter=Author.of(invitation.invited_by).name)
    record_event(server_id, Kind.ACCESS, Author.of(account), summary, before, after)
    return account


def keys_of(server_disc_id: str) -> QuerySet[ApiKey]:
    return ApiKey.objects.filter(server_disc_id=server_disc_id).order_by("-pk")


def find_key(secret: str) -> ApiKey | None:
    """It may be suspended."""
    found = with_state(ApiKey.objects.filter(digest=digest_of_secret(secret), revoked_at=None))
    # An instance-wide key is only for a standalone dashboard.
    if not found or (found[0].is_for_all_servers and settings.ATTACHED):
        return None
    return found[0]


def make_key(server_disc_id: str, name: str, writes: bool, author: Author) -> tuple[ApiKey, str]:
    """The key's record, and its secret, which is stored nowhere."""
    author.require(Level.MANAGER, server_disc_id)
    is_operator = author.level_on(server_disc_id) == Level.OPERATOR
    if server_disc_id == ALL_SERVERS and settings.ATTACHED:
        raise Refused(_("Servers and personas belong to the attached bot, so there is no instance-wide key."))
    if writes and settings.ATTACHED and not is_operator:
        raise Refused(_("A write key can record feedback in any member's name, so ask an operator for one."))
    secret = f"cak_{secrets.token_urlsafe(32)}"
    with transaction.atomic():
        key = ApiKey.objects.create(
            server_disc_id=server_disc_id,
            name=name,
            digest=digest_of_secret(secret),
            writes=writes,
            maker_name=author.name,
            made_by_operator=is_operator,
            **sponsorship(author.sponsor),
        )
        summary = line("made_write_key" if writes else "made_read_key", key=str(key))
        record_event(server_disc_id, Kind.API_KEY, author, summary)
    return key, secret


def revoke_key(key: ApiKey, author: Author) -> None:
    author.require(Level.MANAGER, key.server_disc_id)
    live = ApiKey.objects.filter(pk=key.pk, revoked_at=None)
    with transaction.atomic():
        if live.update(revoked_at=timezone.now(), revoker_name=author.name):
            record_event(key.server_disc_id, Kind.API_KEY, author, line("revoked_key", key=str(key)))
