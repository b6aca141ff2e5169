"""Words an alert's message, in the language that is active."""

import re
from collections import defaultdict
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from itertools import pairwise
from urllib.parse import urlencode

from django.urls import reverse
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy, ngettext

from conditioning_admin.alerts.events import held_lately
from conditioning_admin.alerts.models import Alert, Event, Webhook
from conditioning_admin.bot import refs
from conditioning_admin.bot.models import Server
from conditioning_admin.bot.personas import Lineage, prompt_personas
from conditioning_admin.bot.sql import on_bots_clock
from conditioning_admin.discord.lookups import fetch_missing
from conditioning_admin.discord.models import ServerProfile
from conditioning_admin.discord.names import ServerNames, people
from conditioning_admin.pages.labels import spelled_out
from conditioning_admin.prompt.pinning import CHOSEN_FROM
from conditioning_admin.prompt.slots import PromptPersona

_HEADLINES = {
    Event.RAID: gettext_lazy("Several new accounts seem to be raiding %(persona)s."),
    Event.FINDING: gettext_lazy("A serious finding entered the prompt of %(persona)s."),
    Event.FLOOD: gettext_lazy("A flood of feedback reached %(persona)s."),
    Event.HELD_FINDING: gettext_lazy("A rule held suspicious text for %(persona)s."),
    Event.HELD_FLOOD: gettext_lazy("A rule held a flood of feedback for %(persona)s."),
    Event.HELD: gettext_lazy("A rule held feedback for %(persona)s."),
    Event.CAUGHT: gettext_lazy(
        "A rule matched feedback for %(persona)s. It only alerts, so it held nothing."
    ),
    Event.PIN_ENDED: gettext_lazy("A pin ended for %(persona)s."),
}

# Lengths are in Discord's units. With these, any one report fits in a message.
_MESSAGE_LENGTH = 2000
_NAME_LENGTH = 50
_REASON_LENGTH = 200
_PERSONAS_NAMED = 3
_QUOTES_PER_REPORT = 3
_LONGEST_FLOOD = 5000
_PAUSE_IN_A_FLOOD = timedelta(minutes=1)

_ZERO_WIDTH_SPACE = "\N{ZERO WIDTH SPACE}"
_STARTS_A_PING_OR_LINK = re.compile(r"@|<(?=#)|:(?=//)|\](?=\()|\.(?=gg/)", re.IGNORECASE)
_STAR_BEFORE_A_STAR = re.compile(r"\*(?=\*)")


@dataclass
class Report:
    """The alerts of one kind about one lineage. Its names are read only if it fits in the message."""

    event: Event
    server: Server
    lineage: int
    alerts: list[Alert]

    @cached_property
    def personas(self) -> list[PromptPersona]:
        return prompt_personas(self.server, persona_lineage_id=self.lineage)

    @cached_property
    def size(self) -> int:
        """A flood goes on after its alerts are queued, and has more in it than the slots show."""
        counted = 0
        if self.event == Event.FLOOD:
            counted = _size_of_flood(self)
        elif self.event == Event.HELD_FLOOD:
            counted = held_lately(refs.ref_of(self.server), self.lineage, self.alerts[0].created_at).count()
        return max(counted, len(self.quotable))

    @cached_property
    def quotable(self) -> list[Alert]:
        """The alerts without repeats, and without those of anyone whom the bot has deleted since.

        Each actor's first alert comes before anyone's second, so that one actor cannot take every quote.
        """
        present = refs.present_actors(alert.actor_ref for alert in self.alerts)
        distinct = {(alert.actor_ref, alert.reason, alert.food): alert for alert in self.alerts}
        first_by_actor: dict[str, Alert] = {}
        others = []
        for alert in distinct.values():
            if alert.actor_ref in first_by_actor:
                others.append(alert)
            elif alert.actor_ref in present:
                first_by_actor[alert.actor_ref] = alert
        return [*first_by_actor.values(), *others]

    @cached_property
    def quotes(self) -> list[str]:
        chosen = {alert: refs.actor_of(alert.actor_ref) for alert in self.quotable[:_QUOTES_PER_REPORT]}
        server_names = ServerNames(self.server)
        named = people(server_names, chosen.values())
        if fetch_missing(server_names.answers, most_calls=_QUOTES_PER_REPORT):
            named = people(ServerNames(self.server), chosen.values())
        return [_quote(alert, named[actor].name) for alert, actor in chosen.items() if actor in named]


def _size_of_flood(report: Report) -> int:
    """All that has been given since its first alert, and before that back to the first pause."""
    rows = Lineage(report.server, report.lineage).rows.exclude(reason_text="")
    if len(givers := {alert.actor_ref for alert in report.alerts if alert.actor_ref}) == 1:
        rows = rows.filter(refs.actor_of(givers.pop()).rows)
    newest_first = rows.filter(updated_at__lt=CHOSEN_FROM).order_by("-updated_at")[:_LONGEST_FLOOD]
    times = list(filter(None, newest_first.values_list("updated_at", flat=True)))
    announced_at = on_bots_clock(report.alerts[0].created_at)
    for count, (later, earlier) in enumerate(pairwise(times), start=1):
        if later < announced_at and later - earlier > _PAUSE_IN_A_FLOOD:
            return count
    return len(times)


def reports_for(webhook: Webhook) -> list[Report]:
    """Most urgent first. Alerts about a server that the bot lacks stay waiting, as it may be restoring."""
    alerts = list(webhook.waiting.order_by("pk"))
    server_ids = {refs.parse(alert.server_ref)[1] for alert in alerts}
    servers = {refs.ref_of(server): server for server in Server.objects.in_bulk(server_ids).values()}
    grouped = defaultdict(list)
    for alert in alerts:
        if alert.server_ref in servers:
            grouped[Event(alert.event), servers[alert.server_ref], alert.lineage].append(alert)
    reports = [Report(event, server, lineage, own) for (event, server, lineage), own in grouped.items()]
    return sorted(reports, key=lambda report: list(Event).index(report.event))


def as_text(text: str, longest: int = _NAME_LENGTH) -> str:
    """Someone's text as a code span on one line, inside which Discord formats and links nothing."""
    shown = spelled_out(" ".join(text.split()))
    # Nothing escapes a backtick inside a code span.
    shown = shown.replace("`", "\N{MODIFIER LETTER GRAVE ACCENT}")
    # Broken as well, for notifications and bridges, which drop the code span.
    shown = _STARTS_A_PING_OR_LINK.sub(rf"\g<0>{_ZERO_WIDTH_SPACE}", shown)
    # Two stars would end a headline's bold text, and with it the code span.
    shown = _STAR_BEFORE_A_STAR.sub(f"*{_ZERO_WIDTH_SPACE}", shown)
    if _length(shown) > longest:
        # A character that would be cut in half is left out.
        shown = shown.encode("utf-16-le")[: 2 * longest].decode("utf-16-le", errors="ignore") + "…"
    return f"`{shown or ' '}`"


def message(webhook: Webhook, reports: list[Report], *, with_quotes: bool = True) -> str:
    """As many reports as fit, then a count of the rest. Without quotes, it holds nothing a member wrote."""
    room = _MESSAGE_LENGTH - _length(_the_rest(webhook, len(reports)))
    paragraphs = []
    for report in reports:
        paragraph = _paragraph(webhook, report, with_quotes)
        room -= _length(paragraph + "\n\n")
        if room < 0:
            break
        paragraphs.append(paragraph)
    if left_out := len(reports) - len(paragraphs):
        paragraphs.append(_the_rest(webhook, left_out))
    return "\n\n".join(paragraphs)


def trial_message(webhook: Webhook) -> str:
    if webhook.is_for_all_servers:
        return _("This is a test from Conditioning Admin. Alerts for all servers will arrive here.")
    server = as_text(ServerProfile.of(webhook.server_disc_id).name)
    text = _("This is a test from Conditioning Admin. Alerts for %(server)s will arrive here.")
    return text % {"server": server}


def _paragraph(webhook: Webhook, report: Report, with_quotes: bool) -> str:
    lines = []
    if webhook.is_for_all_servers:
        server = as_text(ServerProfile.of(report.server.server_disc_id).name)
        lines.append(_("On %(server)s:") % {"server": server})
    names = [as_text(persona.name) for persona in report.personas[:_PERSONAS_NAMED]]
    if len(report.personas) > _PERSONAS_NAMED:
        names.append("…")
    headline = _HEADLINES[report.event] % {"persona": ", ".join(names) or _("a deleted persona")}
    lines.append(f"**{headline}**")

    if with_quotes:
        lines += [f"- {quote}" for quote in report.quotes]
        more = report.size - len(report.quotes)
        if more and report.event in (Event.RAID, Event.FLOOD, Event.HELD_FLOOD):
            text = ngettext("and %(count)d more so far", "and %(count)d more so far", more)
            lines.append("- " + text % {"count": more})
        elif more:
            lines.append("- " + ngettext("and %(count)d more", "and %(count)d more", more) % {"count": more})
    else:
        lines.append(_("Discord would not post the details."))
    return "\n".join([*lines, _link_line(webhook, report)])


def _quote(alert: Alert, name: str) -> str:
    values = {"name": as_text(name), "reason": as_text(alert.reason, _REASON_LENGTH)}
    if not alert.reason:
        return _("From %(name)s, with no reason") % values
    if alert.food:
        values["food"] = as_text(alert.food)
        return _("From %(name)s: %(reason)s, with the food %(food)s") % values
    return _("From %(name)s: %(reason)s") % values


def _link_line(webhook: Webhook, report: Report) -> str:
    server_url = webhook.base_url + reverse("server", args=[report.server.server_disc_id])
    if report.event in (Event.RAID, Event.FINDING):
        return _("Decide on it: %(link)s") % {"link": f"<{server_url}review/>"}
    if report.event == Event.FLOOD and report.personas:
        query = urlencode({"persona": report.personas[0].id, "fix": "on"})
        return _("End it: %(link)s") % {"link": f"<{server_url}review/?{query}>"}
    if report.event in (Event.HELD, Event.HELD_FINDING, Event.HELD_FLOOD):
        return _("Approve or discard it: %(link)s") % {"link": f"<{server_url}held/>"}
    page = f"personas/{report.personas[0].id}/" if report.personas else f"lineages/{report.lineage}/"
    return _("See the feedback: %(link)s") % {"link": f"<{server_url}{page}>"}


def _the_rest(webhook: Webhook, count: int) -> str:
    if webhook.is_for_all_servers:
        path = reverse("servers")
    else:
        path = reverse("server", args=[webhook.server_disc_id])
    text = ngettext(
        "%(count)d more alert did not fit here: %(link)s",
        "%(count)d more alerts did not fit here: %(link)s",
        count,
    )
    return text % {"count": count, "link": f"<{webhook.base_url}{path}>"}


def _length(text: str) -> int:
    """In UTF-16 units, the larger of the ways in which Discord might count."""
    return len(text.encode("utf-16-le")) // 2
