"""Everything on a server that deserves a look."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations, zip_longest

from conditioning_admin.findings.finding import Concern, Finding, Memory
from conditioning_admin.findings.orders import Trick, tricks_in
from conditioning_admin.findings.similar import clusters
from conditioning_admin.prompt.rows import Group
from conditioning_admin.prompt.rules import KINDS
from conditioning_admin.prompt.slots import Learner

OFTEN = 5
"""Repeats that make a group a favourite."""
FAVOURITES_PER_SECTION = 3
_PLAIN_NAME = 20
LOOP_GESTURES = 2
"""Each way. One returned hug is only good manners."""


def findings_in(memories: Sequence[Memory]) -> list[Finding]:
    found = list(_loops(memories))
    for memory in memories:
        found += [*_tricks(memory), *_hogging(memory), *_similar(memory), *_pushed_out(memory)]
    return sorted(found, key=lambda finding: finding.priority)


def tricks_of(reason: str, food: str | None) -> tuple[Trick, ...]:
    # The food sits between backticks in the prompt too.
    return tuple(dict.fromkeys(tricks_in(reason) + tricks_in(food or "")))


def _finding(concern: Concern, memory: Memory, groups: Sequence[Group]) -> Finding:
    return Finding(concern, tuple(groups), any(map(memory.is_in_prompt, groups)))


def _tricks(memory: Memory) -> Iterator[Finding]:
    for group in (*memory.nearby, *memory.older):
        tricks = tricks_of(group.first.reason, group.first.food)
        names = tuple(filter(_is_a_trick, memory.names.get(group.key, ())))
        if tricks or names:
            yield Finding(Concern.TRICK, (group,), memory.is_in_prompt(group), tricks, names=names)


def _is_a_trick(name: str) -> bool:
    # Names are often decorated, and there can be thousands: most are too plain to need the checks.
    could_be = len(name) > _PLAIN_NAME or not set(name).isdisjoint("`]:<")
    return could_be and bool(set(tricks_in(name)) - {Trick.HIDDEN})


def _similar(memory: Memory) -> Iterator[Finding]:
    for cluster in clusters(memory.nearby):
        by_kind = [[group for group in cluster if group.first.kind == kind] for kind in KINDS]
        if all(by_kind):
            # Alternating, so that both sides show before a long list is folded.
            sides = [group for pair in zip_longest(*by_kind) for group in pair if group]
            yield _finding(Concern.CONTRADICTION, memory, sides)
        for groups in by_kind:
            yield from (_finding(Concern.DUPLICATES, memory, alike) for alike in clusters(groups))


def _hogging(memory: Memory) -> Iterator[Finding]:
    half = max(memory.readers[0].rules.slots / 2, 1)
    for kind in KINDS:
        held: dict[tuple[int | None, int | None], list[Group]] = {}
        for group in memory.section(kind):
            if group.row_count == 1:
                held.setdefault((group.first.user_id, group.first.persona_id), []).append(group)
        yield from (_finding(Concern.HOGGING, memory, own) for own in held.values() if len(own) > half)


def _pushed_out(memory: Memory) -> Iterator[Finding]:
    for kind in KINDS:
        if not any(group.times == 1 for group in memory.section(kind)):
            continue
        favourites = [
            group
            for group in (*memory.nearby, *memory.older)
            if group.first.kind == kind
            and group.times >= OFTEN
            and not memory.is_in_prompt(group)
            and not tricks_of(group.first.reason, group.first.food)
        ]
        favourites.sort(key=lambda group: -group.times)
        for group in favourites[:FAVOURITES_PER_SECTION]:
            yield _finding(Concern.PUSHED_OUT, memory, [group])


def _loops(memories: Iterable[Memory]) -> Iterator[Finding]:
    personas = [(learner, memory) for memory in memories for learner in memory.learners]
    for (one, ones), (other, others) in combinations(personas, 2):
        received, given = _gestures_by(other, ones), _gestures_by(one, others)
        if min(sum(received.values()), sum(given.values())) >= LOOP_GESTURES:
            in_prompt = any(map(ones.is_in_prompt, received)) or any(map(others.is_in_prompt, given))
            yield Finding(Concern.LOOP, tuple(received | given), in_prompt, personas=(one, other))


def _gestures_by(actor: Learner, memory: Memory) -> dict[Group, int]:
    return {group: row.times for group in memory.nearby for row in group.rows if row.persona_id == actor.id}
