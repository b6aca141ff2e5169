"""Gathers a webhook's waiting alerts into reports, with names as they are now."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

from conditioning_admin.alerts.models import Alert, Event, Webhook
from conditioning_admin.alerts.queries_alerts import held_lately
from conditioning_admin.bot import refs
from conditioning_admin.bot.models_bot import Server
from conditioning_admin.bot.personas import learners
from conditioning_admin.discord.lookups import fetch_missing
from conditioning_admin.discord.names import Directory
from conditioning_admin.feedback.queries import people
from conditioning_admin.prompt.slots import Learner
from conditioning_admin.review.findings_finding import Concern, Finding
from conditioning_admin.review.services_bursts import size_of_flood
from conditioning_admin.review.summaries import serious_findings_in

QUOTES_PER_REPORT = 3
_NAME_LOOK_UPS_PER_REPORT = 3


@dataclass(frozen=True)
class Quote:
    name: str
    reason: str
    food: str


@dataclass
class Report:
    """The alerts of one kind about one lineage. Its names are read only if it fits in the message."""

    event: Event
    server: Server
    lineage: int
    alerts: list[Alert]

    @property
    def alert_ids(self) -> list[int]:
        return [alert.pk for alert in self.alerts]

    @cached_property
    def personas(self) -> list[Learner]:
        return learners(self.server, persona_lineage_id=self.lineage)

    @cached_property
    def flood(self) -> Finding | None:
        """The flood as it is now, if it is still in the prompt."""
        if self.event != Event.FLOOD:
            return None
        findings = serious_findings_in(self.server, [self.lineage])
        return next((one for one in findings if one.concern in (Concern.BURST, Concern.HOGGING)), None)

    @cached_property
    def size(self) -> int:
        """A flood goes on after its alerts are queued, and has more in it than the slots show."""
        counted = 0
        if self.flood:
            counted = size_of_flood(self.server, self.flood)
        elif self.event == Event.HELD_FLOOD:
            counted = held_lately(refs.ref_of(self.server), self.lineage, self.alerts[0].created_at).count()
        return max(counted, len(self.quotable))

    @cached_property
    def quotable(self) -> list[Alert]:
        """The alerts without repeats, and without those of anyone whom the bot has deleted since.

        Each actor's first alert comes before anyone's second, so that one actor cannot take every quote.
        """
        subjects = [alert.subject for alert in self.alerts if alert.subject]
        present = refs.present(subjects)
        first_by_actor: dict[str, Alert] = {}
        others = []
        seen = set()
        for alert in self.alerts:
            feedback = (alert.subject, alert.reason, alert.food)
            if alert.subject not in present or feedback in seen:
                continue
            seen.add(feedback)
            if alert.subject in first_by_actor:
                others.append(alert)
            else:
                first_by_actor[alert.subject] = alert
        return [*first_by_actor.values(), *others]

    @cached_property
    def quotes(self) -> list[Quote]:
        chosen = self.quotable[:QUOTES_PER_REPORT]
        actors = [refs.actor_of(alert.subject) for alert in chosen]
        directory = Directory(self.server)
        named = people(directory, actors)
        if fetch_missing(directory.answers, most_calls=_NAME_LOOK_UPS_PER_REPORT):
            named = people(Directory(self.server), actors)

        quotes = []
        for alert, actor in zip(chosen, actors, strict=True):
            if actor in named:
                quotes.append(Quote(named[actor].name, alert.reason, alert.food))
        return quotes


def reports_for(webhook: Webhook) -> list[Report]:
    """Most urgent first. Alerts about a server that the bot lacks stay waiting, as it may be restoring."""
    grouped: dict[tuple[str, str, int], list[Alert]] = defaultdict(list)
    for alert in webhook.waiting.order_by("pk"):
        grouped[alert.event, alert.server_ref, alert.lineage].append(alert)

    server_ids = set()
    for _event, server_ref, _lineage in grouped:
        _model, server_id = refs.parse(server_ref)
        server_ids.add(server_id)
    servers = {}
    for server in Server.objects.in_bulk(server_ids).values():
        servers[refs.ref_of(server)] = server

    reports = []
    for (event, server_ref, lineage), alerts in grouped.items():
        if server_ref in servers:
            reports.append(Report(Event(event), servers[server_ref], lineage, alerts))
    most_urgent_first = list(Event)
    return sorted(reports, key=lambda report: most_urgent_first.index(report.event))
