"""The timeline, its filters and its pages. With the bot's database down, it still lists the changes."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from itertools import islice
from typing import Any
from urllib.parse import urlencode

from django import forms
from django.conf import settings
from django.db.models import Q, QuerySet
from django.http import Http404, HttpResponse, HttpResponseRedirect
from django.shortcuts import render
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext as _

from conditioning_admin.bot import refs
from conditioning_admin.bot.models import Persona, Server
from conditioning_admin.bot.personas import prompt_personas
from conditioning_admin.bot.rows import Actor
from conditioning_admin.discord.names import Person, ServerNames, people
from conditioning_admin.errors import BotDatabaseError
from conditioning_admin.history import queries
from conditioning_admin.history.models import Cause, PastRow, Version
from conditioning_admin.history.recording import catch_up
from conditioning_admin.history.views import past_prompt
from conditioning_admin.ledger import log, settling
from conditioning_admin.ledger.log_lines import worded_name
from conditioning_admin.ledger.models import Change, Kind
from conditioning_admin.pages.forms import ActorField, TextField, cleaned
from conditioning_admin.pages.labels import short_name
from conditioning_admin.pages.responses import menu, whole_number
from conditioning_admin.permissions import access
from conditioning_admin.permissions.access import Request
from conditioning_admin.permissions.models import Source
from conditioning_admin.permissions.queries import last_visit
from conditioning_admin.prompt.slots import PromptPersona
from conditioning_admin.rules.kinds import RuleKind
from conditioning_admin.rules.models import Rule
from conditioning_admin.rules.queries import known_here, rules_covering
from conditioning_admin.timeline.changes import log_items
from conditioning_admin.timeline.entries import (
    MOST_ENTRIES,
    MOST_VERSIONS,
    Entry,
    Scope,
    describe,
    first_page,
)


class FilterForm(forms.Form):
    persona = TextField(required=False, strip=False)
    """Its id. A name finds the changes to a persona that is gone."""
    member = ActorField(required=False)
    person = TextField(required=False, strip=False)
    rule = forms.IntegerField(required=False, min_value=1, max_value=2**63 - 1)
    kind = forms.ChoiceField(required=False, choices=Kind.choices)


def history(request: Request, server_id: str) -> HttpResponse:
    server = access.server(request, server_id)
    if request.GET.get("at") and (personas := prompt_personas(server)):
        persona = _named(personas, request.GET.get("persona") or str(personas[0].id))
        if persona is None:
            raise Http404
        url = reverse("persona_history", args=[server_id, persona.id])
        return HttpResponseRedirect(f"{url}?{request.GET.urlencode()}")
    return _Timeline(request, server, cleaned(FilterForm(request.GET))).page()


def persona_history(request: Request, server_id: str, persona_id: int) -> HttpResponse:
    lineage = access.persona(request, server_id, persona_id)
    if request.GET.get("at") or request.GET.get("version"):
        return render(request, "history/then.html", {"lineage": lineage} | past_prompt(request, lineage))
    chosen = cleaned(FilterForm(request.GET)) | {"persona": str(persona_id)}
    return _Timeline(request, lineage.server, chosen).page()


def activity(request: Request, server_id: str) -> HttpResponse:
    """Only the changes that were made here."""
    access.check(request, server_id)
    chosen = cleaned(FilterForm(request.GET))
    try:
        server = Server.objects.filter(server_disc_id=server_id).first()
        if server is None and not log.changes_of(server_id).exists():
            raise Http404
        return _Timeline(request, server, chosen, view="changes").page()
    except BotDatabaseError:
        if chosen["member"] or chosen["persona"]:
            raise
        # Nobody can tell who has been erased, so no saved text is shown.
        return _Timeline(request, None, chosen, view="changes", bot_is_down=True).page()


@dataclass
class _Timeline:
    request: Request
    server: Server | None
    chosen: dict[str, Any]
    view: str = ""
    bot_is_down: bool = False

    def __post_init__(self) -> None:
        self.server_id = self.request.server_access.discord_id
        self.personas = prompt_personas(self.server) if self.server else []
        wanted = self.chosen["persona"]
        self.persona = _named(self.personas, wanted)
        self.member_ref = (refs.ref_of_actor(self.chosen["member"]) or "") if self.chosen["member"] else None
        shown = [self.persona] if self.persona else self.personas
        present = set(refs.current_refs(Persona, [persona.id for persona in shown]).values())
        past_row_ids = None
        if self.member_ref is not None:
            own = PastRow.objects.filter(history__server_disc_id=self.server_id, actor_ref=self.member_ref)
            past_row_ids = set(own.values_list("pk", flat=True))
        self.scope = Scope(present, bool(wanted), past_row_ids, fold="unfolded" not in self.request.GET)

    def page(self) -> HttpResponse:
        if self.server:
            settling.settle(self.server_id)
            catch_up(self.server)
        versions, changes, until = self._from_the_address(self._versions(), self._changes())
        visited_at = last_visit(self.request.user, self.server_id)
        entries, next_version, next_change = first_page(
            self._leading(versions), changes[: MOST_ENTRIES + 1], visited_at, self.scope.fold
        )
        if by_change := {entry.change: entry for entry in entries if entry.change}:
            for item in log_items(self.server, list(by_change)).values():
                by_change[item.progress.change].logged = item
        if self.server:
            describe(self.server, entries, self.scope)
        shown = [entry for entry in entries if entry.is_news]
        if entries and self._lists_versions:
            since = next_version.at if next_version else entries[-1].at
            shown += [Entry(gap.end, gap=gap) for gap in queries.gaps_between(since, until)]

        parameters = {name: value for name, value in self.chosen.items() if value}
        context = {
            "view": self.view,
            "url": reverse("activity" if self.view else "history", args=[self.server_id]),
            "entries": sorted(shown, key=lambda entry: entry.at, reverse=True),
            "personas": self.personas,
            "persona": self.persona,
            "shows_personas": not self.persona and len(self.personas) > 1,
            "parameters": parameters,
            "query": urlencode(parameters),
            "menus": self._menus(shown),
            "bot_is_down": self.bot_is_down,
            "days_kept": settings.HISTORY_DAYS,
            "undo_days": settings.UNDO_DAYS,
            "chosen_time": timezone.now().replace(microsecond=0),
        }
        if next_version or next_change:
            place = {
                "from": next_version.pk if next_version else 0,
                "change": next_change.pk if next_change else 0,
            }
            context["older"] = urlencode(parameters | place | ({} if self.scope.fold else {"unfolded": 1}))
        return render(self.request, "timeline/timeline.html", context)

    @property
    def _lists_versions(self) -> bool:
        is_about_changes = self.view or self.chosen["person"] or self.chosen["kind"]
        if self.chosen["rule"] and not self._is_about_lessons:
            return False
        return not is_about_changes and (self.persona is not None or not self.chosen["persona"])

    @cached_property
    def _is_about_lessons(self) -> bool:
        rules = Rule.objects.filter(server_disc_id=self.server_id, kind=RuleKind.BEST)
        return bool(self.chosen["rule"]) and rules.filter(pk=self.chosen["rule"]).exists()

    def _versions(self) -> QuerySet[Version]:
        """Those that a manager's change made come with that change."""
        if not (self.server and self._lists_versions):
            return Version.objects.none()
        versions = queries.versions_of(self.server).exclude(cause=Cause.CHANGE, change__isnull=False)
        if self._is_about_lessons:
            versions = versions.filter(cause=Cause.CHOICE)
        return versions.filter(lineage=self.persona.lineage) if self.persona else versions

    def _leading(self, versions: QuerySet[Version]) -> list[Version]:
        versions = versions.defer("slots", "digest")
        own = self.scope.past_row_ids
        if own is not None:
            steps = versions.values_list("pk", "steps").iterator() if own else iter(())
            ids = (pk for pk, its_steps in steps if any(step[2] in own for step in its_steps))
            versions = versions.filter(pk__in=list(islice(ids, MOST_VERSIONS + 1)))
        return list(versions[: MOST_VERSIONS + 1])

    def _changes(self) -> QuerySet[Change]:
        chosen = self.chosen
        changes = log.changes_of(self.server_id, chosen["person"], chosen["kind"])
        if self.server and self.persona:
            changes = changes.filter(log.touching(self.server, self.persona, self.scope.present))
        elif chosen["persona"]:
            changes = changes.filter(personas__name=chosen["persona"])
        if self.member_ref is not None:
            changes = changes.filter(log.concerning(self.member_ref))
        if chosen["rule"]:
            return changes.filter(log.about_rule(chosen["rule"]))
        # Rules can hold feedback every second, which would bury what people did. Versions show those holds.
        return changes if chosen["kind"] or chosen["person"] else changes.exclude(source=Source.RULE)

    def _from_the_address(
        self, versions: QuerySet[Version], changes: QuerySet[Change]
    ) -> tuple[QuerySet[Version], QuerySet[Change], datetime]:
        """`from` and `change` are the ids at which each list goes on. Also gives the time of that place."""
        query, until = self.request.GET, timezone.now()
        if query.get("from"):
            start = versions.filter(pk=whole_number(query["from"], "from")).first()
            until = start.at if start else queries.kept_since()
            versions = (
                versions.filter(Q(at__lt=until) | Q(at=until, pk__lte=start.pk)) if start else versions.none()
            )
        if query.get("change"):
            changes = changes.filter(pk__lte=whole_number(query["change"], "change"))
        elif query.get("from"):
            changes = changes.filter(created_at__lte=until)
        return versions, changes, until

    def _menus(self, entries: list[Entry]) -> list[dict[str, Any]]:
        chosen = {name: str(value or "") for name, value in self.chosen.items()}
        personas = {str(persona.id): persona.name for persona in self.personas}
        if self.persona:
            chosen["persona"] = str(self.persona.id)
        managers = {name: worded_name(name) for name in log.authors_of(self.server_id)}
        rules = rules_covering(self.server) if self.server else []
        choices: list[tuple[str, str, dict[str, Any]]] = [
            ("persona", _("Persona"), personas),
            ("member", _("Member"), self._members(entries)),
            ("person", _("Manager"), managers),
            ("rule", _("Rule"), {str(rule.pk): f"#{rule.pk} {rule.get_kind_display()}" for rule in rules}),
            ("kind", _("Change"), dict(Kind.choices)),
        ]
        return [menu(name, label, {"": _("Any")} | options, chosen) for name, label, options in choices]

    def _members(self, entries: list[Entry]) -> dict[str, str]:
        """Those on this page, since a server can have thousands. Each member's page links here too."""
        persons: dict[Actor, Person] = {}
        for entry in entries:
            persons |= {line.giver.actor: line.giver.person for line in entry.lines if line.giver}
            persons |= dict(entry.logged.givers if entry.logged else ())
        member: Actor | None = self.chosen["member"]
        if self.server and member and member not in persons:
            persons |= people(ServerNames(self.server), known_here(self.server, [member]))
        names = {str(actor): short_name(person) for actor, person in persons.items()}
        return dict(sorted(names.items(), key=lambda pair: pair[1].casefold()))


def _named(personas: list[PromptPersona], name_or_id: str) -> PromptPersona | None:
    return ({one.name: one for one in personas} | {str(one.id): one for one in personas}).get(name_or_id)
