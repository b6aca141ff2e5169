"""The list of a server's rules and trusted members, and the page of one rule's form."""

from dataclasses import dataclass, replace

from django.contrib import messages
from django.db.models import Count
from django.http import Http404, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils.html import escape, format_html
from django.utils.safestring import SafeString, mark_safe
from django.utils.translation import gettext as _
from django.views.decorators.http import require_safe

from conditioning_admin.alerts.queries_alerts import live_webhooks
from conditioning_admin.bot.models_bot import BotUser, Server
from conditioning_admin.discord.names import Directory, Person
from conditioning_admin.feedback.queries import people
from conditioning_admin.pages.cards import Card, cards_for
from conditioning_admin.pages.display import chip
from conditioning_admin.pages.forms import cleaned
from conditioning_admin.pages.responses import go_back, whole_number
from conditioning_admin.permissions import access
from conditioning_admin.permissions.access import Request
from conditioning_admin.permissions.queries import in_force
from conditioning_admin.prompt.rows import group_rows
from conditioning_admin.rules import rules_wording
from conditioning_admin.rules.editor import Editor, KindForm, member_choices
from conditioning_admin.rules.guard_rules import RuleKind
from conditioning_admin.rules.models import KIND_NAMES, Obstacle, Rule, RuleDigest
from conditioning_admin.rules.queries import (
    alerted_rows,
    known_here,
    limited_to,
    persona_refs,
    present_actors,
    rules_of,
    trusted_of,
)
from conditioning_admin.rules.queries_held import HeldFeedback
from conditioning_admin.rules.queries_obstacles import obstacle_to_holding, obstacle_to_judging, obstacles
from conditioning_admin.rules.rules_warnings import warnings_for
from conditioning_admin.rules.services import missing_from_sensible_start


@dataclass(frozen=True)
class RuleCard:
    rule: Rule
    sentence: SafeString
    persona_names: list[str]
    waiting: int
    """How much of what it has held awaits a decision."""
    kept_out: int
    alerted: list[Card]
    """The latest that it has caught without holding."""
    obstacle: Obstacle | None
    awaits_member: bool


@require_safe
def rules(request: Request, server_id: str) -> HttpResponse:
    """With `?kind=` a manager gets the form for a new rule, and with `?rule=` for one that exists.

    `?trust` adds the menu of members to trust, which takes a reading of all the server's rows to fill.
    """
    server = access.server(request, server_id)
    if request.place.is_manager and "rule" in request.GET:
        rule = own_rule(server, whole_number(request.GET["rule"], "rule"))
        if rule is None:
            return rule_is_gone(request)
        return editor_page(request, Editor.of(server, rule))
    if request.place.is_manager and "kind" in request.GET:
        kind = RuleKind(cleaned(KindForm(request.GET))["kind"])
        return editor_page(request, Editor.prefilled(server, kind, request.GET))

    directory = Directory(server)
    found = list(rules_of(server))
    trusted = list(trusted_of(server).values_list("subject", flat=True))
    rule_subjects = [rule.subject for rule in found]
    named = _named(directory, rule_subjects + trusted)
    warnings = warnings_for(request, obstacles(server, found))
    # Also before there is a rule for them to stop.
    shared = {*warnings.shared, *filter(None, [obstacle_to_holding(), obstacle_to_judging()])}
    warnings = replace(warnings, shared=sorted(shared))
    is_choosing = request.place.is_manager and "trust" in request.GET
    context = {
        "cards": _cards(directory, found, named, warnings.by_rule),
        "warnings": warnings,
        "trusted": [(subject, named.get(subject) or _gone(subject)) for subject in trusted],
        "kinds": [(kind, KIND_NAMES[kind], rules_wording.PURPOSES[kind]) for kind in RuleKind],
        "sensible": [KIND_NAMES[draft.kind] for draft in missing_from_sensible_start(server)],
        "members": member_choices(directory) if is_choosing else {},
        "is_choosing": is_choosing,
        "has_webhook": bool(in_force(live_webhooks().filter(server_disc_id=server_id))),
    }
    return render(request, "rules/rules.html", context)


def editor_page(request: Request, editor: Editor, status: int = 200) -> HttpResponse:
    template = "rules/editor.html#preview" if request.htmx.target == "preview" else "rules/editor.html"
    return render(request, template, {"editor": editor, "form": editor.form}, status=status)


def own_rule(server: Server, rule_id: int) -> Rule | None:
    """None for one that has been removed, which Back or a second tab may well ask for."""
    rule = Rule.objects.filter(pk=rule_id).first()
    if rule and rule.server_disc_id != server.server_disc_id:
        raise Http404
    return rule


def rule_is_gone(request: Request) -> HttpResponse:
    list_url = reverse("rules", args=[request.place.discord_id])
    return go_back(request, _("That rule is gone already."), to=list_url, level=messages.INFO)


def _cards(
    directory: Directory, found: list[Rule], named: dict[str, SafeString], in_the_way: dict[int, Obstacle]
) -> list[RuleCard]:
    server = directory.server
    personas = persona_refs(server)
    waiting = HeldFeedback(server).counts_by_rule()
    alerted = alerted_rows(server)
    digests = RuleDigest.objects.filter(rule__in=rules_of(server).filter(kind=RuleKind.PRUNED))
    kept_out = dict(digests.values_list("rule_id").annotate(Count("pk")))

    cards = []
    for rule in found:
        member = named.get(rule.subject) or _gone(rule.subject)
        persona_names = [
            personas[ref].persona_nickname for ref in limited_to(server, rule, personas) if ref in personas
        ]
        cards.append(
            RuleCard(
                rule=rule,
                sentence=mark_safe(escape(rules_wording.sentence(rule)) % {"member": member}),
                persona_names=persona_names,
                waiting=waiting.get(rule.pk, 0),
                kept_out=kept_out.get(rule.pk, 0),
                alerted=cards_for(group_rows(alerted.get(rule.pk, [])), directory),
                obstacle=in_the_way.get(rule.pk),
                awaits_member=bool(rule.member_digest)
                and rule.subject not in named
                and rule.is_on
                and not rule.has_ended,
            )
        )
    return cards


def _gone(subject: str) -> SafeString:
    return escape(_("a deleted member") if subject.startswith("user:") else _("a deleted persona"))


def _named(directory: Directory, subjects: list[str]) -> dict[str, SafeString]:
    """How to show each of the subjects that the bot still has, by reference.

    Someone who has given no feedback here is shown only by their id, so a rule cannot look up strangers.
    """
    server = directory.server
    actors = present_actors(subjects)
    names = people(directory, known_here(server, actors.values()))
    stranger_ids = [actor.user_id for actor in actors.values() if actor not in names]
    strangers = BotUser.objects.in_bulk(stranger_ids)

    named = {}
    for subject, actor in actors.items():
        if actor in names:
            url = reverse("member", args=[server.server_disc_id, actor])
            named[subject] = format_html('<a href="{}">{}</a>', url, chip(names[actor]))
        elif actor.user_id in strangers:
            named[subject] = chip(Person(strangers[actor.user_id].user_disc_id))
    return named
