"""A conditioning row as a file holds it: with names and Discord ids in place of a database's own ids."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import NamedTuple

from conditioning_admin.prompt.bot_rules import Rules
from conditioning_admin.prompt.text import gettext_noop

_LONGEST_QUOTE = 60
_LONGEST_LIST = 20


class Message(NamedTuple):
    """A sentence with named placeholders, and the values that go in them."""

    template: str
    values: Mapping[str, object]

    def text(self, translate: Callable[[str], str] = str) -> str:
        quoted = {name: _quotable(value) for name, value in self.values.items()}
        return translate(self.template) % quoted


class Problem(NamedTuple):
    row: int | None
    """As a spreadsheet numbers it, or the place in a JSON file's list. None for the file as a whole."""
    field: str | None
    message: Message


class BadValue(Exception):
    """One value cannot be read. The rest of the file is still checked."""

    def __init__(self, template: str, **values: object) -> None:
        self.message = Message(template, values)
        super().__init__(template)

    def __str__(self) -> str:
        return self.message.text()


class BadFile(BadValue):
    """The file cannot be read any further."""


def _quotable(value: object) -> str:
    """Short, and with no character that would steer a terminal or hide in a page."""
    if isinstance(value, list):
        listed = ", ".join(_quotable(item) for item in value[:_LONGEST_LIST])
        if len(value) > _LONGEST_LIST:
            listed += "…"
        return listed
    text = str(value)
    if len(text) > _LONGEST_QUOTE:
        text = text[:_LONGEST_QUOTE] + "…"
    return "".join(_printable(character) for character in text)


def _printable(character: str) -> str:
    if character.isprintable():
        return character
    return character.encode("unicode_escape").decode()


MAX_MEGABYTES = 50
MAX_BYTES = MAX_MEGABYTES * 1024 * 1024
MAX_ROWS = 200_000
MAX_ROW_LENGTH = 1_000_000
"""In characters. Parsing a row takes many times its size in memory."""
MAX_NAME_LENGTH = 100


class Entry(NamedTuple):
    """One row of a file. `times` is the files' `count`, which a tuple cannot have as a field's name."""

    persona: str | None
    lineage: int | None
    """Only our own exports have one, and it marks a row that is stored exactly as written."""
    type: str
    action: str
    reason: str
    food: str | None
    actor_id: str | None
    actor_persona: str | None
    times: int
    created_at: datetime | None
    updated_at: datetime | None
    reason_normalized: str
    actor_name: str | None = None
    """What the server calls the member of `actor_id`."""
    pinned: bool = False
    """Whether this row holds its group's pin. `updated_at` is its real time either way."""
    origin: str | None = None
    """Marks a row whose member or gesture exists only where it was exported. See `queries.origins`."""


class PersonaEntry(NamedTuple):
    """A persona as a JSON export lists it, with its two switches."""

    name: str
    lineage: int
    reward: bool
    punish: bool


FIELDS = (
    "persona",
    "lineage",
    "type",
    "action",
    "reason",
    "food",
    "actor_id",
    "actor_persona",
    "count",
    "created_at",
    "updated_at",
    "reason_normalized",
)
"""What every exported row has."""

OPTIONAL_FIELDS = ("actor_name", "pinned", "origin")

SERVER_ID = "server_id"
"""Where an export came from: once in JSON, and as a column in CSV."""

_OTHER_NAMES = {
    "persona_name": "persona",
    "persona_nickname": "persona",
    "conditioning_type": "type",
    "action_key": "action",
    "gesture": "action",
    "reason_text": "reason",
    "action_text": "food",
    "discord_id": "actor_id",
    "user_disc_id": "actor_id",
}


def _fields_by_letters() -> dict[str, str]:
    """Each field under every name that it has, with the underscores left out."""
    fields = {}
    for name in (*FIELDS, *OPTIONAL_FIELDS, SERVER_ID):
        fields[name.replace("_", "")] = name
    for other_name, name in _OTHER_NAMES.items():
        fields[other_name.replace("_", "")] = name
    return fields


_SPELLINGS = _fields_by_letters()


@dataclass(frozen=True)
class Options:
    rules: Rules = field(default_factory=Rules)
    date_order: str | None = None
    """`dmy`, `mdy` or `ymd`, for dates that could be read in more than one way."""
    needs_persona: bool = True
    now: datetime = field(default_factory=lambda: datetime.now(UTC))
    encoding: str | None = None
    """Any name that Python knows. Without one, the encoding is guessed."""


def field_named(heading: str) -> str | None:
    """The field that a heading stands for, if any. `Actor ID`, `actorId` and `actor_id` are one field."""
    letters = "".join(filter(str.isalnum, heading[:100]))
    return _SPELLINGS.get(letters.lower())


def check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise BadFile(
            gettext_noop("The file is larger than %(limit)s MB. Split it into smaller files."),
            limit=MAX_MEGABYTES,
        )


def check_row_count(count: int) -> None:
    if count > MAX_ROWS:
        raise BadFile(
            gettext_noop("The file has more than %(limit)s rows. Split it into smaller files."),
            limit=f"{MAX_ROWS:,}",
        )
