"""What has been read from a file."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta

from conditioning_admin.prompt.bot_rules import ActionText
from conditioning_admin.prompt.rows import millisecond
from conditioning_admin.prompt.text import gettext_noop, normalize
from conditioning_admin.transfer.formats.decoding import UnclearEncoding
from conditioning_admin.transfer.formats.entries import (
    SERVER_ID,
    Entry,
    Message,
    Options,
    PersonaEntry,
    Problem,
)
from conditioning_admin.transfer.formats.fields import TIME_LEFT_OUT, RowReader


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
    _missing_food: list[int] = field(default_factory=list)
    _edited_reasons: list[int] = field(default_factory=list)

    def add(self, number: int, values: Mapping[str, object]) -> None:
        row = RowReader(number, values, self.options)
        if entry := row.entry():
            self.entries[number] = entry
            if entry.reason_normalized != normalize(entry.reason):
                self._edited_reasons.append(number)
            if not row.is_exact and entry.food is None and self._needs_food(entry.action):
                self._missing_food.append(number)
        self.problems += row.problems
        if server_id := values.get(SERVER_ID):
            self.server_ids.add(str(server_id))
        if row.dropped_food:
            self._dropped_food.append(number)

    def refuse(self, number: int, template: str, **values: object) -> None:
        self.problems.append(Problem(number, None, Message(template, values)))

    def note(self, template: str, **values: object) -> None:
        self.notes.append(Message(template, values))

    def note_encoding(self, label: str, samples: list[str]) -> None:
        template = gettext_noop(
            "The file was read as %(encoding)s. If these letters look wrong, choose another encoding: "
            "%(samples)s"
        )
        self.encoding_note = Message(template, {"encoding": label, "samples": samples})
        self.notes.append(self.encoding_note)

    def note_ignored(self, names: list[str]) -> None:
        if names:
            self.note(gettext_noop("These columns are not known, and are ignored: %(names)s."), names=names)

    def note_rows(self, template: str, numbers: list[int]) -> None:
        """Adds a note about these rows, if there are any."""
        if numbers:
            self.note(template, rows=numbers)

    def finish(self) -> None:
        """Call this once, after the last row."""
        self._date_the_undated()
        self.note_rows(
            gettext_noop("The food is ignored where the gesture takes none: row %(rows)s."),
            self._dropped_food,
        )
        self.note_rows(
            gettext_noop("The gesture usually has a food, and none is given: row %(rows)s."),
            self._missing_food,
        )
        self.note_rows(
            gettext_noop("A time in the future stays ahead of all new feedback: row %(rows)s."),
            self._rows_in_the_future(),
        )
        self.note_rows(
            gettext_noop(
                "Rows are matched by reason_normalized, which differs from the reason: row %(rows)s. "
                "If you edited the reason, remove reason_normalized."
            ),
            self._edited_reasons,
        )

    def _rows_in_the_future(self) -> list[int]:
        numbers = []
        for number, entry in self.entries.items():
            if entry.updated_at and entry.updated_at > self.options.now:
                numbers.append(number)
        return numbers

    def _needs_food(self, action_key: str) -> bool:
        return self.options.rules.actions[action_key].text is ActionText.REQUIRED

    def _date_the_undated(self) -> None:
        """Dates the rows that have no time a millisecond apart, ending now, so they keep the file's order."""
        undated = []
        for number, entry in self.entries.items():
            if entry.updated_at is TIME_LEFT_OUT:
                undated.append(number)
        now = millisecond(self.options.now)
        for age, number in enumerate(reversed(undated)):
            time = now - timedelta(milliseconds=age)
            self.entries[number] = self.entries[number]._replace(created_at=time, updated_at=time)
