"""Asks Discord for names with the bot's token, and caches what it says, hit or miss."""

import logging
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, TypeVar

from django.conf import settings
from django.utils import timezone

from conditioning_admin.discord.objects import Channel
from conditioning_admin.discord.outcomes import TokenRejected, Unavailable, Unknown
from conditioning_admin.models.discord import DiscordAnswer
from conditioning_admin.queries import discord_cache
from conditioning_admin.services.discord import pacing
from conditioning_admin.services.servers import remember_guilds

Found = TypeVar("Found")
logger = logging.getLogger(__name__)

CALLS_PER_REQUEST = 10


class _Enough(Exception):
    """Out of calls or of patience. What is left stays unknown for now."""


def look_up(questions: Iterable[str], most_calls: int = CALLS_PER_REQUEST, patience: float = 1.0) -> int:
    """Returns how many of the questions have a fresh answer afterwards."""
    asker, answered = _Asker(most_calls, patience), 0
    with suppress(_Enough):
        for question in questions:
            if not discord_cache.Answers().is_fresh(question):
                kind, *ids = question.split(":")
                fields = {"answer": getattr(asker, kind)(*ids), "asked_at": timezone.now()}
                DiscordAnswer.objects.update_or_create(question=question, defaults=fields)
            answered += 1
    return answered


def _stored(channel: Channel) -> dict[str, Any]:
    return {"name": channel.name, "is_thread": channel.is_thread}


class _Asker:
    """Has a method for each kind of question."""

    def __init__(self, most_calls: int, patience: float) -> None:
        self._calls_left = most_calls
        self._patience = patience
        self._pace = pacing.Pace(settings.DISCORD_BOT_TOKEN)
        self._client = pacing.client(f"Bot {settings.DISCORD_BOT_TOKEN}")

    def bot(self) -> dict[str, str] | None:
        user = self._call(self._client.me)
        return {"id": user.id, "name": user.display_name} if user else None

    def server(self, server_id: str) -> bool:
        guild = self._call(self._client.guild, server_id)
        remember_guilds([guild] if guild else [])
        return guild is not None

    def member(self, server_id: str, user_id: str) -> dict[str, str] | None:
        member = self._call(self._client.member, server_id, user_id)
        user = member.user if member else self._call(self._client.user, user_id)
        if user is None:
            return None
        return {"name": (member and member.nickname) or user.username, "avatar_url": user.avatar_url}

    def channels(self, server_id: str) -> dict[str, Any]:
        listed = self._call(self._client.channels, server_id) or []
        return {channel.id: _stored(channel) if channel.holds_text else None for channel in listed}

    def channel(self, server_id: str, channel_id: str) -> dict[str, Any] | None:
        found = self._call(self._client.channel, channel_id)
        # The bot's token also sees other servers' channels, which are not this server's to know.
        return _stored(found) if found and found.holds_text and found.guild_id == server_id else None

    def _call(self, method: Callable[..., Found], *ids: str) -> Found | None:
        if not self._calls_left or not self._pace.take_turn(self._patience):
            raise _Enough
        self._calls_left -= 1
        try:
            return method(*ids)
        except Unknown:
            return None
        except TokenRejected:
            logger.error("Discord rejected DISCORD_BOT_TOKEN. No names are looked up until it is replaced.")
            self._pace.reject()
            raise _Enough from None
        except Unavailable as outage:
            logger.warning("Discord is unavailable (%s). No names for %.0f seconds.", outage, outage.wait)
            self._pace.hold_off(outage.wait)
            raise _Enough from None
        finally:
            if self._client.pause:
                self._pace.hold_off(self._client.pause)
