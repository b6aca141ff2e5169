"""The language menu's facts, and stored English in the reader's language. Built in, like `display`."""

from django import template
from django.conf import settings
from django.http import HttpRequest

from conditioning_admin.log_lines import worded_name

register = template.Library()
register.filter(worded_name)


@register.filter
def chosen_language(request: HttpRequest) -> str:
    """What the reader picked in the menu. Empty while pages follow the browser."""
    language = request.COOKIES.get(settings.LANGUAGE_COOKIE_NAME, "")
    if language in dict(settings.LANGUAGES):
        return language
    return ""


@register.simple_tag
def languages() -> list[tuple[str, str]]:
    """Django's own tag would translate their names."""
    return list(settings.LANGUAGES)
