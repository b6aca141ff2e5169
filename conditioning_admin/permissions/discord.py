"""Signing in with Discord, which servers it says that a person manages, and how far that can be trusted."""

import logging
import secrets
import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta

from cryptography.fernet import InvalidToken
from django.conf import settings
from django.contrib.auth.models import User
from django.db import IntegrityError, transaction
from django.db.models import QuerySet
from django.utils import timezone

from conditioning_admin.bot.models import Server
from conditioning_admin.discord import client, lookups, oauth
from conditioning_admin.discord.client import DiscordError, Guild, TokenRejected, Unavailable
from conditioning_admin.discord.models import DiscordSignIn, DiscordStanding
from conditioning_admin.errors import BotDatabaseError, SignInAgain
from conditioning_admin.installation.secrets import decrypt, digest_of_secret, encrypt
from conditioning_admin.permissions.models import Identity
from conditioning_admin.permissions.queries import managed_server_ids

logger = logging.getLogger(__name__)

FRESH_FOR = timedelta(seconds=60)
READABLE_FOR = FRESH_FOR + timedelta(minutes=10)
LONGEST_SIGN_IN = timedelta(days=6)


@dataclass(frozen=True)
class ManagedServers:
    """Discord's latest answer about one person."""

    server_ids: frozenset[str]
    age: timedelta
    """Over a minute only when Discord is unavailable."""

    def holds(self, *, for_writing: bool) -> bool:
        """Whether the answer is recent enough to act on."""
        return self.age < (FRESH_FOR if for_writing else READABLE_FOR)


def managed_servers(digest: str) -> ManagedServers:
    """Asks Discord again once its answer is a minute old. If another request is asking, waits for that."""
    while True:
        sign_in = DiscordSignIn.objects.filter(pk=digest).first()
        now = timezone.now()
        if sign_in is None or sign_in.expires_at <= now:
            raise SignInAgain
        age = now - sign_in.checked_at
        if age < FRESH_FOR or now < sign_in.next_call_at:
            return ManagedServers(managed_server_ids(sign_in.account_id), age)
        if _claim_the_call(sign_in, now):
            _ask_discord(sign_in, now)
        else:
            time.sleep(0.05)


def _claim_the_call(sign_in: DiscordSignIn, now: datetime) -> bool:
    """Succeeds for only one of several requests, and for none if an answer has come in since the read."""
    if sign_in.calling_until > now:
        return False
    unchanged = DiscordSignIn.objects.filter(
        pk=sign_in.pk,
        calling_until__lte=now,
        checked_at=sign_in.checked_at,
        next_call_at=sign_in.next_call_at,
    )
    # Connecting and reading can each take the whole time-out, and then the bot's database is asked.
    return bool(unchanged.update(calling_until=now + timedelta(seconds=4 * lookups.TIMEOUT_SECONDS)))


def _ask_discord(sign_in: DiscordSignIn, started: datetime) -> None:
    row = DiscordSignIn.objects.filter(pk=sign_in.pk)
    answer: dict[str, object] = {}
    try:
        discord = lookups.client(f"Bearer {decrypt(sign_in.encrypted_token)}")
        _remember_managed(sign_in.account_id, discord.managed_guilds(), started)
        answer["checked_at"] = started
        wait = discord.pause
    except (TokenRejected, InvalidToken):
        row.delete()
        return
    except DiscordError as error:
        wait = error.wait if isinstance(error, Unavailable) else client.DEFAULT_WAIT_SECONDS
        logger.warning("Discord is unavailable (%s). Asking again in %.0f seconds.", error, wait)
    now = timezone.now()
    row.update(**answer, calling_until=now, next_call_at=now + timedelta(seconds=wait))


def _remember_managed(account_id: int, guilds: list[Guild], asked_at: datetime) -> None:
    """Stores Discord's list of the servers that someone manages. A new one counts if the bot is in it."""
    guild_ids = [guild.id for guild in guilds]
    servers = Server.objects.filter(server_disc_id__in=guild_ids)
    present: set[str] = set()
    with suppress(BotDatabaseError):
        present = set(servers.values_list("server_disc_id", flat=True))
    lookups.remember_guilds([guild for guild in guilds if guild.id in present])

    new = [
        DiscordStanding(account_id=account_id, server_disc_id=one, answered_at=asked_at) for one in present
    ]
    older = DiscordStanding.objects.filter(account_id=account_id, answered_at__lte=asked_at)
    with transaction.atomic():
        DiscordStanding.objects.bulk_create(new, ignore_conflicts=True)
        older.filter(server_disc_id__in=guild_ids).update(manages=True, answered_at=asked_at)
        older.exclude(server_disc_id__in=guild_ids).update(manages=False, answered_at=asked_at)


def ask_again(standings: QuerySet[DiscordStanding], most: int) -> None:
    """Renews those that have waited longest. Where Discord gives no answer, its last one stands."""
    for standing in standings.select_related("account__identity").order_by("asked_at")[:most]:
        now = timezone.now()
        DiscordStanding.objects.filter(pk=standing.pk).update(asked_at=now)
        sign_ins = DiscordSignIn.objects.filter(account_id=standing.account_id, expires_at__gt=now)
        sign_in = sign_ins.order_by("checked_at").last()
        if sign_in is None:
            _ask_as_the_bot(standing, now)
            continue
        with suppress(SignInAgain):
            if not managed_servers(sign_in.pk).holds(for_writing=True):
                return  # Discord is not answering.


def _ask_as_the_bot(standing: DiscordStanding, now: datetime) -> None:
    manages = lookups.manages(standing.server_disc_id, standing.account.identity.user_disc_id)
    if manages is not None:
        unless_newer = DiscordStanding.objects.filter(pk=standing.pk, answered_at__lte=now)
        unless_newer.update(manages=manages, answered_at=now)


def is_offered() -> bool:
    return bool(settings.DISCORD_CLIENT_ID and settings.DISCORD_CLIENT_SECRET)


def sign_in(code: str, redirect_uri: str) -> DiscordSignIn:
    """Fails with a `DiscordError`, and then has stored nothing about the person."""
    pace = lookups.Pace(f"{settings.DISCORD_CLIENT_ID}:{settings.DISCORD_CLIENT_SECRET}")
    wait = pace.seconds_to_wait()
    if wait > 0:
        raise Unavailable("an earlier wait", wait)
    started = timezone.now()
    try:
        token = oauth.exchange(code, redirect_uri)
    except Unavailable as outage:
        if outage.is_rate_limit:
            pace.hold_off(outage.wait)
        raise
    discord = lookups.client(f"Bearer {token.secret}")
    person = discord.me()
    guilds = discord.managed_guilds()

    # Ends before the token does, so there is never a refresh.
    lifetime = min(LONGEST_SIGN_IN.total_seconds(), token.lifetime_seconds * 0.9)
    account = _account_of(person)
    _remember_managed(account.pk, guilds, started)
    fields = {
        "account": account,
        "encrypted_token": encrypt(token.secret),
        "expires_at": started + timedelta(seconds=lifetime),
        "checked_at": started,
        "next_call_at": timezone.now() + timedelta(seconds=discord.pause),
    }
    digest = digest_of_secret(token.secret)
    saved, _is_new = DiscordSignIn.objects.update_or_create(pk=digest, defaults=fields)
    return saved


def _account_of(person: client.User) -> User:
    """Finds or makes the account by Discord id. A password account linked to that id is never used."""
    own = User.objects.filter(identity__user_disc_id=person.id, identity__signs_in=True)
    if not own.exists():
        try:
            with transaction.atomic():
                # The random part keeps anyone from taking the name first.
                account = User.objects.create_user(f"discord:{person.id}:{secrets.token_hex(3)}")
                Identity.objects.create(account=account, user_disc_id=person.id, signs_in=True)
        except IntegrityError:
            if not own.exists():  # Otherwise, another tab was first.
                raise
    # The username, since it is unique and a display name could pass for someone else's in the log.
    own.update(first_name=f"@{person.username}"[:150])
    return own.get()
