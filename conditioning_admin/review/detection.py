"""Looks through samples of lineages for floods, suspicious text and loops."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import combinations

from conditioning_admin.alerts.models import BURST_LENGTH
from conditioning_admin.bot.rows import Actor
from conditioning_admin.prompt.bot_rules import KINDS
from conditioning_admin.prompt.folding import comparable
from conditioning_admin.prompt.pinning import is_pinned_group, is_placed_group, real_time
from conditioning_admin.prompt.rows import Group, Row, last_given, rows_of
from conditioning_admin.review.findings import Concern, Curation, Finding, LineageSample
from conditioning_admin.rules.keywords import Keywords
from conditioning_admin.rules.suspicious import InjectionSign, tricks_in, tricks_of

LOOP_GESTURES = 2
"""How many gestures two personas must each give the other to be in a loop. One returned hug is not one."""
BURST_IS_NEWS_FOR = timedelta(days=7)
ROWS_JUDGED = 10
"""How many of a group's newest rows are compared with what the managers have done."""
_FEWEST_GROUPS = 3


def findings_in(
    samples: Collection[LineageSample], curation: Curation, keywords: Sequence[Keywords] = ()
) -> list[Finding]:
    """Most urgent first. `keywords` are the operator's."""
    found = list(_loops(samples))
    for sample in samples:
        found += _floods(sample, curation)
        found += _suspicious_text(sample)
        matching = [group for group in sample.groups if _has_a_keyword(group.first, keywords, curation)]
        if matching:
            found.append(Finding(Concern.KEYWORD, tuple(matching)))
    return sorted(found, key=lambda finding: list(Concern).index(finding.concern))


def _has_a_keyword(row: Row, lists: Sequence[Keywords], curation: Curation) -> bool:
    """Not if a manager has approved it, or otherwise put it there."""
    texts = (row.reason, row.food or "")
    return row.key not in curation.placed and any(one.found_in(text) for one in lists for text in texts)


def _floods(sample: LineageSample, curation: Curation) -> Iterator[Finding]:
    unpinned: list[Group] = []
    for kind in KINDS:
        unpinned += [group for group in sample.section(kind) if not is_pinned_group(group)]
        if finding := _one_voice(sample, kind) or _burst(sample, kind, curation):
            yield finding
    yield from _returned_members(unpinned, curation)
    yield from _reposted_reasons(unpinned, curation)


def _newest(sample: LineageSample, kind: str) -> list[Group]:
    """A pinned or chosen group is there on purpose, so it is part of no flood."""
    return [group for group in sample.section(kind) if not is_placed_group(group)]


def _most_of(sample: LineageSample, kind: str) -> int:
    """How many groups make a flood: more than half of the slots that are left for the newest."""
    placed = sum(map(is_placed_group, sample.section(kind)))
    majority = (sample.slots - placed) // 2 + 1
    # Where few slots are left, a majority of them is too little to call a flood.
    fewest = min(_FEWEST_GROUPS, sample.slots)
    return max(majority, fewest, 2)


def _one_voice(sample: LineageSample, kind: str) -> Finding | None:
    by_actor: dict[Actor, list[Group]] = defaultdict(list)
    for group in _newest(sample, kind):
        if group.row_count == 1:
            by_actor[Actor.of(group.first)].append(group)
    for own in by_actor.values():
        if len(own) >= _most_of(sample, kind):
            return Finding(Concern.HOGGING, tuple(own))
    return None


def _burst(sample: LineageSample, kind: str, curation: Curation) -> Finding | None:
    """The groups that took most of a full section within `BURST_LENGTH`, whoever gave them."""
    if len(sample.section(kind)) < sample.slots:
        return None
    since = curation.now - BURST_IS_NEWS_FOR
    arrivals = [group for group in _newest(sample, kind) if _arrived_after(group.first, since, curation)]
    largest: list[Group] = []
    for last in arrivals:
        end = last_given(last.first)
        together = [group for group in arrivals if end - BURST_LENGTH <= last_given(group.first) <= end]
        largest = max(largest, together, key=len)
    if len(largest) < _most_of(sample, kind):
        return None

    start = last_given(largest[-1].first)
    rows = [row for row in rows_of(largest) if last_given(row) >= start]
    return Finding(Concern.BURST, tuple(largest), rows=tuple(rows))


def _returned_members(groups: Sequence[Group], curation: Curation) -> Iterator[Finding]:
    by_actor: dict[Actor, dict[Group, Row]] = defaultdict(dict)
    for group in groups:
        for row in group.rows[:ROWS_JUDGED]:
            removed_at = curation.removed_at.get(Actor.of(row))
            if removed_at and _arrived_after(row, removed_at, curation):
                by_actor[Actor.of(row)][group] = row
    for actor, own in by_actor.items():
        rows, removed_at = tuple(own.values()), curation.removed_at[actor]
        yield Finding(Concern.RETURNED, tuple(own), rows=rows, removed_at=removed_at)


def _reposted_reasons(groups: Sequence[Group], curation: Curation) -> Iterator[Finding]:
    reposted: dict[Group, datetime] = {}
    for group in groups:
        pruned_at = curation.pruned_at.get(comparable(group.first.reason))
        if pruned_at and all(_is_new_since(row, pruned_at, curation) for row in group.rows):
            reposted[group] = pruned_at
    if reposted:
        yield Finding(Concern.REPOSTED, tuple(reposted), removed_at=max(reposted.values()))


def _is_new_since(row: Row, time: datetime, curation: Curation) -> bool:
    """A row that the managers left in place is not new, even if it has been repeated since."""
    return row.created_at is not None and row.created_at > time and _arrived_after(row, time, curation)


def _arrived_after(row: Row, time: datetime, curation: Curation) -> bool:
    given_at = real_time(row.updated_at)
    return given_at is not None and given_at > time and row.key not in curation.placed


def _suspicious_text(sample: LineageSample) -> Iterator[Finding]:
    by_names: dict[tuple[str, ...], list[Finding]] = defaultdict(list)
    for group in sample.groups:
        names, rows = [], []
        for name, row in zip(sample.names.get(group.key, ()), group.rows, strict=False):
            if _is_suspicious_name(name):
                names.append(name)
                rows.append(row)
        finding = Finding(Concern.TRICK, (group,), names=tuple(names))
        if signs := signs_in(group):
            yield replace(finding, tricks=signs)
        elif names:
            by_names[finding.names].append(replace(finding, rows=tuple(rows)))

    # A name is one finding, however many groups carry it into the prompt.
    for alike in by_names.values():
        yield replace(alike[0], groups=tuple(finding.groups[0] for finding in alike))


def signs_in(group: Group) -> tuple[InjectionSign, ...]:
    if is_pinned_group(group):
        # A manager chose this reason. But any member's repeat can bring another food with it.
        return tricks_in(group.first.food or "")
    return tricks_of(group.first.reason, group.first.food)


def _is_suspicious_name(name: str) -> bool:
    # Names are often decorated with invisible characters.
    return not name.isdigit() and any(sign is not InjectionSign.HIDDEN for sign in tricks_in(name))


def _loops(samples: Iterable[LineageSample]) -> Iterator[Finding]:
    """Pairs of personas that keep giving each other feedback."""
    personas = []
    for sample in samples:
        gestures = _gestures_by_persona(sample.groups)
        personas += [(slots.persona, gestures) for slots in sample.readers if slots.persona]

    for (one, to_one), (other, to_other) in combinations(personas, 2):
        received = to_one.get(other.id, {})
        given = to_other.get(one.id, {})
        if sum(received.values()) >= LOOP_GESTURES and sum(given.values()) >= LOOP_GESTURES:
            yield Finding(Concern.LOOP, tuple(received | given), personas=(one, other))


def _gestures_by_persona(groups: Iterable[Group]) -> dict[int, dict[Group, int]]:
    """For each persona that gave any, the unpinned groups that it gave, and how many times."""
    gestures: dict[int, dict[Group, int]] = defaultdict(dict)
    for group in groups:
        for row in group.rows:
            if row.persona_id is not None and not is_pinned_group(group):
                gestures[row.persona_id][group] = row.times
    return gestures
