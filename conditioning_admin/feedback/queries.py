"""Who gave a server's feedback, and how much of each prompt is theirs."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta

from django.conf import settings
from django.core.paginator import Paginator
from django.db import connections
from django.db.models import Q, QuerySet, Sum
from django.utils import timezone

from conditioning_admin.bot import refs
from conditioning_admin.bot.models import ConditioningRow, Server
from conditioning_admin.bot.personas import Lineage, prompt_personas
from conditioning_admin.bot.rows import NEWEST_FIRST, Actor, Rows, chunks, named_users, read_rows, server_rows
from conditioning_admin.bot.search import matching_search
from conditioning_admin.bot.slots import slots_of_all
from conditioning_admin.discord.names import Person, ServerNames, ids_of, people
from conditioning_admin.ledger import queries as ledger_queries
from conditioning_admin.ledger.models import HeldRow, Kind
from conditioning_admin.ledger.queries import Moves, still_open
from conditioning_admin.prompt.bot_rules import PUNISH, REWARD
from conditioning_admin.prompt.folding import fold_for_search
from conditioning_admin.prompt.pinning import PINNED_FROM, real_time
from conditioning_admin.prompt.rows import Row
from conditioning_admin.prompt.slots import PromptPersona, Slots
from conditioning_admin.rules.queries import Standing, rules_of, standings

_LAST_OF_ALL = datetime(1, 1, 2, tzinfo=UTC)
# SQLite allows 500 terms in a compound query.
_PARTS_IN_A_QUERY = 400


@dataclass(frozen=True)
class FeedPage:
    rows: list[Row]
    number: int
    has_next: bool


def first_page(server: Server, lineages: Iterable[int], size: int) -> FeedPage:
    """The newest rows that have a reason. It reads only the top of each lineage's index."""
    numbers = set(lineages)
    rows = server_rows(server).exclude(reason_text="")
    parts = [_pinned(rows.filter(persona_lineage_id__in=numbers))]
    newest = _newest_unpinned(rows)
    for number in numbers:
        parts.append(newest.filter(persona_lineage_id=number)[: size + 1])
    return _page(parts, 1, size)


def matching_rows(server_names: ServerNames, personas: list[PromptPersona], search: str) -> Rows:
    """Rows with that text or from that member. With no search, those that `first_page` begins."""
    rows = server_rows(server_names.server)
    if not search:
        lineages = [persona.lineage for persona in personas]
        return rows.filter(persona_lineage_id__in=lineages).exclude(reason_text="")
    return rows.filter(matching_search(rows, search) | given_by_name(server_names, personas, search))


def page_of(rows: Rows, number: int, size: int) -> FeedPage:
    """Any page of any rows. The database sorts them all."""
    length = number * size + 1
    undated = rows.filter(updated_at=None).order_by("-pk")
    return _page([_pinned(rows), _newest_unpinned(rows)[:length], undated[:length]], number, size)


def _pinned(rows: Rows) -> Rows:
    """Pinned rows are dated ahead of all others, so they are read apart and sorted by their real time."""
    return rows.filter(updated_at__gte=PINNED_FROM)


def _newest_unpinned(rows: Rows) -> Rows:
    return rows.filter(updated_at__lt=PINNED_FROM).order_by(*NEWEST_FIRST)


def _page(parts: list[Rows], number: int, size: int) -> FeedPage:
    """One page of the rows of all `parts` together, newest first by their real times."""
    if not connections[settings.BOT_ALIAS].features.supports_slicing_ordering_in_compound:
        parts = [ConditioningRow.objects.filter(pk__in=part.values("pk")) for part in parts]
    queries = [part.values_list("updated_at", "pk") for part in parts]
    found = []
    for first, *rest in chunks(queries, _PARTS_IN_A_QUERY):
        for time, pk in first.union(*rest, all=True):
            found.append((real_time(time) or _LAST_OF_ALL, pk))
    found.sort(reverse=True)

    page = Paginator(found, size).get_page(number)
    ids = [pk for _time, pk in page]
    rows = read_rows(ConditioningRow.objects.filter(pk__in=ids))
    rows.sort(key=lambda row: ids.index(row.id or 0))
    return FeedPage(rows, page.number, page.has_next())


def newest_arrival(lineage: Lineage) -> datetime | None:
    """When the lineage last got feedback, with a reason or without."""
    rows = lineage.rows.filter(updated_at__lt=PINNED_FROM).order_by("-updated_at")
    return rows.values_list("updated_at", flat=True).first()


PAGE_SIZE = 25
_SHORTEST_ID = 4
_REMOVING_KINDS = (Kind.PRUNE, Kind.REMOVE_ACTOR, Kind.DISCARD, Kind.APPROVE)


@dataclass(frozen=True)
class Share:
    """One actor's part in one persona's feedback, or in an orphaned lineage's."""

    persona: PromptPersona | None
    lineage: int
    rewards: int
    punishments: int
    slots: int

    @property
    def where(self) -> str:
        """Its page's part of a URL."""
        if self.persona:
            return f"personas/{self.persona.id}"
        return f"lineages/{self.lineage}"


@dataclass(frozen=True)
class Member:
    actor: Actor
    person: Person
    rewards: int
    punishments: int
    shares: list[Share]
    standing: Standing = field(default_factory=Standing)

    @property
    def slots(self) -> int:
        return sum(share.slots for share in self.shares)


@dataclass(frozen=True)
class MemberPage:
    members: list[Member]
    number: int
    has_next: bool


def actor_person(server_names: ServerNames, actor: Actor) -> Person | None:
    """The actor's name and avatar, or None if they have no row here: an id must not look up strangers."""
    rows = read_rows(server_rows(server_names.server).filter(actor.rows)[:1])
    if not rows:
        return None
    server_names.learn(rows)
    return server_names.person(rows[0].member_id, rows[0].actor_name)


def slots_held(slots: Slots) -> Counter[Actor]:
    """How many of the prompt's slots each actor appears in."""
    held: Counter[Actor] = Counter()
    for group in slots.groups:
        if group.key in slots.numbers:
            held.update(Actor.of(row) for row in group.rows)
    return held


def member_page(server_names: ServerNames, search: str, number: int) -> MemberPage:
    """Those who hold the most slots come first, then those who gave the most."""
    server = server_names.server
    personas = prompt_personas(server)
    prompts = slots_of_all(server, personas)
    held: Counter[Actor] = Counter()
    for slots in prompts:
        held += slots_held(slots)
    rows = server_rows(server)
    if search:
        rows = rows.filter(given_by_name(server_names, personas, search))
    totals = rows.values_list("user_id", "actor_persona_id").annotate(times=Sum("count"))
    by_times = totals.order_by("-times", "user_id", "actor_persona_id")
    actors = [Actor(user_id, persona_id) for user_id, persona_id, _times in by_times]
    actors.sort(key=lambda actor: -held[actor])
    page = Paginator(actors, PAGE_SIZE).get_page(number)
    return MemberPage(_members(server_names, list(page), prompts), page.number, page.has_next())


def find_member(server_names: ServerNames, actor: Actor, prompts: Sequence[Slots]) -> Member | None:
    """What their page shows, or None if this server has no trace of them: an id must not find strangers."""
    server = server_names.server
    is_known_here = (
        server_rows(server).filter(actor.rows).exists()
        or any(slots.persona and slots.persona.id == actor.persona_id for slots in prompts)
        or rules_of(server).filter(actor_ref=refs.ref_of_actor(actor)).exists()
        or held_from(server, actor).exists()
        or _moves_about(server, actor).exists()
    )
    if not is_known_here:
        return None
    found = _members(server_names, [actor], prompts)
    if not found:
        return None
    return found[0]


def held_from(server: Server, actor: Actor) -> QuerySet[HeldRow]:
    """What they sent that is waiting for a decision, the latest first."""
    held = HeldRow.objects.filter(server_ref=refs.ref_of(server), actor_ref=refs.ref_of_actor(actor) or "")
    return held.order_by("-held_at", "-pk")


def removals_of(server: Server, actor: Actor) -> Moves:
    """The moves that removed their rows, or decided on held ones. Latest first, and none that is undone."""
    moves = _moves_about(server, actor).filter(batch__change__kind__in=_REMOVING_KINDS, times__gt=0)
    return still_open(moves).order_by("-pk")


def _moves_about(server: Server, actor: Actor) -> Moves:
    return ledger_queries.search(server).filter(
        actor_ref=refs.ref_of_actor(actor) or "",
        batch__change__created_at__gt=timezone.now() - timedelta(days=settings.UNDO_DAYS),
    )


def _members(server_names: ServerNames, actors: list[Actor], prompts: Sequence[Slots]) -> list[Member]:
    """In the order of `actors`, less any whom the bot has deleted meanwhile."""
    named = people(server_names, actors)
    given = _given(server_names.server, actors)
    standing = standings(server_names.server, actors)
    held = {slots.persona: slots_held(slots) for slots in prompts if slots.persona}
    members = []
    for actor in actors:
        if actor not in named:
            continue
        shares = _shares(actor, given[actor], held)
        rewards = sum(total.rewards for total in given[actor])
        punishments = sum(total.punishments for total in given[actor])
        members.append(Member(actor, named[actor], rewards, punishments, shares, standing[actor]))
    return members


def _shares(actor: Actor, totals: list[Share], held: dict[PromptPersona, Counter[Actor]]) -> list[Share]:
    """Each lineage's total, once for every persona that reads it. Most slots first, and orphans last."""
    shares = []
    for total in totals:
        readers = [persona for persona in held if persona.lineage == total.lineage]
        for reader in readers:
            shares.append(replace(total, persona=reader, slots=held[reader][actor]))
        if not readers:
            shares.append(total)
    shares.sort(key=lambda share: (-share.slots, share.persona is None, share.lineage))
    return shares


def _among(actors: Iterable[Actor]) -> Q:
    user_ids, persona_ids = ids_of(actors)
    return Q(user_id__in=user_ids) | Q(actor_persona_id__in=persona_ids)


def _given(server: Server, actors: list[Actor]) -> dict[Actor, list[Share]]:
    """What each gave to each lineage, as if no persona read it."""
    totals = (
        server_rows(server)
        .filter(_among(actors))
        .values_list("user_id", "actor_persona_id", "persona_lineage_id")
        .annotate(
            rewards=Sum("count", filter=Q(conditioning_type=REWARD), default=0),
            punishments=Sum("count", filter=Q(conditioning_type=PUNISH), default=0),
        )
    )
    given = defaultdict(list)
    for user_id, persona_id, lineage, rewards, punishments in totals:
        given[Actor(user_id, persona_id)].append(Share(None, lineage, rewards, punishments, slots=0))
    return given


def given_by_name(server_names: ServerNames, personas: list[PromptPersona], search: str) -> Q:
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
