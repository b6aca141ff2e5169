"""The confirmation that comes before a change to rows, and the change that follows it.

One URL serves both. The first post gets the confirmation. Its form posts the same fields back, with the
fingerprint of the plan that was shown, and that second post makes the change. However often a removal is
planned again, for another page of its list or after a refusal, it keeps to the groups that it first listed.
"""

import secrets
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext as _
from django_htmx.http import retarget

from conditioning_admin.discord.names import Directory
from conditioning_admin.errors import Refused
from conditioning_admin.ledger.changes_applying import Outcome, apply_plan, stale
from conditioning_admin.ledger.changes_plans import PartlyDone, Plan, Stale
from conditioning_admin.ledger.changes_settling import settle
from conditioning_admin.ledger.diffs import PersonaDiff, prompt_diffs
from conditioning_admin.ledger.log import State, change_with_token, progress_of
from conditioning_admin.ledger.writing import how_far
from conditioning_admin.pages import views_outcomes
from conditioning_admin.pages.forms import cleaned
from conditioning_admin.pages.responses import came_from, go_back, whole_number
from conditioning_admin.pages.views_plan_lists import lists_of
from conditioning_admin.permissions.access import Request
from conditioning_admin.permissions.authors import Author

# What the confirmation's form adds. `reviewed` holds the fingerprint, under its released name.
_OWN_FIELDS = {"csrfmiddlewaretoken", "next", "reviewed", "progress", "list_page", *views_outcomes.FIELDS}


def confirm_then_apply(
    request: Request,
    make_plan: Callable[[], Plan],
    *,
    button: str | Callable[[Plan], str],
    nothing: str,
    title: str = "",
    fields: Mapping[str, str] | None = None,
    choices: forms.Form | None = None,
    notes: Callable[[], Sequence[str]] = tuple,
    beforehand: Callable[[], str] | None = None,
    afterwards: Callable[[Outcome], str] | None = None,
) -> HttpResponse:
    """Shows the plan's confirmation, or applies the plan if this post comes from that confirmation.

    `nothing` is the message for an empty plan. `fields` are posted back beside those of this post. `choices`
    is a form of optional fields, bound to this post, which the confirmation shows above its button.
    `notes` is called after `make_plan`, and gives sentences for the top of the confirmation.

    `beforehand` runs when that button is pressed, before the plan is made. `afterwards` runs once the whole
    change is written. Each returns a sentence for the message, or an empty string.
    """
    if answer := answer_to_repeat(request):
        return answer

    done_first = ""  # The sentence from `beforehand`, once that has run.
    shown = views_outcomes.Shown.posted(request.POST)

    def listed_plan() -> tuple[Plan, str]:
        """Also gives a sentence on the groups that it leaves out, if there are any."""
        whole = make_plan()
        plan = shown.listed_part(whole)
        return plan, views_outcomes.describe_unlisted(whole.group_count - plan.group_count)

    def ask(warning: str = "") -> HttpResponse:
        plan, unlisted = listed_plan()
        if warning and (answer := answer_to_repeat(request)):
            return answer  # The other click of a double click got there first.
        if plan.is_empty and unlisted:
            gone = _("What the confirmation listed has changed or gone, so nothing was removed.")
            return go_back(request, _joined(gone, unlisted, done_first), level=messages.WARNING)
        if plan.is_empty:
            return go_back(request, _joined(nothing, done_first), level=messages.INFO)
        label = button(plan) if callable(button) else button
        return show_confirmation(
            request,
            plan,
            label,
            title=title,
            fields=fields,
            choices=choices,
            notes=notes(),
            warning=_joined(warning, done_first),
        )

    if not is_confirmed(request):
        return ask()

    if choices is not None:
        cleaned(choices)  # Refuses a bad choice before anything is written.
    if beforehand:
        done_first = beforehand()
    plan, unlisted = listed_plan()
    try:
        outcome = _apply(request, plan)
    except Stale as refusal:
        return ask(str(refusal))
    except PartlyDone as partly:
        left_out = ""
        if _chose_more(choices, afterwards):
            left_out = _("The rest of what you chose was not done.")
        message = _joined(str(partly), left_out, done_first)
        return go_back(request, message, partly.change, level=messages.WARNING)
    except Refused as refusal:
        if not done_first:
            raise
        return go_back(request, _joined(done_first, _not_done(refusal)), level=messages.WARNING)
    if outcome.change is None:
        return ask(str(stale()))

    message = _joined(*views_outcomes.describe(plan, outcome, shown), unlisted, done_first)
    try:
        if afterwards:
            message = _joined(message, afterwards(outcome))
    except Refused as refusal:
        return go_back(request, _joined(message, _not_done(refusal)), outcome.change, level=messages.WARNING)
    return go_back(request, message, outcome.change, level=messages.WARNING if unlisted else messages.SUCCESS)


def _apply(request: Request, plan: Plan) -> Outcome:
    author = Author.of(request.user)
    return apply_plan(plan, author, reviewed=request.POST["reviewed"], progress_token=token_of(request))


def _chose_more(choices: forms.Form | None, afterwards: Callable[[Outcome], str] | None) -> bool:
    """Whether the manager chose something that `afterwards` would have done."""
    return afterwards is not None and choices is not None and choices.has_changed()


def _not_done(refusal: Refused) -> str:
    return _("The rest was not done: %(cause)s") % {"cause": refusal}


def _joined(*sentences: str) -> str:
    return " ".join(filter(None, sentences))


def is_confirmed(request: Request) -> bool:
    """Whether this post is a press of a confirmation's own button, and not of one that pages its lists."""
    return "reviewed" in request.POST and "list_page" not in request.POST


def token_of(request: Request) -> str:
    """Each confirmation has a token of its own, which the change that it starts is saved with."""
    return request.POST.get("progress", "")[:64]


def answer_to_repeat(request: Request) -> HttpResponse | None:
    """A confirmation that is posted again gets the result of its first post, with the Undo."""
    change = change_with_token(request.place.discord_id, token_of(request))
    if change is None or change.undos.exists():
        return None
    settle(change.server_disc_id)
    change.refresh_from_db()
    [progress] = progress_of([change])
    if progress.state is State.NOT_WRITTEN:
        return None  # The first post failed, so this one tries again.
    if progress.state is State.DONE:
        return go_back(request, views_outcomes.as_sentence(change.text), change)
    if progress.state is State.INTERRUPTED:
        return go_back(request, how_far(change, progress.written), change, level=messages.WARNING)
    message = _("That change has started already. The activity log shows how far it has come.")
    return go_back(request, message, level=messages.INFO)


def show_confirmation(
    request: Request,
    plan: Plan,
    button: str,
    *,
    title: str = "",
    fields: Mapping[str, str] | None = None,
    choices: forms.Form | None = None,
    warning: str = "",
    notes: Sequence[str] = (),
    diffs: list[PersonaDiff] | None = None,
) -> HttpResponse:
    """In the dialog for htmx, and otherwise as a page. `warning` says why it is shown a second time.

    `notes` and `diffs` are for a change that the plan's rows do not describe.
    """
    if "list_page" in request.POST and plan.has_changed_from(request.POST.get("reviewed")):
        warning = str(stale())  # The new page's button confirms the plan as it is now.
    fields = fields or {}
    left_out = _OWN_FIELDS | fields.keys()
    if choices is not None:
        left_out |= choices.fields.keys()
    posted_back = list(fields.items())
    for name, values in request.POST.lists():
        if name not in left_out:
            for value in values:
                posted_back.append((name, value))

    list_page = whole_number(request.POST.get("list_page", "0"), "list_page")
    context = confirmation_context(plan, button, posted_back, came_from(request), list_page, diffs)
    context |= {"title": title, "choices": choices, "warning": warning, "notes_on_plan": notes}
    status = 409 if warning else 200
    if request.htmx:
        return retarget(render(request, "changes/_confirmation.html", context, status=status), "#dialog")
    return render(request, "changes/confirmation.html", context, status=status)


def confirmation_context(
    plan: Plan,
    button: str,
    fields: Sequence[tuple[str, object]],
    next_url: str,
    list_page: int = 0,
    diffs: list[PersonaDiff] | None = None,
) -> dict[str, Any]:
    """What `changes/_confirmation.html` shows. Its form posts `fields` back."""
    directory = Directory(plan.server)
    lists = lists_of(plan, directory, list_page)
    if diffs is None:
        diffs = prompt_diffs(plan, directory)
    removes_only = bool(plan.listed_edits) and all(edit.is_removal for edit in plan.listed_edits)
    return {
        "plan": plan,
        "lists": lists,
        "list_page": list_page,
        "has_older": any(group_list.older for group_list in lists),
        "diffs": diffs,
        "changes_a_prompt": any(not one.diff.is_empty for one in diffs),
        "removes_only": removes_only,
        "lowers_statistics": removes_only and bool(plan.edits),
        "button": button,
        "fields": [*fields, *views_outcomes.Shown.of(plan, diffs).as_fields()],
        "progress": secrets.token_hex(16),
        "next": next_url,
    }
