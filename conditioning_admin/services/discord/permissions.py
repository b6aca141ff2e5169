"""Which servers Discord says that a signed-in person manages, and how far that can be trusted."""

import logging
import time
from dataclasses import dataclass
from datetime import datetime, timedelta

from cryptography.fernet import InvalidToken
from django.utils import timezone

from conditioning_admin.discord.objects import Guild
from conditioning_admin.discord.outcomes import DEFAULT_WAIT_SECONDS, DiscordError, TokenRejected, Unavailable
from conditioning_admin.errors import BotDatabaseError, SignInAgain
from conditioning_admin.models.bot import Server
from conditioning_admin.models.discord import DiscordSignIn
from conditioning_admin.services.discord import encryption, pacing
from conditioning_admin.services.servers import remember_guilds

logger = logging.getLogger(__name__)

FRESH_FOR = timedelta(seconds=60)
READABLE_FOR = FRESH_FOR + timedelta(minutes=10)


@dataclass(frozen=True)
class ManagedServers:
    """Discord's latest answer about one person."""

    server_ids: frozenset[str]
    age: timedelta
    """Over a minute only when Discord is unavailable."""

    def holds(self, *, for_writing: bool) -> bool:
        """Whether the answer is recent enough to act on."""
        if for_writing:
            return self.age < FRESH_FOR
        return self.age < READABLE_FOR


def managed_servers(digest: str) -> ManagedServers:
    """Asks Discord again once its answer is a minute old. If another request is asking, waits for that."""
    while True:
        sign_in = DiscordSignIn.objects.filter(pk=digest).first()
        now = timezone.now()
        if sign_in is None or sign_in.expires_at <= now:
            raise SignInAgain
        age = now - sign_in.checked_at
        if age < FRESH_FOR or now < sign_in.next_call_at:
            return ManagedServers(frozenset(sign_in.server_ids.split()), age)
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
    return bool(unchanged.update(calling_until=now + timedelta(seconds=4 * pacing.TIMEOUT_SECONDS)))


def _ask_discord(sign_in: DiscordSignIn, started: datetime) -> None:
    row = DiscordSignIn.objects.filter(pk=sign_in.pk)
    answer: dict[str, object] = {}
    try:
        client = pacing.client(f"Bearer {encryption.decrypt(sign_in.encrypted_token)}")
        answer["server_ids"] = bots_servers(client.managed_guilds(), sign_in.server_ids)
        answer["checked_at"] = started
        wait = client.pause
    except (TokenRejected, InvalidToken):
        row.delete()
        return
    except DiscordError as error:
        wait = DEFAULT_WAIT_SECONDS
        if isinstance(error, Unavailable):
            wait = error.wait
        logger.warning("Discord is unavailable (%s). Asking again in %.0f seconds.", error, wait)
    now = timezone.now()
    row.update(**answer, calling_until=now, next_call_at=now + timedelta(seconds=wait))


def bots_servers(guilds: list[Guild], if_unknown: str = "") -> str:
    """Those of the guilds that the bot is in, as `DiscordSignIn.server_ids` holds them.

    While the bot's database is down, it is taken to be in the servers of `if_unknown`.
    """
    guild_ids = [guild.id for guild in guilds]
    servers = Server.objects.filter(server_disc_id__in=guild_ids)
    try:
        present = set(servers.values_list("server_disc_id", flat=True))
    except BotDatabaseError:
        present = set(if_unknown.split())
    kept = [guild for guild in guilds if guild.id in present]
    remember_guilds(kept)
    return " ".join(guild.id for guild in kept)
