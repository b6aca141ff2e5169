"""When one of these fails, run scripts/translations and mend what it lists."""

import io
from functools import cache

import pytest
from babel.messages import Message
from babel.messages.mofile import read_mo

from scripts import catalogues

every_language = pytest.mark.parametrize("language", catalogues.TRANSLATED)
source = cache(catalogues.extract)
load = cache(catalogues.load)


def texts(catalogue):
    return {(message.context, message.id) for message in catalogues.entries(catalogue)}


def contents(compiled):
    catalogue = read_mo(io.BytesIO(compiled))
    translations = {(entry.context, str(entry.id)): entry.string for entry in catalogues.entries(catalogue)}
    return catalogue.plural_forms, translations


@every_language
def test_a_catalogue_has_just_the_texts_of_the_source(language):
    assert texts(load(language)) == texts(source())
    assert not load(language).obsolete


@every_language
def test_every_text_is_translated(language):
    assert [message.id for message in catalogues.untranslated(load(language))] == []


@every_language
def test_no_translation_breaks_a_placeholder_a_tag_or_a_plural(language):
    assert catalogues.faults(load(language)) == []


@every_language
def test_the_compiled_file_says_what_the_catalogue_does(language):
    committed = catalogues.mo_path(language).read_bytes()
    assert contents(committed) == contents(catalogues.compiled(load(language)))


@pytest.mark.parametrize(
    ("english", "translation"),
    [
        ("Join %(server)s", "Únete"),
        ("Join %(server)s", "Únete a %(servidor)s"),
        ("Join %(server)s", "Únete a %(server)"),
        ("Join %(server)s", "Únete a %(server)s al 100 %"),
        ("Server %s", "Servidor %s %s"),
        ("The limit is {limit}.", "El límite es {límite}."),
        ("Be <b>bold</b>", "Sé <b>audaz"),
        ("Be <b>bold</b>", "Sé </b>audaz<b>"),
        ("Select", 'Elige "uno"'),
        (("%s row", "%s rows"), ("%s fila",)),
        (("%s row", "%s rows"), ("%s fila", "filas")),
    ],
)
def test_a_broken_translation_is_noticed(english, translation):
    assert catalogues.fault(Message(english, translation), plural_forms=2)


def test_the_one_form_of_a_language_without_plurals_must_keep_the_count():
    english = ("One key", "%(count)s keys")
    assert catalogues.fault(Message(english, ("キー",)), plural_forms=1)
    assert not catalogues.fault(Message(english, ("Una clave", "%(count)s claves")), plural_forms=2)


@pytest.mark.parametrize(
    "text",
    [
        (None, "Partly undone: %(undone)s of %(written)s"),  # In a template's partial.
        (None, "The file is empty."),  # In a pure package.
        (None, "persona"),  # In an f-string.
        (None, ("%s group", "%s groups")),
        ("days ago", "%(count)dd"),
    ],
)
def test_text_is_found_wherever_it_is_marked(text):
    assert text in texts(source())
