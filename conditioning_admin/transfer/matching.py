"""Finds the personas and members that a file names, and lists those that an import would have to create."""

import zlib
from collections import Counter, defaultdict
from collections.abc import Container, Iterable
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

from django.conf import settings
from django.db import transaction

from conditioning_admin.bot.models import BotUser, Persona, SentName, Server
from conditioning_admin.bot.personas import match_name, prompt_personas
from conditioning_admin.bot.rows import chunks, named_users, server_rows, stored_name
from conditioning_admin.ledger.book import Plan
from conditioning_admin.ledger.log import require_writable
from conditioning_admin.ledger.moves import Move
from conditioning_admin.permissions.authors import Author
from conditioning_admin.permissions.models import Level
from conditioning_admin.prompt.bot_rules import KINDS
from conditioning_admin.prompt.rows import EXTERNAL_PREFIX, LOCAL_PREFIX, UNDATED
from conditioning_admin.prompt.slots import PromptPersona
from conditioning_admin.prompt.text import gettext_noop, is_storable, trim
from conditioning_admin.servers.services import set_switch
from conditioning_admin.servers.setup import (
    ensure_persona,
    ensure_server,
    lineages_in_use,
    stored_id,
    unused_lineage,
)
from conditioning_admin.transfer import exporting
from conditioning_admin.transfer.formats.contents import Contents
from conditioning_admin.transfer.formats.entries import (
    MAX_NAME_LENGTH,
    BadValue,
    Entry,
    Message,
    PersonaEntry,
    Problem,
)
from conditioning_admin.transfer.formats.fields import looks_rounded, rounded_id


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


_UNSAVED_SERVER = -1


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
        needed = Newcomers()
        for persona in self.personas:
            if persona.lineage in lineages or persona.id in persona_ids:
                needed.personas.append(persona)
        for member_id, user_id in self.members.items():
            if member_id in member_ids:
                needed.members[member_id] = user_id
        for member_id, name in self.names.items():
            if member_id in member_ids:
                needed.names[member_id] = name
        return needed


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
            ensure_server(server.server_disc_id, None, author)
            server = Server.objects.get(server_disc_id=server.server_disc_id)
        persona_ids: dict[int | None, int] = {}
        for persona in newcomers.personas:
            created, _is_new = ensure_persona(server, persona.name, persona.lineage, author)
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
    user_ids: dict[str, int] = {}
    for member_ids in chunks(newcomers.members.keys() | newcomers.names.keys()):
        user_ids.update(BotUser.objects.filter(user_disc_id__in=member_ids).values_list("user_disc_id", "pk"))
    names = []
    for member_id, name in newcomers.names.items():
        if member_id in user_ids:
            names.append(SentName(server=server, user_id=user_ids[member_id], name=name))
    SentName.objects.bulk_create(names, ignore_conflicts=True)
    return user_ids


def tell_local_members_apart(contents: Contents) -> None:
    """Gives another installation's `local:1` the id `local:1@MARK`, and gives ours back their own ids."""
    our_marks = exporting.of_local_members()
    own_ids = {f"{member_id}@{mark}": member_id for member_id, mark in our_marks.items()}
    recognised = _recognised_without_marks(contents, our_marks.keys())
    for number, entry in contents.entries.items():
        member_id = entry.actor_id or ""
        if exporting.is_local(member_id):
            if entry.origin:
                member_id += f"@{entry.origin}"
            elif contents.server_ids and member_id not in recognised:
                member_id += f"@{exporting.mark(sorted(contents.server_ids), entry.actor_name)}"
        if member_id.startswith(LOCAL_PREFIX):
            contents.entries[number] = entry._replace(actor_id=own_ids.get(member_id, member_id))


def _recognised_without_marks(contents: Contents, our_ids: Container[str]) -> set[str]:
    """Releases 1.0.0 and 1.1.0 wrote no marks. These are our members who fit such a file."""
    given = defaultdict(list)
    for entry in contents.entries.values():
        if entry.actor_id and entry.actor_id in our_ids and not entry.origin:
            given[entry.actor_id].append(entry)
    if not given:
        return set()
    recognised = set()
    for source in _sources_here(contents):
        for user in BotUser.objects.filter(user_disc_id__in=given).annotate(name=stored_name(source.pk)):
            stored_times = set(server_rows(source).filter(user=user).values_list("created_at", flat=True))
            here_since = max(user.created_at or UNDATED, source.created_at or UNDATED)
            for entry in given[user.user_disc_id]:
                was_here_then = entry.updated_at is not None and entry.updated_at >= here_since
                if entry.created_at in stored_times or (
                    was_here_then and entry.actor_name in (None, user.name)
                ):
                    recognised.add(user.user_disc_id)
    return recognised


def refuse_unknown_gestures(contents: Contents) -> None:
    """One such row makes the bot's own panel fail, unless it is the bot's own."""
    unknown = {}
    for number, entry in contents.entries.items():
        if exporting.is_unknown_to_the_bot(entry.action):
            unknown[number] = entry
    if not unknown:
        return
    database = exporting.bot_database_mark()
    # Older files have no marks, so there only the bot's own rows can vouch for a gesture.
    in_use: set[str] = set()
    for source in _sources_here(contents):
        in_use.update(server_rows(source).values_list("action_key", flat=True).distinct())
    for number, entry in unknown.items():
        own_marks = [exporting.mark(database, server_id, entry.action) for server_id in contents.server_ids]
        if entry.origin not in own_marks and entry.action not in in_use:
            template = gettext_noop(
                "The bot does not know the gesture “%(value)s”, which would break its /conditioning panel. "
                "Remove the row, or use one of: %(known)s."
            )
            message = Message(template, {"value": entry.action, "known": list(settings.RULES.actions)})
            contents.problems.append(Problem(number, "action", message))


def _sources_here(contents: Contents) -> list[Server]:
    sources: list[Server] = []
    for server_ids in chunks(filter(is_storable, contents.server_ids)):
        sources += Server.objects.filter(server_disc_id__in=server_ids)
    return sources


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
        into: PromptPersona | None,
        create_for: CreateFor = CreateFor.NO_ROWS,
    ) -> None:
        self.server = server
        self.into = into
        self.create_for = create_for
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
        self._named_lineages = set()
        persona_names = {entry.persona for entry in entries}
        for name in persona_names:
            if persona := self._persona(name):
                self._named_lineages.add(persona.lineage)
        self._read_lineages = {persona.lineage for persona in self.prompt_personas}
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
            may_create = self.create_for.covers(entry)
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
        persona = self.into or self._persona(entry.persona)
        if persona is not None:
            return persona.lineage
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
            known=[persona.name for persona in self.prompt_personas] or "-",
        )

    def actor(self, entry: Entry, *, may_create: bool = False) -> MatchedActor:
        """Ask for every row's lineage first, so that a new persona has the lineage of its own rows."""
        may_create = may_create and self.create_for.covers(entry)
        if entry.actor_id is not None:
            return self._member(entry, entry.actor_id, may_create)
        assert entry.actor_persona is not None
        persona = self._persona(entry.actor_persona)
        if persona is None and may_create:
            persona = self._new_persona(entry.actor_persona, None)
        if persona is None:
            raise UnknownActor(
                gettext_noop("The actor is unknown: this server has no persona named “%(name)s”."),
                name=entry.actor_persona,
            )
        return MatchedActor(user_id=None, persona_id=persona.id, member_id=None, name=persona.name)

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
            _check_new_name(name)
            if len(self.newcomers.personas) == MOST_NEW_PERSONAS:
                raise BadValue(
                    gettext_noop("An import creates at most %(limit)s personas."), limit=MOST_NEW_PERSONAS
                )
            if lineage is None:
                lineage = self._unused_lineage()
            persona = PromptPersona(-1 - len(self.newcomers.personas), name, lineage, reward, punish)
            self.newcomers.personas.append(persona)
        self.personas[name] = persona
        return persona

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
