"""Keeps a spreadsheet from running or reformatting a CSV cell, in a way that can be taken off again."""

import re

from conditioning_admin.prompt.text import trim

GUARD = "'"

_FORMULA = "[=+\\-@＝＋－＠]"
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
# Formulas, then what would become a number, a date, an error or a truth value, and lose its spelling.
_CHANGED_BY_SPREADSHEET = re.compile(
    rf"{_FORMULA}|['#\s\x00-\x1f]|[$€£¥(., ]*\d|{_MONTH}[ ./-]*\d[\d ,./:-]*$|(true|false)$", re.IGNORECASE
)
# Where the list separator is a semicolon, Excel starts a new cell in the middle of ours.
_INNER_FORMULA = re.compile(rf"(?<=[;\t\r\n])(?=[ \"]*{_FORMULA}|')")
_INNER_GUARD = re.compile(r"(?<=[;\t\r\n])'")
_GUARDED_FORMULA = re.compile(GUARD + _FORMULA)


def guard(text: str | None) -> str:
    """The cell to write for a text. None becomes an empty cell, and empty text becomes a lone apostrophe."""
    if text is None:
        return ""
    cell = _INNER_FORMULA.sub(GUARD, text)
    if _needs_guard(text):
        return GUARD + cell
    return cell


def unguard(cell: str) -> str | None:
    """The text that `guard` was given."""
    if GUARD not in cell:
        return trim(cell) or None
    text = _INNER_GUARD.sub("", cell)
    if text.startswith(GUARD) and _needs_guard(text.removeprefix(GUARD)):
        return text.removeprefix(GUARD)
    return trim(text)


def unguard_typed(cell: str) -> str | None:
    """Like `unguard`, for a row that a person typed. There, the apostrophe of `'90s music` is text."""
    text = trim(cell)
    if _GUARDED_FORMULA.match(text):
        return text.removeprefix(GUARD)
    return text or None


def _needs_guard(text: str) -> bool:
    return not text or text != trim(text) or _CHANGED_BY_SPREADSHEET.match(text) is not None
