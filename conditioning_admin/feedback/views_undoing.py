"""Undo. A message's button does it at once. From the activity log, its diff is shown first."""

from dataclasses import replace

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from conditioning_admin.bot import refs
from conditioning_admin.bot.models_bot import Server
from conditioning_admin.bot.personas import learners
from conditioning_admin.discord.names import Directory
from conditioning_admin.ledger import flags, undoing
from conditioning_admin.ledger.changes_plans import Stale
from conditioning_admin.ledger.diffs import PersonaDiff, switch_diffs
from conditioning_admin.ledger.log import progress_of
from conditioning_admin.ledger.log_lines import OFF, ON, worded_label, worded_state
from conditioning_admin.ledger.models import Change, Kind, SavedFlag
from conditioning_admin.pages import views_outcomes
from conditioning_admin.pages.confirming import is_confirmed, show_confirmation, token_of
from conditioning_admin.pages.forms import cleaned
from conditioning_admin.pages.responses import go_back
from conditioning_admin.permissions import access
from conditioning_admin.permissions.access import Need, Request
from conditioning_admin.permissions.authors import Author
from conditioning_admin.prompt.bot_rules import REWARD
from conditioning_admin.rules.services import let_digests_back_in, lift_hold
from conditioning_admin.rules.services_lasting_rules import LastingRules, lasting_rules


class EndRuleForm(forms.Form):
    """Offers to end the rule that came with a prune or a removal. It has no field if there is none."""

    def __init__(self, request: Request, lasting: LastingRules) -> None:
        super().__init__(request.POST)
        if lasting.held_actor:
            label = _("And lift the hold on what they send")
        elif lasting.kept_out:
            label = _("And stop keeping these reasons out")
        else:
            return
        help_text = _("Otherwise that rule stays as it is.")
        self.fields["end_rule"] = forms.BooleanField(required=False, label=label, help_text=help_text)


@require_POST
def undo(request: Request, server_id: str, change_id: int) -> HttpResponse:
    access.place(request, server_id, Need.WRITE)
    change = get_object_or_404(Change, server_disc_id=server_id, pk=change_id)
    undone = undoing.undo(change, Author.of(request.user))
    return _report(request, change, undone, [])


@require_POST
def confirm_undo(request: Request, server_id: str, change_id: int) -> HttpResponse:
    server = access.server(request, server_id, Need.WRITE)
    change = get_object_or_404(Change, server_disc_id=server_id, pk=change_id)
    lasting = lasting_rules(change)
    choices = EndRuleForm(request, lasting)
    if not is_confirmed(request):
        return _ask(request, change, choices)

    author = Author.of(request.user)
    shown = views_outcomes.Shown.posted(request.POST)
    try:
        undone = undoing.undo(
            change, author, reviewed=request.POST["reviewed"], progress_token=token_of(request)
        )
    except Stale as stale:
        return _ask(request, change, choices, str(stale))
    sentences = views_outcomes.describe_prompts(server, shown)
    if cleaned(choices).get("end_rule"):
        sentences.append(_end_rule(server, lasting, author))
    return _report(request, change, undone, sentences)


def _report(request: Request, change: Change, undone: undoing.Undone, more: list[str]) -> HttpResponse:
    message = " ".join([undone.message, *more, *lasting_rules(change).sentences])
    if not undone.is_whole:
        return go_back(request, message, level=messages.WARNING)  # A warning stays until it is read.
    if undone.restored:
        return go_back(request, message)
    return go_back(request, message, level=messages.INFO)


def _end_rule(server: Server, lasting: LastingRules, author: Author) -> str:
    if lasting.held_actor:
        lift_hold(server, lasting.held_actor, author)
        return _("The hold on what they send is lifted.")
    let_digests_back_in(server, lasting.kept_out, author)
    return _("Those reasons are no longer kept out.")


def _ask(request: Request, change: Change, choices: EndRuleForm, warning: str = "") -> HttpResponse:
    plan = undoing.plan_undo(change)
    saved_flags = flags.saved_by(change)
    [progress] = progress_of([change])
    if not progress.can_undo or (plan.is_empty and not saved_flags):
        # There is nothing to confirm, and trying it gives the reason.
        undone = undoing.undo(change, Author.of(request.user), reviewed=plan.fingerprint)
        return _report(request, change, undone, [])

    notes = [_("That change: %(summary)s.") % {"summary": change.text}]
    notes += map(_describe_reset, saved_flags)
    diffs = None
    if change.kind == Kind.SWITCH:
        diffs = _switch_diffs(plan.server, saved_flags)
    return show_confirmation(
        request,
        plan,
        _("Undo this change"),
        title=_("Undo change %(id)s?") % {"id": change.pk},
        choices=choices,
        warning=warning,
        notes=notes,
        diffs=diffs,
    )


def _describe_reset(flag: SavedFlag) -> str:
    values = {"switch": worded_label(flag.label), "state": worded_state(OFF if flag.value else ON)}
    return _("%(switch)s goes back to %(state)s.") % values


def _switch_diffs(server: Server, saved_flags: list[SavedFlag]) -> list[PersonaDiff]:
    personas = {persona.id: persona for persona in learners(server)}
    present = refs.present(flag.subject for flag in saved_flags)
    switched = []
    for flag in saved_flags:
        persona = personas.get(refs.parse(flag.subject)[1])
        if flag.subject not in present or persona is None:
            continue
        if flag.column.startswith(REWARD):
            switched.append((persona, replace(persona, reward_on=not flag.value)))
        else:
            switched.append((persona, replace(persona, punish_on=not flag.value)))
    return switch_diffs(Directory(server), switched)
