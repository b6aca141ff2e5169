"""Extracts the text that pages show, and updates, checks and compiles its translations.

`scripts/translations` runs this. It uses Babel, so nobody needs GNU gettext.
"""

import ast
import io
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from babel.messages import Catalog, Message
from babel.messages.extract import extract_python
from babel.messages.mofile import write_mo
from babel.messages.pofile import read_po, write_po
from django.utils.translation import to_locale
from django.utils.translation.template import templatize

from project.languages import LANGUAGES

ROOT = Path(__file__).resolve().parent.parent
LOCALE_FOLDER = ROOT / "conditioning_admin" / "locale"
TRANSLATED = [code for code, name in LANGUAGES if code != "en"]

# What only a program, a model or a terminal reads.
ALWAYS_ENGLISH = (
    "conditioning_admin/api/",
    "conditioning_admin/management/",
    "conditioning_admin/prompt/embed.py",
)

# The functions that mark text, each with the meaning of its first arguments. Each may end in `_lazy`.
MARKERS = {
    "_": ("singular",),
    "gettext": ("singular",),
    "gettext_noop": ("singular",),
    "ngettext": ("singular", "plural"),
    "pgettext": ("context", "singular"),
    "npgettext": ("context", "singular", "plural"),
}
NOTE = "Translators:"

_PLACEHOLDER = re.compile(r"%(?:\(\w+\))?[sdr]|\{\w*\}")
_TAG = re.compile(r"</?[a-z][^<>]*>")


class Text(NamedTuple):
    """One place in the source that marks text for translation."""

    singular: str
    plural: str | None = None
    context: str | None = None
    note: str = ""


# Extracting


def extract() -> Catalog:
    """Every marked text, with no translations."""
    source = Catalog()
    paths = sorted(ROOT.glob("templates/**/*.html")) + sorted(ROOT.glob("conditioning_admin/**/*.py"))
    for path in paths:
        name = path.relative_to(ROOT).as_posix()
        if name.startswith(ALWAYS_ENGLISH):
            continue
        read = _texts_in_python if path.suffix == ".py" else _texts_in_template
        for text in read(path.read_text(encoding="utf-8")):
            source.add(
                (text.singular, text.plural) if text.plural else text.singular,
                context=text.context,
                locations=[(name, 0)],
                auto_comments=[text.note] if text.note else [],
            )
    return source


def _texts_in_python(code: str) -> Iterator[Text]:
    """Babel's own reader would miss a call inside an f-string."""
    if "gettext" not in code:
        return
    lines = code.split("\n")
    calls = [node for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Call)]
    for call in sorted(calls, key=lambda call: (call.lineno, call.col_offset)):
        function = getattr(call.func, "id", None) or getattr(call.func, "attr", "")
        meanings = MARKERS.get(function.removesuffix("_lazy"), ())
        arguments = [getattr(argument, "value", None) for argument in call.args[: len(meanings)]]
        if arguments and all(isinstance(argument, str) for argument in arguments):
            note = lines[call.lineno - 2].partition(f"# {NOTE}")[2].strip()
            yield Text(**dict(zip(meanings, arguments, strict=True)), note=note)


def _texts_in_template(template: str) -> Iterator[Text]:
    # Django turns the tags into calls. The template's indentation would not be Python's.
    code = "\n".join(line.strip() for line in templatize(template).split("\n"))
    calls = extract_python(io.BytesIO(code.encode()), MARKERS, [NOTE], {})
    for _line, function, arguments, comments in calls:
        if isinstance(arguments, str):
            arguments = (arguments,)
        note = " ".join(comments).removeprefix(NOTE).strip()
        yield Text(**dict(zip(MARKERS[function], arguments, strict=False)), note=note)


# One language's files


def po_path(language: str) -> Path:
    return LOCALE_FOLDER / to_locale(language) / "LC_MESSAGES" / "django.po"


def mo_path(language: str) -> Path:
    return po_path(language).with_suffix(".mo")


def load(language: str) -> Catalog:
    """The language's catalogue, or an empty one if it is new."""
    if not po_path(language).exists():
        return Catalog(
            locale=to_locale(language),
            project="Conditioning Admin",
            version="1",
            header_comment="# Model-made. docs/languages.md has the glossary, and says how to correct this.",
            msgid_bugs_address="none",
            last_translator="a model",
            language_team="none",
            fuzzy=False,
        )
    with po_path(language).open("rb") as file:
        return read_po(file, abort_invalid=True)


def updated(language: str, source: Catalog) -> Catalog:
    """The catalogue with just the source's texts. One whose English has changed starts again as empty."""
    catalogue = load(language)
    before = {(message.context, message.id): message for message in entries(catalogue)}
    for message in entries(catalogue):
        catalogue.delete(message.id, message.context)
    catalogue.obsolete.clear()
    for message in entries(source):
        fresh = message.clone()
        if old := before.get((message.context, message.id)):
            fresh.user_comments = old.user_comments
            if not old.fuzzy:
                fresh.string = old.string
        catalogue[fresh.id] = fresh
    return catalogue


def save(language: str, catalogue: Catalog) -> None:
    po_path(language).parent.mkdir(parents=True, exist_ok=True)
    text = io.BytesIO()
    write_po(text, catalogue, width=0, include_lineno=False)
    po_path(language).write_bytes(text.getvalue().rstrip() + b"\n")
    mo_path(language).write_bytes(compiled(load(language)))


def compiled(catalogue: Catalog) -> bytes:
    """Leaves out what is unfinished or broken, so that a page shows the English instead."""
    usable = Catalog(locale=catalogue.locale, fuzzy=False)
    usable.mime_headers = catalogue.mime_headers
    for message in entries(catalogue):
        if is_translated(message) and not fault(message, catalogue.num_plurals):
            usable[message.id] = message
    file = io.BytesIO()
    write_mo(file, usable)
    return file.getvalue()


def entries(catalogue: Catalog) -> list[Message]:
    """Without the header, which is an entry with no id."""
    return [message for message in catalogue if message.id]


# Checking


def forms(text: str | tuple[str, ...] | list[str] | None) -> list[str]:
    """An entry's English, or its translation, as a list with an item for each plural form."""
    if isinstance(text, tuple | list):
        return list(text)
    return [text or ""]


def is_translated(message: Message) -> bool:
    return all(forms(message.string)) and not message.fuzzy


def fault(message: Message, plural_forms: int) -> str | None:
    """What is wrong with a translation, if anything."""
    english, translated = forms(message.id), forms(message.string)
    needed = plural_forms if message.pluralizable else 1
    if len(translated) != needed:
        return f"it needs {needed} form(s), and has {len(translated)}"
    for position, form in enumerate(translated):
        found = _fault_in_form(form, english[-1])
        # A singular may leave out the count where the English does, unless it serves every number.
        if found and position == 0 and needed > 1:
            found = _fault_in_form(form, english[0])
        if found:
            return found
    return None


def _fault_in_form(form: str, english: str) -> str | None:
    if _placeholders(form) != _placeholders(english):
        return f"its placeholders must be {_placeholders(english)}"
    if sorted(_TAG.findall(form)) != sorted(_TAG.findall(english)) or not _tags_are_nested(form):
        return f"its tags must be {_TAG.findall(english)}"
    # Templates trust a translation as markup, also inside an attribute.
    for character in '%"<>':
        if character in _plain(form) and character not in _plain(english):
            return f"it has a stray {character}"
    return None


def _placeholders(text: str) -> list[str]:
    """A named one may be moved or repeated."""
    found = _PLACEHOLDER.findall(text.replace("%%", ""))
    unnamed = [placeholder for placeholder in found if len(placeholder) == 2]
    return unnamed + sorted(set(found) - set(unnamed))


def _tags_are_nested(text: str) -> bool:
    opened = []
    for slash, name in re.findall(r"<(/?)([a-z]+)", text):
        if not slash:
            opened.append(name)
        elif not opened or opened.pop() != name:
            return False
    return True


def _plain(text: str) -> str:
    return _PLACEHOLDER.sub("", _TAG.sub("", text.replace("%%", "")))


def faults(catalogue: Catalog) -> list[str]:
    found = []
    for message in entries(catalogue):
        if is_translated(message) and (reason := fault(message, catalogue.num_plurals)):
            found.append(f"{forms(message.id)[0]!r}: {reason}")
    return found


def untranslated(catalogue: Catalog) -> list[Message]:
    return [message for message in entries(catalogue) if not is_translated(message)]


def main(languages: list[str]) -> None:
    if unknown := set(languages) - set(TRANSLATED):
        sys.exit(f"Unknown language: {', '.join(sorted(unknown))}. Choose among {', '.join(TRANSLATED)}.")
    source = extract()
    for language in languages or TRANSLATED:
        catalogue = updated(language, source)
        save(language, catalogue)
        left = len(untranslated(catalogue))
        print(f"{po_path(language).relative_to(ROOT)}: {left} of {len(catalogue)} left to translate")
        for found in faults(catalogue):
            print(f"  Left in English until it is mended: {found}")


if __name__ == "__main__":
    main([language.lower() for language in sys.argv[1:]])
