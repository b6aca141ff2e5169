from django import template

from conditioning_admin.findings.hidden import split_hidden

register = template.Library()


@register.filter
def spelled_out(text: str) -> str:
    """What `visible` does, for where markup cannot go: a menu's option, or SVG text."""
    return "".join(f"[U+{ord(piece):04X}]" if hidden else piece for piece, hidden in split_hidden(text))
