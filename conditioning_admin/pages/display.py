"""How users' text, times and blocks are shown. Built in, so templates need no `load`."""

import unicodedata
from collections.abc import Iterable
from datetime import MAXYEAR, MINYEAR, UTC, datetime, timedelta
from datetime import timezone as FixedOffset
from html import escape
from typing import Any

from django import template
from django.conf import settings
from django.contrib.humanize.templatetags.humanize import intcomma
from django.http import HttpRequest
from django.urls import reverse
from django.utils import timezone
from django.utils.formats import date_format
from django.utils.safestring import SafeString, mark_safe
from django.utils.translation import gettext as _
from django.utils.translation import ngettext_lazy, pgettext, pgettext_lazy

from conditioning_admin.bot.rows import Actor
from conditioning_admin.bot.sql import on_our_clock
from conditioning_admin.discord.names import Person
from conditioning_admin.installation.command_line import command_line
from conditioning_admin.ledger import log_lines
from conditioning_admin.pages import labels
from conditioning_admin.pages.labels import short_name, spelled_out
from conditioning_admin.permissions.queries import account_name
from conditioning_admin.prompt.bot_rules import REWARD
from conditioning_admin.prompt.hidden import split_hidden
from conditioning_admin.prompt.mentions import MARKS
from conditioning_admin.prompt.pinning import real_time
from conditioning_admin.prompt.slots import PromptPersona

register = template.Library()
register.filter(account_name)
register.filter(short_name)
register.filter(spelled_out)
register.filter(log_lines.groups_phrase)
register.filter(log_lines.worded_label)
register.filter(log_lines.worded_name)
register.filter(log_lines.worded_state)
register.simple_tag(command_line)

REMIND_OF_PASSWORD = "remind_of_password"
"""A key of the session."""
_AGO = (
    (365 * 86400, ngettext_lazy("%(count)d year ago", "%(count)d years ago", "count")),
    (30 * 86400, ngettext_lazy("%(count)d month ago", "%(count)d months ago", "count")),
    (86400, ngettext_lazy("%(count)d day ago", "%(count)d days ago", "count")),
    (3600, ngettext_lazy("%(count)d hour ago", "%(count)d hours ago", "count")),
    (60, ngettext_lazy("%(count)d minute ago", "%(count)d minutes ago", "count")),
)
_AGES = (
    # Translators: The shortest form, such as "3d". Keep %(count)d, and replace the last letter.
    (86400, pgettext_lazy("days ago", "%(count)dd")),
    (3600, pgettext_lazy("hours ago", "%(count)dh")),
    (60, pgettext_lazy("minutes ago", "%(count)dm")),
)
_TAB_OF_FOLDER = {
    **dict.fromkeys(["connect", "add-persona", "personas", "lineages"], "server"),
    **dict.fromkeys(["activity", "charts"], "history"),
    **dict.fromkeys(["alerts", "access", "invitations", "api-keys", "data"], "settings"),
    "held": "review",
}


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
def marked(text: str) -> SafeString:
    """Prompt text, with marks on what varies from turn to turn or has no name yet."""
    pieces = []
    end = 0
    for found in MARKS.finditer(text):
        pieces.append(_escaped(text[end : found.start()]))
        pieces.append(f'<mark class="{found.lastgroup}">{_escaped(found[0])}</mark>')
        end = found.end()
    pieces.append(_escaped(text[end:]))
    return mark_safe("".join(pieces))


def _time_element(time: datetime, words: str) -> SafeString:
    exact = log_lines.worded_time(time)
    universal = f"{time.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"
    return mark_safe(f'<time datetime="{universal}" title="{exact}">{escape(words)}</time>')


@register.filter
def moment(time: datetime | None) -> SafeString:
    """The date and time in the reader's zone. A pinned row's is its real one."""
    time = real_time(time)
    if time is None:
        return mark_safe(escape(_("at an unknown time")))
    # Translators: Django's date format: j day, M month's name, n month's number, Y year, T zone.
    layout = pgettext("date format", "j M Y, H:i:s T")
    local = timezone.localtime(time)
    # Django leaves the zone out in the hour that repeats, unless it is a fixed offset.
    fixed = FixedOffset(local.utcoffset() or timedelta(), f"{local:%Z}")
    return _time_element(time, date_format(local.replace(tzinfo=fixed), layout))


@register.filter
def our_time(time: datetime | None) -> datetime | None:
    """A time from the bot's table, for `ago` and `age`. A pinned row's is its real one."""
    time = real_time(time)
    return on_our_clock(time) if time and MINYEAR < time.year < MAXYEAR else time


@register.filter
def ago(time: datetime | None, phrases: Iterable[tuple[int, Any]] = _AGO) -> SafeString:
    """How long ago, with the exact time as a tooltip."""
    if time is None:
        return moment(time)
    seconds = int((timezone.now() - time).total_seconds())
    if seconds <= -60:
        return moment(time)
    for unit, phrase in phrases:
        if seconds >= unit:
            return _time_element(time, phrase % {"count": seconds // unit})
    return _time_element(time, _("just now"))


@register.filter
def age(time: datetime | None) -> SafeString:
    """What `ago` says, in a few letters, for a line that has little room."""
    return ago(time, _AGES)


@register.filter
def section(path: str) -> str:
    """The route of the tab that a server's page belongs under."""
    _server_id, folder, *rest = f"{path.removeprefix('/servers/')}/".split("/")
    if "history" in rest or "charts" in rest:
        return "history"
    return _TAB_OF_FOLDER.get(folder, folder)


@register.filter
def is_owed_a_reminder(request: HttpRequest) -> bool:
    """True once after a sign-in that leaves someone with no way back in."""
    return bool(request.session.pop(REMIND_OF_PASSWORD, False))


@register.filter
def persona_name(persona: PromptPersona | None) -> str:
    """A persona's name as plain text, or words that stand in for one that was removed."""
    if persona is None or not persona.name:
        return _("A deleted persona")
    return spelled_out(persona.name)


@register.filter
def label(value: str) -> str:
    """Plain words for a kind of feedback, an `Absence` or a `Move`."""
    return str(labels.ALL.get(value, value))


@register.filter
def section_label(kind: str) -> str:
    return _("Rewards") if kind == REWARD else _("Punishments")


@register.simple_tag
def posts_to(url: str, target: str = "#main") -> SafeString:
    """A form's attributes, so that it posts with htmx or without."""
    url = escape(url)
    return mark_safe(f'method="post" action="{url}" hx-post="{url}" hx-target="{target}" hx-sync="this:drop"')


@register.simple_tag
def button_posts_to(*url_parts: str) -> SafeString:
    """A button's attributes, so that it posts its form to an address of its own, with htmx or without."""
    url = escape("".join(url_parts))
    return mark_safe(f'formaction="{url}" hx-post="{url}" hx-target="#main" hx-sync="this:drop"')


@register.simple_tag
def filters(url: str) -> SafeString:
    """A filter form's attributes. As it is edited, lists.js refreshes the page's parts from `url`."""
    url = escape(url)
    # Without autocomplete="off", Back restores values that the page was not loaded with.
    return mark_safe(
        f'action="{url}" hx-get="{url}" hx-swap="none" hx-replace-url="true" autocomplete="off" data-filters'
    )


@register.simple_tag
def opens_dialog(url: str) -> SafeString:
    """A link's attributes, so that its form opens in the dialog, or as a page without JavaScript."""
    url = escape(url)
    return mark_safe(f'href="{url}" hx-get="{url}" hx-target="#dialog"')


def _name_and_count(person: Person, times: int) -> str:
    """The inside of a chip. It is not a template, because a page can have a hundred."""
    name: str = visible(short_name(person))
    if person.member_id is None:
        name += " <small>" + _("persona") + "</small>"
    else:
        member_id = escape(person.member_id)
        if not person.is_known:
            note = '<span class="unseen"> ' + _("name unknown") + "</span>"
            name = f'<span class="unnamed" title="{member_id}">{name}{note}</span>'
        if person.avatar_url:
            name = f'<img class="avatar" src="{escape(person.avatar_url)}" alt="" loading="lazy">{name}'
        name = f'<span data-named="{member_id}">{name}</span>'
    if times > 1:
        return f"{name} <b>×{intcomma(times)}</b>"
    return name


@register.filter
def chip(person: Person, times: int = 1) -> SafeString:
    """A member's or persona's name, with their avatar and count."""
    return mark_safe(f'<span class="person">{_name_and_count(person, times)}</span>')


@register.simple_tag(takes_context=True)
def person_link(context: template.Context, person: Person, actor: Actor, times: int = 1) -> SafeString:
    """What `chip` shows, as a link to that member's page."""
    return link_to(reverse("server", args=[context["server_access"].discord_id]), person, actor, times)


def link_to(server_url: str, person: Person, actor: Actor, times: int) -> SafeString:
    """What `person_link` shows, for a caller that has the server's address already."""
    serial_id = actor.user_id or actor.persona_id or 0
    # An import's dry run gives negative ids to those whom it has yet to add, and they have no page.
    if serial_id <= 0:
        return chip(person, times)
    return mark_safe(
        f'<a class="person" href="{server_url}members/{actor}/">{_name_and_count(person, times)}</a>'
    )


@register.simple_tag
def options(choices: Iterable[tuple[object, object]], chosen: object) -> SafeString:
    """A drop-down list's options, whose labels may be members' text."""
    markup = []
    for value, label in choices:
        selected = " selected" if value == chosen else ""
        markup.append(f'<option value="{escape(str(value))}"{selected}>{escape(spelled_out(label))}</option>')
    return mark_safe("".join(markup))


@register.filter
def chosen_language(request: HttpRequest) -> str:
    """What the reader picked in the menu. Empty while pages follow the browser."""
    language = request.COOKIES.get(settings.LANGUAGE_COOKIE_NAME, "")
    return language if language in dict(settings.LANGUAGES) else ""


@register.simple_tag
def languages() -> list[tuple[str, str]]:
    """Each language's code and its own name for itself, which Django's tag would translate."""
    return list(settings.LANGUAGES)
