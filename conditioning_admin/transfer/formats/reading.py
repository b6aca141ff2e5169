"""Reads a file of either format. Its content decides which, since names get changed."""

import re
from functools import partial

from conditioning_admin.prompt.text import gettext_noop
from conditioning_admin.transfer.formats import decoding
from conditioning_admin.transfer.formats.contents import Contents
from conditioning_admin.transfer.formats.csv_file import read_csv
from conditioning_admin.transfer.formats.entries import MAX_BYTES, MAX_MEGABYTES, Options
from conditioning_admin.transfer.formats.json_file import read_json
from conditioning_admin.transfer.formats.problems import BadFile, Problem

_JSON_START = re.compile(
    r"""
    \s* ( (//|/\*|\#|```) .* \n \s* ){0,20}   # JSON under a comment is still JSON, and its error says so
    ( \{ \s* (["'}/] | \w+: | $)              # an object
    | \[ \s* [\[\]{"] )                       # or a list
    """,
    re.VERBOSE,
)


def read_file(data: bytes, options: Options) -> Contents:
    """Never raises for a bad file: what is wrong with it is in the result's `problems`."""
    contents = Contents(options)
    try:
        _read(data, contents)
    except BadFile as error:
        contents.problems.append(Problem(None, None, error.message))
        if isinstance(error, decoding.UnclearEncoding):
            contents.unclear_encoding = error
    contents.finish()
    return contents


def _read(data: bytes, contents: Contents) -> None:
    if len(data) > MAX_BYTES:
        template = gettext_noop("The file is larger than %(limit)s MB. Split it into smaller files.")
        raise BadFile(template, limit=MAX_MEGABYTES)
    encoding = contents.options.encoding or decoding.find_encoding(data)
    open_file = partial(decoding.open_text, data, encoding)
    try:
        start = open_file().read(10_000)
        if not start.strip():
            raise BadFile(gettext_noop("The file is empty."))
        if note := decoding.encoding_note(open_file(), encoding):
            contents.encoding_note = note
            contents.notes.append(note)
        read = read_json if _JSON_START.match(start) else read_csv
        read(open_file, contents)
    except UnicodeError:
        raise decoding.undecodable(data, encoding) from None
