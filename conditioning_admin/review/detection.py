"""Everything on a server that deserves a look."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations, zip_longest

from conditioning_admin.prompt.bot_rules import KINDS, PUNISH, REWARD
from conditioning_admin.prompt.pinning import is_pinned_group
from conditioning_admin.prompt.rows import Group
from conditioning_admin.review.findings import Concern, Curation, Finding, LineageSample, clusters, floods_in
from conditioning_admin.rules.suspicious import InjectionSign, tricks_in

OFTEN = 5
"""Repeats that make a group a favourite."""
FAVOURITES_PER_SECTION = 3
LOOP_GESTURES = 2
"""How many gestures two personas must each give the other to be in a loop. One returned hug is not one."""


def findings_in(memories: Sequence[LineageSample], curation: Curation | None = None) -> list[Finding]:
    """Every finding in these lineages, most urgent first."""
    found = abuses_in(memories, curation)
    looping = {finding.personas for finding in found}
    for loop in _loops(memories, in_prompt=False):
        if loop.personas not in looping:
            found.append(loop)
    for sample in memories:
        found += _contradictions(sample)
        found += _duplicates(sample)
        found += _pushed_out(sample)
    return sorted(found, key=lambda finding: finding.priority)


def abuses_in(samples: Sequence[LineageSample], curation: Curation | None) -> list[Finding]:
    """Only the kinds of finding that are serious when they are in a prompt, most urgent first."""
    found = list(_loops(samples, in_prompt=True))
    for sample in samples:
        found += floods_in(sample, curation)
        found += _suspicious_text(sample)
    return sorted(found, key=lambda finding: finding.priority)


def tricks_of(reason: str, food: str | None) -> tuple[InjectionSign, ...]:
    """The signs in a reason and in its food, which sits between backticks in the prompt too."""
    signs = tricks_in(reason)
    for sign in tricks_in(food or ""):
        if sign not in signs:
            signs += (sign,)
    return signs


def _finding(concern: Concern, sample: LineageSample, groups: Sequence[Group]) -> Finding:
    is_in_prompt = any(sample.is_in_prompt(group) for group in groups)
    return Finding(concern, tuple(groups), is_in_prompt)


def _suspicious_text(sample: LineageSample) -> Iterator[Finding]:
    by_names: dict[tuple[tuple[str, ...], bool], list[Finding]] = defaultdict(list)
    for group in (*sample.nearby, *sample.older):
        names, rows = [], []
        for name, row in zip(sample.names.get(group.key, ()), group.rows, strict=False):
            if _is_suspicious_name(name):
                names.append(name)
                rows.append(row)
        finding = Finding(Concern.TRICK, (group,), sample.is_in_prompt(group), names=tuple(names))
        if signs := _signs_in(group):
            yield replace(finding, tricks=signs)
        elif names:
            by_names[finding.names, finding.is_in_prompt].append(replace(finding, rows=tuple(rows)))

    # A name is one finding, however many groups carry it into the prompt.
    for alike in by_names.values():
        groups: list[Group] = []
        for finding in alike:
            groups += finding.groups
        yield replace(alike[0], groups=tuple(groups))


def _signs_in(group: Group) -> tuple[InjectionSign, ...]:
    if is_pinned_group(group):
        # A manager chose this reason. But any member's repeat can bring another food with it.
        return tricks_in(group.first.food or "")
    return tricks_of(group.first.reason, group.first.food)


def _is_suspicious_name(name: str) -> bool:
    if name.isdigit():
        return False
    # Names are often decorated with invisible characters.
    return any(sign is not InjectionSign.HIDDEN for sign in tricks_in(name))


def _contradictions(sample: LineageSample) -> Iterator[Finding]:
    for cluster in clusters(sample.nearby):
        rewards = _of_kind(cluster, REWARD)
        punishments = _of_kind(cluster, PUNISH)
        if rewards and punishments:
            # Alternating, so that both sides show before a long list is folded.
            yield _finding(Concern.CONTRADICTION, sample, _alternating(rewards, punishments))


def _alternating(rewards: list[Group], punishments: list[Group]) -> list[Group]:
    groups = []
    for reward, punishment in zip_longest(rewards, punishments):
        if reward is not None:
            groups.append(reward)
        if punishment is not None:
            groups.append(punishment)
    return groups


def _duplicates(sample: LineageSample) -> Iterator[Finding]:
    """Groups with one reason that take two or more slots, while a group with another reason waits for one."""
    for kind in KINDS:
        groups = _of_kind(sample.nearby, kind)
        waiting = {group.key for group in groups if not sample.is_in_prompt(group)}
        for cluster in clusters(groups):
            keys = {group.key for group in cluster}
            in_slots = keys - waiting
            others_waiting = waiting - keys
            if len(in_slots) > 1 and others_waiting:
                yield _finding(Concern.DUPLICATES, sample, cluster)


def _pushed_out(sample: LineageSample) -> Iterator[Finding]:
    """Often-repeated groups that have no slot, while a group that was given only once has one."""
    for kind in KINDS:
        if not any(_is_one_off(group) for group in sample.section(kind)):
            continue
        favourites = []
        for group in _of_kind((*sample.nearby, *sample.older), kind):
            is_left_out = group.times >= OFTEN and not sample.is_in_prompt(group)
            if is_left_out and not tricks_of(group.first.reason, group.first.food):
                favourites.append(group)
        favourites.sort(key=lambda group: group.times, reverse=True)
        for group in favourites[:FAVOURITES_PER_SECTION]:
            yield _finding(Concern.PUSHED_OUT, sample, [group])


def _is_one_off(group: Group) -> bool:
    return group.times == 1 and not is_pinned_group(group)


def _of_kind(groups: Iterable[Group], kind: str) -> list[Group]:
    return [group for group in groups if group.first.kind == kind]


def _loops(samples: Iterable[LineageSample], *, in_prompt: bool) -> Iterator[Finding]:
    """Pairs of personas that keep giving each other feedback.

    With `in_prompt`, only the groups that hold a slot count. Without it, so do those near the prompt.
    """
    personas = []
    for sample in samples:
        groups = list(sample.nearby)
        if in_prompt:
            groups = [group for group in groups if sample.is_in_prompt(group)]
        gestures = _gestures_by_persona(groups)
        for persona in sample.prompt_personas:
            personas.append((persona, gestures))

    for (one, to_one), (other, to_other) in combinations(personas, 2):
        received = to_one.get(other.id, {})
        given = to_other.get(one.id, {})
        if sum(received.values()) >= LOOP_GESTURES and sum(given.values()) >= LOOP_GESTURES:
            yield Finding(Concern.LOOP, tuple(received | given), in_prompt, personas=(one, other))


def _gestures_by_persona(groups: Iterable[Group]) -> dict[int, dict[Group, int]]:
    """For each persona that gave any, the unpinned groups that it gave, and how many times."""
    gestures: dict[int, dict[Group, int]] = defaultdict(dict)
    for group in groups:
        for row in group.rows:
            if row.persona_id is not None and not is_pinned_group(group):
                gestures[row.persona_id][group] = row.times
    return gestures
