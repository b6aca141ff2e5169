"""What to call members and channels, by the bot's rules."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from django.conf import settings

from conditioning_admin.bot.models_bot import Server
from conditioning_admin.bot.queries_nicknames import Privacy, named_users, privacy_of
from conditioning_admin.bot.rows import chunks
from conditioning_admin.discord.queries_discord_cache import Answers, collecting_wanted
from conditioning_admin.prompt.mentions import Names, mentioned_ids
from conditioning_admin.prompt.rows import EXTERNAL_PREFIX, LOCAL_PREFIX, Row, actor_label

Fetcher = Callable[[Answers], int]
"""Puts what is wanted into the cache, and returns how many answers it got. `services.discord` has them."""

_waiting_fetcher: Fetcher | None = None


def set_waiting_fetcher(fetcher: Fetcher) -> None:
    """Says what `Directory(wait=True)` fetches with. The app does so as it starts."""
    global _waiting_fetcher
    _waiting_fetcher = fetcher


@dataclass(frozen=True)
class Person:
    """An actor, as a list shows them."""

    name: str
    member_id: str | None = None
    """None for a persona."""
    is_known: bool = True
    avatar_url: str = ""


class Directory:
    """One server's names, remembered for one request. By itself it only reads our cache of Discord's answers.

    What Discord has yet to be asked collects in `answers.wanted`. Given `fetch`, `names` hands that over
    before it answers. `wait` is short for the fetcher that waits for every missing or old name.
    """

    def __init__(self, server: Server, *, wait: bool = False, fetch: Fetcher | None = None) -> None:
        self.server = server
        self.wait = wait
        self.fetch = fetch
        self.answers = Answers()
        self._stored_names: dict[str, str | None] = {}

    def learn(self, rows: Iterable[Row]) -> None:
        """Call this with all of a page's rows before asking for each `person`, to save a query for each."""
        nicknames = {}
        for row in rows:
            if row.member_id is not None:
                nicknames[row.member_id] = row.actor_name
        self.learn_members(nicknames)

    def learn_members(self, nicknames: Mapping[str, str | None]) -> None:
        self._stored_names.update(nicknames)
        self.answers.expect(map(self._member_question, nicknames))

    def names(self, text: str, rows: Iterable[Row] = ()) -> Names:
        """What the mentions in `text` become in the prompt."""
        self.learn(rows)
        member_ids, channel_ids = mentioned_ids(text)
        self._read_stored_names(member_ids)
        names = Names(self._member_names(member_ids), self._channel_names(channel_ids))
        if self._fetch_wanted():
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
        if in_discord is None:
            return Person(name, member_id)
        return Person(name, member_id, avatar_url=in_discord["avatar_url"])

    def known_names(self, nicknames: Mapping[str, str | None]) -> dict[str, str]:
        """Each member's name as far as it is known, for a search. Discord is asked about none of them."""
        scratch = Directory(self.server)
        scratch.learn_members(nicknames)
        names = {}
        # The questions are collected here and dropped, so that the page does not go on to ask them.
        with collecting_wanted():
            for member_id, nickname in nicknames.items():
                names[member_id] = scratch.person(member_id, nickname).name
        return names

    def _fetch_wanted(self) -> bool:
        fetch = self.fetch
        if fetch is None and self.wait:
            fetch = _waiting_fetcher
        if fetch is None or not self.answers.wanted:
            return False
        return fetch(self.answers) > 0

    def _read_stored_names(self, member_ids: set[str]) -> None:
        for unread in chunks(member_ids - self._stored_names.keys()):
            stored: dict[str, str | None] = dict.fromkeys(unread)
            for _user_id, member_id, name in named_users(self.server, user_disc_id__in=unread):
                stored[member_id] = name
            self.learn_members(stored)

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
        if not self._has_bot_token:
            return None
        in_discord = self.answers.get(self._member_question(member_id))
        if in_discord is None:
            return None
        return str(in_discord["name"])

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
        unlisted = {}
        for thread_id in channel_ids - listed.keys():
            unlisted[thread_id] = f"channel:{server_id}:{thread_id}"
        self.answers.expect(unlisted.values())
        channels = dict(listed)
        for thread_id, question in unlisted.items():
            channels[thread_id] = self.answers.get(question)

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
    def _has_bot_token(self) -> bool:
        return bool(settings.DISCORD_BOT_TOKEN)

    @cached_property
    def _privacy(self) -> Privacy:
        return privacy_of(self.server)
