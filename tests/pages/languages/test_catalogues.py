"""When one of these fails, run scripts/translations and mend what is listed here."""

import gettext
import re
import shlex
import shutil

import pytest
from babel.messages import Message
from django.core.management import call_command

from tests.pages.languages import catalogues
from tests.pages.languages.catalogues import contents, load
from tests.support.processes import ROOT

every_language = pytest.mark.parametrize("language", catalogues.TRANSLATED)


@pytest.mark.skipif(not shutil.which("xgettext"), reason="GNU gettext is not installed.")
def test_every_catalogue_has_just_the_texts_of_the_source(tmp_path, monkeypatch, settings):
    for folder in ("conditioning_admin", "templates"):
        shutil.copytree(
            ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("__pycache__", "static")
        )
    monkeypatch.chdir(tmp_path)
    settings.LOCALE_PATHS = [tmp_path / "conditioning_admin" / "locale"]
    script = (ROOT / "scripts" / "translations").read_text(encoding="utf-8")
    call_command(
        "makemessages",
        "--locale=es",
        *shlex.split(re.search(r"ignored=\((.*?)\)", script, re.DOTALL)[1]),
        verbosity=0,
    )
    for language in catalogues.TRANSLATED:
        assert contents(load(language)).keys() == contents(load("es", tmp_path)).keys()


def test_no_text_is_marked_inside_an_f_string_where_gettext_cannot_find_it():
    marked = re.compile(r"""\bf["'].*\{(?:_|\w*gettext\w*)\(""")
    sources = (ROOT / "conditioning_admin").rglob("*.py")
    assert [path.name for path in sources if marked.search(path.read_text(encoding="utf-8"))] == []


@every_language
def test_every_text_is_translated_with_its_placeholders_tags_and_plurals(language):
    catalogue = load(language)
    faults = {entry.id: catalogues.fault(entry, catalogue.num_plurals) for entry in catalogue if entry.id}
    assert {text: fault for text, fault in faults.items() if fault} == {}


@every_language
def test_the_compiled_file_says_what_the_catalogue_does(language):
    with catalogues.po_path(language).with_suffix(".mo").open("rb") as file:
        compiled = gettext.GNUTranslations(file)
    for (context, english), translated in contents(load(language)).items():
        text = f"{context}\x04{english}" if context else english
        assert translated[0] in (compiled.gettext(text), compiled.ngettext(text, "", 1))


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
