"""Findings about who is filling a prompt: one voice, a burst, and what comes back after a clean-up."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta

from conditioning_admin.prompt.bot_rules import KINDS
from conditioning_admin.prompt.pinning import is_pinned_group
from conditioning_admin.prompt.rows import Group, Row, last_given
from conditioning_admin.review.findings_finding import Concern, Curation, Finding, LineageSample
from conditioning_admin.review.findings_similar import comparable
from conditioning_admin.rules.guard_rules import ActorIds, actor_ids

BURST_LENGTH = timedelta(minutes=10)
BURST_IS_NEWS_FOR = timedelta(days=7)
ROWS_JUDGED = 10
"""How many of a group's newest rows are compared with what the managers have done."""
_FEWEST_GROUPS = 3
_SHORTEST_PAUSE = timedelta(minutes=1)


def floods_in(sample: LineageSample, curation: Curation | None) -> Iterator[Finding]:
    """The floods in one lineage's prompt.

    Without `curation`, a burst cannot be told from an import, so this looks only for one actor who fills a
    section.
    """
    unpinned: list[Group] = []
    for kind in KINDS:
        unpinned += _unpinned(sample, kind)
        finding = _one_voice(sample, kind)
        if finding is None and curation:
            finding = burst_in(sample, kind, curation)
        if finding:
            yield finding
    if curation:
        yield from _returned_members(unpinned, curation)
        yield from _reposted_reasons(unpinned, curation)


def _unpinned(sample: LineageSample, kind: str) -> list[Group]:
    """A pinned group is there on purpose, so it is part of no flood."""
    return [group for group in sample.section(kind) if not is_pinned_group(group)]


def _most_of(sample: LineageSample, kind: str) -> int:
    """How many groups make a flood: more than half of the slots that pins leave free."""
    pins = [group for group in sample.section(kind) if is_pinned_group(group)]
    majority = (sample.slots - len(pins)) // 2 + 1
    # Where pins leave few slots, a majority of them is too little to call a flood.
    fewest = min(_FEWEST_GROUPS, sample.slots)
    return max(majority, fewest, 2)


def _one_voice(sample: LineageSample, kind: str) -> Finding | None:
    by_actor: dict[ActorIds, list[Group]] = defaultdict(list)
    for group in _unpinned(sample, kind):
        if group.row_count == 1:
            by_actor[actor_ids(group.first)].append(group)
    for own in by_actor.values():
        if len(own) >= _most_of(sample, kind):
            return Finding(Concern.HOGGING, tuple(own), is_in_prompt=True)
    return None


def burst_in(sample: LineageSample, kind: str, curation: Curation) -> Finding | None:
    """The groups that took most of a full section within `BURST_LENGTH`, whoever gave them."""
    if len(sample.section(kind)) < sample.slots:
        return None
    arrivals = []
    for group in _unpinned(sample, kind):
        if _arrived_after(group.first, curation.now - BURST_IS_NEWS_FOR, curation):
            arrivals.append(group)

    largest: list[Group] = []
    for last in arrivals:
        end = last_given(last.first)
        earliest = end - BURST_LENGTH
        together = [group for group in arrivals if earliest <= last_given(group.first) <= end]
        if len(together) > len(largest):
            largest = together
    if len(largest) < _most_of(sample, kind):
        return None

    start = last_given(largest[-1].first)
    rows = []
    for group in largest:
        for row in group.rows:
            if last_given(row) >= start:
                rows.append(row)
    return Finding(Concern.BURST, tuple(largest), is_in_prompt=True, rows=tuple(rows))


def start_of_whole_burst(burst: Finding, earlier_times: Iterable[datetime]) -> datetime:
    """When it really began: a long burst pushes its own first lines out of the prompt.

    `earlier_times` are those of the section's older rows, newest first. They belong to the burst as far
    back as the first pause, which is three times its usual gap and at least a minute.
    """
    start, end = burst_span(burst)
    pause = max(_SHORTEST_PAUSE, 3 * (end - start) / len(burst.groups))
    for time in earlier_times:
        if start - time > pause:
            break
        start = time
    return start


def burst_span(burst: Finding) -> tuple[datetime, datetime]:
    """When the first and the last of its slots were taken."""
    return last_given(burst.groups[-1].first), last_given(burst.groups[0].first)


def _returned_members(groups: Sequence[Group], curation: Curation) -> Iterator[Finding]:
    by_actor: dict[ActorIds, dict[Group, Row]] = defaultdict(dict)
    for group in groups:
        for row in group.rows[:ROWS_JUDGED]:
            removed_at = curation.removed_at.get(actor_ids(row))
            if removed_at and _arrived_after(row, removed_at, curation):
                by_actor[actor_ids(row)][group] = row
    for actor, own in by_actor.items():
        yield Finding(
            Concern.RETURNED,
            groups=tuple(own.keys()),
            is_in_prompt=True,
            rows=tuple(own.values()),
            removed_at=curation.removed_at[actor],
        )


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
