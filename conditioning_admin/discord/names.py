"""What to call members and channels, by the bot's rules."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from typing import Any

from django.conf import settings
from django.utils import timezone

from conditioning_admin.bot.models import Persona, Server
from conditioning_admin.bot.rows import Actor, Privacy, among, chunks, named_users, privacy_of
from conditioning_admin.discord.client import is_discord_id
from conditioning_admin.discord.models import DiscordAnswer
from conditioning_admin.prompt.block import Block
from conditioning_admin.prompt.mentions import Names, mentioned_ids
from conditioning_admin.prompt.rows import EXTERNAL_PREFIX, LOCAL_PREFIX, Row, actor_label, rows_of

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
            self._wanted[question] = None
            if (collected := _collected.get()) is not None:
                collected.append(question)
        cached = self._load(question)
        return cached.answer if cached else None

    def is_fresh(self, question: str) -> bool:
        cached = self._load(question)
        return cached is not None and timezone.now() - cached.asked_at < FRESH_FOR

    def _load(self, question: str) -> DiscordAnswer | None:
        if question not in self._loaded:
            kept = DiscordAnswer.objects.filter(asked_at__gte=timezone.now() - KEPT_FOR)
            unread = (self._expected | {question}) - self._loaded.keys()
            self._loaded.update(dict.fromkeys(unread))
            self._loaded |= {cached.question: cached for cached in among(kept, unread)}
        return self._loaded[question]


Fetcher = Callable[[Answers], int]


@dataclass(frozen=True)
class Person:
    """An actor, as a list shows them."""

    name: str
    member_id: str | None = None
    """None for a persona."""
    is_known: bool = True
    avatar_url: str = ""


class ServerNames:
    """One server's names, remembered for one request. By itself it only reads our cache of Discord's answers.

    What Discord has yet to be asked collects in `answers.wanted`. Given `fetch`, which fills the cache and
    returns how many answers it got, `names` hands that over before it answers.
    """

    def __init__(self, server: Server, *, fetch: Fetcher | None = None) -> None:
        self.server = server
        self.fetch = fetch
        self.answers = Answers()
        self._stored_names: dict[str, str | None] = {}

    def learn(self, rows: Iterable[Row]) -> None:
        """Call this with all of a page's rows before asking for each `person`, to save a query for each."""
        self.learn_members({row.member_id: row.actor_name for row in rows if row.member_id is not None})

    def learn_members(self, nicknames: Mapping[str, str | None]) -> None:
        self._stored_names.update(nicknames)
        self.answers.expect(map(self._member_question, nicknames))

    def names(self, text: str, rows: Iterable[Row] = ()) -> Names:
        """What the mentions in `text` become in the prompt."""
        self.learn(rows)
        member_ids, channel_ids = mentioned_ids(text)
        for unread in chunks(member_ids - self._stored_names.keys()):
            stored = {one: name for _pk, one, name in named_users(self.server, user_disc_id__in=unread)}
            self.learn_members(dict.fromkeys(unread) | stored)
        names = Names(self._member_names(member_ids), self._channel_names(channel_ids))
        if self.fetch and self.answers.wanted and self.fetch(self.answers):
            self.answers = Answers()
            self.answers.expect(map(self._member_question, member_ids))
            names = Names(self._member_names(member_ids), self._channel_names(channel_ids))
        return names

    def person(self, member_id: str | None, stored_name: str | None) -> Person:
        """An actor's name and avatar, from a row's `member_id` and `actor_name`."""
        if member_id is None or member_id.startswith((EXTERNAL_PREFIX, LOCAL_PREFIX)):
            return Person(actor_label(member_id, stored_name), member_id)
        self._stored_names.setdefault(member_id, stored_name)
        name = self._member_name(member_id)
        if not name:
            return Person(member_id, member_id, is_known=False)
        # An avatar is shown if it is cached, but is not worth a call of its own.
        in_discord = self.answers.get(self._member_question(member_id), want=False)
        return Person(name, member_id, avatar_url=in_discord["avatar_url"] if in_discord else "")

    def known_names(self, nicknames: Mapping[str, str | None]) -> dict[str, str]:
        """Each member's name as far as it is known, for a search. Discord is asked about none of them."""
        scratch = ServerNames(self.server)
        scratch.learn_members(nicknames)
        # The questions are collected here and dropped, so that the page does not go on to ask them.
        with collecting_wanted():
            return {member_id: scratch.person(member_id, name).name for member_id, name in nicknames.items()}

    def _member_names(self, member_ids: set[str]) -> dict[str, str]:
        if not member_ids:
            return {}
        bot = self.answers.get("bot")
        names = {}
        for member_id in member_ids:
            if name := self._member_name(member_id):
                names[member_id] = name
        if bot:
            names[bot["id"]] = bot["name"]
        return names

    def _member_name(self, member_id: str) -> str | None:
        """The stored nickname, where the server allows it, and otherwise the name in Discord."""
        nickname = self._stored_names.get(member_id)
        if nickname and self._privacy.allows_nicknames and member_id not in self._privacy.blacklisted_ids:
            return nickname
        in_discord = self.answers.get(self._member_question(member_id))
        return str(in_discord["name"]) if in_discord else None

    def _member_question(self, member_id: str) -> str:
        return f"member:{self.server.server_disc_id}:{member_id}"

    def _channel_names(self, channel_ids: set[str]) -> dict[str, str]:
        if not channel_ids:
            return {}
        server_id = self.server.server_disc_id
        listed = self.answers.get(f"channels:{server_id}")
        if listed is None:
            return {}

        # A server's list leaves out its threads, so those are asked about one by one.
        unlisted = {thread: f"channel:{server_id}:{thread}" for thread in channel_ids - listed.keys()}
        self.answers.expect(unlisted.values())
        channels = listed | {thread: self.answers.get(question) for thread, question in unlisted.items()}

        every_name = [channel["name"] for channel in channels.values() if channel]
        names = {}
        for channel_id in channel_ids:
            channel = channels[channel_id]
            if channel is None:
                continue
            if every_name.count(channel["name"]) == 1:
                names[channel_id] = channel["name"]
            elif channel["is_thread"]:
                names[channel_id] = f"{channel['name']} (ID: {channel_id})"
            else:
                names[channel_id] = f"#{channel['name']} (ID: {channel_id})"
        return names

    @cached_property
    def _privacy(self) -> Privacy:
        return privacy_of(self.server)


def with_names(block: Block, server_names: ServerNames) -> Block:
    """The block after the bot's mention conversion."""
    return block.converted(server_names.names(block.text, rows_of(block.groups)))


def people(server_names: ServerNames, actors: Iterable[Actor]) -> dict[Actor, Person]:
    """Each actor's name and avatar. It names anyone, so pass only actors from this server's records."""
    user_ids, persona_ids = ids_of(set(actors))
    members = named_users(server_names.server, pk__in=user_ids)
    server_names.learn_members({member_id: nickname for _pk, member_id, nickname in members})
    found = {Actor(pk, None): server_names.person(member_id, nickname) for pk, member_id, nickname in members}
    for pk, name in Persona.objects.filter(pk__in=persona_ids).values_list("pk", "persona_nickname"):
        found[Actor(None, pk)] = Person(name)
    return found


def ids_of(actors: Iterable[Actor]) -> tuple[list[int], list[int]]:
    """The serial ids of the members among `actors`, and those of the personas."""
    listed = list(actors)
    user_ids = [actor.user_id for actor in listed if actor.user_id]
    return user_ids, [actor.persona_id for actor in listed if actor.persona_id]
