"""What a reader of another language should see, taken from that language's catalogue."""

from django.utils import translation


def words(language, english, **values):
    with translation.override(language):
        translated = translation.gettext(english)
    assert translated != english, f"{language} has no translation of {english!r}"
    return translated % values


def reading_in(language, client):
    client.defaults["HTTP_ACCEPT_LANGUAGE"] = language
    return client
