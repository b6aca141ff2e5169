"""Finds the personas and members that a file names."""

from collections.abc import Iterable
from typing import NamedTuple

from conditioning_admin.formats.contents import Contents
from conditioning_admin.formats.entries import Entry
from conditioning_admin.formats.numbers import looks_rounded, rounded_id
from conditioning_admin.formats.problems import BadValue, gettext_noop
from conditioning_admin.models.bot import Server
from conditioning_admin.prompt.rows import EXTERNAL_PREFIX
from conditioning_admin.prompt.slots import Learner
from conditioning_admin.queries.nicknames import named_users
from conditioning_admin.queries.personas import learners, match_name
from conditioning_admin.queries.rows import chunks


class UnknownActor(BadValue):
    pass


class MatchedActor(NamedTuple):
    """The last fields of a `Row`."""

    user_id: int | None
    persona_id: int | None
    member_id: str | None
    name: str | None


class Matcher:
    def __init__(self, server: Server, contents: Contents, into: Learner | None) -> None:
        self.into = into
        self.learners = learners(server)
        self.is_from_here = contents.server_ids == {server.server_disc_id}
        entries = contents.entries.values()
        names = {name for entry in entries for name in (entry.persona, entry.actor_persona)}
        self.personas = {name: match_name(self.learners, name) for name in names if name is not None}
        self.members = _members(server, {entry.actor_id for entry in entries if entry.actor_id is not None})
        self.kept_lineages: set[int] = set()
        """Where rows go by their number, for want of a persona of their name."""

    def lineage(self, entry: Entry) -> int:
        if learner := self.into or self._persona(entry.persona):
            return learner.lineage
        # On its own server, the lineage still leads to a persona that was renamed or removed since.
        if entry.lineage is not None and (entry.persona is None or self.is_from_here):
            self.kept_lineages.add(entry.lineage)
            return entry.lineage
        raise BadValue(
            gettext_noop("This server has no persona named “%(name)s”. It has: %(known)s."),
            name=entry.persona,
            known=[learner.name for learner in self.learners] or "-",
        )

    def actor(self, entry: Entry) -> MatchedActor:
        if entry.actor_id is None:
            if learner := self._persona(entry.actor_persona):
                return MatchedActor(None, learner.id, None, learner.name)
            raise UnknownActor(
                gettext_noop("The actor is unknown: this server has no persona named “%(name)s”."),
                name=entry.actor_persona,
            )
        if member := self.members.get(entry.actor_id):
            return member
        if looks_rounded(entry.actor_id):
            raise rounded_id(entry.actor_id)
        raise UnknownActor(
            gettext_noop("The actor is unknown: the bot has no member with the id “%(id)s”."),
            id=entry.actor_id,
        )

    def _persona(self, name: str | None) -> Learner | None:
        return None if name is None else self.personas[name]


def _members(server: Server, ids: set[str]) -> dict[str, MatchedActor]:
    found = _stored_members(server, ids)
    # Another bot's members are stored with a prefix that its own files do not have.
    external = _stored_members(server, (EXTERNAL_PREFIX + one for one in ids - found.keys()))
    return found | {member_id.removeprefix(EXTERNAL_PREFIX): actor for member_id, actor in external.items()}


def _stored_members(server: Server, ids: Iterable[str]) -> dict[str, MatchedActor]:
    return {
        member_id: MatchedActor(pk, None, member_id, nickname)
        for chunk in chunks(ids)
        for pk, member_id, nickname in named_users(server, user_disc_id__in=chunk)
    }
