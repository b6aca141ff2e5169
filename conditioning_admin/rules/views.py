"""The Rules page, and what its buttons and those about holds and trust on other pages post to."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from django import forms
from django.contrib import messages
from django.contrib.humanize.templatetags.humanize import intcomma
from django.db.models import Count, Q
from django.http import Http404, HttpResponse, HttpResponseRedirect, QueryDict
from django.shortcuts import render
from django.urls import reverse
from django.utils import timezone
from django.utils.html import escape, format_html
from django.utils.safestring import SafeString
from django.utils.translation import gettext as _
from django.utils.translation import ngettext
from django_htmx.http import HttpResponseClientRedirect

from conditioning_admin.alerts.events import live_webhooks
from conditioning_admin.alerts.models import Failure, Webhook
from conditioning_admin.bot.models import BotUser, Server
from conditioning_admin.bot.refs import persona_refs, present_actors
from conditioning_admin.bot.rows import Actor
from conditioning_admin.discord.names import Person, ServerNames, people
from conditioning_admin.errors import InvalidField
from conditioning_admin.ledger.held_rows import reason_digest
from conditioning_admin.ledger.writing import Outcome
from conditioning_admin.pages.cards import Card, cards_for
from conditioning_admin.pages.confirming import confirm_then_apply, is_confirmed
from conditioning_admin.pages.display import chip
from conditioning_admin.pages.forms import ActorField, TextField, one_value
from conditioning_admin.pages.responses import redirect_back, wanted_state, whole_number
from conditioning_admin.permissions import access
from conditioning_admin.permissions.access import Need, Request
from conditioning_admin.permissions.models import ALL_SERVERS
from conditioning_admin.permissions.queries import in_force
from conditioning_admin.prompt.rows import group_rows
from conditioning_admin.rules import holding, queries, services
from conditioning_admin.rules.editor import HOLD_CHOICES, Editor, end_of_hold, member_choices
from conditioning_admin.rules.judging import preview
from conditioning_admin.rules.kinds import PURPOSES, WHEN_ALERTING, WHEN_HOLDING, RuleKind
from conditioning_admin.rules.models import KIND_NAMES, Obstacle, OptOut, Rule
from conditioning_admin.rules.services import RuleDraft
from conditioning_admin.rules.watching import catches_of

_OF_EVERY_RULE = {Obstacle.READ_ONLY, Obstacle.CANNOT_WRITE, Obstacle.NOT_WATCHING, Obstacle.FAILING}
_FAILURES_WORTH_TELLING = 3


class Warnings(NamedTuple):
    """For `rules/_warnings.html`."""

    is_suspended: bool
    shared: list[Obstacle]
    by_rule: dict[int, Obstacle]
    failing_webhook: Webhook | None


class RuleCard(NamedTuple):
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
    is_operators: bool
    """It is for all servers, and this is one server's page."""
    opted_out: int
    """How many servers have, of those that the page is about."""

    @property
    def is_on(self) -> bool:
        return self.rule.is_on and not (self.is_operators and self.opted_out)


def warnings_for(request: Request, obstacles: Mapping[int, Obstacle]) -> Warnings:
    webhook = None
    if hasattr(request, "server_access") and request.server_access.is_manager:
        has_stopped = Q(is_dead=True) | Q(failures_in_a_row__gte=_FAILURES_WORTH_TELLING)
        webhook = Webhook.objects.filter(has_stopped, server_disc_id=request.server_access.discord_id).first()
    is_webhook_suspended = webhook is not None and webhook.failure == Failure.SUSPENDED
    told_once = {*_OF_EVERY_RULE, Obstacle.SUSPENDED}
    return Warnings(
        is_suspended=is_webhook_suspended or Obstacle.SUSPENDED in obstacles.values(),
        shared=sorted(_OF_EVERY_RULE.intersection(obstacles.values())),
        by_rule={pk: obstacle for pk, obstacle in obstacles.items() if obstacle not in told_once},
        failing_webhook=None if is_webhook_suspended else webhook,
    )


def list_url_of(server_id: str) -> str:
    return reverse("rules", args=[server_id]) if server_id else reverse("instance_rules")


def rules(request: Request, server_id: str = ALL_SERVERS) -> HttpResponse:
    """With `?kind=` a manager gets the form for a new rule, and with `?rule=` for one that exists.

    `?trust` adds the menu of members to trust, which takes a reading of all the server's rows to fill.
    """
    server = access.server(request, server_id)
    can_manage = not server_id or request.server_access.is_manager
    if can_manage and "rule" in request.GET:
        rule = _own_rule(server, whole_number(request.GET["rule"], "rule"))
        return _editor_page(request, Editor.of(server, rule)) if rule else _rule_is_gone(request, server_id)
    if can_manage and "kind" in request.GET:
        return _editor_page(request, Editor.prefilled(server, _kind(request.GET), request.GET))

    server_names = ServerNames(server)
    operators = queries.rules_of(access.EVERY_SERVER).filter(queries.in_force(timezone.now()))
    found = [*(operators if server_id else ()), *queries.rules_of(server)]
    trusted = list(queries.trusted_of(server).values_list("actor_ref", flat=True))
    named = _named(server_names, [rule.actor_ref for rule in found] + trusted)
    warnings = warnings_for(request, queries.obstacles(server, found))
    # Also before there is a rule for them to stop.
    shared = {*warnings.shared, *filter(None, [queries.obstacle_to_holding(), queries.obstacle_to_judging()])}
    is_choosing = can_manage and "trust" in request.GET
    kinds = [kind for kind in RuleKind if server_id or kind.suits_all_servers]
    context = {
        "list_url": list_url_of(server_id),
        "can_manage": can_manage,
        "cards": list(_cards(server_names, found, named, warnings.by_rule)),
        "warnings": warnings._replace(shared=sorted(shared)),
        "trusted": [(actor_ref, named.get(actor_ref) or _gone(actor_ref)) for actor_ref in trusted],
        "kinds": [(kind, KIND_NAMES[kind], PURPOSES[kind]) for kind in kinds],
        "sensible": [KIND_NAMES[draft.kind] for draft in services.missing_from_sensible_start(server)],
        "offers_best": server_id and not any(rule.chooses for rule in found),
        "members": member_choices(server_names) if is_choosing else {},
        "is_choosing": is_choosing,
        "has_webhook": bool(in_force(live_webhooks().filter(server_disc_id=server_id))),
    }
    return render(request, "rules/rules.html", context)


def _cards(
    server_names: ServerNames, found: list[Rule], named: dict[str, SafeString], obstacles: dict[int, Obstacle]
) -> Iterator[RuleCard]:
    server = server_names.server
    personas = persona_refs(server)
    waiting = queries.HeldFeedback(server).counts_by_rule()
    alerted = queries.alerted_rows(server)
    kept_out = dict(queries.kept_out_of(server).values_list("rule_id").annotate(Count("pk")))
    opt_outs = OptOut.objects.filter(Q(server_disc_id=server.server_disc_id) if server.pk else Q())
    opted_out = dict(opt_outs.values_list("rule_id").annotate(Count("pk")))
    for rule in found:
        sentences = WHEN_HOLDING if rule.holds else WHEN_ALERTING
        sentence = sentences[RuleKind(rule.kind)] % {"limit": rule.limit or 0, "member": "{}"}
        covered = queries.limited_to(server, rule, personas)
        is_in_force = rule.is_on and not rule.has_ended
        yield RuleCard(
            rule=rule,
            sentence=format_html(escape(sentence), named.get(rule.actor_ref) or _gone(rule.actor_ref)),
            persona_names=[personas[ref].persona_nickname for ref in covered if ref in personas],
            waiting=waiting.get(rule.pk, 0),
            kept_out=kept_out.get(rule.pk, 0),
            alerted=cards_for(group_rows(alerted[rule.pk]), server_names) if rule.pk in alerted else [],
            obstacle=obstacles.get(rule.pk),
            awaits_member=is_in_force and bool(rule.member_digest) and rule.actor_ref not in named,
            is_operators=rule.server_disc_id != server.server_disc_id,
            opted_out=opted_out.get(rule.pk, 0),
        )


def _gone(actor_ref: str) -> SafeString:
    return escape(_("a deleted member") if actor_ref.startswith("user:") else _("a deleted persona"))


def _named(server_names: ServerNames, actor_refs: list[str]) -> dict[str, SafeString]:
    """How to show each of the actors whom the bot still has, by reference.

    Someone who has given no feedback here is shown only by their id, so a rule cannot look up strangers.
    """
    server = server_names.server
    actors = present_actors(actor_refs)
    names = people(server_names, queries.known_here(server, actors.values()))
    strangers = BotUser.objects.in_bulk([actor.user_id for actor in actors.values() if actor not in names])

    named = {}
    for actor_ref, actor in actors.items():
        if actor in names:
            url = reverse("member", args=[server.server_disc_id, actor])
            named[actor_ref] = format_html('<a href="{}">{}</a>', url, chip(names[actor]))
        elif actor.user_id in strangers:
            named[actor_ref] = chip(Person(strangers[actor.user_id].user_disc_id))
    return named


def save(request: Request, server_id: str = ALL_SERVERS) -> HttpResponse:
    """`then` says which of the form's buttons was pressed: `preview`, `hold`, or else the one that saves."""
    then = request.POST.get("then")
    server = access.server(request, server_id, Need.WRITE if then == "hold" else Need.MANAGE)
    kind = _kind(request.POST)
    rule = _own_rule(server, whole_number(request.POST["rule"], "rule")) if "rule" in request.POST else None
    editor = Editor(server, kind, request.POST, rule)
    if "rule" in request.POST and rule is None:
        editor.refuse(InvalidField("rule", _("That rule has been removed. Save again to make it anew.")))
    if then == "preview" or (then == "hold" and not server_id):
        return _editor_page(request, editor)
    if editor.draft is None:
        return _editor_page(request, editor, status=422)
    try:
        if then == "hold":
            return _save_and_hold(request, server, editor.draft, rule)
        saved = _save(request, server, editor.draft, rule)
    except InvalidField as error:
        editor.refuse(error)
        return _editor_page(request, editor, status=422)
    return redirect_back(request, _saved_message(saved), to=list_url_of(server_id))


def set_on(request: Request, rule_id: int, server_id: str = ALL_SERVERS) -> HttpResponse:
    server = access.server(request, server_id, Need.MANAGE)
    is_on = wanted_state(request)
    operators = queries.rules_of(access.EVERY_SERVER).filter(queries.in_force(timezone.now()))
    if server_id and (rule := operators.filter(pk=rule_id).first()):
        services.set_opted_out(server, rule, not is_on, request.author)
    elif rule := _own_rule(server, rule_id):
        services.set_rule_on(server, rule, is_on, request.author)
    else:
        return _rule_is_gone(request, server_id)
    if rule.chooses:
        return redirect_back(
            request, _about_lessons(_("The rule is on.") if is_on else _("The rule is off."))
        )
    if is_on:
        return redirect_back(request, _("The rule is on. It judges what arrives from now on."))
    return redirect_back(request, _("The rule is off. What it has held stays held."))


def end_suspension(request: Request, server_id: str) -> HttpResponse:
    server = access.server(request, server_id, Need.MANAGE)
    is_on = wanted_state(request)
    if not services.end_suspension(server, is_on, request.author):
        return redirect_back(request, _("Nothing is suspended any more."), level=messages.INFO)
    if is_on:
        return redirect_back(request, _("Resumed. Rules judge what arrives from now on."))
    return redirect_back(request, _("The rules stay off until you turn them on."))


def remove(request: Request, rule_id: int, server_id: str = ALL_SERVERS) -> HttpResponse:
    server = access.server(request, server_id, Need.MANAGE)
    rule = _own_rule(server, rule_id)
    if rule is None:
        return _rule_is_gone(request, server_id)
    services.remove_rule(server, rule, request.author)
    message = (
        _about_lessons(_("Rule removed."))
        if rule.chooses
        else _("Rule removed. What it has held stays held.")
    )
    return redirect_back(request, message, to=list_url_of(server_id))


def start(request: Request, server_id: str = ALL_SERVERS) -> HttpResponse:
    server = access.server(request, server_id, Need.MANAGE)
    count = len(services.start_sensibly(server, request.author, with_best="best" in request.POST))
    if not count:
        return redirect_back(request, _("Those rules are there already."), level=messages.INFO)
    message = ngettext("Added %(count)s rule.", "Added %(count)s rules.", count)
    return redirect_back(request, message % {"count": intcomma(count)})


def let_back_in(request: Request, server_id: str) -> HttpResponse:
    server = access.server(request, server_id, Need.MANAGE)
    reason = one_value(request.POST, "reason", TextField(max_length=1000))
    if services.let_digests_back_in(server, [reason_digest(reason)], request.author):
        return redirect_back(request, _("That reason is no longer kept out."))
    return redirect_back(request, _("That reason was not being kept out."), level=messages.INFO)


def hold_member(request: Request, server_id: str) -> HttpResponse:
    server = access.server(request, server_id, Need.MODERATE)
    actor = _known_actor(request, server)
    until = end_of_hold(one_value(request.POST, "hold", forms.ChoiceField(choices=HOLD_CHOICES)))
    services.make_rule(server, RuleDraft(RuleKind.MEMBER, actor=actor, until=until), request.author)
    return _after_a_hold(request, _("What they send from now on will be held."))


def hold_newcomers(request: Request, server_id: str) -> HttpResponse:
    server = access.server(request, server_id, Need.MANAGE)
    if queries.holds_newcomers(server):
        return _after_a_hold(request, _("A rule holds newcomers already."))
    services.make_rule(server, RuleDraft(RuleKind.NEWCOMER, until=end_of_hold("day")), request.author)
    return _after_a_hold(request, _("For 24 hours, what newcomers send will be held."))


def _after_a_hold(request: Request, message: str) -> HttpResponse:
    if obstacle := queries.obstacle_to_holding() or queries.obstacle_to_judging():
        saved = _("The hold is saved.")
        return redirect_back(request, f"{saved} {obstacle.label}", level=messages.WARNING)
    return redirect_back(request, message)


def lift_hold(request: Request, server_id: str) -> HttpResponse:
    server = access.server(request, server_id, Need.MODERATE)
    actor = one_value(request.POST, "actor", ActorField())
    if services.lift_hold(server, actor, request.author):
        return redirect_back(request, _("The hold is lifted. What was held still waits for your decision."))
    return redirect_back(request, _("They were not being held."), level=messages.INFO)


def trust_member(request: Request, server_id: str) -> HttpResponse:
    server = access.server(request, server_id, Need.MANAGE)
    if wanted_state(request):
        services.set_trusted(server, _known_actor(request, server), True, request.author)
        return redirect_back(request, _("They are trusted, so their feedback passes every rule."))
    if "actor_ref" in request.POST:
        # This can also name someone whom the bot has deleted.
        services.end_trust(
            server, one_value(request.POST, "actor_ref", TextField(max_length=80)), request.author
        )
    else:
        services.set_trusted(server, one_value(request.POST, "actor", ActorField()), False, request.author)
    return redirect_back(request, _("They are not trusted, so the rules apply to them."))


def _editor_page(request: Request, editor: Editor, status: int = 200) -> HttpResponse:
    template = "rules/editor.html#preview" if request.htmx.target == "preview" else "rules/editor.html"
    return render(
        request,
        template,
        {"editor": editor, "form": editor.form, "list_url": list_url_of(editor.server.server_disc_id)},
        status=status,
    )


def _own_rule(server: Server, rule_id: int) -> Rule | None:
    """None for one that has been removed, which Back or a second tab may well ask for."""
    rule = Rule.objects.filter(pk=rule_id).first()
    if rule and rule.server_disc_id != server.server_disc_id:
        raise Http404
    return rule


def _rule_is_gone(request: Request, server_id: str) -> HttpResponse:
    return redirect_back(
        request, _("That rule is gone already."), to=list_url_of(server_id), level=messages.INFO
    )


def _kind(values: QueryDict) -> RuleKind:
    return RuleKind(one_value(values, "kind", forms.ChoiceField(choices=KIND_NAMES)))


def _saved_message(rule: Rule) -> str:
    if not rule.is_on:
        return _("Rule saved. It is turned off.")
    if rule.chooses:
        return _about_lessons(_("The rule is on."))
    return _("Rule saved. It judges what arrives from now on.")


def _about_lessons(message: str) -> str:
    if queries.obstacle_to_holding():
        return (
            message
            + " "
            + _("The dashboard cannot write to the bot now, so the prompt stays as it is until it can.")
        )
    return message


def _known_actor(request: Request, server: Server) -> Actor:
    actor: Actor = one_value(request.POST, "actor", ActorField())
    if not queries.known_here(server, [actor]):
        raise Http404
    return actor


def _save(request: Request, server: Server, draft: RuleDraft, rule: Rule | None) -> Rule:
    if rule is None:
        return services.make_rule(server, draft, request.author)
    services.change_rule(server, rule, draft, request.author)
    return rule


def _save_and_hold(request: Request, server: Server, draft: RuleDraft, rule: Rule | None) -> HttpResponse:
    """The rule is saved only once the confirmation is accepted, or if there is nothing left to hold."""
    wanted = services.unsaved_rule(server, draft)
    if is_confirmed(request) or not preview(server, wanted).verdicts:
        wanted = _save(request, server, draft, rule)

    def afterwards(outcome: Outcome) -> str:
        services.add_catches(wanted.pk, len(outcome.removed))
        return _saved_message(wanted)

    response = confirm_then_apply(
        request,
        lambda: holding.plan_hold(server, catches_of(preview(server, wanted).verdicts)),
        title=_("Save the rule, and hold this feedback?"),
        button=_("Save and hold"),
        nothing=_("Rule saved. No present feedback was left to hold."),
        afterwards=afterwards,
    )
    if request.htmx and isinstance(response, HttpResponseRedirect):
        # Swapping the list in would leave the form's address in the browser.
        leaving = HttpResponseClientRedirect(response.url)
        leaving.cookies = response.cookies
        return leaving
    return response
