"""Finds the personas and members that a file names, and lists those that an import would have to create."""

import zlib
from collections import Counter
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

from django.conf import settings
from django.db import transaction

from conditioning_admin.bot.models import BotUser, Persona, SentName, Server
from conditioning_admin.bot.personas import match_name, prompt_personas
from conditioning_admin.bot.rows import among, chunks, named_users, server_rows
from conditioning_admin.ledger.book import Plan
from conditioning_admin.ledger.log import require_writable
from conditioning_admin.ledger.moves import Move
from conditioning_admin.permissions.authors import Author
from conditioning_admin.permissions.models import Level
from conditioning_admin.prompt.bot_rules import KINDS
from conditioning_admin.prompt.rows import EXTERNAL_PREFIX, LOCAL_PREFIX
from conditioning_admin.prompt.slots import PromptPersona
from conditioning_admin.prompt.text import gettext_noop, trim
from conditioning_admin.servers import setup
from conditioning_admin.servers.services import set_switch
from conditioning_admin.transfer.formats.contents import Contents
from conditioning_admin.transfer.formats.entries import MAX_NAME_LENGTH, Entry, PersonaEntry
from conditioning_admin.transfer.formats.fields import looks_rounded, rounded_id
from conditioning_admin.transfer.formats.problems import BadValue

MOST_NEW_PERSONAS = 200
_UNSAVED_SERVER = -1


class CreateFor(Enum):
    """Which rows may create a member or persona that is missing."""

    NO_ROWS = auto()
    EXPORTED_ROWS = auto()
    ALL_ROWS = auto()

    def covers(self, entry: Entry | PersonaEntry) -> bool:
        if settings.ATTACHED or self is CreateFor.NO_ROWS:
            return False
        return self is CreateFor.ALL_ROWS or entry.lineage is not None


@dataclass(frozen=True)
class Choices:
    into: PromptPersona | None = None
    """The persona that takes every row, whichever the file names."""
    date_order: str | None = None
    skip_unknown_actors: bool = False
    encoding: str | None = None
    create_for: CreateFor = CreateFor.NO_ROWS


@dataclass
class Newcomers:
    personas: list[PromptPersona] = field(default_factory=list)
    listed: set[int] = field(default_factory=set)
    """The ids of the personas that the file lists, who are wanted even if they have no rows."""
    members: dict[str, int] = field(default_factory=dict)
    """Each new member's id as it will be stored, and the negative user id that the plan has for it."""
    names: dict[str, str] = field(default_factory=dict)
    """By member id, the file's names for members, new or not, who have none on this server."""

    def __bool__(self) -> bool:
        return bool(self.personas or self.members or self.names)

    def in_rows_of(self, plan: Plan) -> "Newcomers":
        """Leaves out those whose every row is skipped."""
        if not self:
            return self
        lineages = plan.lineages
        persona_ids = {move.row.persona_id for move in plan.moves} | self.listed
        member_ids = {move.row.member_id for move in plan.moves}
        return Newcomers(
            personas=[one for one in self.personas if one.lineage in lineages or one.id in persona_ids],
            members={member_id: pk for member_id, pk in self.members.items() if member_id in member_ids},
            names={member_id: name for member_id, name in self.names.items() if member_id in member_ids},
        )


@dataclass(frozen=True)
class _AdmittedPlan(Plan):
    """The plan that was confirmed but for its newcomers' ids, so it has that plan's fingerprint."""

    confirmed_fingerprint: str = ""

    @cached_property
    def fingerprint(self) -> str:
        return self.confirmed_fingerprint


def unsaved_server(server_id: str) -> Server:
    """An empty server to plan against, which `admit` creates."""
    return Server(server_id=_UNSAVED_SERVER, server_disc_id=server_id)


def admit(newcomers: Newcomers, plan: Plan, author: Author) -> Plan:
    """Creates the newcomers, and returns the plan to apply. Call this only once the plan is confirmed."""
    server = plan.server
    author.require(Level.OPERATOR, server.server_disc_id)
    if not newcomers and server.pk != _UNSAVED_SERVER:
        return plan
    assert not settings.ATTACHED, "Only the bot creates its own members and personas."
    require_writable()
    with transaction.atomic():
        if server.pk == _UNSAVED_SERVER:
            setup.ensure_server(server.server_disc_id, None, author)
            server = Server.objects.get(server_disc_id=server.server_disc_id)
        persona_ids: dict[int | None, int] = {}
        for persona in newcomers.personas:
            created, _is_new = setup.ensure_persona(server, persona.name, persona.lineage, author)
            persona_ids[persona.id] = created.id
        user_ids = _create_members(server, newcomers)
    for kind in KINDS:
        for persona in newcomers.personas:
            if not persona.is_on(kind):
                set_switch(server, [replace(persona, id=persona_ids[persona.id])], kind, False, author)

    moves = []
    for move in plan.moves:
        row = move.row
        if row.member_id in newcomers.members:
            move = Move.of(None, row._replace(user_id=user_ids[row.member_id]))
        elif row.persona_id in persona_ids:
            move = Move.of(None, row._replace(persona_id=persona_ids[row.persona_id]))
        moves.append(move)
    return _AdmittedPlan(
        server, plan.kind, plan.summary, moves, plan.if_changed, confirmed_fingerprint=plan.fingerprint
    )


def _create_members(server: Server, newcomers: Newcomers) -> dict[str, int]:
    """Returns their user ids. Names are saved for this server alone, since members are shared."""
    users = [BotUser(user_disc_id=member_id) for member_id in newcomers.members]
    BotUser.objects.bulk_create(users, ignore_conflicts=True)
    member_ids = newcomers.members.keys() | newcomers.names.keys()
    user_ids = dict(among(BotUser.objects.values_list("user_disc_id", "pk"), member_ids, "user_disc_id"))
    names = [
        SentName(server=server, user_id=user_ids[member_id], name=name)
        for member_id, name in newcomers.names.items()
        if member_id in user_ids
    ]
    SentName.objects.bulk_create(names, ignore_conflicts=True)
    return user_ids


class Unknown(BadValue):
    """The file names a persona or member who is not here."""


class MatchedActor(NamedTuple):
    user_id: int | None = None
    member_id: str | None = None
    name: str | None = None
    persona_id: int | None = None


class Matcher:
    """Answers, for each of a file's rows, which lineage it goes to and who gave it."""

    def __init__(self, server: Server, contents: Contents, choices: Choices) -> None:
        self.server = server
        self.choices = choices
        self.prompt_personas = prompt_personas(server)
        self.source_ids = sorted(contents.server_ids)
        self.is_from_here = self.source_ids == [server.server_disc_id]

        self.newcomers = Newcomers()
        self.kept_lineages: set[int] = set()
        """Where rows go by their number, for want of a persona of their name."""
        self.set_aside: set[int] = set()
        """The file's orphaned lineages that are given a number that no persona reads."""

        self.personas: dict[str | None, PromptPersona | None] = {None: None}
        entries = contents.entries.values()
        self._lineages_in_file = {entry.lineage for entry in entries if entry.lineage is not None}
        self._lineages_in_file.update(listed.lineage for listed in contents.personas)
        named = map(self._persona, {entry.persona for entry in entries})
        self._named_lineages = {persona.lineage for persona in named if persona}
        self._read_lineages = {persona.lineage for persona in self.prompt_personas}
        self._file_ends_at = max((entry.updated_at for entry in entries if entry.updated_at), default=None)
        self.members = _members(server, {entry.actor_id for entry in entries if entry.actor_id is not None})

    def add_listed(self, listed: list[PersonaEntry]) -> list[str]:
        """Adds a file's missing personas to the newcomers, if it may. Call this before asking about any row.

        Returns the names of those that stay missing, or have other switches here.
        """
        unlike = []
        missing = []
        lineages_here: dict[int, int] = {}
        unlisted = set(self.prompt_personas)
        for entry in listed:
            persona = self._persona(entry.name)
            if persona is None:
                missing.append(entry)
                continue
            lineages_here.setdefault(entry.lineage, persona.lineage)
            unlisted.discard(persona)
            if (persona.reward_on, persona.punish_on) != (entry.reward, entry.punish):
                unlike.append(entry.name)

        maybe_renamed = Counter(persona.lineage for persona in unlisted)
        for entry in missing:
            may_create = self.choices.create_for.covers(entry)
            lineage = lineages_here.get(entry.lineage, self._own_lineage(entry, may_create))
            if self.is_from_here and lineage == entry.lineage and maybe_renamed[lineage]:
                maybe_renamed[lineage] -= 1
            elif may_create:
                if entry.lineage < 0:
                    lineage = entry.lineage  # The bot sends such a persona no feedback.
                persona = self._new_persona(entry.name, lineage, entry.reward, entry.punish)
                lineages_here[entry.lineage] = persona.lineage
                self.newcomers.listed.add(persona.id)
            else:
                unlike.append(entry.name)
        return unlike

    def lineage(self, entry: Entry) -> int:
        persona = self.choices.into or self._persona(entry.persona)
        if persona is not None:
            return persona.lineage
        if entry.persona is None:
            assert entry.lineage is not None
            return self._orphaned_lineage(entry.lineage)

        may_create = self.choices.create_for.covers(entry)
        own_lineage = self._own_lineage(entry, may_create)
        was_renamed = own_lineage in self._read_lineages
        if own_lineage is not None and (was_renamed or not may_create):
            self.kept_lineages.add(own_lineage)
            return own_lineage
        if may_create:
            return self._new_persona(entry.persona, own_lineage).lineage
        template = gettext_noop("This server has no persona named “%(name)s”. It has: %(known)s.")
        known = [persona.name for persona in self.prompt_personas]
        raise Unknown(template, name=entry.persona, known=known or "-")

    def actor(self, entry: Entry) -> MatchedActor:
        """Ask for every row's lineage first, so that a new persona has the lineage of its own rows."""
        may_create = self.choices.create_for.covers(entry) and not self.choices.skip_unknown_actors
        if entry.actor_id is not None:
            return self._member(entry, entry.actor_id, may_create)
        assert entry.actor_persona is not None
        persona = self._persona(entry.actor_persona)
        if persona is None and may_create:
            persona = self._new_persona(entry.actor_persona, None)
        if persona is None:
            template = gettext_noop("The actor is unknown: this server has no persona named “%(name)s”.")
            raise Unknown(template, name=entry.actor_persona)
        return MatchedActor(persona_id=persona.id, name=persona.name)

    def _persona(self, name: str | None) -> PromptPersona | None:
        if name is not None and name not in self.personas:
            self.personas[name] = match_name(self.prompt_personas, name)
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
    ) -> PromptPersona:
        persona = match_name(self.newcomers.personas, name)
        if persona is None:
            self._check_new_persona(name)
            if lineage is None:
                promised = {persona.lineage for persona in self.newcomers.personas}
                lineage = setup.unused_lineage(self._lineages_in_use | self._lineages_in_file | promised)
            persona = PromptPersona(-1 - len(self.newcomers.personas), name, lineage, reward, punish)
            self.newcomers.personas.append(persona)
        self.personas[name] = persona
        return persona

    def _check_new_persona(self, name: str) -> None:
        if not trim(name) or len(name) > MAX_NAME_LENGTH or len(name.splitlines()) > 1:
            raise BadValue(
                gettext_noop("A new persona needs a name of one line and at most %(limit)s characters."),
                limit=MAX_NAME_LENGTH,
            )
        if len(self.newcomers.personas) == MOST_NEW_PERSONAS:
            template = gettext_noop("An import creates at most %(limit)s personas.")
            raise BadValue(template, limit=MOST_NEW_PERSONAS)

    @cached_property
    def _lineages_in_use(self) -> set[int]:
        return setup.lineages_in_use(self.server)

    def _member(self, entry: Entry, given_id: str, may_create: bool) -> MatchedActor:
        member = self.members.get(given_id)
        if member is None:
            is_exported = entry.lineage is not None
            # An export keeps ids as text, and one real id in a hundred ends in two zeros.
            if looks_rounded(given_id) and not (is_exported and may_create):
                raise rounded_id(given_id)
            if not may_create:
                template = gettext_noop("The actor is unknown: the bot has no member with the id “%(id)s”.")
                raise Unknown(template, id=given_id)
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
                member_id = setup.stored_id(given_id)
        user_id = self.newcomers.members.setdefault(member_id, -1 - len(self.newcomers.members))
        return MatchedActor(user_id, member_id)


def _members(server: Server, ids: set[str]) -> dict[str, MatchedActor]:
    """Those of the members that exist, by the id that the file has for them."""
    found: dict[str, MatchedActor] = {}
    # Another bot's members are stored with a prefix that its own files do not have.
    for prefix in ("", EXTERNAL_PREFIX):
        for chunk in chunks([prefix + member_id for member_id in ids - found.keys()]):
            for user_id, member_id, name in named_users(server, user_disc_id__in=chunk):
                found[member_id.removeprefix(prefix)] = MatchedActor(user_id, member_id, name)
    return found
