"""A group's line, and a line of the prompt's exact text.

These are built in Python because a page has dozens, and as templates they took most of its time.
"""

import hashlib
from functools import lru_cache
from html import escape

from django import template
from django.contrib.humanize.templatetags.humanize import intcomma
from django.template.loader import render_to_string
from django.utils.safestring import SafeString, mark_safe
from django.utils.translation import get_language, pgettext
from django.utils.translation import gettext as _

from conditioning_admin.ledger.log_lines import worded_name
from conditioning_admin.ledger.models import Change
from conditioning_admin.pages import display, labels
from conditioning_admin.pages.cards import Card, group_link
from conditioning_admin.pages.display import button_posts_to, link_to, marked, visible
from conditioning_admin.prompt.block import Line
from conditioning_admin.prompt.pinning import group_time, is_chosen_group, is_pinned_group
from conditioning_admin.prompt.slots import Status

register = template.Library()

_GIVERS_ON_A_LINE = 2

_TICK = """
<label class="tick"><input type="checkbox" form="ticked" name="group" value="{row_id}" id="tick-{id}"
  data-tick="{id}" aria-label="{select}: {name}"></label>"""

_BODY = """
<div class="group-body">
  <p class="reason"><a href="{url}">{reason}</a></p>
  <p class="facts">{facts}</p>
</div>"""

_MENU = """
<button class="menu-button" id="actions-{id}" popovertarget="menu-{id}"
  aria-label="{actions}: {name}"></button>
<form class="menu" id="menu-{id}" method="post" popover>
  <p class="menu-title">{reason}</p>
  <input type="hidden" name="csrfmiddlewaretoken" value="{token}">
  {buttons}
</form>"""


@register.simple_tag(takes_context=True)
def group_line(context: template.Context, card: Card) -> SafeString:
    """A whole list item. Every value is markup already, or is escaped here."""
    # Unlike its newest row's id, this is the same after a repeat.
    key = card.row.key if card.is_one_members else card.group.key
    line_id = hashlib.sha256(repr(key).encode()).hexdigest()[:12]
    reason_markup = reason(card)
    markup = _BODY.format(url=card.url, reason=reason_markup, facts=group_facts(context, card))
    if context.get("in_section"):
        markup = _span("slot", str(card.slot)) + markup
    if context["server_access"].can_prune:
        name = escape(card.row.reason or card.row.action)
        tick = _TICK.format(id=line_id, name=name, row_id=card.row.id, select=escape(_("Select")))
        menu = _MENU.format(
            id=line_id,
            name=name,
            reason=reason_markup,
            actions=escape(_("Actions")),
            token=context["csrf_token"],
            buttons=group_actions(context, card),
        )
        markup = tick + markup + menu
    classes = ["is-pinned"] if card.is_pinned else []
    if card.group.key in card.marks.filler:
        classes.append("is-filler")
    if card.flag:
        classes += ["flagged", card.flag.concern]
    return mark_safe(f'<li class="group line-of-group {" ".join(classes)}" id="line-{line_id}">{markup}</li>')


@register.filter
def reason(card: Card) -> SafeString:
    if card.group.has_reason:
        return visible(card.row.reason)
    return mark_safe(_span("muted", escape(_("No reason given"))))


@register.simple_tag(takes_context=True)
def group_facts(context: template.Context, card: Card) -> SafeString:
    """The quiet line under a reason. `pages/groups/_group.html` lists the options that it reads."""
    in_section = context.get("in_section")
    facts = _marks(card, bool(in_section))
    if not in_section:
        facts.append(_span(f"kind {card.row.kind}", escape(display.label(card.row.kind))))
    facts.append(_span("gesture", _gesture(card)))
    if not context.get("hide_givers"):
        facts.append(_span("givers", _givers(card)))
    if context.get("show_persona"):
        name = card.persona.name if card.persona else _("A deleted persona")
        facts.append(f'<a href="{card.home_url}">→ {visible(name)}</a>')
    facts.append(display.age(display.our_time(group_time(card.group))))
    facts += _managers_work(card)
    if card.status and not in_section and not context.get("hide_status"):
        status = str(labels.STATUSES[card.status])
        if card.status == Status.IN_PROMPT:
            status = _("Slot %(slot)s") % {"slot": card.slot}
        title = escape(card.status_text)
        facts.append(f'<span class="status {card.status}" title="{title}">{escape(status)}</span>')
    return mark_safe(" ".join(facts))


def _span(classes: str, markup: str) -> str:
    return f'<span class="{escape(classes)}">{markup}</span>'


def _marks(card: Card, in_section: bool) -> list[str]:
    marks = []
    if card.flag:
        marks.append(_span("mark flagged", escape(card.flag.label)))
    if card.is_pinned:
        marks.append(_span("mark pinned", escape(_("Pinned"))))
    elif is_chosen_group(card.group):
        marks.append(_span("mark chosen", escape(_("Chosen"))))
    elif in_section:
        marks.append(_span("newest", escape(pgettext("why a group has a slot", "Newest"))))
    if card.group.key in card.marks.filler:
        marks.append(_span("mark", escape(_("Filler"))))
    if card.is_new:
        marks.append(_span("mark new", "<span>" + escape(_("New")) + "</span>"))
    return marks


def _managers_work(card: Card) -> list[str]:
    """What a manager did to the group, which would otherwise pass for its members' doing."""
    notes = []
    if change := card.marks.copied_by.get(card.group.key):
        notes.append(_note(_("copied by %(name)s"), change))
    if change := card.marks.reworded_by.get(card.group.key):
        notes.append(_note(_("reworded by %(name)s"), change))
    return notes


def _note(wording: str, change: Change) -> str:
    return _span("by-manager", escape(wording) % {"name": visible(worded_name(change.author_name))})


def _gesture(card: Card) -> str:
    markup: str = visible(card.row.action)
    if card.row.food:
        markup += f": {visible(card.row.food)}"
    if card.group.times > 1:
        markup += f" <b>×{intcomma(card.group.times)}</b>"
    return markup


def _givers(card: Card) -> str:
    links = []
    for person, times, actor in card.actors[:_GIVERS_ON_A_LINE]:
        # A lone giver's count is the group's, which the line shows already.
        links.append(link_to(card.server_url, person, actor, times if card.group.row_count > 1 else 1))
    if others := card.group.row_count - len(links):
        return f"{', '.join(links)} +{intcomma(others)}"
    return ", ".join(links)


@register.simple_tag(takes_context=True)
def group_actions(context: template.Context, card: Card) -> SafeString:
    """The buttons for one group, with its id. They go inside a form that posts, beside the CSRF token."""
    personas = context.get("personas") or []
    buttons = _buttons(
        get_language(),
        is_manager=context["server_access"].is_manager,
        server_url=card.server_url,
        home_url=card.home_url,
        is_pinned=card.is_pinned,
        has_reason=card.group.has_reason,
        has_persona=card.persona is not None,
        is_one_members=card.is_one_members,
        can_copy=any(persona.lineage != card.row.lineage for persona in personas),
    )
    return mark_safe(f'<input type="hidden" name="group" value="{card.row.id}">{buttons}')


@lru_cache(maxsize=500)
def _buttons(language: str, **facts: object) -> str:
    """Most of a list's groups get the same buttons. `language` is only part of the cache's key."""
    return render_to_string("pages/groups/_actions.html", facts)


@register.simple_tag(takes_context=True)
def prompt_line(context: template.Context, line: Line) -> SafeString:
    """One line of the exact text. Whitespace inside it would show. See `pages/_block.html`."""
    if line.group is None:
        return mark_safe(f'<span class="line plain">{marked(line.text)}</span>')
    row = line.group.first
    link = group_link(context["groups_url"], line.group, row)
    markup = f'<a class="line {line.kind}" href="{link}">{marked(line.text)}</a>'
    if context.get("with_pins"):
        classes, verb, url = "pin-button", _("Pin"), context["pin_url"]
        if is_pinned_group(line.group):
            classes, verb, url = "pin-button is-pinned", _("Unpin"), context["unpin_url"]
        label = escape(f"{verb}: {row.reason}")
        markup += (
            f'<button class="{classes}" form="line-pins" name="group" value="{row.id}" '
            f'aria-label="{label}" {button_posts_to(url)}></button>'
        )
    return mark_safe(f'<div class="pinnable">{markup}</div>')
