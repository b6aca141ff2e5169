"""Rewording a group: first the new wording, then the usual confirmation."""

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from django.views.decorators.http import require_POST

from conditioning_admin.bot.queries_groups import summarize
from conditioning_admin.errors import Invalid
from conditioning_admin.feedback.services_rewording import plan_reword
from conditioning_admin.ledger.changes_plans import Plan
from conditioning_admin.pages import views_dialogs
from conditioning_admin.pages.confirming import answer_to_repeat, confirm_then_apply
from conditioning_admin.pages.group_ids import keys_named_by
from conditioning_admin.pages.responses import go_back, whole_number
from conditioning_admin.permissions import access
from conditioning_admin.permissions.access import Need, Request
from conditioning_admin.prompt.text import collapse, normalize


class RewordForm(forms.Form):
    """The service checks the lengths, since it counts them as the bot does."""

    reason = forms.CharField(label=gettext_lazy("Reason"), strip=False, widget=forms.Textarea({"rows": 3}))
    food = forms.CharField(
        label=gettext_lazy("Food"),
        help_text=gettext_lazy("Anyone who gave another food keeps theirs."),
        strip=False,
        required=False,
    )
    # The group as the form first showed it. Members may add to it, or leave it, while the manager types.
    old_food = forms.CharField(widget=forms.HiddenInput, strip=False, required=False)
    keys = forms.CharField(widget=forms.HiddenInput, required=False)


@require_POST
def reword(request: Request, server_id: str, where: str) -> HttpResponse:
    lineage = access.lineage(request, server_id, where, Need.WRITE)
    row_id = whole_number(request.POST.get("group", ""), "group")
    keys = views_dialogs.chosen_keys(request, lineage.server, [row_id], lineage.number)
    groups = summarize(lineage.server, [key for key in keys if key.lineage == lineage.number])
    if not groups:
        # Its rows keep their ids if someone else has reworded it meanwhile.
        groups = summarize(lineage.server, list(keys_named_by(lineage.server, [row_id], lineage.number)))
    gone = _("That feedback has changed since the page was loaded, so nothing was reworded.")
    if not groups:
        return answer_to_repeat(request) or go_back(request, gone, level=messages.INFO)
    row = groups[0].first
    pressed = lineage.rows.filter(pk=row_id).values_list("action_text", flat=True).first()
    old_food = request.POST.get("old_food", collapse(pressed or row.food or ""))
    initial = {
        "reason": row.reason,
        "food": old_food,
        "old_food": old_food,
        "keys": views_dialogs.signed_keys(request, keys),
    }
    form = RewordForm(request.POST if "reason" in request.POST else None, initial=initial)
    if not old_food:
        del form.fields["food"]

    def make_plan() -> Plan:
        new_foods = {}
        if "food" in form.changed_data and "food" in request.POST:
            new_foods[old_food] = form.cleaned_data["food"]
        return plan_reword(lineage, row.group_key, form.cleaned_data["reason"], new_foods)

    def notes() -> list[str]:
        new_key = row.group_key._replace(normalized=normalize(form.cleaned_data["reason"]))
        if new_key != row.group_key and summarize(lineage.server, [new_key]):
            return [_("Another group has that wording already, so the two become one.")]
        return []

    if form.is_valid():
        try:
            nothing = gone if "food" in form.changed_data else _("It is worded that way already.")
            button = _("Reword this group")
            return confirm_then_apply(request, make_plan, button=button, nothing=nothing, notes=notes)
        except Invalid as problem:
            form.add_error(None, str(problem))
    return views_dialogs.ask(
        request,
        form,
        title=_("Reword"),
        button=_("Continue"),
        hint=_("It keeps its slot, counts and pin, and shows that you reworded it."),
        keep=["group"],
    )
