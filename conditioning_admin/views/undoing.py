"""Undo. A message's button does it at once. From the activity log, its diff is shown first."""

from dataclasses import replace

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from conditioning_admin import access
from conditioning_admin.access import Need, Request
from conditioning_admin.forms import cleaned
from conditioning_admin.log_lines import OFF, ON, worded_label, worded_state
from conditioning_admin.models.bot import Server
from conditioning_admin.models.changes import Change, Entry, Kind
from conditioning_admin.prompt.rules import REWARD
from conditioning_admin.queries import refs
from conditioning_admin.queries.activity import progress_of
from conditioning_admin.queries.actors import named_rows
from conditioning_admin.queries.names import Directory
from conditioning_admin.queries.personas import learners
from conditioning_admin.services import rules
from conditioning_admin.services.changes import flags, undoing
from conditioning_admin.services.changes.authors import Author
from conditioning_admin.services.changes.diffs import PersonaDiff, switch_diffs
from conditioning_admin.services.changes.plans import Edit, Plan, Stale
from conditioning_admin.services.lasting_rules import LastingRules, lasting_rules
from conditioning_admin.views import outcomes
from conditioning_admin.views.confirming import is_confirmed, show_confirmation, token_of
from conditioning_admin.views.pages import go_back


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
    shown = outcomes.Shown.posted(request.POST)
    try:
        undone = undoing.undo(
            change, author, reviewed=request.POST["reviewed"], progress_token=token_of(request)
        )
    except Stale as stale:
        return _ask(request, change, choices, str(stale))
    sentences = outcomes.describe_prompts(server, shown)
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
        rules.lift_hold(server, lasting.held_actor, author)
        return _("The hold on what they send is lifted.")
    rules.let_digests_back_in(server, lasting.kept_out, author)
    return _("Those reasons are no longer kept out.")


def _ask(request: Request, change: Change, choices: EndRuleForm, warning: str = "") -> HttpResponse:
    plan = _with_names(undoing.plan_undo(change))
    [progress] = progress_of([change])
    if not progress.can_undo:
        nothing = undoing.Undone(None, restored=0, skipped=0, left_earlier=progress.left_alone)
        return go_back(request, nothing.message, level=messages.INFO)

    notes = [_("That change: %(summary)s.") % {"summary": change.text}]
    diffs = None
    if change.kind in undoing.FLAG_KINDS:
        entries = list(Entry.objects.filter(batch__change=change).order_by("pk"))
        for entry in entries:
            notes.append(_describe_reset(entry))
        if change.kind == Kind.SWITCH:
            diffs = _switch_diffs(plan.server, entries)
    elif plan.is_empty:
        notes.append(_("None of its feedback can be put back as things stand."))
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


def _with_names(plan: Plan) -> Plan:
    """Adds the actors' names to the rows that a plan restores: the diff shows them, and none are saved."""
    restored = [edit.after for edit in plan.edits if edit.after]
    named = {row.key: row for row in named_rows(plan.server, restored)}
    edits = [Edit(edit.before, named.get(edit.key)) for edit in plan.edits]
    return replace(plan, edits=edits)


def _describe_reset(entry: Entry) -> str:
    was_on, _is_on = flags.values_of(entry)
    values = {
        "switch": worded_label(flags.Flag.of(entry).label),
        "state": worded_state(ON if was_on else OFF),
    }
    return _("%(switch)s goes back to %(state)s.") % values


def _switch_diffs(server: Server, entries: list[Entry]) -> list[PersonaDiff]:
    personas = {persona.id: persona for persona in learners(server)}
    present = refs.present(entry.subject for entry in entries)
    switched = []
    for entry in entries:
        _model, persona_id = refs.parse(entry.subject)
        if entry.subject not in present or persona_id not in personas:
            continue
        persona = personas[persona_id]
        was_on, _is_on = flags.values_of(entry)
        if flags.Flag.of(entry).column.startswith(REWARD):
            switched.append((persona, replace(persona, reward_on=was_on)))
        else:
            switched.append((persona, replace(persona, punish_on=was_on)))
    return switch_diffs(Directory(server), switched)
