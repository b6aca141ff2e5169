"""A conditioning row as a file holds it: with names and Discord ids in place of a database's own ids."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import NamedTuple

from conditioning_admin.prompt.bot_rules import Rules
from conditioning_admin.prompt.text import gettext_noop
from conditioning_admin.transfer.formats.problems import BadFile

MAX_MEGABYTES = 50
MAX_BYTES = MAX_MEGABYTES * 1024 * 1024
MAX_ROWS = 200_000
MAX_ROW_LENGTH = 1_000_000
"""In characters. Parsing a row takes many times its size in memory."""
MAX_NAME_LENGTH = 100


class Entry(NamedTuple):
    """One row, in the files' order. `times` is their `count`, which a tuple cannot have as a field's name."""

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
    """Marks a row whose member or gesture exists only where it was exported. See `transfer.origins`."""


class PersonaEntry(NamedTuple):
    """A persona as a JSON export lists it, with its two switches."""

    name: str
    lineage: int
    reward: bool
    punish: bool


ALL_FIELDS = tuple(name.replace("times", "count") for name in Entry._fields)
OPTIONAL_FIELDS = tuple(Entry._field_defaults)
FIELDS = tuple(name for name in ALL_FIELDS if name not in OPTIONAL_FIELDS)
"""What every exported row has."""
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
_NAMES = {name: name for name in (*ALL_FIELDS, SERVER_ID)} | _OTHER_NAMES
_SPELLINGS = {spelling.replace("_", ""): name for spelling, name in _NAMES.items()}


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


def check_row_count(rows: Iterable[object]) -> None:
    """Counting is many times faster than reading, so a file with too many rows is refused at once."""
    for count, _row in enumerate(rows, 1):
        if count > MAX_ROWS:
            template = gettext_noop("The file has more than %(limit)s rows. Split it into smaller files.")
            raise BadFile(template, limit=f"{MAX_ROWS:,}")
