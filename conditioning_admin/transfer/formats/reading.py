"""Reads a file of either format. Its content decides which, since names get changed."""

import re
from functools import partial

from conditioning_admin.prompt.text import gettext_noop
from conditioning_admin.transfer.formats import decoding
from conditioning_admin.transfer.formats.contents import Contents
from conditioning_admin.transfer.formats.csv_file import read_csv
from conditioning_admin.transfer.formats.entries import BadFile, Options, Problem, check_size
from conditioning_admin.transfer.formats.json_file import read_json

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
    check_size(len(data))
    encoding = contents.options.encoding or decoding.find_encoding(data)
    try:
        _read_text(data, encoding, contents)
    except UnicodeError:
        raise decoding.undecodable(data, encoding) from None


def _read_text(data: bytes, encoding: str, contents: Contents) -> None:
    open_file = partial(decoding.open_text, data, encoding)
    start = open_file().read(10_000)
    if not start.strip():
        raise BadFile(gettext_noop("The file is empty."))
    if samples := decoding.sample_phrases(open_file()):
        contents.note_encoding(decoding.encoding_label(encoding), samples)
    if _JSON_START.match(start):
        read_json(open_file, contents)
    else:
        read_csv(open_file, contents)
