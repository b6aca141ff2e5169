"""The server, personas and members that a standalone import creates.

A dry run writes nothing, so its plan gives each of them a negative id. `admit` creates them, and puts their
real ids in the plan.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property

from django.conf import settings
from django.db import transaction

from conditioning_admin.bot.models_bot import BotUser, Server
from conditioning_admin.bot.rows import chunks
from conditioning_admin.ledger.changes_log import require_writable
from conditioning_admin.ledger.changes_plans import Plan
from conditioning_admin.ledger.moves import Move
from conditioning_admin.permissions.authors import Author
from conditioning_admin.permissions.levels import Level
from conditioning_admin.playground.models import SentName
from conditioning_admin.prompt.bot_rules import KINDS
from conditioning_admin.prompt.slots import Learner
from conditioning_admin.servers.services import set_switch
from conditioning_admin.servers.setup import ensure_persona, ensure_server

_UNSAVED_SERVER = -1


@dataclass
class Newcomers:
    personas: list[Learner] = field(default_factory=list)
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
