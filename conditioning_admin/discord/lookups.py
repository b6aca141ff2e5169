"""Asks Discord with the bot's token. What it says of names is cached, hit or miss."""

import logging
import math
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from datetime import timedelta
from typing import Any, TypeVar

from django.conf import settings
from django.utils import timezone

from conditioning_admin import signals
from conditioning_admin.discord.client import Channel, Client, Guild, TokenRejected, Unavailable, Unknown
from conditioning_admin.discord.models import DiscordAnswer, DiscordPace, ServerProfile
from conditioning_admin.discord.names import FRESH_FOR, Answers
from conditioning_admin.installation.secrets import digest_of_secret

TIMEOUT_SECONDS = 4.0
SECONDS_BETWEEN_CALLS = 0.2

CALLS_PER_REQUEST = 10
CALLS_PER_REFRESH = 25
REFRESHED_FOR = timedelta(days=1)
"""How long the worker keeps a name fresh after someone needed it."""
LONGEST_SERVER_NAME = 200

Found = TypeVar("Found")
logger = logging.getLogger(__name__)


def client(authorization: str) -> Client:
    site_url = settings.BASE_URL or "http://localhost"
    return Client(settings.DISCORD_URL, authorization, site_url, TIMEOUT_SECONDS)


class Pace:
    """When a secret may next be sent to Discord.

    It is shared by every process, and kept for each secret, so that a corrected one starts afresh.
    """

    def __init__(self, secret: str) -> None:
        self._digest = digest_of_secret(secret)
        self._row = DiscordPace.objects.filter(pk=self._digest)

    def seconds_to_wait(self) -> float:
        pace = self._row.first()
        if pace is None:
            return 0.0
        if pace.rejected:
            return math.inf
        return max(0.0, (pace.next_call_at - timezone.now()).total_seconds())

    def take_turn(self, patience: float) -> bool:
        """Waits for the right to make one call. False if that would take more than `patience` seconds."""
        DiscordPace.objects.get_or_create(pk=self._digest)
        deadline = time.monotonic() + patience
        while True:
            wait = self.seconds_to_wait()
            if time.monotonic() + wait > deadline:
                return False
            time.sleep(wait)
            now = timezone.now()
            free = self._row.filter(next_call_at__lte=now, rejected=False)
            if free.update(next_call_at=now + timedelta(seconds=SECONDS_BETWEEN_CALLS)):
                return True

    def hold_off(self, seconds: float) -> None:
        DiscordPace.objects.get_or_create(pk=self._digest)
        until = timezone.now() + timedelta(seconds=seconds)
        self._row.filter(next_call_at__lt=until).update(next_call_at=until)

    def reject(self) -> None:
        """The secret is never to be sent again."""
        DiscordPace.objects.update_or_create(pk=self._digest, defaults={"rejected": True})

    def is_rejected(self) -> bool:
        return self._row.filter(rejected=True).exists()


class _MustStop(Exception):
    """No more calls may be made for now. What is left stays unknown."""


def look_up(questions: Iterable[str], most_calls: int = CALLS_PER_REQUEST, patience: float = 1.0) -> int:
    """Asks those that have no fresh answer, and returns how many have one afterwards.

    `patience` is the most seconds to wait for each turn at the bot's token.
    """
    asker = _Asker(most_calls, patience)
    answered = 0
    with suppress(_MustStop):
        for question in questions:
            if not Answers().is_fresh(question):
                answer = asker.ask(question)
                now = timezone.now()
                fields = {"answer": answer, "asked_at": now, "needed_at": now}
                DiscordAnswer.objects.update_or_create(question=question, defaults=fields)
            answered += 1
    return answered


def fetch_missing(answers: Answers, most_calls: int = CALLS_PER_REQUEST) -> int:
    """A fetcher for `ServerNames`. It waits only where there is no name: the worker renews old ones."""
    now = timezone.now()
    missing = answers.missing
    if old := set(answers.wanted) - set(missing):
        unmarked = DiscordAnswer.objects.filter(pk__in=old).exclude(needed_at__gt=now - FRESH_FOR)
        # Read first, so that a bot's every turn does not queue for SQLite's one writer.
        if unmarked.exists():
            unmarked.update(needed_at=now)
    return look_up(missing, most_calls)


def refresh_names() -> None:
    """The worker's job: asks again about old names that were needed lately, a few at a time."""
    if not settings.DISCORD_BOT_TOKEN:
        return
    now = timezone.now()
    due = DiscordAnswer.objects.filter(asked_at__lte=now - FRESH_FOR, needed_at__gt=now - REFRESHED_FOR)
    questions = due.order_by("-needed_at").values_list("question", flat=True)[:CALLS_PER_REFRESH]
    asker = _Asker(CALLS_PER_REFRESH, patience=1.0)
    with suppress(_MustStop):
        for question in questions:
            answer = asker.ask(question)
            # Only an update, so that a member who was erased meanwhile does not come back.
            DiscordAnswer.objects.filter(pk=question).update(answer=answer, asked_at=timezone.now())


def manages(server_id: str, user_id: str) -> bool | None:
    """Whether the person manages the server. None if the bot's token cannot tell."""
    if settings.DISCORD_BOT_TOKEN:
        with suppress(_MustStop):
            return _Asker(most_calls=2, patience=1.0).manages(server_id, user_id)
    return None


class _Asker:
    """Makes a limited number of calls, at the pace that all processes share."""

    def __init__(self, most_calls: int, patience: float) -> None:
        self._calls_left = most_calls
        self._patience = patience
        self._pace = Pace(settings.DISCORD_BOT_TOKEN)
        self._client = client(f"Bot {settings.DISCORD_BOT_TOKEN}")

    def ask(self, question: str) -> Any:
        """Returns the answer as it is cached."""
        match question.split(":"):
            case ["bot"]:
                if bot := self._call(self._client.me):
                    return {"id": bot.id, "name": bot.display_name}
            case ["server", server_id]:
                # The name and icon go to the server's profile, so only whether it exists is cached.
                if guild := self._call(self._client.guild, server_id):
                    remember_guilds([guild])
                return guild is not None
            case ["member", server_id, user_id]:
                member = self._call(self._client.member, server_id, user_id)
                # Someone who has left the server is still a user.
                if user := member or self._call(self._client.user, user_id):
                    return {"name": user.nickname or user.username, "avatar_url": user.avatar_url}
            case ["channels", server_id]:
                listed = self._call(self._client.channels, server_id) or []
                return {channel.id: _cached_channel(channel) for channel in listed}
            case ["channel", server_id, channel_id]:
                channel = self._call(self._client.channel, channel_id)
                # The bot's token also sees other servers' channels, which are not this server's to know.
                if channel and channel.guild_id == server_id:
                    return _cached_channel(channel)
            case _:
                raise ValueError(f"{question!r} is not a question for Discord.")
        return None

    def manages(self, server_id: str, user_id: str) -> bool | None:
        role_ids = self._call(self._client.role_ids, server_id, user_id)
        # Asked second: a missing member has left only if the bot can still see the server.
        managing_ids = self._call(self._client.managing_ids, server_id)
        if managing_ids is None:
            return None
        return role_ids is not None and not managing_ids.isdisjoint({user_id, server_id, *role_ids})

    def _call(self, method: Callable[..., Found], *ids: str) -> Found | None:
        """None if Discord says that there is no such thing."""
        if not self._calls_left or not self._pace.take_turn(self._patience):
            raise _MustStop
        self._calls_left -= 1
        try:
            return method(*ids)
        except Unknown:
            return None
        except TokenRejected:
            logger.error("Discord rejected DISCORD_BOT_TOKEN. No names are looked up until it is replaced.")
            self._pace.reject()
            raise _MustStop from None
        except Unavailable as outage:
            logger.warning("Discord is unavailable (%s). No names for %.0f seconds.", outage, outage.wait)
            self._pace.hold_off(outage.wait)
            raise _MustStop from None
        finally:
            if self._client.pause:
                self._pace.hold_off(self._client.pause)


def _cached_channel(channel: Channel) -> dict[str, Any] | None:
    return {"name": channel.name, "is_thread": channel.is_thread} if channel.holds_text else None


def remember_guilds(guilds: Sequence[Guild]) -> None:
    """Keeps Discord's names and icons, and writes only those that changed."""
    profiles = ServerProfile.objects.filter(server_disc_id__in=[guild.id for guild in guilds])
    known = set(profiles.values_list("server_disc_id", "discord_name", "icon_url"))
    for guild in guilds:
        name = guild.name[:LONGEST_SERVER_NAME]
        if (guild.id, name, guild.icon_url) not in known:
            fields = {"discord_name": name, "icon_url": guild.icon_url}
            ServerProfile.objects.update_or_create(server_disc_id=guild.id, defaults=fields)
            signals.server_renamed.send(None, server_disc_id=guild.id)
