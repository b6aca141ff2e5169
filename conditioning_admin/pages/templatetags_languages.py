"""The language menu, and filters that put counts and stored English into the reader's language.

They are built in, so templates need no `load`.
"""

from django import template
from django.conf import settings
from django.http import HttpRequest

from conditioning_admin.ledger.log_lines import worded_label, worded_name, worded_state
from conditioning_admin.ledger.phrases import groups_phrase, rows_phrase

register = template.Library()
register.filter(groups_phrase)
register.filter(rows_phrase)
register.filter(worded_label)
register.filter(worded_name)
register.filter(worded_state)


@register.filter
def chosen_language(request: HttpRequest) -> str:
    """What the reader picked in the menu. Empty while pages follow the browser."""
    language = request.COOKIES.get(settings.LANGUAGE_COOKIE_NAME, "")
    if language in dict(settings.LANGUAGES):
        return language
    return ""


@register.simple_tag
def languages() -> list[tuple[str, str]]:
    """Each language's code and its own name for itself, which Django's tag would translate."""
    return list(settings.LANGUAGES)
