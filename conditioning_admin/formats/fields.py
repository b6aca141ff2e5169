"""Turns the values of one row, from either format, into an entry or into problems."""

import sys
import zlib
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from typing import TypeVar

from conditioning_admin.formats.dates import parse_time
from conditioning_admin.formats.entries import Entry, Options
from conditioning_admin.formats.numbers import parse_member_id, parse_whole
from conditioning_admin.formats.problems import BadValue, Problem, gettext_noop
from conditioning_admin.prompt.rows import MAX_COUNT
from conditioning_admin.prompt.rules import KINDS, ActionText
from conditioning_admin.prompt.text import collapse, is_storable, normalize, trim

NO_TIME = "none"
"""Spells a time that the database holds as NULL."""
UNDATED = datetime.min.replace(tzinfo=UTC)
"""Stands for a time that the file leaves out, until the whole file is read. Compare by identity."""

_MAX_LINEAGE = 2**63 - 1
_MAX_KEY_BYTES = 2704
T = TypeVar("T")


class RowReader:
    """A row with a lineage is from our own export, and is taken as it stands. Any other was typed by a
    person, and is cleaned up and checked as the bot would a gesture."""

    def __init__(self, number: int, values: Mapping[str, object], options: Options) -> None:
        self.number, self.values, self.options = number, values, options
        self.is_exact = values.get("lineage") is not None
        self.problems: list[Problem] = []
        self.dropped_food = False

    def entry(self) -> Entry | None:
        action = self._read("action", self._action) or ""
        reason = self._read("reason", self._reason) or ""
        normalized = self._read("reason_normalized", lambda text: self._normalized(text, reason, action))
        actor_persona = self._read("actor_persona", self._name)
        kind = self._read("type", lambda text: self._type(text, action))
        updated_at = self._read("updated_at", self._time)
        created_at = self._read("created_at", self._time)
        entry = Entry(
            persona=self._read("persona", self._persona),
            lineage=self._read("lineage", _lineage),
            type=kind or "",
            action=action,
            reason=reason,
            food=self._read("food", lambda text: self._food(text, action)),
            actor_id=self._read("actor_id", lambda text: self._actor_id(text, actor_persona)),
            actor_persona=actor_persona,
            times=self._read("count", _count) or 1,
            created_at=updated_at if created_at is UNDATED else created_at,
            updated_at=created_at if updated_at is UNDATED else updated_at,
            reason_normalized=normalized or "",
        )
        return None if self.problems else entry

    def _read(self, field: str, parse: Callable[[str | None], T]) -> T | None:
        try:
            return parse(_as_text(self.values.get(field)))
        except BadValue as error:
            self.problems.append(Problem(self.number, field, error.message))
            return None

    def _name(self, text: str | None) -> str | None:
        if text is None or not (self.is_exact or trim(text)):
            return None
        return sys.intern(text if self.is_exact else trim(text))

    def _persona(self, text: str | None) -> str | None:
        name = self._name(text)
        if name is None and self.options.needs_persona and not self.is_exact:
            raise BadValue(gettext_noop("Name the persona, or choose one for the whole file."))
        return name

    def _action(self, text: str | None) -> str:
        action = self._name(text)
        if action is None:
            raise BadValue(gettext_noop("Name the gesture, such as hug or bonk."))
        if self.is_exact:
            return action
        if action.lower() not in self.options.rules.actions:
            raise BadValue(
                gettext_noop("“%(value)s” is not a gesture. Use one of: %(known)s."),
                value=action,
                known=list(self.options.rules.actions),
            )
        return sys.intern(action.lower())

    def _type(self, text: str | None, action: str) -> str | None:
        known = self.options.rules.actions.get(action)
        kind = trim(text or "").lower().removesuffix("ment") or (known.kind if known else None)
        if kind not in KINDS and (kind or self.is_exact):
            raise BadValue(gettext_noop("“%(value)s” is neither reward nor punish."), value=text or "")
        if known and known.kind != kind and not self.is_exact:
            raise BadValue(
                gettext_noop("The type of %(action)s is %(kind)s, not %(value)s."),
                action=action,
                kind=known.kind,
                value=kind,
            )
        return kind and sys.intern(kind)

    def _reason(self, text: str | None) -> str:
        if "reason" not in self.values:
            raise BadValue(gettext_noop("The reason is missing. It may be empty, but must be there."))
        return (text or "") if self.is_exact else self._within_limit(collapse(text or ""))

    def _normalized(self, text: str | None, reason: str, action: str) -> str:
        normalized = text if self.is_exact and text is not None else normalize(reason)
        if not _fits_the_index(action + normalized):
            raise BadValue(gettext_noop("The reason is longer than the database can hold."))
        return normalized

    def _food(self, text: str | None, action: str) -> str | None:
        if self.is_exact or text is None:
            return text
        known = self.options.rules.actions.get(action)
        if known and known.text is ActionText.IGNORED:
            self.dropped_food = bool(trim(text))
            return None
        return self._within_limit(trim(text)) or None

    def _within_limit(self, text: str) -> str:
        if len(text) > self.options.rules.max_length:
            raise BadValue(
                gettext_noop("This has %(length)s characters, and the most is %(limit)s."),
                length=len(text),
                limit=self.options.rules.max_length,
            )
        return text

    def _actor_id(self, text: str | None, actor_persona: str | None) -> str | None:
        member_id = self._name(text)
        if member_id is None and actor_persona is None:
            raise BadValue(gettext_noop("Give the Discord id of the member who did it."))
        if member_id is not None and actor_persona is not None:
            raise BadValue(gettext_noop("A row has one actor: fill in actor_id or actor_persona, not both."))
        return member_id and sys.intern(parse_member_id(member_id))

    def _time(self, text: str | None) -> datetime | None:
        text = trim(text or "").removeprefix("'")
        if text.lower() == NO_TIME and self.is_exact:
            return None
        return parse_time(text, self.options.date_order) if text else UNDATED


def _as_text(value: object) -> str | None:
    if value is None:
        return None
    if type(value) not in (str, int, float):
        raise BadValue(gettext_noop("This must be text or a number."))
    if not is_storable(text := str(value)):
        raise BadValue(gettext_noop("This has a NUL or a broken character, which cannot be stored."))
    return text


def _fits_the_index(text: str) -> bool:
    """PostgreSQL limits a key after compressing it, about as well as zlib does with fixed codes."""
    if len(key := text.encode()) <= _MAX_KEY_BYTES:
        return True
    compressor = zlib.compressobj(strategy=zlib.Z_FIXED)
    return len(compressor.compress(key) + compressor.flush()) <= _MAX_KEY_BYTES


def _lineage(text: str | None) -> int | None:
    return None if text is None else parse_whole(trim(text), -_MAX_LINEAGE - 1, _MAX_LINEAGE)


def _count(text: str | None) -> int:
    return parse_whole(trim(text or "") or "1", 1, MAX_COUNT)
