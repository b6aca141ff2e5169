import re
from datetime import timedelta

import pytest
from django.conf import settings
from django.utils import timezone, translation

from conditioning_admin.ledger import log_lines
from conditioning_admin.pages.display import age, ago
from conditioning_admin.servers.services import set_switch
from tests.pages.languages.reading import reading_in, words
from tests.support import bot
from tests.support.pages import persona_url, server_url, text_of
from tests.support.tour import every_page

SIGN_IN = "/auth/sign-in/"


def language_of(response):
    return re.search(r'<html lang="([^"]*)"', response.text)[1]


@pytest.mark.parametrize(
    ("asked", "shown"),
    [
        ("ja-JP,en;q=0.8", "ja"),
        ("vi-VN", "vi"),
        ("zh", "zh-hans"),
        ("zh-CN", "zh-hans"),
        ("zh-SG", "zh-hans"),
        ("zh-TW", "zh-hant"),
        ("zh-HK", "zh-hant"),
        ("zh-Hant-HK", "zh-hant"),
        ("es-419", "es"),
        ("es-MX", "es"),
        ("pt", "pt-br"),
        ("pt-PT", "pt-br"),
        ("de,es;q=0.5", "es"),
        ("de", "en"),
        ("", "en"),
    ],
)
def test_a_page_follows_the_browser(db, client, asked, shown):
    response = reading_in(asked, client).get(SIGN_IN)
    assert language_of(response) == shown
    assert response["Content-Language"] == shown
    assert "Accept-Language" in response["Vary"]
    assert "Cookie" in response["Vary"]


def test_the_menu_overrides_the_browser_until_it_is_set_back(db, client):
    reading_in("es", client)
    response = client.post("/language/", {"language": "ja"}, headers={"Referer": SIGN_IN}, follow=True)
    assert words("ja", "Sign in") in text_of(response)
    assert client.cookies[settings.LANGUAGE_COOKIE_NAME]["max-age"] == 365 * 86400
    client.post("/language/", {"language": ""})
    assert language_of(client.get(SIGN_IN)) == "es"


@pytest.mark.parametrize("page", ["https://elsewhere.example/", "//elsewhere.example", "/a\nb", "http://["])
def test_the_menu_leads_back_only_to_a_page_of_ours(db, client, page):
    assert client.post("/language/", {"language": "ja", "next": page}).url == "/"


def test_a_request_leaves_no_language_behind(db, client):
    reading_in("ja", client).get(SIGN_IN)
    assert translation.get_language() == "en"


def test_error_pages_follow_the_reader(manager):
    reading_in("vi", manager)
    assert words("vi", "There is nothing here") in text_of(manager.get("/no-such-page/"))
    refused = manager.get("/", headers={"Host": "unknown.example"})
    assert words("vi", "This address is not set up") in text_of(refused)


@pytest.mark.parametrize(("language", "count"), [("en", "×12,000"), ("vi", "×12.000"), ("pt-br", "×12.000")])
def test_counts_are_written_the_readers_way(manager, tomori, ada, language, count):
    bot.row(tomori, ada, count=12000)
    assert count in text_of(reading_in(language, manager).get(persona_url(tomori)))


@pytest.mark.parametrize("show", [age, ago])
def test_relative_times_are_translated(show):
    time = timezone.now() - timedelta(days=3)
    english = show(time)
    with translation.override("ja"):
        assert show(time) != english


def test_no_id_address_value_or_geometry_changes_with_the_language(client_for, server, tomori, ada, author):
    bot.row(tomori, ada, count=12345, pk=54321)
    bot.row(tomori, ada, "rude", "bonk", count=7, pk=54320)
    set_switch(server, [bot.lineage(tomori).persona], "punish", False, author)
    operator = client_for("operator")
    attribute = re.compile(r'\s(id|href|\w*action|hx-get|hx-post|value|min|max|x|y|width|height)="([^"]*)"')

    def numbers_in(response):
        page = re.sub(r"<input[^>]*(csrf|token)[^>]*>", "", response.text)
        return {found for found in attribute.findall(page) if re.search(r"\d[.,\xa0]\d", found[1])}

    for url, english in every_page(reading_in("en", operator), server, tomori).items():
        if "export" not in url:
            vietnamese = reading_in("vi", operator).get(url)
            assert numbers_in(vietnamese) == numbers_in(english), url


def test_the_log_words_what_was_stored_in_english(manager, server, tomori, author):
    change = set_switch(server, [bot.lineage(tomori).persona], "punish", False, author)
    page = text_of(reading_in("ja", manager).get(server_url(server, f"activity/{change.pk}/")))
    assert words("ja", "Punishments for %(persona)s switched off", persona="Tomori") in page
    assert words("ja", "Command line") in page
    assert "Punishments for" not in page


def test_names_that_we_made_up_are_translated_and_peoples_are_not():
    with translation.override("es"):
        assert log_lines.worded_name("API key #1 bot") == words("es", "API key %(key)s", key="#1 bot")
        assert log_lines.worded_name("Discord user 7") == words("es", "Discord user %(id)s", id=7)
        assert log_lines.worded_name("Rules") == "Rules"


def test_a_switchs_message_ends_in_the_languages_own_full_stop(manager, tomori):
    fields = {"kind": "punish", "enabled": "off"}
    page = reading_in("ja", manager).post(persona_url(tomori, "switches/"), fields, follow=True)
    [message] = page.context["messages"]
    assert str(message).endswith("。")
