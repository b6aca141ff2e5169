"""Turns the values of one row, from either format, into an entry or into problems."""

import re
import sys
import zlib
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from typing import TypeVar

from conditioning_admin.prompt.bot_rules import KINDS, ActionText
from conditioning_admin.prompt.rows import MAX_COUNT
from conditioning_admin.prompt.text import collapse, gettext_noop, is_storable, normalize, trim
from conditioning_admin.transfer.formats.dates import parse_time
from conditioning_admin.transfer.formats.entries import MAX_NAME_LENGTH, Entry, Options, PersonaEntry
from conditioning_admin.transfer.formats.problems import BadValue, Problem

NO_TIME = "none"
"""Spells a time that the database holds as NULL."""
TIME_LEFT_OUT = datetime.min.replace(tzinfo=UTC)
"""Stands for a time that the file leaves out, until the whole file is read. Compare by identity."""

_MAX_LINEAGE = 2**63 - 1
_MAX_KEY_BYTES = 2704
_YES = ("true", "yes", "y", "x", "1")
_NO = ("false", "no", "n", "0", "")
T = TypeVar("T")

_WHOLE = re.compile(r"([+-]?\d{1,19})(?:[.,]0{1,2})?")
_GROUPED = re.compile(r"\d{1,3}(?P<separator>[,. '’\xa0\u202f])\d{3}(?:(?P=separator)\d{3}){0,5}")
# 1.000 is one in London and a thousand in Berlin, and 1,000 the other way round.
_THOUSANDS_OR_DECIMALS = re.compile(r"\d{1,3}[.,]000")
_FLOAT = re.compile(r"\d+([.,]\d+)?e\+?\d+|\d{16,}[.,]\d+", re.IGNORECASE)
_EXPONENT = re.compile(r"(?P<first>\d)[.,]?(?P<decimals>\d*)e\+?(?P<places>\d\d?)", re.IGNORECASE)
# A mention, a spreadsheet's formula for text, or digits with or without its apostrophe.
_WRAPPED_ID = re.compile(r"<@!?(\d+)>|=\"(\d+)\"|'?(\d+)")
_SPREADSHEET_DIGITS = 15


class RowReader:
    """Reads one row of a file.

    A row with a lineage is from our own export, and is taken as it stands. Any other was typed by a person,
    and is cleaned up and checked as the bot would a gesture.
    """

    def __init__(self, number: int, values: Mapping[str, object], options: Options) -> None:
        self.number = number
        self.values = values
        self.options = options
        self.is_exact = values.get("lineage") is not None
        self.problems: list[Problem] = []
        self.dropped_food = False

    def entry(self) -> Entry | None:
        """None if any field is bad. Each of those is then in `problems`."""
        action = self._read("action", self._action) or ""
        reason = self._read("reason", self._reason) or ""
        normalized = self._read("reason_normalized", lambda text: self._normalized(text, reason, action))
        actor_persona = self._read("actor_persona", self._name)
        kind = self._read("type", lambda text: self._type(text, action))
        updated_at = self._read("updated_at", self._time)
        created_at = self._read("created_at", self._time)
        if created_at is TIME_LEFT_OUT:
            created_at = updated_at
        elif updated_at is TIME_LEFT_OUT:
            updated_at = created_at
        pinned = self.values.get("pinned")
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
            created_at=created_at,
            updated_at=updated_at,
            reason_normalized=normalized or "",
            actor_name=self._read("actor_name", self._actor_name),
            pinned=pinned if isinstance(pinned, bool) else bool(self._read("pinned", _yes_or_no)),
            origin=self._read("origin", self._name),
        )
        return None if self.problems else entry

    def _read(self, field: str, parse: Callable[[str | None], T]) -> T | None:
        try:
            return parse(_as_text(self.values.get(field)))
        except BadValue as error:
            self.problems.append(Problem(self.number, field, error.message))
            return None

    def _name(self, text: str | None) -> str | None:
        """A name or an id. It is interned to save memory, because most rows repeat the same few."""
        if text is not None and not self.is_exact:
            text = trim(text) or None
        return text and sys.intern(text)

    def _actor_name(self, text: str | None) -> str | None:
        if text is not None and not self.is_exact:
            text = _within(MAX_NAME_LENGTH, collapse(text))
        return self._name(text)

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
            template = gettext_noop("“%(value)s” is not a gesture. Use one of: %(known)s.")
            raise BadValue(template, value=action, known=list(self.options.rules.actions))
        return sys.intern(action.lower())

    def _type(self, text: str | None, action: str) -> str:
        known = self.options.rules.actions.get(action)
        kind = trim(text or "").lower().removesuffix("ment")  # People write "punishment" for "punish".
        if known and not kind:
            kind = known.kind
        if kind not in KINDS and (kind or self.is_exact):
            raise BadValue(gettext_noop("“%(value)s” is neither reward nor punish."), value=text or "")
        if known and known.kind != kind and not self.is_exact:
            template = gettext_noop("The type of %(action)s is %(kind)s, not %(value)s.")
            raise BadValue(template, action=action, kind=known.kind, value=kind)
        return sys.intern(kind)

    def _reason(self, text: str | None) -> str:
        if "reason" not in self.values:
            raise BadValue(gettext_noop("The reason is missing. It may be empty, but must be there."))
        if self.is_exact:
            return text or ""
        return _within(self.options.rules.max_length, collapse(text or ""))

    def _normalized(self, text: str | None, reason: str, action: str) -> str:
        if text is None or not self.is_exact:
            text = normalize(reason)
        if not _fits_the_index(action + text):
            raise BadValue(gettext_noop("The reason is longer than the database can hold."))
        return text

    def _food(self, text: str | None, action: str) -> str | None:
        if self.is_exact or text is None:
            return text
        known = self.options.rules.actions.get(action)
        if known and known.text is ActionText.IGNORED:
            self.dropped_food = bool(trim(text))
            return None
        return _within(self.options.rules.max_length, trim(text)) or None

    def _actor_id(self, text: str | None, actor_persona: str | None) -> str | None:
        member_id = self._name(text)
        if member_id is None and actor_persona is None:
            raise BadValue(gettext_noop("Give the Discord id of the member who did it."))
        if member_id is not None and actor_persona is not None:
            raise BadValue(gettext_noop("A row has one actor: fill in actor_id or actor_persona, not both."))
        return member_id and sys.intern(_member_id(member_id))

    def _time(self, text: str | None) -> datetime | None:
        text = trim(text or "").removeprefix("'")
        if text.lower() == NO_TIME and self.is_exact:
            return None
        if not text:
            return TIME_LEFT_OUT
        return parse_time(text, self.options.date_order)


def read_persona(values: Mapping[str, object]) -> PersonaEntry:
    name = _as_text(values.get("name"))
    lineage = _lineage(_as_text(values.get("lineage")))
    if name is None or lineage is None:
        raise BadValue(gettext_noop("Each persona needs a name and a lineage."))
    reward = _yes_or_no(str(values.get("reward", True)))
    punish = _yes_or_no(str(values.get("punish", True)))
    return PersonaEntry(name, lineage, reward, punish)


def _within(limit: int, text: str) -> str:
    if len(text) > limit:
        template = gettext_noop("This has %(length)s characters, and the most is %(limit)s.")
        raise BadValue(template, length=len(text), limit=limit)
    return text


def _yes_or_no(text: str | None) -> bool:
    word = trim(text or "").lower()
    if word not in _YES and word not in _NO:
        raise BadValue(gettext_noop("“%(value)s” is neither yes nor no."), value=text)
    return word in _YES


def _as_text(value: object) -> str | None:
    if value is None:
        return None
    if type(value) not in (str, int, float):
        raise BadValue(gettext_noop("This must be text or a number."))
    text = str(value)
    if not is_storable(text):
        raise BadValue(gettext_noop("This has a NUL or a broken character, which cannot be stored."))
    return text


def _fits_the_index(text: str) -> bool:
    """PostgreSQL limits a key after compressing it, about as well as zlib does with fixed codes."""
    key = text.encode()
    if len(key) <= _MAX_KEY_BYTES:
        return True
    compressor = zlib.compressobj(strategy=zlib.Z_FIXED)
    return len(compressor.compress(key) + compressor.flush()) <= _MAX_KEY_BYTES


def _lineage(text: str | None) -> int | None:
    if text is None:
        return None
    return _whole_number(trim(text), -_MAX_LINEAGE - 1, _MAX_LINEAGE)


def _count(text: str | None) -> int:
    return _whole_number(trim(text or "") or "1", 1, MAX_COUNT)


def _whole_number(text: str, lowest: int, highest: int) -> int:
    if _THOUSANDS_OR_DECIMALS.fullmatch(text):
        raise BadValue(gettext_noop("“%(value)s” is ambiguous. Write it with digits only."), value=text)
    whole = _WHOLE.fullmatch(_without_exponent(_ungrouped(text)))
    if not whole or not lowest <= int(whole[1]) <= highest:
        template = gettext_noop("“%(value)s” is not a whole number from %(lowest)s to %(highest)s.")
        raise BadValue(template, value=text, lowest=lowest, highest=highest)
    return int(whole[1])


def _member_id(text: str) -> str:
    """Takes a Discord id out of its wrapping. Other text is kept, since bridges have ids of their own."""
    bare = text.strip()
    if wrapped := _WRAPPED_ID.fullmatch(_ungrouped(bare)):
        return wrapped[1] or wrapped[2] or wrapped[3]
    if _FLOAT.fullmatch(bare):
        raise rounded_id(bare)
    return text


def looks_rounded(member_id: str) -> bool:
    """Whether the id ends in zeros, as a spreadsheet leaves it. A real id can too, so this is only a hint."""
    tail = member_id[_SPREADSHEET_DIGITS:]
    return member_id.isdecimal() and len(tail) > 1 and not tail.strip("0")


def rounded_id(text: str) -> BadValue:
    template = gettext_noop(
        "“%(value)s” is an id that a spreadsheet rounded. Format the column as text and enter the id again."
    )
    return BadValue(template, value=text)


def _without_exponent(text: str) -> str:
    """Writes 1.254E+03 as 1254.0. It leaves 1.25E+03 as it is, since that may have been rounded."""
    found = _EXPONENT.fullmatch(text)
    if found is None or len(found["decimals"]) < int(found["places"]):
        return text
    decimals, places = found["decimals"], int(found["places"])
    whole = found["first"] + decimals[:places]
    fraction = decimals[places:].rstrip("0") or "0"
    return f"{whole}.{fraction}"


def _ungrouped(text: str) -> str:
    """Takes the separators out of 1,250,000."""
    if grouped := _GROUPED.fullmatch(text):
        return text.replace(grouped["separator"], "")
    return text
