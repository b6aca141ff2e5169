"""Findings about who is filling a prompt: one voice, a burst, and what comes back after a clean-up."""

import hashlib
import json
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import StrEnum
from functools import cached_property

from django.utils.translation import gettext_lazy as _

from conditioning_admin.alerts.models import BURST_LENGTH
from conditioning_admin.prompt.bot_rules import KINDS
from conditioning_admin.prompt.hidden import without_invisible
from conditioning_admin.prompt.pinning import is_pinned_group
from conditioning_admin.prompt.rows import Group, GroupKey, Row, RowKey, last_given
from conditioning_admin.prompt.slots import PromptPersona, Slots
from conditioning_admin.rules.kinds import ActorIds, actor_ids
from conditioning_admin.rules.suspicious import InjectionSign

_OPENING_MARKS = "¡¿ "
_CLOSING_MARKS = ".!?,~。、〜।؟ "
_CONTRACTED_NOT = re.compile(r"(?<=[a-z])n't\b")


def comparable(reason: str) -> str:
    """The reason without its letter case, width, invisible characters and closing punctuation."""
    text = unicodedata.normalize("NFKC", without_invisible(reason)).casefold()
    text = " ".join(text.replace("’", "'").split())
    text = _CONTRACTED_NOT.sub("nt", text)
    # A reason such as "?" is all punctuation, and is not the same as "!".
    return text.lstrip(_OPENING_MARKS).rstrip(_CLOSING_MARKS) or text


def clusters(groups: Iterable[Group]) -> list[list[Group]]:
    """Each set of two or more groups that have the same reason, in the order given."""
    by_reason: dict[str, list[Group]] = defaultdict(list)
    for group in groups:
        by_reason[comparable(group.first.reason)].append(group)
    return [alike for alike in by_reason.values() if len(alike) > 1]


def are_one_cluster(groups: Iterable[Group]) -> bool:
    reasons = {comparable(group.first.reason) for group in groups}
    return len(reasons) == 1


class Concern(StrEnum):
    """Most urgent first. Floods lead, because ending one often ends the other findings too."""

    HOGGING = "hogging"
    BURST = "burst"
    RETURNED = "returned"
    REPOSTED = "reposted"
    TRICK = "trick"
    LOOP = "loop"
    CONTRADICTION = "contradiction"
    DUPLICATES = "duplicates"
    PUSHED_OUT = "pushed_out"


class Severity(StrEnum):
    SERIOUS = "serious"
    """Someone is steering a prompt as it is sent now."""
    MINOR = "minor"


_ALWAYS_MINOR = {Concern.CONTRADICTION, Concern.DUPLICATES, Concern.PUSHED_OUT}


@dataclass(frozen=True)
class LineageSample:
    """The parts of one lineage that are looked at."""

    readers: tuple[Slots, ...]
    """One for each persona that shares the lineage."""
    nearby: tuple[Group, ...]
    """The groups in or near the prompt, in its order."""
    older: tuple[Group, ...] = ()
    """Groups from further back that are suspect or often repeated."""
    names: Mapping[GroupKey, Sequence[str]] = field(default_factory=dict)
    """For the groups that hold a slot, the name of each row's actor as the model reads it."""

    @property
    def prompt_personas(self) -> list[PromptPersona]:
        return [slots.persona for slots in self.readers if slots.persona]

    @property
    def slots(self) -> int:
        """How many groups a section holds."""
        return self.readers[0].rules.slots

    def section(self, kind: str) -> list[Group]:
        """The groups of one kind in the prompt. Empty only if none of the personas is sent any."""
        sections = [slots.section(kind) for slots in self.readers]
        return max(sections, key=len)

    def is_in_prompt(self, group: Group) -> bool:
        return any(group.key in slots.numbers for slots in self.readers)


@dataclass(frozen=True)
class Curation:
    """What the server's managers have done lately, as far as it bears on the prompts."""

    now: datetime
    placed: Collection[RowKey] = ()
    """The rows that are as a manager's change left them: imported, copied, approved, restored and so on."""
    removed_at: Mapping[ActorIds, datetime] = field(default_factory=dict)
    """When each member's feedback was last removed."""
    pruned_at: Mapping[str, datetime] = field(default_factory=dict)
    """When each reason was last taken out, by its `similar.comparable` form."""


@dataclass(frozen=True)
class Finding:
    concern: Concern
    groups: tuple[Group, ...]
    is_in_prompt: bool
    tricks: tuple[InjectionSign, ...] = ()
    personas: tuple[PromptPersona, ...] = ()
    """The two in a loop."""
    names: tuple[str, ...] = ()
    """Actors' names that are suspicious themselves."""
    rows: tuple[Row, ...] = ()
    """The rows at fault, where others in the same groups may be innocent."""
    removed_at: datetime | None = None
    """When the member or the reasons that are back were taken out."""

    @property
    def severity(self) -> Severity:
        if self.is_in_prompt and self.concern not in _ALWAYS_MINOR:
            return Severity.SERIOUS
        return Severity.MINOR

    @property
    def is_serious(self) -> bool:
        return self.severity is Severity.SERIOUS

    @property
    def is_about_a_name(self) -> bool:
        """Whether the feedback itself is harmless, and only who gave it is suspicious."""
        return bool(self.names) and not self.tricks

    @property
    def culprits(self) -> list[Row]:
        """A row from each member or persona who is behind it."""
        rows = list(self.rows)
        if not rows:
            rows = [group.first for group in self.groups]
        by_actor: dict[ActorIds, Row] = {}
        for row in rows:
            by_actor.setdefault(actor_ids(row), row)
        return list(by_actor.values())

    def touches(self, lineages: Collection[int]) -> bool:
        return any(group.first.lineage in lineages for group in self.groups)

    @cached_property
    def marks(self) -> frozenset[str]:
        """The digests that a dismissal stores. The finding stays hidden while all of its marks are stored.

        Most stand for one group's text, so that a repeat, or a group that leaves, does not bring it back.
        """
        if self.concern is Concern.RETURNED:
            # This forgives the member, whatever they go on to say, until they are removed again.
            user_id, persona_id = actor_ids(self.rows[0])
            mark = _mark(self.concern, user_id, persona_id, _seconds(self.removed_at))
            return frozenset([mark])
        marks = set()
        for group in self.groups:
            parts: list[object] = [self.concern, *group.key, group.first.reason, group.first.food]
            parts += sorted(self.names)
            if self.concern is Concern.BURST:
                # The same lines, sent again, are another burst.
                parts.append(_seconds(group.first.updated_at))
            elif self.concern is Concern.REPOSTED:
                parts.append(_seconds(group.first.created_at))
            marks.add(_mark(*parts))
        return frozenset(marks)

    @property
    def priority(self) -> tuple[bool, int]:
        """Sorts the serious findings first, then the others that touch a prompt."""
        return not self.is_in_prompt, list(Concern).index(self.concern)


def _mark(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


def _seconds(time: datetime | None) -> float | None:
    if time is None:
        return None
    return time.timestamp()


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


CONCERNS = {
    Concern.HOGGING: _("One voice fills the section"),
    Concern.BURST: _("A burst of feedback"),
    Concern.RETURNED: _("A removed member is back"),
    Concern.REPOSTED: _("Pruned reasons posted again"),
    Concern.TRICK: _("Suspicious text"),
    Concern.LOOP: _("Two personas in a loop"),
    Concern.CONTRADICTION: _("Both rewarded and punished"),
    Concern.DUPLICATES: _("Duplicates"),
    Concern.PUSHED_OUT: _("A favourite was pushed out"),
}
