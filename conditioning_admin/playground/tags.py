"""Text on the preview and the playground, shown as Discord or the clipboard would have it."""

import re
from html import escape

from django import template
from django.utils.safestring import SafeString, mark_safe

from conditioning_admin.pages.display import visible
from conditioning_admin.prompt.mentions import Names

register = template.Library()

# All the markup that `build_embed` leaves in a description.
_MARKUP = re.compile(
    r"\\(?P<literal>.)|(?P<italics>\*)|<@!?(?P<member>[0-9]+)>|<#(?P<channel>[0-9]+)>|<a?(?P<emoji>:\w+:)[0-9]+>"
)


@register.filter
def as_discord(description: str, names: Names) -> SafeString:
    """An embed's description as Discord draws it: with italics and mentions, and without escapes."""
    pieces = []
    text = ""
    end = 0
    in_italics = False
    for found in _MARKUP.finditer(description):
        text += description[end : found.start()] + (found["literal"] or found["emoji"] or "")
        end = found.end()
        if found["italics"]:
            in_italics = not in_italics
            markup = "<em>" if in_italics else "</em>"
        elif member := found["member"]:
            markup = f'<span class="mention">@{visible(names.members.get(member, member))}</span>'
        elif channel := found["channel"]:
            markup = f'<span class="mention">#{channel}</span>'
        else:
            continue
        pieces += [visible(text), markup]
        text = ""
    pieces.append(visible(text + description[end:]))
    return mark_safe("".join(pieces))


@register.filter
def exact(text: str) -> SafeString:
    """Escapes text so that it is copied unchanged: a browser reads a bare carriage return as a line feed."""
    return mark_safe(escape(text).replace("\r", "&#13;"))
