"""Reads the catalogues, and says what is wrong with a translation."""

import re
from functools import cache

from babel.messages.pofile import read_po
from django.conf import settings
from django.utils.translation import to_locale

from tests.support.processes import ROOT

TRANSLATED = [code for code, _name in settings.LANGUAGES if code != "en"]
_PLACEHOLDER = re.compile(r"%(?:\(\w+\))?[sdr]|\{\w*\}")
_TAG = re.compile(r"</?[a-z][^<>]*>")


def po_path(language, root=ROOT):
    return root / "conditioning_admin" / "locale" / to_locale(language) / "LC_MESSAGES" / "django.po"


@cache
def load(language, root=ROOT):
    with po_path(language, root).open("rb") as file:
        return read_po(file, abort_invalid=True)


def contents(catalogue):
    """Without the header, which is an entry with no id."""
    return {(entry.context, forms(entry.id)[0]): forms(entry.string) for entry in catalogue if entry.id}


def forms(text):
    return list(text) if isinstance(text, tuple | list) else [text or ""]


def fault(message, plural_forms):
    english, translated = forms(message.id), forms(message.string)
    needed = plural_forms if message.pluralizable else 1
    if message.fuzzy or not all(translated) or len(translated) != needed:
        return f"it needs {needed} finished form(s)"
    for position, form in enumerate(translated):
        found = _fault_in_form(form, english[-1])
        # A singular may leave out the count where the English does, unless it serves every number.
        if found and position == 0 and needed > 1:
            found = _fault_in_form(form, english[0])
        if found:
            return found
    return None


def _fault_in_form(form, english):
    if _placeholders(form) != _placeholders(english):
        return f"its placeholders must be {_placeholders(english)}"
    if sorted(_TAG.findall(form)) != sorted(_TAG.findall(english)) or not _tags_are_nested(form):
        return f"its tags must be {_TAG.findall(english)}"
    # Templates trust a translation as markup, also inside an attribute.
    for character in '%"<>':
        if character in _plain(form) and character not in _plain(english):
            return f"it has a stray {character}"
    return None


def _placeholders(text):
    """A named one may be moved or repeated."""
    found = _PLACEHOLDER.findall(text.replace("%%", ""))
    unnamed = [placeholder for placeholder in found if len(placeholder) == 2]
    return unnamed + sorted(set(found) - set(unnamed))


def _tags_are_nested(text):
    opened = []
    for slash, name in re.findall(r"<(/?)([a-z]+)", text):
        if not slash:
            opened.append(name)
        elif not opened or opened.pop() != name:
            return False
    return True


def _plain(text):
    return _PLACEHOLDER.sub("", _TAG.sub("", text.replace("%%", "")))
