"""What has been read from a file."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from conditioning_admin.prompt.bot_rules import ActionText
from conditioning_admin.prompt.rows import millisecond
from conditioning_admin.prompt.text import gettext_noop, normalize
from conditioning_admin.transfer.formats.decoding import UnclearEncoding
from conditioning_admin.transfer.formats.entries import SERVER_ID, Entry, Options, PersonaEntry
from conditioning_admin.transfer.formats.fields import TIME_LEFT_OUT, RowReader
from conditioning_admin.transfer.formats.problems import Message, Problem


@dataclass
class Contents:
    """Collects a file's rows, problems and notes as either format's reader finds them."""

    options: Options
    entries: dict[int, Entry] = field(default_factory=dict)
    """The good rows by their numbers, in the file's order."""
    personas: list[PersonaEntry] = field(default_factory=list)
    """The main one first. Only a JSON export lists them."""
    problems: list[Problem] = field(default_factory=list)
    notes: list[Message] = field(default_factory=list)
    """What does not stop an import, but may not be what its author meant."""
    encoding_note: Message | None = None
    """The one of the notes that names the encoding. A file of plain ASCII has none."""
    unclear_encoding: UnclearEncoding | None = None
    server_ids: set[str] = field(default_factory=set)
    """The servers that the file says it was exported from."""
    _dropped_food: list[int] = field(default_factory=list)

    def add(self, number: int, values: Mapping[str, object]) -> None:
        row = RowReader(number, values, self.options)
        if entry := row.entry():
            self.entries[number] = entry
        self.problems += row.problems
        if server_id := values.get(SERVER_ID):
            self.server_ids.add(str(server_id))
        if row.dropped_food:
            self._dropped_food.append(number)

    def refuse(self, number: int, template: str, field: str | None = None, **values: object) -> None:
        self.problems.append(Problem(number, field, Message(template, values)))

    def note(self, template: str, **listed: list[Any]) -> None:
        """Adds a note about the rows or names in a list, unless it is empty."""
        if all(listed.values()):
            self.notes.append(Message(template, listed))

    def note_ignored(self, names: list[str]) -> None:
        self.note(gettext_noop("These columns are not known, and are ignored: %(names)s."), names=names)

    def finish(self) -> None:
        """Call this once, after the last row."""
        self._date_the_undated()
        self.note(
            gettext_noop("The food is ignored where the gesture takes none: row %(rows)s."),
            rows=self._dropped_food,
        )
        self.note(
            gettext_noop("The gesture usually has a food, and none is given: row %(rows)s."),
            rows=self.rows_where(self._lacks_food),
        )
        self.note(
            gettext_noop("A time in the future stays ahead of all new feedback: row %(rows)s."),
            rows=self.rows_where(lambda entry: entry.updated_at and entry.updated_at > self.options.now),
        )
        self.note(
            gettext_noop(
                "Rows are matched by reason_normalized, which differs from the reason: row %(rows)s. "
                "If you edited the reason, remove reason_normalized."
            ),
            rows=self.rows_where(lambda entry: entry.reason_normalized != normalize(entry.reason)),
        )

    def rows_where(self, holds: Callable[[Entry], object]) -> list[int]:
        return [number for number, entry in self.entries.items() if holds(entry)]

    def _lacks_food(self, entry: Entry) -> bool:
        if entry.lineage is not None or entry.food is not None:
            return False
        return self.options.rules.actions[entry.action].text is ActionText.REQUIRED

    def _date_the_undated(self) -> None:
        """Dates the rows that have no time a millisecond apart, ending now, so they keep the file's order."""
        undated = self.rows_where(lambda entry: entry.updated_at is TIME_LEFT_OUT)
        now = millisecond(self.options.now)
        for age, number in enumerate(reversed(undated)):
            time = now - timedelta(milliseconds=age)
            self.entries[number] = self.entries[number]._replace(created_at=time, updated_at=time)
