"""The views that undo a change, and offer to end the rule that came with it."""

from dataclasses import replace

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from conditioning_admin.bot import refs
from conditioning_admin.bot.models import Server
from conditioning_admin.bot.personas import prompt_personas
from conditioning_admin.discord.names import ServerNames
from conditioning_admin.ledger import flags, undoing
from conditioning_admin.ledger.book import Stale
from conditioning_admin.ledger.diffs import PersonaDiff, switch_diffs
from conditioning_admin.ledger.log import progress_of
from conditioning_admin.ledger.log_lines import state_of, worded_label, worded_state
from conditioning_admin.ledger.models import Change, Kind, SavedFlag
from conditioning_admin.pages import confirming
from conditioning_admin.pages.forms import cleaned
from conditioning_admin.pages.responses import redirect_back
from conditioning_admin.permissions import access
from conditioning_admin.permissions.access import Need, Request
from conditioning_admin.prompt.bot_rules import REWARD
from conditioning_admin.rules import services as rule_services
from conditioning_admin.rules.models import Rule
from conditioning_admin.rules.queries import lasting_rules, still_kept_out


def undo(request: Request, server_id: str, change_id: int) -> HttpResponse:
    access.check(request, server_id, Need.PRUNE)
    change = get_object_or_404(Change, server_disc_id=server_id, pk=change_id)
    return _report_undo(request, change, undoing.undo(change, request.author))


class EndRuleForm(forms.Form):
    end_rule = forms.BooleanField(
        required=False,
        label=gettext_lazy("And stop keeping these reasons out"),
        help_text=gettext_lazy("Otherwise that rule stays as it is."),
    )


def confirm_undo(request: Request, server_id: str, change_id: int) -> HttpResponse:
    server = access.server(request, server_id, Need.PRUNE)
    change = get_object_or_404(Change, server_disc_id=server_id, pk=change_id)
    request.author.require(change.level_to_undo, server_id)
    kept_out = still_kept_out(change)
    can_end_rule = kept_out and request.server_access.is_manager
    choices = EndRuleForm(request.POST) if can_end_rule else forms.Form(request.POST)
    if not confirming.is_confirmed(request):
        return _ask_to_undo(request, change, choices)

    author, token = request.author, confirming.token_of(request)
    try:
        undone = undoing.undo(change, author, reviewed=request.POST["reviewed"], progress_token=token)
    except Stale as stale:
        return _ask_to_undo(request, change, choices, str(stale))
    sentences = [confirming.describe_prompts(request, server)]
    if cleaned(choices).get("end_rule"):
        rule_services.let_digests_back_in(server, kept_out, author)
        sentences.append(_("Those reasons are no longer kept out."))
    return _report_undo(request, change, undone, *sentences)


def _report_undo(request: Request, change: Change, undone: undoing.Undone, *more: str) -> HttpResponse:
    message = " ".join(filter(None, [undone.message, *more, *lasting_rules(change)]))
    if not undone.is_whole:
        return redirect_back(request, message, level=messages.WARNING)  # A warning stays until it is read.
    return redirect_back(request, message, level=messages.SUCCESS if undone.restored else messages.INFO)


def _ask_to_undo(request: Request, change: Change, choices: forms.Form, warning: str = "") -> HttpResponse:
    plan = undoing.plan_undo(change)
    saved_flags = flags.saved_by(change)
    [progress] = progress_of([change])
    if not progress.can_undo or (plan.is_empty and not saved_flags):
        # There is nothing to confirm, and trying it gives the reason.
        undone = undoing.undo(change, request.author, reviewed=plan.fingerprint)
        return _report_undo(request, change, undone)

    notes = [_("That change: %(summary)s.") % {"summary": change.text}]
    if Rule.objects.filter(change=change).exists():
        notes.append(_("This also lifts the holds that came with it."))
    for flag in saved_flags:
        values = {"switch": worded_label(flag.label), "state": worded_state(state_of(not flag.value))}
        notes.append(_("%(switch)s goes back to %(state)s.") % values)
    diffs = _switch_diffs(plan.server, saved_flags) if change.kind == Kind.SWITCH else None
    button, title = _("Undo this change"), _("Undo change %(id)s?") % {"id": change.pk}
    return confirming.show_confirmation(request, plan, button, title, choices, warning, notes, diffs=diffs)


def _switch_diffs(server: Server, saved_flags: list[SavedFlag]) -> list[PersonaDiff]:
    personas = {persona.id: persona for persona in prompt_personas(server)}
    present = refs.present(flag.owner_ref for flag in saved_flags)
    switched = []
    for flag in saved_flags:
        persona = personas.get(refs.parse(flag.owner_ref)[1])
        if flag.owner_ref not in present or persona is None:
            continue
        if flag.column.startswith(REWARD):
            switched.append((persona, replace(persona, reward_on=not flag.value)))
        else:
            switched.append((persona, replace(persona, punish_on=not flag.value)))
    return switch_diffs(ServerNames(server), switched)
