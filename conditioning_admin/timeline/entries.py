"""Merges a server's versions and changes into the entries of one timeline, a page at a time."""

import heapq
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from typing import NamedTuple

from django.contrib.humanize.templatetags.humanize import intcomma
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import ngettext_lazy, pgettext_lazy

from conditioning_admin.bot.models import Server
from conditioning_admin.discord.names import ServerNames
from conditioning_admin.history import queries
from conditioning_admin.history.models import Cause, Gap, PastPersona, PastRow, Step, Version
from conditioning_admin.ledger import queries as ledger_queries
from conditioning_admin.ledger.log_lines import WORDINGS, state_of
from conditioning_admin.ledger.models import Change, SavedMove
from conditioning_admin.pages.cards import Giver, giver_of
from conditioning_admin.prompt.bot_rules import KINDS
from conditioning_admin.prompt.rows import Row
from conditioning_admin.rules.models import rule_name
from conditioning_admin.timeline.changes import LogItem

MOST_VERSIONS = 150
MOST_ENTRIES = 20
_PAUSE_BETWEEN_BURSTS = timedelta(minutes=5)
_LONGEST_BURST = timedelta(hours=1)
_FOLDED = (Cause.MEMBER, Cause.RULE)
_LINES_WHEN_FOLDED = 4
_HELD = "held"

# In the order in which an entry lists them, each with its sign and its label.
_STEPS = {
    _HELD: ("leaves", pgettext_lazy("a group in the timeline", "Held")),
    Step.REMOVED: ("leaves", pgettext_lazy("a group in the timeline", "Left")),
    Step.CHOSEN: ("enters", pgettext_lazy("a group in the timeline", "Chosen")),
    Step.UNCHOSEN: ("leaves", pgettext_lazy("a group in the timeline", "Not chosen")),
    Step.GIVEN: ("enters", pgettext_lazy("a group in the timeline", "Entered")),
    Step.REPEATED: ("stays", pgettext_lazy("a group in the timeline", "Repeated")),
    Step.CHANGED: ("stays", pgettext_lazy("a group in the timeline", "Changed")),
    Step.MOVED: ("stays", pgettext_lazy("a group in the timeline", "Moved")),
    Step.ENTERED: ("enters", pgettext_lazy("a group in the timeline", "Moved in")),
    Step.PUSHED_OUT: ("leaves", pgettext_lazy("a group in the timeline", "Pushed out")),
}
_TOTALS = {
    "enters": ngettext_lazy("%(number)s entered", "%(number)s entered", "count"),
    "stays": ngettext_lazy("%(number)s repeated or changed", "%(number)s repeated or changed", "count"),
    "leaves": ngettext_lazy("%(number)s left", "%(number)s left", "count"),
}


@dataclass
class Line:
    """What became of one group. It has no row if that has been erased."""

    step: str
    sign: str
    label: str
    past_row_id: int
    version: Version
    row: Row | None = None
    giver: Giver | None = None
    rule: str = ""
    """The one that held it."""

    @property
    def is_meanwhile(self) -> bool:
        """A gesture that was made while a manager's change was being written."""
        return self.version.cause == Cause.CHANGE and self.step in (Step.GIVEN, Step.REPEATED)


@dataclass
class Entry:
    """A gap, a change with the versions that it made, or a burst: one lineage's versions in close order."""

    at: datetime
    gap: Gap | None = None
    change: Change | None = None
    logged: LogItem | None = None
    versions: list[Version] = field(default_factory=list)
    """Newest first."""
    persona_id: int | None = None
    """One that read the newest version and is still there, for the link to its prompt."""
    persona_names: list[str] = field(default_factory=list)
    lines: list[Line] = field(default_factory=list)
    totals: list[str] = field(default_factory=list)
    """Only when there are more lines than are shown."""
    notes: list[str] = field(default_factory=list)
    is_new: bool = False

    @property
    def day(self) -> date:
        return timezone.localdate(min(self.at, timezone.now()))

    @property
    def causes(self) -> set[str]:
        return {version.cause for version in self.versions}

    @property
    def is_news(self) -> bool:
        """A version may differ from the one before only in what is not being shown."""
        has_content = self.lines or self.notes or Cause.START in self.causes
        return bool(self.change or (has_content and self.persona_names))


class Scope(NamedTuple):
    """Which parts of a version are shown."""

    present: Collection[str]
    """References to the personas that the bot still has, or to the one that is chosen."""
    is_one_persona: bool
    past_row_ids: Collection[int] | None
    """The chosen member's."""
    fold: bool


def first_page(
    versions: Iterable[Version], changes: Iterable[Change], visited_at: datetime, fold: bool
) -> tuple[list[Entry], Version | None, Change | None]:
    """Takes both newest first. Also gives the first version and the first change that did not fit."""
    entries: list[Entry] = []
    open_bursts: dict[int, Entry] = {}
    merged: Iterable[Version | Change] = heapq.merge(versions, changes, key=_time_of, reverse=True)
    for number, event in enumerate(merged):
        burst = open_bursts.get(event.lineage) if fold and isinstance(event, Version) else None
        joins = burst and isinstance(event, Version) and _belongs_in(burst.versions, event, visited_at)
        if number == MOST_VERSIONS or (not joins and len(entries) == MOST_ENTRIES):
            return entries, *_firsts_among([event, *merged])
        at = _time_of(event)
        if isinstance(event, Change):
            entries.append(Entry(at, change=event, is_new=at > visited_at))
            open_bursts.clear()
        elif burst and joins:
            burst.versions.append(event)
        else:
            entries.append(Entry(at, versions=[event], is_new=at > visited_at and event.cause != Cause.START))
            open_bursts[event.lineage] = entries[-1]
    return entries, None, None


def _time_of(event: Version | Change) -> datetime:
    return event.at if isinstance(event, Version) else event.created_at


def _firsts_among(events: list[Version | Change]) -> tuple[Version | None, Change | None]:
    versions = (event for event in events if isinstance(event, Version))
    changes = (event for event in events if isinstance(event, Change))
    return next(versions, None), next(changes, None)


def _belongs_in(burst: list[Version], older: Version, visited_at: datetime) -> bool:
    """Whether the version before the burst is part of it. No burst spans the last visit."""
    newest, oldest = burst[0], burst[-1]
    if older.cause not in _FOLDED or oldest.cause not in _FOLDED or older.at <= visited_at < oldest.at:
        return False
    return oldest.at - older.at < _PAUSE_BETWEEN_BURSTS and newest.at - older.at < _LONGEST_BURST


def describe(server: Server, entries: list[Entry], scope: Scope) -> None:
    """Says what each entry did to the prompts."""
    by_change: dict[int | None, Entry] = {entry.change.pk: entry for entry in entries if entry.change}
    for version in queries.versions_of(server).filter(change__in=by_change).defer("slots", "digest"):
        if not scope.is_one_persona or any(reader.ref in scope.present for reader in version.readers):
            by_change[version.change_id].versions.append(version)
    for entry in entries:
        _describe(entry, scope)
    lines = [line for entry in entries for line in entry.lines]
    _add_rows(server, lines)
    _add_rules([line for line in lines if line.step == _HELD])


def _describe(entry: Entry, scope: Scope) -> None:
    names: dict[str, str] = {}
    for version in entry.versions:
        readers = [one for one in version.readers if one.ref in scope.present or not scope.is_one_persona]
        # A lineage that has just lost its last reader is named by those that it had before.
        for reader in readers or ([] if scope.is_one_persona else version.earlier_readers):
            names.setdefault(reader.ref, reader.name)
        entry.lines += _lines(version, readers, scope.past_row_ids)
        if scope.past_row_ids is None:
            entry.notes += _notes(version, readers, scope.is_one_persona)
    entry.persona_names = list(names.values())
    if entry.versions:
        readers_then = queries.personas_in(entry.versions[0])
        entry.persona_id = next((one.id for ref, one in readers_then.items() if ref in scope.present), None)

    if scope.fold:
        entry.lines = _without_round_trips(entry.lines)
    order = list(_STEPS)
    entry.lines.sort(key=lambda line: order.index(line.step))
    if (scope.fold or entry.change) and len(entry.lines) > _LINES_WHEN_FOLDED:
        counts = Counter(line.sign for line in entry.lines)
        for sign, phrase in _TOTALS.items():
            if counts[sign]:
                entry.totals.append(phrase % {"count": counts[sign], "number": intcomma(counts[sign])})
        entry.lines = entry.lines[:_LINES_WHEN_FOLDED]


def _without_round_trips(lines: list[Line]) -> list[Line]:
    """Feedback that is held a moment after it came pushes a group out and lets it back in."""
    opposites = {Step.PUSHED_OUT.value: Step.ENTERED.value, Step.ENTERED.value: Step.PUSHED_OUT.value}
    kept: dict[tuple[str, int] | int, Line] = {}
    for number, line in enumerate(lines):
        if line.step not in opposites:
            kept[number] = line
        elif not kept.pop((opposites[line.step], line.past_row_id), None):
            kept[line.step, line.past_row_id] = line
    return list(kept.values())


def _lines(version: Version, readers: list[PastPersona], only: Collection[int] | None) -> Iterator[Line]:
    """What became of each group, leaving out a section that all the readers had switched off."""
    for step, kind, past_row_id in version.steps:
        if any(reader.is_on(kind) for reader in readers) and (only is None or past_row_id in only):
            if step == Step.REMOVED and version.cause == Cause.RULE:
                step = _HELD
            sign, label = _STEPS[step]
            yield Line(step, sign, str(label), past_row_id, version)


def _notes(version: Version, readers: list[PastPersona], for_one_persona: bool) -> list[str]:
    """What became of the personas themselves."""
    if version.earlier_personas is None:
        return []
    earlier = {persona.ref: persona for persona in version.earlier_readers}
    notes = []
    for reader in readers:
        before = earlier.pop(reader.ref, None)
        if before is None:
            notes.append(_("%(persona)s began to read this feedback") % {"persona": reader.name})
            continue
        if before.name != reader.name:
            notes.append(_("%(old)s was renamed to %(new)s") % {"old": before.name, "new": reader.name})
        for kind in KINDS:
            # A change of ours says this in its own summary.
            if before.is_on(kind) != reader.is_on(kind) and version.cause != Cause.CHANGE:
                wording = WORDINGS[f"{kind}_{state_of(reader.is_on(kind))}"]
                notes.append(_(wording) % {"persona": reader.name})
    if not for_one_persona:
        for gone in earlier.values():
            notes.append(_("%(persona)s no longer reads this feedback") % {"persona": gone.name})
    return notes


def _add_rows(server: Server, lines: list[Line]) -> None:
    """Gives each line its row and giver, unless the row has been erased."""
    past_rows = PastRow.objects.filter(pk__in={line.past_row_id for line in lines})
    rows = {past_row.pk: row for past_row, row in queries.readable_rows(server, past_rows).items()}
    server_names = ServerNames(server)
    server_names.learn(rows.values())
    for line in lines:
        if row := rows.get(line.past_row_id):
            line.row, line.giver = row, giver_of(row, server_names)


def _add_rules(lines: list[Line]) -> None:
    held = {(line.version.change_id, line.row.id): line for line in lines if line.row}
    change_ids, row_ids = {change_id for change_id, _row in held}, {row_id for _change, row_id in held}
    for saved in ledger_queries.read(
        SavedMove.objects.filter(batch__change__in=change_ids, row_id__in=row_ids)
    ):
        line = held.get((saved.change_id, saved.move.source_row.id))
        if line and saved.move.holding:
            line.rule = rule_name(saved.move.holding)
