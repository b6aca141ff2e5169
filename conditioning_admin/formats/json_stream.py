"""Reads JSON a value at a time. Parsed whole, a large file takes several times its size in memory."""

import json
import re
from collections.abc import Iterator
from typing import TextIO

from conditioning_admin.formats.problems import BadFile, gettext_noop

_PIECE = 1 << 16
# A number, a word or an escape that ends this near the end of a piece may go on in the next.
_EDGE = 32
_NOT_SPACE = re.compile(r"[^ \t\r\n]")
# An object becomes a tuple of its pairs, so that a repeated key can be seen.
_decode = json.JSONDecoder(object_pairs_hook=tuple).raw_decode


class JsonStream:
    def __init__(self, file: TextIO) -> None:
        self._file, self._text, self._at, self._lines_before = file, "", 0, 0

    def peek(self) -> str:
        """The next character that is not a space, or nothing at the end."""
        while not (found := _NOT_SPACE.search(self._text, self._at)):
            self._at = len(self._text)
            if not self._read_more():
                return ""
        self._at = found.start()
        return found[0]

    def value(self) -> object:
        self.peek()
        while True:
            try:
                value, end = _decode(self._text, self._at)
            except json.JSONDecodeError as error:
                is_cut = error.msg.startswith("Unterminated") or error.pos > len(self._text) - _EDGE
                if not (is_cut and self._read_more()):
                    raise self._error(
                        error.msg.removesuffix(" at").removesuffix(" starting"), error.pos
                    ) from None
            except (RecursionError, ValueError):
                raise BadFile(
                    gettext_noop("The JSON is nested too deeply, or has an endless number.")
                ) from None
            else:
                if end <= len(self._text) - _EDGE or not self._read_more():
                    self._at = end
                    return value

    def items(self) -> Iterator[object]:
        """Of the list that comes next."""
        for _ in self._members("[", "]"):
            yield self.value()

    def keys(self) -> Iterator[str]:
        """Of the object that comes next. The caller reads each key's value."""
        for _ in self._members("{", "}"):
            if self.peek() != '"':
                raise self._error("Expecting a name in double quotes", self._at)
            key = str(self.value())
            self._take(":")
            yield key

    def end(self) -> None:
        if self.peek():
            raise self._error("Extra data", self._at)

    def _members(self, opening: str, closing: str) -> Iterator[None]:
        self._take(opening)
        if self.peek() != closing:
            yield
            while self.peek() == ",":
                self._take(",")
                yield
        self._take(closing)

    def _take(self, mark: str) -> None:
        if self.peek() != mark:
            raise self._error(f"Expecting '{mark}'" + (" or ','" if mark in "]}" else ""), self._at)
        self._at += 1

    def _read_more(self) -> bool:
        if piece := self._file.read(max(_PIECE, len(self._text) - self._at)):
            self._lines_before += self._text.count("\n", 0, self._at)
            self._text, self._at = self._text[self._at :] + piece, 0
        return bool(piece)

    def _error(self, cause: str, at: int) -> BadFile:
        line = self._lines_before + self._text.count("\n", 0, at) + 1
        return BadFile(gettext_noop("Line %(line)s is not valid JSON: %(cause)s."), line=line, cause=cause)
