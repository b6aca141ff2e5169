"""What to call members and channels, by the bot's rules."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from conditioning_admin.models.bot import BotUser, Server
from conditioning_admin.prompt.mentions import Names, mentioned_ids
from conditioning_admin.prompt.rows import EXTERNAL_PREFIX, LOCAL_PREFIX, Row, actor_label
from conditioning_admin.queries.rows import chunks


@dataclass(frozen=True)
class Person:
    """An actor, as a list shows them."""

    name: str
    member_id: str | None = None
    """None for a persona."""
    is_known: bool = True
    avatar_url: str = ""


class Directory:
    """One server's names, remembered for one request. With `wait`, it asks Discord for those it lacks."""

    def __init__(self, server: Server, *, wait: bool = False) -> None:
        self.server = server
        self.wait = wait
        self._stored: dict[str, str | None] = {}

    def learn(self, rows: Iterable[Row]) -> None:
        """Call this with all of a page's rows before asking for each `person`."""
        self._stored.update((row.member_id, row.actor_name) for row in rows if row.member_id is not None)

    def names(self, text: str, rows: Iterable[Row] = ()) -> Names:
        self.learn(rows)
        members, _channels = mentioned_ids(text)
        for unseen in chunks(members - self._stored.keys()):
            self._stored.update(dict.fromkeys(unseen))
            users = BotUser.objects.filter(user_disc_id__in=unseen)
            self._stored.update(users.values_list("user_disc_id", "personalization__user_nickname"))
        return Names({member: name for member in members if (name := self._nickname(member))})

    def person(self, member_id: str | None, stored_name: str | None) -> Person:
        """Takes a row's `member_id` and `actor_name`."""
        if member_id is None or member_id.startswith((EXTERNAL_PREFIX, LOCAL_PREFIX)):
            return Person(actor_label(member_id, stored_name), member_id)
        self._stored.setdefault(member_id, stored_name)
        name = self._nickname(member_id)
        return Person(name or member_id, member_id, is_known=bool(name))

    def _nickname(self, member_id: str) -> str | None:
        if not (nickname := self._stored.get(member_id)):
            return None
        allowed, opted_out = self._privacy
        return nickname if allowed and member_id not in opted_out else None

    @cached_property
    def _privacy(self) -> tuple[bool, set[str]]:
        found = Server.objects.filter(pk=self.server.pk).values_list(
            "member_permissions__personal_memories_enabled", "blacklist__user_disc_id"
        )
        return all(allowed is not False for allowed, _ in found), {member for _, member in found}
