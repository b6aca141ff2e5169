"""Finds the personas and members that a file names, and lists those that an import would have to create."""

import zlib
from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

from django.conf import settings

from conditioning_admin.bot.models_bot import Persona, Server
from conditioning_admin.bot.personas import learners, match_name
from conditioning_admin.bot.queries_nicknames import named_users
from conditioning_admin.bot.rows import chunks, server_rows
from conditioning_admin.prompt.rows import EXTERNAL_PREFIX, LOCAL_PREFIX
from conditioning_admin.prompt.slots import Learner
from conditioning_admin.prompt.text import trim
from conditioning_admin.prompt.wording import gettext_noop
from conditioning_admin.servers.services_bot_members import stored_id
from conditioning_admin.servers.setup import lineages_in_use, unused_lineage
from conditioning_admin.transfer.formats.contents import Contents
from conditioning_admin.transfer.formats.entries import MAX_NAME_LENGTH, Entry, PersonaEntry
from conditioning_admin.transfer.formats.formats_numbers import looks_rounded, rounded_id
from conditioning_admin.transfer.formats.formats_problems import BadValue
from conditioning_admin.transfer.importing_choices import CreateFor
from conditioning_admin.transfer.importing_newcomers import Newcomers

MOST_NEW_PERSONAS = 200


class UnknownActor(BadValue):
    pass


class UnknownPersona(BadValue):
    pass


class MatchedActor(NamedTuple):
    user_id: int | None
    persona_id: int | None
    member_id: str | None
    name: str | None


class Matcher:
    """Answers, for each of a file's rows, which lineage it goes to and who gave it."""

    def __init__(
        self,
        server: Server,
        contents: Contents,
        into: Learner | None,
        create_for: CreateFor = CreateFor.NO_ROWS,
    ) -> None:
        self.server = server
        self.into = into
        self.create_for = create_for
        self.learners = learners(server)
        self.source_ids = sorted(contents.server_ids)
        self.is_from_here = self.source_ids == [server.server_disc_id]

        self.newcomers = Newcomers()
        self.kept_lineages: set[int] = set()
        """Where rows go by their number, for want of a persona of their name."""
        self.set_aside: set[int] = set()
        """The file's orphaned lineages that are given a number that no persona reads."""

        self.personas: dict[str | None, Learner | None] = {None: None}
        entries = contents.entries.values()
        self._lineages_in_file = {entry.lineage for entry in entries if entry.lineage is not None}
        self._lineages_in_file.update(listed.lineage for listed in contents.personas)
        self._named_lineages = set()
        persona_names = {entry.persona for entry in entries}
        for name in persona_names:
            if learner := self._persona(name):
                self._named_lineages.add(learner.lineage)
        self._read_lineages = {learner.lineage for learner in self.learners}
        times = [entry.updated_at for entry in entries if entry.updated_at]
        self._file_ends_at = max(times, default=None)
        member_ids = {entry.actor_id for entry in entries if entry.actor_id is not None}
        self.members = _members(server, member_ids)

    def place(self, listed: list[PersonaEntry]) -> list[str]:
        """Adds a file's missing personas to the newcomers, if it may. Call this before asking about any row.

        Returns the names of those that stay missing, or have other switches here.
        """
        unlike = []
        missing = []
        lineages_here: dict[int, int] = {}
        unlisted = set(self.learners)
        for persona in listed:
            learner = self._persona(persona.name)
            if learner is None:
                missing.append(persona)
                continue
            lineages_here.setdefault(persona.lineage, learner.lineage)
            unlisted.discard(learner)
            if (learner.reward_on, learner.punish_on) != (persona.reward, persona.punish):
                unlike.append(persona.name)

        maybe_renamed = Counter(learner.lineage for learner in unlisted)
        for persona in missing:
            may_create = self.create_for.covers(persona)
            lineage = lineages_here.get(persona.lineage, self._own_lineage(persona, may_create))
            if self.is_from_here and lineage == persona.lineage and maybe_renamed[lineage]:
                maybe_renamed[lineage] -= 1
            elif may_create:
                if persona.lineage < 0:
                    lineage = persona.lineage  # The bot sends such a persona no feedback.
                learner = self._new_persona(persona.name, lineage, persona.reward, persona.punish)
                lineages_here[persona.lineage] = learner.lineage
                self.newcomers.listed.add(learner.id)
            else:
                unlike.append(persona.name)
        return unlike

    def lineage(self, entry: Entry) -> int:
        learner = self.into or self._persona(entry.persona)
        if learner is not None:
            return learner.lineage
        if entry.persona is None:
            assert entry.lineage is not None
            return self._orphaned_lineage(entry.lineage)

        may_create = self.create_for.covers(entry)
        own_lineage = self._own_lineage(entry, may_create)
        was_renamed = own_lineage in self._read_lineages
        if own_lineage is not None and (was_renamed or not may_create):
            self.kept_lineages.add(own_lineage)
            return own_lineage
        if may_create:
            return self._new_persona(entry.persona, own_lineage).lineage
        raise UnknownPersona(
            gettext_noop("This server has no persona named “%(name)s”. It has: %(known)s."),
            name=entry.persona,
            known=[learner.name for learner in self.learners] or "-",
        )

    def actor(self, entry: Entry, *, may_create: bool = False) -> MatchedActor:
        """Ask for every row's lineage first, so that a new persona has the lineage of its own rows."""
        may_create = may_create and self.create_for.covers(entry)
        if entry.actor_id is not None:
            return self._member(entry, entry.actor_id, may_create)
        assert entry.actor_persona is not None
        learner = self._persona(entry.actor_persona)
        if learner is None and may_create:
            learner = self._new_persona(entry.actor_persona, None)
        if learner is None:
            raise UnknownActor(
                gettext_noop("The actor is unknown: this server has no persona named “%(name)s”."),
                name=entry.actor_persona,
            )
        return MatchedActor(user_id=None, persona_id=learner.id, member_id=None, name=learner.name)

    def _persona(self, name: str | None) -> Learner | None:
        if name is not None and name not in self.personas:
            self.personas[name] = match_name(self.learners, name)
        return self.personas[name]

    def _own_lineage(self, entry: Entry | PersonaEntry, may_create: bool) -> int | None:
        """On its own server, a row's lineage still leads to a persona that was renamed or removed since.

        That does not hold if it is now the lineage of another of the file's personas. Nor is a persona
        that came after the file taken for the renamed one, where the file's own can be created.
        """
        if not self.is_from_here or entry.lineage in self._named_lineages:
            return None
        if may_create and entry.lineage in self._lineages_begun_after_the_file:
            return None
        return entry.lineage

    @cached_property
    def _lineages_begun_after_the_file(self) -> set[int]:
        """Standalone, a server that is set up again under its old id gives the same numbers to others."""
        if self._file_ends_at is None:
            return set()
        begun_after = set(self._read_lineages)
        for table in (Persona.objects.filter(server_id=self.server.pk), server_rows(self.server)):
            older = table.filter(created_at__lte=self._file_ends_at)
            begun_after -= set(older.values_list("persona_lineage_id", flat=True).distinct())
        return begun_after

    def _orphaned_lineage(self, number: int) -> int:
        # Standalone, a server that was set up again under its old id hands out the same numbers anew.
        was_reused = not settings.ATTACHED and number in self._read_lineages
        is_still_its_own = self.is_from_here and not was_reused
        if is_still_its_own or number < 0 or not self.source_ids:
            self.kept_lineages.add(number)
            return number
        # No persona reads a negative lineage. A checksum gives the same one when the file is imported again.
        self.set_aside.add(number)
        return -1 - zlib.crc32(f"{self.source_ids} {number}".encode(errors="replace"))

    def _new_persona(
        self, name: str, lineage: int | None, reward: bool = True, punish: bool = True
    ) -> Learner:
        learner = match_name(self.newcomers.personas, name)
        if learner is None:
            _check_new_name(name)
            if len(self.newcomers.personas) == MOST_NEW_PERSONAS:
                raise BadValue(
                    gettext_noop("An import creates at most %(limit)s personas."), limit=MOST_NEW_PERSONAS
                )
            if lineage is None:
                lineage = self._unused_lineage()
            learner = Learner(-1 - len(self.newcomers.personas), name, lineage, reward, punish)
            self.newcomers.personas.append(learner)
        self.personas[name] = learner
        return learner

    def _unused_lineage(self) -> int:
        promised = {persona.lineage for persona in self.newcomers.personas}
        return unused_lineage(self._lineages_in_use | self._lineages_in_file | promised)

    @cached_property
    def _lineages_in_use(self) -> set[int]:
        return lineages_in_use(self.server)

    def _member(self, entry: Entry, given_id: str, may_create: bool) -> MatchedActor:
        member = self.members.get(given_id)
        if member is None:
            is_exported = entry.lineage is not None
            # An export keeps ids as text, and one real id in a hundred ends in two zeros.
            if looks_rounded(given_id) and not (is_exported and may_create):
                raise rounded_id(given_id)
            if not may_create:
                raise UnknownActor(
                    gettext_noop("The actor is unknown: the bot has no member with the id “%(id)s”."),
                    id=given_id,
                )
            member = self._new_member(given_id, is_exported)
        if member.member_id and entry.actor_name and not member.name and not settings.ATTACHED:
            first_name_in_file = self.newcomers.names.setdefault(member.member_id, entry.actor_name)
            member = member._replace(name=first_name_in_file)
        self.members[given_id] = member
        return member

    def _new_member(self, given_id: str, is_exported: bool) -> MatchedActor:
        member_id = given_id
        if not is_exported:
            if len(given_id) > MAX_NAME_LENGTH or len(given_id.split()) != 1:
                raise BadValue(gettext_noop("“%(value)s” is not a member's id."), value=given_id)
            if not given_id.startswith((EXTERNAL_PREFIX, LOCAL_PREFIX)):
                member_id = stored_id(given_id)
        user_id = self.newcomers.members.setdefault(member_id, -1 - len(self.newcomers.members))
        return MatchedActor(user_id=user_id, persona_id=None, member_id=member_id, name=None)


def _check_new_name(name: str) -> None:
    if not trim(name) or len(name) > MAX_NAME_LENGTH or len(name.splitlines()) > 1:
        raise BadValue(
            gettext_noop("A new persona needs a name of one line and at most %(limit)s characters."),
            limit=MAX_NAME_LENGTH,
        )


def _members(server: Server, ids: set[str]) -> dict[str, MatchedActor]:
    """Those of the members that exist, by the id that the file has for them."""
    found = _stored_members(server, ids)
    # Another bot's members are stored with a prefix that its own files do not have.
    not_found = ids - found.keys()
    prefixed = [EXTERNAL_PREFIX + member_id for member_id in not_found]
    for member_id, member in _stored_members(server, prefixed).items():
        found[member_id.removeprefix(EXTERNAL_PREFIX)] = member
    return found


def _stored_members(server: Server, ids: Iterable[str]) -> dict[str, MatchedActor]:
    found = {}
    for chunk in chunks(ids):
        for user_id, member_id, name in named_users(server, user_disc_id__in=chunk):
            found[member_id] = MatchedActor(user_id=user_id, persona_id=None, member_id=member_id, name=name)
    return found
