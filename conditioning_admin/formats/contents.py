"""What has been read from a file."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta

from conditioning_admin.formats.entries import SERVER_ID, Entry, Options
from conditioning_admin.formats.fields import UNDATED, RowReader
from conditioning_admin.formats.problems import Message, Problem, gettext_noop
from conditioning_admin.prompt.rows import millisecond


@dataclass
class Contents:
    options: Options
    entries: dict[int, Entry] = field(default_factory=dict)
    """The good rows by their numbers, in the file's order."""
    problems: list[Problem] = field(default_factory=list)
    notes: list[Message] = field(default_factory=list)
    """What does not stop an import, but may not be what its author meant."""
    server_ids: set[str] = field(default_factory=set)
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

    def refuse(self, number: int, template: str, **values: object) -> None:
        self.problems.append(Problem(number, None, Message(template, values)))

    def note(self, template: str, **values: object) -> None:
        self.notes.append(Message(template, values))

    def note_ignored(self, names: list[str]) -> None:
        if names:
            self.note(gettext_noop("These columns are not known, and are ignored: %(names)s."), names=names)

    def finish(self) -> None:
        self._date_the_undated()
        if self._dropped_food:
            self.note(
                gettext_noop("The food is ignored where the gesture takes none: row %(rows)s."),
                rows=self._dropped_food,
            )
        now = self.options.now
        if ahead := [number for number, entry in self.entries.items() if (entry.updated_at or now) > now]:
            self.note(
                gettext_noop("A time in the future stays ahead of all new feedback: row %(rows)s."),
                rows=ahead,
            )

    def _date_the_undated(self) -> None:
        # The bot orders by millisecond and then by count, so only distinct ones keep the file's order.
        undated = [number for number, entry in self.entries.items() if entry.updated_at is UNDATED]
        now = millisecond(self.options.now)
        for age, number in enumerate(reversed(undated)):
            time = now - timedelta(milliseconds=age)
            self.entries[number] = self.entries[number]._replace(created_at=time, updated_at=time)
