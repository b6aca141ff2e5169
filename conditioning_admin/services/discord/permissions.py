"""Which servers Discord says that a signed-in person manages, and how far that can be trusted."""

import base64
import logging
import time
from dataclasses import dataclass
from datetime import datetime, timedelta

from cryptography.fernet import Fernet, InvalidToken
from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.utils import timezone
from django.utils.crypto import salted_hmac

from conditioning_admin.discord.objects import Guild
from conditioning_admin.discord.outcomes import DiscordError, TokenRejected, Unavailable
from conditioning_admin.errors import BotDatabaseError, SignInAgain
from conditioning_admin.models.bot import Server
from conditioning_admin.models.discord import DiscordSignIn
from conditioning_admin.services.discord import pacing
from conditioning_admin.services.servers import remember_guilds

logger = logging.getLogger(__name__)

FRESH_FOR = timedelta(seconds=60)
READABLE_FOR = FRESH_FOR + timedelta(minutes=10)


@dataclass(frozen=True)
class Word:
    server_ids: frozenset[str]
    age: timedelta
    """Over a minute only when Discord is unavailable."""

    def holds(self, *, for_writing: bool) -> bool:
        return self.age < (FRESH_FOR if for_writing else READABLE_FOR)


def cipher() -> Fernet:
    key = salted_hmac("discord token", "", algorithm="sha256").digest()
    return Fernet(base64.urlsafe_b64encode(key))


def bots_servers(guilds: list[Guild], if_unknown: str = "") -> str:
    """Those of the guilds that the bot is in, as `DiscordSignIn.server_ids` holds them."""
    servers = Server.objects.filter(server_disc_id__in=[guild.id for guild in guilds])
    try:
        present = set(servers.values_list("server_disc_id", flat=True))
    except BotDatabaseError:
        present = set(if_unknown.split())
    kept = [guild for guild in guilds if guild.id in present]
    remember_guilds(kept)
    return " ".join(guild.id for guild in kept)


def current_word(digest: str) -> Word:
    """Asks Discord if its last word is a minute old, unless another request is doing so."""
    row = DiscordSignIn.objects.filter(pk=digest)
    while True:
        sign_in, now = row.first(), timezone.now()
        if sign_in is None or sign_in.expires_at <= now:
            raise SignInAgain
        if now - sign_in.checked_at < FRESH_FOR or now < sign_in.next_call_at:
            return Word(frozenset(sign_in.server_ids.split()), now - sign_in.checked_at)
        unchanged = row.filter(
            calling_until__lte=now, checked_at=sign_in.checked_at, next_call_at=sign_in.next_call_at
        )
        # Connecting and reading can each take the whole time-out, and then the bot's database is asked.
        claim = now + timedelta(seconds=4 * pacing.TIMEOUT_SECONDS)
        if sign_in.calling_until <= now and unchanged.update(calling_until=claim):
            _ask(sign_in, row, now)
        else:
            time.sleep(0.05)


def _ask(sign_in: DiscordSignIn, row: QuerySet[DiscordSignIn], started: datetime) -> None:
    try:
        client = pacing.client(f"Bearer {cipher().decrypt(sign_in.encrypted_token).decode()}")
        answer = {
            "server_ids": bots_servers(client.managed_guilds(), sign_in.server_ids),
            "checked_at": started,
        }
        wait = client.pause
    except (TokenRejected, InvalidToken):
        row.delete()
        return
    except DiscordError as error:
        answer, wait = {}, (error if isinstance(error, Unavailable) else Unavailable("")).wait
        logger.warning("Discord is unavailable (%s). Asking again in %.0f seconds.", error, wait)
    now = timezone.now()
    row.update(**answer, calling_until=now, next_call_at=now + timedelta(seconds=wait))


def managers_seen(server_disc_id: str) -> list[User]:
    """Those signed in with Discord who managed the server when last checked."""
    sign_ins = DiscordSignIn.objects.filter(
        server_ids__contains=server_disc_id, expires_at__gt=timezone.now()
    )
    found = {
        one.account for one in sign_ins.select_related("account") if server_disc_id in one.server_ids.split()
    }
    return sorted(found, key=lambda account: account.first_name)
