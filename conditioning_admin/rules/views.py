"""What the buttons of the Rules page, and those about holds and trust on other pages, post to."""

from django import forms
from django.contrib import messages
from django.contrib.humanize.templatetags.humanize import intcomma
from django.http import Http404, HttpResponse, HttpResponseRedirect
from django.urls import reverse
from django.utils.translation import gettext as _
from django.utils.translation import ngettext
from django.views.decorators.http import require_POST
from django_htmx.http import HttpResponseClientRedirect

from conditioning_admin.bot.filters import Actor
from conditioning_admin.bot.models_bot import Server
from conditioning_admin.errors import InvalidField
from conditioning_admin.ledger.changes_applying import Outcome
from conditioning_admin.ledger.changes_plans import Plan
from conditioning_admin.pages.confirming import confirm_then_apply, is_confirmed
from conditioning_admin.pages.forms import ActorField, TextField, cleaned
from conditioning_admin.pages.responses import go_back, wanted_state, whole_number
from conditioning_admin.permissions import access
from conditioning_admin.permissions.access import Need, Request
from conditioning_admin.permissions.authors import Author
from conditioning_admin.rules import holding, rules_wording, services
from conditioning_admin.rules.editor import HOLD_CHOICES, Editor, KindForm, end_of_hold
from conditioning_admin.rules.guard_rules import RuleKind
from conditioning_admin.rules.models import Rule
from conditioning_admin.rules.queries import known_here
from conditioning_admin.rules.queries_obstacles import obstacle_to_holding, obstacle_to_judging
from conditioning_admin.rules.rules_page import editor_page, own_rule, rule_is_gone
from conditioning_admin.rules.services import (
    add_catches,
    change_rule,
    end_trust,
    make_rule,
    remove_rule,
    set_rule_on,
    set_trusted,
    start_sensibly,
)
from conditioning_admin.rules.services_rule_drafts import RuleDraft, unsaved_rule
from conditioning_admin.rules.watching_arrivals import catches_of
from conditioning_admin.rules.watching_previewing import preview


class MemberForm(forms.Form):
    actor = ActorField()


class SubjectForm(forms.Form):
    """Can also name someone whom the bot has deleted."""

    subject = TextField(max_length=80)


class HoldForm(forms.Form):
    hold = forms.ChoiceField(choices=HOLD_CHOICES)


class ReasonForm(forms.Form):
    reason = TextField(max_length=1000)


@require_POST
def save(request: Request, server_id: str) -> HttpResponse:
    """`then` says which of the form's buttons was pressed: `preview`, `hold`, or else the one that saves."""
    then = request.POST.get("then")
    server = access.server(request, server_id, Need.WRITE if then == "hold" else Need.MANAGE)
    kind = RuleKind(cleaned(KindForm(request.POST))["kind"])
    rule = None
    if "rule" in request.POST:
        rule = own_rule(server, whole_number(request.POST["rule"], "rule"))
    editor = Editor(server, kind, request.POST, rule)
    if "rule" in request.POST and rule is None:
        editor.refuse(InvalidField("rule", _("That rule has been removed. Save again to make it anew.")))
    if then == "preview":
        return editor_page(request, editor)
    if editor.draft is None:
        return editor_page(request, editor, status=422)
    try:
        if then == "hold":
            return _save_and_hold(request, server, editor.draft, rule)
        saved = _save(request, server, editor.draft, rule)
    except InvalidField as error:
        editor.refuse(error)
        return editor_page(request, editor, status=422)
    return go_back(request, rules_wording.saved_message(saved), to=reverse("rules", args=[server_id]))


@require_POST
def set_on(request: Request, server_id: str, rule_id: int) -> HttpResponse:
    server = access.server(request, server_id, Need.MANAGE)
    is_on = wanted_state(request)
    rule = own_rule(server, rule_id)
    if rule is None:
        return rule_is_gone(request)
    set_rule_on(server, rule, is_on, Author.of(request.user))
    if is_on:
        return go_back(request, _("The rule is on. It judges what arrives from now on."))
    return go_back(request, _("The rule is off. What it has held stays held."))


@require_POST
def end_suspension(request: Request, server_id: str) -> HttpResponse:
    server = access.server(request, server_id, Need.MANAGE)
    is_on = wanted_state(request)
    if not services.end_suspension(server, is_on, Author.of(request.user)):
        return go_back(request, _("Nothing is suspended any more."), level=messages.INFO)
    if is_on:
        return go_back(request, _("Resumed. Rules judge what arrives from now on."))
    return go_back(request, _("The rules stay off until you turn them on."))


@require_POST
def remove(request: Request, server_id: str, rule_id: int) -> HttpResponse:
    server = access.server(request, server_id, Need.MANAGE)
    list_url = reverse("rules", args=[server_id])
    rule = own_rule(server, rule_id)
    if rule is None:
        return rule_is_gone(request)
    remove_rule(server, rule, Author.of(request.user))
    return go_back(request, _("Rule removed. What it has held stays held."), to=list_url)


@require_POST
def start(request: Request, server_id: str) -> HttpResponse:
    server = access.server(request, server_id, Need.MANAGE)
    count = len(start_sensibly(server, Author.of(request.user)))
    if not count:
        return go_back(request, _("This server has those rules already."), level=messages.INFO)
    message = ngettext("Added %(count)s rule.", "Added %(count)s rules.", count)
    return go_back(request, message % {"count": intcomma(count)})


@require_POST
def let_back_in(request: Request, server_id: str) -> HttpResponse:
    server = access.server(request, server_id, Need.MANAGE)
    reason = cleaned(ReasonForm(request.POST))["reason"]
    if services.let_back_in(server, [reason], Author.of(request.user)):
        return go_back(request, _("That reason is no longer kept out."))
    return go_back(request, _("That reason was not being kept out."), level=messages.INFO)


@require_POST
def hold_member(request: Request, server_id: str) -> HttpResponse:
    server = access.server(request, server_id, Need.MANAGE)
    actor = _known_actor(request, server)
    until = end_of_hold(cleaned(HoldForm(request.POST))["hold"])
    services.hold_member(server, actor, until, Author.of(request.user))
    if obstacle := obstacle_to_holding() or obstacle_to_judging():
        return go_back(request, f"{_('The hold is saved.')} {obstacle.label}", level=messages.WARNING)
    return go_back(request, _("What they send from now on will be held."))


@require_POST
def lift_hold(request: Request, server_id: str) -> HttpResponse:
    server = access.server(request, server_id, Need.MANAGE)
    actor = cleaned(MemberForm(request.POST))["actor"]
    if services.lift_hold(server, actor, Author.of(request.user)):
        return go_back(request, _("The hold is lifted. What was held still waits for your decision."))
    return go_back(request, _("They were not being held."), level=messages.INFO)


@require_POST
def trust_member(request: Request, server_id: str) -> HttpResponse:
    server = access.server(request, server_id, Need.MANAGE)
    author = Author.of(request.user)
    if wanted_state(request):
        set_trusted(server, _known_actor(request, server), True, author)
        return go_back(request, _("They are trusted, so their feedback passes every rule."))
    if "subject" in request.POST:
        end_trust(server, cleaned(SubjectForm(request.POST))["subject"], author)
    else:
        set_trusted(server, cleaned(MemberForm(request.POST))["actor"], False, author)
    return go_back(request, _("They are not trusted, so the rules apply to them."))


def _known_actor(request: Request, server: Server) -> Actor:
    actor: Actor = cleaned(MemberForm(request.POST))["actor"]
    if not known_here(server, [actor]):
        raise Http404
    return actor


def _save(request: Request, server: Server, draft: RuleDraft, rule: Rule | None) -> Rule:
    author = Author.of(request.user)
    if rule is None:
        return make_rule(server, draft, author)
    change_rule(server, rule, draft, author)
    return rule


def _save_and_hold(request: Request, server: Server, draft: RuleDraft, rule: Rule | None) -> HttpResponse:
    """The rule is saved only once the confirmation is accepted, or if there is nothing left to hold."""
    wanted = unsaved_rule(server, draft)
    if is_confirmed(request) or not preview(server, wanted).verdicts:
        wanted = _save(request, server, draft, rule)

    def make_plan() -> Plan:
        return holding.plan_hold(server, catches_of(preview(server, wanted).verdicts))

    def afterwards(outcome: Outcome) -> str:
        add_catches(wanted.pk, len(outcome.removed))
        return rules_wording.saved_message(wanted)

    response = confirm_then_apply(
        request,
        make_plan,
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
