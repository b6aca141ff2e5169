"""Who gave a server's feedback, and how much of each prompt is theirs."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from django.db.models import Case, Q, Sum, When

from conditioning_admin.models.bot import Persona, Server
from conditioning_admin.prompt.rules import PUNISH, REWARD
from conditioning_admin.prompt.slots import Learner, Slots
from conditioning_admin.queries.filters import Actor
from conditioning_admin.queries.names import Directory, Person
from conditioning_admin.queries.nicknames import named_users
from conditioning_admin.queries.personas import learners
from conditioning_admin.queries.rows import read_rows, server_rows
from conditioning_admin.queries.slots import slots_of_all

PAGE_SIZE = 25


@dataclass(frozen=True)
class Share:
    """One actor's part in one persona's feedback, or in an orphaned lineage's."""

    learner: Learner | None
    lineage: int
    rewards: int
    punishments: int
    slots: int


@dataclass(frozen=True)
class Member:
    actor: Actor
    person: Person
    rewards: int
    punishments: int
    shares: list[Share]


@dataclass(frozen=True)
class MemberPage:
    members: list[Member]
    number: int
    has_next: bool


def actor_person(directory: Directory, actor: Actor) -> Person | None:
    """None for anyone who has no row on this server, so that an id is no way to look people up."""
    rows = read_rows(server_rows(directory.server).filter(actor.rows)[:1])
    directory.learn(rows)
    return directory.person(rows[0].member_id, rows[0].actor_name) if rows else None


def people(directory: Directory, actors: Iterable[Actor]) -> dict[Actor, Person]:
    """Pass only actors from this server's rows or records."""
    wanted = set(actors)
    personas = Persona.objects.filter(pk__in=[actor.persona_id for actor in wanted if actor.persona_id])
    members = named_users(directory.server, pk__in=[actor.user_id for actor in wanted if actor.user_id])
    directory.learn_members({member_id: nickname for _, member_id, nickname in members})
    return {Actor(pk, None): directory.person(member_id, name) for pk, member_id, name in members} | {
        Actor(None, pk): Person(name) for pk, name in personas.values_list("pk", "persona_nickname")
    }


def slots_held(slots: Slots) -> Counter[Actor]:
    in_prompt = (group for group in slots.groups if group.key in slots.numbers)
    return Counter(Actor(row.user_id, row.persona_id) for group in in_prompt for row in group.rows)


def member_page(directory: Directory, search: str, number: int) -> MemberPage:
    """Those who hold the most slots come first, then those who gave the most."""
    server = directory.server
    personas = learners(server)
    held = dict(zip(personas, map(slots_held, slots_of_all(server, personas)), strict=True))
    rows = server_rows(server).filter(_named(directory, personas, search)) if search else server_rows(server)
    ranked = (
        rows.values("user_id", "actor_persona_id")
        .annotate(times=Sum("count"))
        .order_by(_slot_count(sum(held.values(), Counter())).desc(), "-times", "user_id", "actor_persona_id")
        .values_list("user_id", "actor_persona_id")
    )
    found = [Actor(*ids) for ids in ranked[(number - 1) * PAGE_SIZE : number * PAGE_SIZE + 1]]
    actors = found[:PAGE_SIZE]
    given, named = _given(server, actors), people(directory, actors)

    members = []
    for actor in filter(named.__contains__, actors):
        shares = [
            Share(reader, lineage, *counts, held[reader][actor] if reader else 0)
            for lineage, counts in given[actor].items()
            for reader in _readers(personas, lineage)
        ]
        shares.sort(key=lambda share: (-share.slots, share.learner is None, share.lineage))
        rewards, punishments = (sum(counts[side] for counts in given[actor].values()) for side in (0, 1))
        members.append(Member(actor, named[actor], rewards, punishments, shares))
    return MemberPage(members, number, len(found) > PAGE_SIZE)


def _readers(personas: list[Learner], lineage: int) -> Sequence[Learner | None]:
    if readers := [one for one in personas if one.lineage == lineage]:
        return readers
    return [None]


def _among(actors: Iterable[Actor]) -> Q:
    listed = list(actors)
    return Q(user_id__in=[actor.user_id for actor in listed if actor.user_id]) | Q(
        actor_persona_id__in=[actor.persona_id for actor in listed if actor.persona_id]
    )


def _slot_count(held: Counter[Actor]) -> Case:
    holders = defaultdict(list)
    for actor, count in held.items():
        holders[count].append(actor)
    return Case(*(When(_among(actors), then=count) for count, actors in holders.items()), default=0)


def _given(server: Server, actors: list[Actor]) -> dict[Actor, dict[int, tuple[int, int]]]:
    """Rewards and punishments, by lineage."""
    sums = {kind: Sum("count", filter=Q(conditioning_type=kind), default=0) for kind in (REWARD, PUNISH)}
    found = (
        server_rows(server)
        .filter(_among(actors))
        .values_list("user_id", "actor_persona_id", "persona_lineage_id")
    )
    given: dict[Actor, dict[int, tuple[int, int]]] = defaultdict(dict)
    for user_id, persona_id, lineage, rewards, punishments in found.annotate(**sums):
        given[Actor(user_id, persona_id)][lineage] = rewards, punishments
    return given


def _named(directory: Directory, personas: list[Learner], search: str) -> Q:
    """By id, or by the name that the page would show. A nickname that is hidden here finds nobody."""
    wanted = search.casefold()
    found = named_users(directory.server, pk__in=server_rows(directory.server).values("user_id"))
    names = directory.known_names({member_id: nickname for _, member_id, nickname in found})
    users = [
        pk
        for pk, member_id, _ in found
        if member_id == search or wanted in names.get(member_id, "").casefold()
    ]
    return Q(user_id__in=users) | Q(
        actor_persona_id__in=[one.id for one in personas if wanted in one.name.casefold()]
    )
