"""Copying groups to another persona: first the choice of persona, then the usual confirmation."""

from collections.abc import Collection

from django import forms
from django.http import HttpResponse
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy, ngettext
from django.views.decorators.http import require_POST

from conditioning_admin.bot.personas import Lineage, learners
from conditioning_admin.bot.queries_slots import slots_of
from conditioning_admin.feedback.services_copying import plan_copy
from conditioning_admin.ledger.changes_plans import Plan
from conditioning_admin.pages import views_dialogs
from conditioning_admin.pages.confirming import confirm_then_apply
from conditioning_admin.pages.group_ids import keys_named_by
from conditioning_admin.pages.spelling import spelled_out
from conditioning_admin.permissions import access
from conditioning_admin.permissions.access import Need, Request
from conditioning_admin.prompt.rows import GroupKey
from conditioning_admin.prompt.slots import Learner


class TargetForm(forms.Form):
    to = forms.ChoiceField(label=gettext_lazy("Copy to"))

    def __init__(self, request: Request, targets: Collection[Learner]) -> None:
        super().__init__(request.POST if "to" in request.POST else None)
        choices = [(target.id, spelled_out(target.name)) for target in targets]
        self.fields["to"].choices = choices  # type: ignore[attr-defined]


@require_POST
def copy(request: Request, server_id: str, where: str) -> HttpResponse:
    source = access.lineage(request, server_id, where, Need.WRITE)
    targets = {}
    for persona in learners(source.server):
        if persona.lineage != source.number:
            targets[str(persona.id)] = persona
    form = TargetForm(request, targets.values())
    if not form.is_valid():
        obstacle = ""
        if not targets:
            obstacle = _("This server has no other persona with feedback of its own.")
        return views_dialogs.ask(
            request,
            form,
            title=_("Copy to another persona"),
            button=_("Continue"),
            hint=_("The copies become its newest feedback, without pins."),
            obstacle=obstacle,
            keep=["group", "in_prompt"],
        )
    target = targets[form.cleaned_data["to"]]

    def button(plan: Plan) -> str:
        count = plan.group_count
        wording = ngettext(
            "Copy %(count)s group to %(persona)s", "Copy %(count)s groups to %(persona)s", count
        )
        return wording % {"count": count, "persona": target.name}

    keys = _chosen(request, source)
    if "in_prompt" in request.POST and not keys:
        nothing = _("That prompt has no feedback in it, so nothing was copied.")
    else:
        nothing = _("Nothing was copied: %(persona)s has it already or gave it, or it has changed.")
        nothing %= {"persona": target.name}
    return confirm_then_apply(
        request,
        lambda: plan_copy(source, keys, Lineage.of(source.server, target)),
        button=button,
        nothing=nothing,
    )


def _chosen(request: Request, source: Lineage) -> Collection[GroupKey]:
    if "in_prompt" not in request.POST:
        return keys_named_by(source.server, views_dialogs.posted_groups(request), source.number)
    slots = slots_of(source)
    if slots.is_read:
        return list(slots.numbers)
    # A removed persona has no prompt, so these are the groups that it would be sent.
    return [group.key for group in slots.groups]
