"""What the person who imports a file decides about it."""

from dataclasses import dataclass
from enum import Enum, auto

from django.conf import settings

from conditioning_admin.prompt.slots import Learner
from conditioning_admin.transfer.formats.entries import Entry, PersonaEntry


class CreateFor(Enum):
    """Which rows may create a member or persona that is missing."""

    NO_ROWS = auto()
    EXPORTED_ROWS = auto()
    ALL_ROWS = auto()

    def covers(self, entry: Entry | PersonaEntry) -> bool:
        if settings.ATTACHED or self is CreateFor.NO_ROWS:
            return False
        return self is CreateFor.ALL_ROWS or entry.lineage is not None


@dataclass(frozen=True)
class Choices:
    into: Learner | None = None
    """The persona that takes every row, whichever the file names."""
    date_order: str | None = None
    skip_unknown_actors: bool = False
    encoding: str | None = None
    create_for: CreateFor = CreateFor.NO_ROWS
