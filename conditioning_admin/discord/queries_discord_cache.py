"""Reads what Discord has said about names, and notes what has yet to be asked.

A question is `bot`, `server:<id>`, `member:<server>:<id>`, `channels:<server>` or `channel:<server>:<id>`.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.utils import timezone

from conditioning_admin.bot.rows import chunks
from conditioning_admin.discord.models import DiscordAnswer
from conditioning_admin.discord.objects import is_discord_id

FRESH_FOR = timedelta(hours=1)
KEPT_FOR = timedelta(days=7)
"""An old answer is shown while a new one is fetched, or while Discord is unavailable."""

_collected: ContextVar[list[str] | None] = ContextVar("wanted_names", default=None)


@contextmanager
def collecting_wanted() -> Iterator[list[str]]:
    """Yields a list that gains each question that any `Answers` comes to want inside the block."""
    questions: list[str] = []
    token = _collected.set(questions)
    try:
        yield questions
    finally:
        _collected.reset(token)


def want_server_names(server_disc_ids: Iterable[str]) -> None:
    """Notes that the page shows these servers, so that their names and icons are fetched if they are old."""
    questions = [f"server:{server_id}" for server_id in server_disc_ids]
    answers = Answers()
    answers.expect(questions)
    for question in questions:
        answers.get(question)


class Answers:
    """The cache, as one request sees it. With no bot token it knows and wants nothing, and makes no query."""

    def __init__(self) -> None:
        self._loaded: dict[str, DiscordAnswer | None] = {}
        self._expected: set[str] = set()
        self._wanted: dict[str, None] = {}  # A set that keeps its order.

    @property
    def wanted(self) -> list[str]:
        """The questions that had an old answer or none, in the order in which they came up."""
        return list(self._wanted)

    @property
    def missing(self) -> list[str]:
        """Those of `wanted` that had no answer at all."""
        return [question for question in self._wanted if self._loaded[question] is None]

    def expect(self, questions: Iterable[str]) -> None:
        """Notes questions that are likely to come up, so that one query can read all their answers."""
        if settings.DISCORD_BOT_TOKEN:
            self._expected.update(questions)

    def get(self, question: str, *, want: bool = True) -> Any:
        """The answer, however old, or None. With `want`, a question with no fresh answer joins `wanted`."""
        if not settings.DISCORD_BOT_TOKEN:
            return None
        _kind, *ids = question.split(":")
        if not all(map(is_discord_id, ids)):
            return None
        if want and not self.is_fresh(question):
            self._want(question)
        cached = self._load(question)
        if cached is None:
            return None
        return cached.answer

    def is_fresh(self, question: str) -> bool:
        cached = self._load(question)
        return cached is not None and timezone.now() - cached.asked_at < FRESH_FOR

    def _want(self, question: str) -> None:
        self._wanted[question] = None
        collected = _collected.get()
        if collected is not None:
            collected.append(question)

    def _load(self, question: str) -> DiscordAnswer | None:
        if question not in self._loaded:
            kept = DiscordAnswer.objects.filter(asked_at__gte=timezone.now() - KEPT_FOR)
            unread = (self._expected | {question}) - self._loaded.keys()
            self._loaded.update(dict.fromkeys(unread))
            for chunk in chunks(unread):
                for cached in kept.filter(pk__in=chunk):
                    self._loaded[cached.question] = cached
        return self._loaded[question]
