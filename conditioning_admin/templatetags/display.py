"""How users' text, times and blocks are shown. Built in, so templates need no `load`."""

import unicodedata
from datetime import UTC, datetime
from html import escape

from django import template
from django.utils import timezone
from django.utils.safestring import SafeString, mark_safe
from django.utils.translation import gettext as _
from django.utils.translation import ngettext_lazy

from conditioning_admin import labels
from conditioning_admin.findings.hidden import split_hidden
from conditioning_admin.prompt.block import Absence
from conditioning_admin.prompt.diff import Move
from conditioning_admin.prompt.mentions import MARKS
from conditioning_admin.prompt.slots import Learner
from conditioning_admin.queries.names import Person

register = template.Library()

_AGO = (
    (365 * 86400, ngettext_lazy("%d year ago", "%d years ago")),
    (30 * 86400, ngettext_lazy("%d month ago", "%d months ago")),
    (86400, ngettext_lazy("%d day ago", "%d days ago")),
    (3600, ngettext_lazy("%d hour ago", "%d hours ago")),
    (60, ngettext_lazy("%d minute ago", "%d minutes ago")),
)


def _code_point(character: str) -> str:
    name = unicodedata.name(character, "").capitalize()
    return f'<span class="hidden-character" title="{name}">U+{ord(character):04X}</span>'


def _escaped(text: str) -> str:
    return "".join(_code_point(piece) if hidden else escape(piece) for piece, hidden in split_hidden(text))


@register.filter
def visible(text: str | None) -> SafeString:
    """Someone's text, with hidden characters shown and its direction kept from the text around it."""
    return mark_safe(f"<bdi>{_escaped(text or '')}</bdi>")


@register.filter
def spelled_out(text: object) -> str:
    """What `visible` does, for where markup cannot go: a menu's option, or SVG text."""
    return "".join(f"[U+{ord(piece):04X}]" if hidden else piece for piece, hidden in split_hidden(str(text)))


@register.filter
def marked(text: str) -> SafeString:
    """Prompt text, with marks on what varies from turn to turn or has no name yet."""
    pieces, end = [], 0
    for found in MARKS.finditer(text):
        pieces += [_escaped(text[end : found.start()]), f'<mark class="{found.lastgroup}">']
        pieces += [_escaped(found[0]), "</mark>"]
        end = found.end()
    return mark_safe("".join([*pieces, _escaped(text[end:])]))


@register.filter
def ago(time: datetime | None) -> SafeString:
    if time is None:
        return mark_safe(escape(_("at an unknown time")))
    time = time.astimezone(UTC)
    exact = f"{time:%Y-%m-%d %H:%M:%S} UTC"
    seconds = int((timezone.now() - time).total_seconds())
    fallback = _("just now") if seconds > -60 else exact
    words = next((phrase % (seconds // unit) for unit, phrase in _AGO if seconds >= unit), fallback)
    return mark_safe(f'<time datetime="{time:%Y-%m-%dT%H:%M:%SZ}" title="{exact}">{escape(words)}</time>')


@register.filter
def where(learner: Learner) -> str:
    return f"personas/{learner.id}"


@register.filter
def kind_label(kind: str) -> str:
    return str(labels.KINDS.get(kind, kind))


@register.filter
def absence_label(absence: Absence) -> str:
    return str(labels.ABSENCES[absence])


@register.filter
def move_label(move: Move) -> str:
    return str(labels.MOVES[move])


@register.simple_tag
def posts_to(url: str, target: str = "#main") -> SafeString:
    """A form's attributes, so that it posts with htmx or without."""
    url = escape(url)
    return mark_safe(f'method="post" action="{url}" hx-post="{url}" hx-target="{target}" hx-sync="this:drop"')


@register.filter
def chip(person: Person, times: int = 1) -> SafeString:
    """An actor's name, with their avatar and count. In Python, because a page can have a hundred."""
    name: str = visible(person.name)
    count = f" <b>×{times:,}</b>" if times > 1 else ""
    if person.member_id is None:
        return mark_safe(f'<span class="person persona">{name} <small>{_("persona")}</small>{count}</span>')
    if person.avatar_url:
        name = f'<img class="avatar" src="{escape(person.avatar_url)}" alt="" loading="lazy">{name}'
    if not person.is_known:
        name += f" <small>{_('name unknown')}</small>"
    named = f'<span data-named="{escape(person.member_id)}">{name}</span>'
    return mark_safe(f'<span class="person">{named}{count}</span>')
