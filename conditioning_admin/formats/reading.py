"""Reads a file of either format. Its content decides which, since names get changed."""

import re
from functools import partial

from conditioning_admin.formats.contents import Contents
from conditioning_admin.formats.csv_file import read_csv
from conditioning_admin.formats.decoding import WINDOWS_JAPANESE, WINDOWS_WESTERN, find_encoding, open_text
from conditioning_admin.formats.entries import Options, check_size
from conditioning_admin.formats.json_file import read_json
from conditioning_admin.formats.problems import BadFile, Problem, gettext_noop

# JSON under a comment or a code fence is still JSON, and its error should say so.
_JSON_START = re.compile(r"\s*((//|/\*|#|```).*\n\s*){0,20}(\{\s*([\"'}/]|\w+:|$)|\[\s*[\[\]{\"])")
_GUESSED_ENCODINGS = {WINDOWS_WESTERN: "Windows-1252", WINDOWS_JAPANESE: "Shift JIS"}


def read_file(data: bytes, options: Options) -> Contents:
    contents = Contents(options)
    try:
        _read(data, contents)
    except BadFile as error:
        contents.problems.append(Problem(None, None, error.message))
    contents.finish()
    return contents


def _read(data: bytes, contents: Contents) -> None:
    check_size(len(data))
    encoding = find_encoding(data)
    if encoding in _GUESSED_ENCODINGS:
        contents.note(
            gettext_noop("The file is not in UTF-8, and was read as %(encoding)s. Check its letters."),
            encoding=_GUESSED_ENCODINGS[encoding],
        )
    open_file = partial(open_text, data, encoding)
    start = open_file().read(10_000)
    if not start.strip():
        raise BadFile(gettext_noop("The file is empty."))
    if _JSON_START.match(start):
        read_json(open_file, contents)
    else:
        read_csv(open_file, contents)
