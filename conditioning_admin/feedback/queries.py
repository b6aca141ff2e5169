"""A server's newest rows, who gave them, and how much of each prompt is theirs."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any

from django.conf import settings
from django.core.paginator import Page, Paginator
from django.db.models import Q, QuerySet, Sum
from django.utils import timezone

from conditioning_admin.bot import refs
from conditioning_admin.bot.models import ConditioningRow, Server
from conditioning_admin.bot.personas import Lineage, prompt_personas
from conditioning_admin.bot.rows import (
    NEWEST_FIRST,
    Actor,
    Rows,
    named_users,
    read_by_id,
    read_rows,
    server_rows,
)
from conditioning_admin.bot.search import matching_search
from conditioning_admin.bot.slots import slots_of_all
from conditioning_admin.discord.names import Person, ServerNames, ids_of, people
from conditioning_admin.ledger import queries as ledger_queries
from conditioning_admin.ledger.models import HeldRow, Kind
from conditioning_admin.ledger.moves import HELD, OWN_BIN
from conditioning_admin.ledger.queries import Moves, still_open
from conditioning_admin.prompt.bot_rules import PUNISH, REWARD
from conditioning_admin.prompt.folding import fold_for_search
from conditioning_admin.prompt.pinning import CHOSEN_FROM, real_time
from conditioning_admin.prompt.rows import Row, rows_of
from conditioning_admin.prompt.slots import PromptPersona, Slots
from conditioning_admin.rules.newcomers import older_rows
from conditioning_admin.rules.queries import Standing, known_here, rules_of, standings

MEMBERS_ON_A_PAGE = 25
MATCHES_ON_A_PAGE = 10
_SHORTEST_ID = 4
_REMOVING_KINDS = (Kind.PRUNE, Kind.REMOVE_ACTOR, Kind.DISCARD, Kind.APPROVE, Kind.GO_BACK)
# Pinned and chosen rows are dated ahead of all others, so they are read apart and sorted by their real time.
_IS_AHEAD = Q(updated_at__gte=CHOSEN_FROM)
_LAST_OF_ALL = datetime(1, 1, 2, tzinfo=UTC)


def search_page(
    server_names: ServerNames, personas: list[PromptPersona], search: str, number: int
) -> Page[Row]:
    """The newest rows with that text or from that member."""
    rows = server_rows(server_names.server)
    matches = matching_search(rows, search) | _given_by_name(server_names, personas, search)
    return page_of(rows.filter(matches), number, MATCHES_ON_A_PAGE)


def page_of(rows: Rows, number: int, size: int) -> Page[Row]:
    """Any page of any rows, newest first by their real times."""
    length = number * size + 1
    unpinned = rows.filter(updated_at__lt=CHOSEN_FROM).order_by(*NEWEST_FIRST)
    parts = [
        rows.filter(_IS_AHEAD),
        unpinned[:length],
        rows.filter(updated_at=None).order_by("-pk")[:length],
    ]
    found = []
    for part in parts:
        found += [(real_time(time) or _LAST_OF_ALL, pk) for time, pk in part.values_list("updated_at", "pk")]
    found.sort(reverse=True)

    page: Page[Any] = Paginator(found, size).get_page(number)
    by_id = read_by_id(ConditioningRow.objects.all(), [pk for _time, pk in page])
    return Page([by_id[pk] for _time, pk in page if pk in by_id], page.number, page.paginator)


def newest_arrival(lineage: Lineage) -> datetime | None:
    """When the lineage last got feedback, with a reason or without."""
    rows = lineage.rows.filter(updated_at__lt=CHOSEN_FROM).order_by("-updated_at")
    return rows.values_list("updated_at", flat=True).first()


@dataclass(frozen=True)
class Share:
    """One actor's part in one persona's feedback, or in an orphaned lineage's."""

    lineage: Lineage
    rewards: int
    punishments: int
    slots: int


@dataclass
class Member:
    actor: Actor
    person: Person
    standing: Standing
    is_new: bool = False
    rewards: int = 0
    punishments: int = 0
    shares: list[Share] = field(default_factory=list)
    """Most slots first, and orphans last."""

    @property
    def slots(self) -> int:
        return sum(share.slots for share in self.shares)


def actor_person(server_names: ServerNames, actor: Actor) -> Person | None:
    """The actor's name and avatar, or None if they have no row here: an id must not look up strangers."""
    rows = read_rows(server_rows(server_names.server).filter(actor.rows)[:1])
    if not rows:
        return None
    server_names.learn(rows)
    return server_names.person(rows[0].member_id, rows[0].actor_name)


def slots_held(*prompts: Slots) -> Counter[Actor]:
    """How many of these prompts' slots each actor appears in."""
    return Counter(Actor.of(row) for slots in prompts for row in rows_of(slots.sent))


def member_page(server_names: ServerNames, search: str, number: int) -> Page[Member]:
    """Those who hold the most slots come first, then those who gave the most."""
    server = server_names.server
    personas = prompt_personas(server)
    prompts = slots_of_all(server, personas)
    held = slots_held(*prompts)
    rows = server_rows(server)
    if search:
        rows = rows.filter(_given_by_name(server_names, personas, search))
    totals = rows.values_list("user_id", "actor_persona_id").annotate(times=Sum("count"))
    by_times = totals.order_by("-times", "user_id", "actor_persona_id")
    actors = [Actor(user_id, persona_id) for user_id, persona_id, _times in by_times]
    actors.sort(key=lambda actor: -held[actor])
    page: Page[Any] = Paginator(actors, MEMBERS_ON_A_PAGE).get_page(number)
    return Page(_members(server_names, list(page), prompts), page.number, page.paginator)


def find_member(server_names: ServerNames, actor: Actor, prompts: Sequence[Slots]) -> Member | None:
    """What their page shows, or None if this server has no trace of them: an id must not find strangers."""
    server = server_names.server
    has_a_rule = rules_of(server).filter(actor_ref=refs.ref_of_actor(actor)).exists()
    found = _members(server_names, [actor], prompts) if has_a_rule or known_here(server, [actor]) else []
    return found[0] if found else None


def held_from(server: Server, actor: Actor) -> QuerySet[HeldRow]:
    """What they sent that is waiting for a decision, the latest first."""
    held = HeldRow.objects.filter(server_ref=refs.ref_of(server), actor_ref=refs.ref_of_actor(actor) or "")
    return held.order_by("-held_at", "-pk")


def removals_of(server: Server, actor: Actor) -> Moves:
    """The moves that removed their rows, or decided on held ones. Latest first, and none that is undone."""
    moves = ledger_queries.search(server).filter(
        actor_ref=refs.ref_of_actor(actor) or "",
        batch__change__created_at__gt=timezone.now() - timedelta(days=settings.UNDO_DAYS),
        batch__change__kind__in=_REMOVING_KINDS,
        times__gt=0,
    )
    return still_open(moves.filter(Q(target=OWN_BIN) | Q(source=HELD))).order_by("-pk")


def _members(server_names: ServerNames, actors: list[Actor], prompts: Sequence[Slots]) -> list[Member]:
    """In the order of `actors`, less any whom the bot has deleted meanwhile."""
    server = server_names.server
    named = people(server_names, actors)
    standing = standings(server, actors)
    members = {actor: Member(actor, named[actor], standing[actor]) for actor in actors if actor in named}
    held = {slots.persona: slots_held(slots) for slots in prompts if slots.persona}
    rows = server_rows(server).filter(_among(members))
    totals = rows.values_list("user_id", "actor_persona_id", "persona_lineage_id").annotate(
        rewards=Sum("count", filter=Q(conditioning_type=REWARD), default=0),
        punishments=Sum("count", filter=Q(conditioning_type=PUNISH), default=0),
    )
    established = set(older_rows(server).filter(_among(members)).values_list("user_id", flat=True).distinct())
    for user_id, persona_id, number, rewards, punishments in totals:
        member = members[Actor(user_id, persona_id)]
        member.is_new = bool(user_id) and user_id not in established and not member.standing.is_trusted
        member.rewards += rewards
        member.punishments += punishments
        # A lineage's total is listed once for every persona that reads it.
        readers = [persona for persona in held if persona.lineage == number]
        for reader in readers:
            slots = held[reader][member.actor]
            member.shares.append(Share(Lineage.of(server, reader), rewards, punishments, slots))
        if not readers:
            member.shares.append(Share(Lineage(server, number), rewards, punishments, slots=0))
    for member in members.values():
        member.shares.sort(key=lambda one: (-one.slots, one.lineage.persona is None, one.lineage.number))
    return list(members.values())


def _among(actors: Iterable[Actor]) -> Q:
    user_ids, persona_ids = ids_of(actors)
    return Q(user_id__in=user_ids) | Q(actor_persona_id__in=persona_ids)


def _given_by_name(server_names: ServerNames, personas: list[PromptPersona], search: str) -> Q:
    """Rows from whoever has that id, or a name that a page would show. A hidden nickname finds nobody."""
    wanted = fold_for_search(search)
    if not wanted:
        return _among([])
    # Pages show the end of the id of someone with no name, as in "@…12345".
    end_of_id = search.lstrip("@….")
    users = named_users(server_names.server, pk__in=server_rows(server_names.server).values("user_id"))
    nicknames = {member_id: nickname for _pk, member_id, nickname in users}
    names = server_names.known_names(nicknames)
    actors = []
    for pk, member_id, _nickname in users:
        name = names[member_id]
        if name == member_id and member_id.isdigit():
            # An id stands in for an unknown name, and nearly any short number is somewhere in one.
            name = ""
        matches_end_of_id = len(end_of_id) >= _SHORTEST_ID and member_id.endswith(end_of_id)
        if member_id == search or matches_end_of_id or wanted in fold_for_search(name):
            actors.append(Actor(pk, None))
    for persona in personas:
        if wanted in fold_for_search(persona.name):
            actors.append(Actor(None, persona.id))
    return _among(actors)
