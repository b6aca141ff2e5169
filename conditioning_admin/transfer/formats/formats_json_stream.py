"""Reads JSON a value at a time. Parsed whole, a large file takes several times its size in memory."""

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any, TextIO

import ijson

from conditioning_admin.prompt.wording import gettext_noop
from conditioning_admin.transfer.formats.entries import MAX_ROW_LENGTH
from conditioning_admin.transfer.formats.formats_problems import BadFile

NESTED = object()
"""Stands for a list or an object where the format has no use for one."""

Event = tuple[str, Any]

_PIECE_LENGTH = 1 << 14
_DEEPEST = 100
_PAIR_LENGTH = len(r"\ud83c\udf38")
_CODE_FENCE = re.compile(r"```\w*\s*")
_ESCAPES = re.compile(r"\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w|(?P<half>\\ud[89a-f]\w\w)", re.IGNORECASE)


class JsonStream:
    """ijson's events for a file, with a limit on the length of a row. Call `end_row` after each row."""

    def __init__(self, file: TextIO) -> None:
        self._file = file
        self._line = 1
        self._row_length = 0
        self.events = self._parse()

    def end_row(self) -> None:
        self._row_length = 0

    def object_keys(self) -> Iterator[str]:
        """The keys of the object that has just started. The caller reads each one's value."""
        for kind, key in self.events:
            if kind == "end_map":
                return
            yield key

    def value(self, event: Event) -> object:
        """The text, number, truth value or null of this event. A list or an object is passed over."""
        kind, value = event
        if kind in ("start_map", "start_array"):
            self._pass_over_nested()
            return NESTED
        if isinstance(value, Decimal):
            return float(value)
        return value

    def _pass_over_nested(self) -> None:
        depth = 1
        while depth:
            kind, _value = next(self.events)
            if kind in ("start_map", "start_array"):
                depth += 1
            elif kind in ("end_map", "end_array"):
                depth -= 1
            if depth > _DEEPEST:
                raise BadFile(gettext_noop("The JSON is nested too deeply."))

    def _parse(self) -> Iterator[Event]:
        # ijson does not say where an error is, so it is given one line at a time.
        events = ijson.sendable_list()
        parser = ijson.basic_parse_coro(events)
        starts_a_line = True
        try:
            while piece := self._read_piece():
                # Text copied from a chat is wrapped in a code fence.
                if not (starts_a_line and _CODE_FENCE.fullmatch(piece)):
                    parser.send(_ESCAPES.sub(_mark_half_character, piece).encode())
                yield from events
                events.clear()
                starts_a_line = piece.endswith(("\n", "\r"))
                if starts_a_line:
                    self._line += 1
            parser.close()
        except ijson.JSONError as error:
            raise _syntax_error(error, self._line) from None
        except (ArithmeticError, SystemError):
            raise BadFile(
                gettext_noop("Line %(line)s has a number that is too long."), line=self._line
            ) from None
        yield from events

    def _read_piece(self) -> str:
        """A line, or as much of a long one as ends outside an escape."""
        piece = more = self._file.readline(_PIECE_LENGTH)
        while more and "\\" in piece[-_PAIR_LENGTH:] and not piece.endswith(("\n", "\r")):
            more = self._file.readline(_PIECE_LENGTH)
            piece += more
            self._check_length(len(piece))
        self._row_length += len(piece)
        self._check_length(self._row_length)
        return piece

    def _check_length(self, length: int) -> None:
        if length > MAX_ROW_LENGTH:
            raise BadFile(
                gettext_noop("The row at line %(line)s is longer than %(limit)s characters."),
                line=self._line,
                limit=f"{MAX_ROW_LENGTH:,}",
            )


def _syntax_error(error: Exception, line: int) -> BadFile:
    """ijson's message has the cause on its first line, and the text around the error on its second."""
    (message,) = error.args
    if isinstance(message, bytes):
        message = message.decode(errors="replace")
    first_line, _newline, rest = message.partition("\n")
    explanation = first_line.split("error: ")[-1]
    cause = explanation.split(",")[0].rstrip(".")
    nearby = rest.split("\n")[0].strip()
    if not nearby:
        return BadFile(gettext_noop("Line %(line)s is not valid JSON: %(cause)s."), line=line, cause=cause)
    return BadFile(
        gettext_noop("Line %(line)s is not valid JSON: %(cause)s, near “%(text)s”."),
        line=line,
        cause=cause,
        text=nearby,
    )


def _mark_half_character(escape: re.Match[str]) -> str:
    """ijson would read half a surrogate pair as "?". As a NUL it is refused, with its row and field."""
    if escape["half"]:
        return r"\u0000"
    return escape[0]
