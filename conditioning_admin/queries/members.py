"""Who gave a server's feedback."""

from collections import Counter
from dataclasses import dataclass

from conditioning_admin.prompt.slots import Learner, Slots
from conditioning_admin.queries.filters import Actor
from conditioning_admin.queries.names import Directory, Person
from conditioning_admin.queries.rows import read_rows, server_rows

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


def actor_person(directory: Directory, actor: Actor) -> Person | None:
    """None for anyone who has no row on this server, so that an id is no way to look people up."""
    rows = read_rows(server_rows(directory.server).filter(actor.rows)[:1])
    directory.learn(rows)
    return directory.person(rows[0].member_id, rows[0].actor_name) if rows else None


def slots_held(slots: Slots) -> Counter[Actor]:
    return Counter(
        Actor(row.user_id, row.persona_id)
        for group in slots.groups
        if group.key in slots.numbers
        for row in group.rows
    )
