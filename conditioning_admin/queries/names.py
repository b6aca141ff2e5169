"""What to call members and channels, by the bot's rules."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from django.conf import settings

from conditioning_admin.models.bot import Server
from conditioning_admin.prompt.mentions import Names, mentioned_ids
from conditioning_admin.prompt.rows import EXTERNAL_PREFIX, LOCAL_PREFIX, Row, actor_label
from conditioning_admin.queries.discord_cache import Answers
from conditioning_admin.queries.nicknames import named_users
from conditioning_admin.queries.rows import chunks
from conditioning_admin.services.discord.lookups import look_up


@dataclass(frozen=True)
class Person:
    """An actor, as a list shows them."""

    name: str
    member_id: str | None = None
    """None for a persona."""
    is_known: bool = True
    avatar_url: str = ""


class Directory:
    """One server's names, remembered for one request.

    What Discord has yet to be asked collects in `answers.wanted`. With `wait`, `names` asks at once, within
    one request's share of calls.
    """

    def __init__(self, server: Server, *, wait: bool = False) -> None:
        self.server = server
        self.wait = wait
        self.answers = Answers()
        self._stored: dict[str, str | None] = {}

    def learn(self, rows: Iterable[Row]) -> None:
        """Call this with all of a page's rows before asking for each `person`."""
        self.learn_members({row.member_id: row.actor_name for row in rows if row.member_id is not None})

    def learn_members(self, nicknames: Mapping[str, str | None]) -> None:
        self._stored.update(nicknames)
        self.answers.expect(map(self._member_question, nicknames))

    def names(self, text: str, rows: Iterable[Row] = ()) -> Names:
        self.learn(rows)
        members, channels = mentioned_ids(text)
        for unseen in chunks(members - self._stored.keys()):
            found = {member: name for _, member, name in named_users(self.server, user_disc_id__in=unseen)}
            self.learn_members(dict.fromkeys(unseen) | found)
        names = self._names(members, channels)
        if self.wait and self.answers.wanted and look_up(self.answers.wanted):
            self.answers = Answers()
            self.answers.expect(map(self._member_question, members))
            names = self._names(members, channels)
        return names

    def person(self, member_id: str | None, stored_name: str | None) -> Person:
        """Takes a row's `member_id` and `actor_name`."""
        if member_id is None or member_id.startswith((EXTERNAL_PREFIX, LOCAL_PREFIX)):
            return Person(actor_label(member_id, stored_name), member_id)
        self._stored.setdefault(member_id, stored_name)
        name = self._nicknames([member_id]).get(member_id) or self._discord_name(member_id)
        member = self.answers.get(self._member_question(member_id), want=False)
        return Person(name or member_id, member_id, bool(name), member["avatar_url"] if member else "")

    def known_names(self, nicknames: Mapping[str, str | None]) -> dict[str, str]:
        """For searching many members, none of whom is to be looked up for it."""
        scratch = Directory(self.server)
        scratch.learn_members(nicknames)
        return {member_id: scratch.person(member_id, name).name for member_id, name in nicknames.items()}

    def _names(self, members: set[str], channels: set[str]) -> Names:
        bot = self.answers.get("bot") if members else None
        named = self._nicknames(members)
        if settings.DISCORD_BOT_TOKEN:
            named |= {one: name for one in members - named.keys() if (name := self._discord_name(one))}
        return Names(named | ({bot["id"]: bot["name"]} if bot else {}), self._channel_names(channels))

    def _nicknames(self, member_ids: Iterable[str]) -> dict[str, str]:
        stored = self._stored
        if not (found := {one: nickname for one in member_ids if (nickname := stored.get(one))}):
            return {}
        allowed, opted_out = self._privacy
        for one in found.keys() & opted_out:
            del found[one]
        return found if allowed else {}

    def _discord_name(self, member_id: str) -> str | None:
        member = self.answers.get(self._member_question(member_id))
        return member["name"] if member else None

    def _member_question(self, member_id: str) -> str:
        return f"member:{self.server.server_disc_id}:{member_id}"

    def _channel_names(self, ids: set[str]) -> dict[str, str]:
        server_id = self.server.server_disc_id
        if not ids or (listed := self.answers.get(f"channels:{server_id}")) is None:
            return {}
        # A server's list leaves out its threads.
        questions = {one: f"channel:{server_id}:{one}" for one in ids - listed.keys()}
        self.answers.expect(questions.values())
        known = listed | {one: self.answers.get(question) for one, question in questions.items()}
        every_name = [channel["name"] for channel in known.values() if channel]
        names = {}
        for one in filter(known.get, ids):
            name, prefix = known[one]["name"], "" if known[one]["is_thread"] else "#"
            names[one] = f"{prefix}{name} (ID: {one})" if every_name.count(name) > 1 else name
        return names

    @cached_property
    def _privacy(self) -> tuple[bool, set[str]]:
        found = Server.objects.filter(pk=self.server.pk).values_list(
            "member_permissions__personal_memories_enabled", "blacklist__user_disc_id"
        )
        return all(allowed is not False for allowed, _ in found), {member for _, member in found}
