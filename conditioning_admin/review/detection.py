"""Looks through samples of lineages for floods, suspicious text, loops and untidy reasons."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import chain, combinations, zip_longest

from conditioning_admin.alerts.models import BURST_LENGTH
from conditioning_admin.bot.rows import Actor
from conditioning_admin.prompt.bot_rules import KINDS, PUNISH, REWARD
from conditioning_admin.prompt.pinning import is_pinned_group
from conditioning_admin.prompt.rows import Group, Row, last_given, rows_of
from conditioning_admin.prompt.slots import of_kind
from conditioning_admin.review.findings import Concern, Curation, Finding, LineageSample, clusters, comparable
from conditioning_admin.rules.suspicious import InjectionSign, tricks_in, tricks_of

OFTEN = 5
"""Repeats that make a group a favourite."""
FAVOURITES_PER_SECTION = 3
LOOP_GESTURES = 2
"""How many gestures two personas must each give the other to be in a loop. One returned hug is not one."""
BURST_IS_NEWS_FOR = timedelta(days=7)
ROWS_JUDGED = 10
"""How many of a group's newest rows are compared with what the managers have done."""
_FEWEST_GROUPS = 3


def findings_in(samples: Collection[LineageSample], curation: Curation) -> list[Finding]:
    """Every finding in these lineages, most urgent first."""
    found = abuses_in(samples, curation)
    looping = {finding.personas for finding in found}
    found += [loop for loop in _loops(samples, in_prompt=False) if loop.personas not in looping]
    for sample in samples:
        found += _contradictions(sample)
        found += _duplicates(sample)
        found += _pushed_out(sample)
    return sorted(found, key=lambda finding: finding.priority)


def abuses_in(samples: Collection[LineageSample], curation: Curation) -> list[Finding]:
    """Only the kinds of finding that are serious when they are in a prompt, most urgent first."""
    found = list(_loops(samples, in_prompt=True))
    for sample in samples:
        found += _floods(sample, curation)
        found += _suspicious_text(sample)
    return sorted(found, key=lambda finding: finding.priority)


def _floods(sample: LineageSample, curation: Curation) -> Iterator[Finding]:
    unpinned: list[Group] = []
    for kind in KINDS:
        unpinned += _unpinned(sample, kind)
        if finding := _one_voice(sample, kind) or burst_in(sample, kind, curation):
            yield finding
    yield from _returned_members(unpinned, curation)
    yield from _reposted_reasons(unpinned, curation)


def _unpinned(sample: LineageSample, kind: str) -> list[Group]:
    """A pinned group is there on purpose, so it is part of no flood."""
    return [group for group in sample.section(kind) if not is_pinned_group(group)]


def _most_of(sample: LineageSample, kind: str) -> int:
    """How many groups make a flood: more than half of the slots that pins leave free."""
    pins = sum(map(is_pinned_group, sample.section(kind)))
    majority = (sample.slots - pins) // 2 + 1
    # Where pins leave few slots, a majority of them is too little to call a flood.
    fewest = min(_FEWEST_GROUPS, sample.slots)
    return max(majority, fewest, 2)


def _one_voice(sample: LineageSample, kind: str) -> Finding | None:
    by_actor: dict[Actor, list[Group]] = defaultdict(list)
    for group in _unpinned(sample, kind):
        if group.row_count == 1:
            by_actor[Actor.of(group.first)].append(group)
    for own in by_actor.values():
        if len(own) >= _most_of(sample, kind):
            return Finding(Concern.HOGGING, tuple(own), is_in_prompt=True)
    return None


def burst_in(sample: LineageSample, kind: str, curation: Curation) -> Finding | None:
    """The groups that took most of a full section within `BURST_LENGTH`, whoever gave them."""
    if len(sample.section(kind)) < sample.slots:
        return None
    since = curation.now - BURST_IS_NEWS_FOR
    arrivals = [group for group in _unpinned(sample, kind) if _arrived_after(group.first, since, curation)]
    largest: list[Group] = []
    for last in arrivals:
        end = last_given(last.first)
        together = [group for group in arrivals if end - BURST_LENGTH <= last_given(group.first) <= end]
        largest = max(largest, together, key=len)
    if len(largest) < _most_of(sample, kind):
        return None

    start = last_given(largest[-1].first)
    rows = [row for row in rows_of(largest) if last_given(row) >= start]
    return Finding(Concern.BURST, tuple(largest), is_in_prompt=True, rows=tuple(rows))


def _returned_members(groups: Sequence[Group], curation: Curation) -> Iterator[Finding]:
    by_actor: dict[Actor, dict[Group, Row]] = defaultdict(dict)
    for group in groups:
        for row in group.rows[:ROWS_JUDGED]:
            removed_at = curation.removed_at.get(Actor.of(row))
            if removed_at and _arrived_after(row, removed_at, curation):
                by_actor[Actor.of(row)][group] = row
    for actor, own in by_actor.items():
        rows, removed_at = tuple(own.values()), curation.removed_at[actor]
        yield Finding(Concern.RETURNED, tuple(own), is_in_prompt=True, rows=rows, removed_at=removed_at)


def _reposted_reasons(groups: Sequence[Group], curation: Curation) -> Iterator[Finding]:
    reposted: dict[Group, datetime] = {}
    for group in groups:
        pruned_at = curation.pruned_at.get(comparable(group.first.reason))
        if pruned_at and all(_is_new_since(row, pruned_at, curation) for row in group.rows):
            reposted[group] = pruned_at
    if reposted:
        yield Finding(Concern.REPOSTED, tuple(reposted), is_in_prompt=True, removed_at=max(reposted.values()))


def _is_new_since(row: Row, time: datetime, curation: Curation) -> bool:
    """A row that the managers left in place is not new, even if it has been repeated since."""
    return row.created_at is not None and row.created_at > time and _arrived_after(row, time, curation)


def _arrived_after(row: Row, time: datetime, curation: Curation) -> bool:
    return row.updated_at is not None and row.updated_at > time and row.key not in curation.placed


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
        yield replace(alike[0], groups=tuple(finding.groups[0] for finding in alike))


def _signs_in(group: Group) -> tuple[InjectionSign, ...]:
    if is_pinned_group(group):
        # A manager chose this reason. But any member's repeat can bring another food with it.
        return tricks_in(group.first.food or "")
    return tricks_of(group.first.reason, group.first.food)


def _is_suspicious_name(name: str) -> bool:
    # Names are often decorated with invisible characters.
    return not name.isdigit() and any(sign is not InjectionSign.HIDDEN for sign in tricks_in(name))


def _loops(samples: Iterable[LineageSample], *, in_prompt: bool) -> Iterator[Finding]:
    """Pairs of personas that keep giving each other feedback.

    With `in_prompt`, only the groups that hold a slot count. Without it, so do those near the prompt.
    """
    personas = []
    for sample in samples:
        groups = [group for group in sample.nearby if not in_prompt or sample.is_in_prompt(group)]
        gestures = _gestures_by_persona(groups)
        personas += [(slots.persona, gestures) for slots in sample.readers if slots.persona]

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


def _contradictions(sample: LineageSample) -> Iterator[Finding]:
    for cluster in clusters(sample.nearby):
        rewards = of_kind(cluster, REWARD)
        punishments = of_kind(cluster, PUNISH)
        if rewards and punishments:
            # Alternating, so that both sides show before a long list is folded.
            alternating = chain.from_iterable(zip_longest(rewards, punishments))
            yield _finding(Concern.CONTRADICTION, sample, [group for group in alternating if group])


def _duplicates(sample: LineageSample) -> Iterator[Finding]:
    """Groups with one reason that take two or more slots, while a group with another reason waits for one."""
    for kind in KINDS:
        groups = of_kind(sample.nearby, kind)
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
        if not any(group.times == 1 and not is_pinned_group(group) for group in sample.section(kind)):
            continue
        favourites = []
        for group in of_kind((*sample.nearby, *sample.older), kind):
            is_left_out = group.times >= OFTEN and not sample.is_in_prompt(group)
            if is_left_out and not tricks_of(group.first.reason, group.first.food):
                favourites.append(group)
        favourites.sort(key=lambda group: group.times, reverse=True)
        for group in favourites[:FAVOURITES_PER_SECTION]:
            yield _finding(Concern.PUSHED_OUT, sample, [group])


def _finding(concern: Concern, sample: LineageSample, groups: Sequence[Group]) -> Finding:
    return Finding(concern, tuple(groups), is_in_prompt=any(map(sample.is_in_prompt, groups)))
