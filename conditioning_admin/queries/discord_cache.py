"""Reads what Discord has said about names, and notes what has yet to be asked.

A question is `bot`, `server:<id>`, `member:<server>:<id>`, `channels:<server>` or `channel:<server>:<id>`.
"""

from collections.abc import Iterable
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.utils import timezone

from conditioning_admin.discord.objects import is_discord_id
from conditioning_admin.models.discord import DiscordAnswer
from conditioning_admin.queries.rows import chunks

FRESH_FOR = timedelta(hours=1)
KEPT_FOR = timedelta(days=7)
"""An old answer is shown while a new one is fetched, or while Discord is unavailable."""


class Answers:
    """For one request. With no bot token it knows nothing, wants nothing and makes no query."""

    def __init__(self) -> None:
        self._loaded: dict[str, DiscordAnswer | None] = {}
        self._expected: set[str] = set()
        self._wanted: dict[str, None] = {}

    @property
    def wanted(self) -> list[str]:
        return list(self._wanted)

    def expect(self, questions: Iterable[str]) -> None:
        """These will be read together, with the next one that is needed."""
        if settings.DISCORD_BOT_TOKEN:
            self._expected.update(questions)

    def get(self, question: str, *, want: bool = True) -> Any:
        if not settings.DISCORD_BOT_TOKEN or not all(map(is_discord_id, question.split(":")[1:])):
            return None
        if not self.is_fresh(question) and want:
            self._wanted[question] = None
        found = self._loaded[question]
        return found.answer if found else None

    def is_fresh(self, question: str) -> bool:
        if question not in self._loaded:
            kept = DiscordAnswer.objects.filter(asked_at__gte=timezone.now() - KEPT_FOR)
            for chunk in chunks((self._expected | {question}) - self._loaded.keys()):
                self._loaded |= dict.fromkeys(chunk) | {one.pk: one for one in kept.filter(pk__in=chunk)}
        found = self._loaded[question]
        return found is not None and timezone.now() - found.asked_at < FRESH_FOR
