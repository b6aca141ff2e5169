"""The review that comes before a change to rows, and the apply that follows it."""

import secrets
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from django.http import HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext as _
from django.utils.translation import ngettext
from django_htmx.http import retarget

from conditioning_admin.access import Request
from conditioning_admin.models.changes import Change
from conditioning_admin.prompt.rows import Row, group_rows
from conditioning_admin.queries.activity import change_with_token
from conditioning_admin.queries.names import Directory
from conditioning_admin.services.changes.applying import Outcome, apply_plan
from conditioning_admin.services.changes.authors import Author
from conditioning_admin.services.changes.plans import IfChanged, Plan, Stale
from conditioning_admin.services.changes.reviews import prompt_diffs
from conditioning_admin.views.cards import cards_for
from conditioning_admin.views.pages import came_from, go_back, whole_number

GROUPS_SHOWN = 30
_OWN_FIELDS = {"csrfmiddlewaretoken", "next", "reviewed", "reviewed_times", "progress"}


def review_then_apply(
    request: Request,
    make_plan: Callable[[], Plan],
    button: Callable[[Plan], str],
    nothing: str,
    pinned: Mapping[str, str] | None = None,
) -> HttpResponse:
    """A post gets the review, whose form posts the same fields back, with `pinned` and the fingerprint."""
    reviewed, token = request.POST.get("reviewed"), request.POST.get("progress", "")[:64]

    def review(plan: Plan, warning: str = "") -> HttpResponse:
        if earlier := _confirmed_already(request, token):
            return go_back(request, f"{earlier.summary}.", earlier)
        if not plan.edits:
            return go_back(
                request, nothing if reviewed is None else _("It is done already, so nothing changed.")
            )
        return _review(request, plan, button(plan), warning, pinned or {})

    plan = make_plan()
    if reviewed is None or not plan.edits or _confirmed_already(request, token):
        return review(plan)
    seen = whole_number(request.POST.get("reviewed_times") or "0", "reviewed_times")
    try:
        outcome = apply_plan(plan, Author.of(request.user), reviewed=reviewed, progress_token=token)
    except Stale as stale:
        return review(make_plan(), str(stale))
    if outcome.change is None:
        return review(replace(plan, edits=[]))
    return go_back(request, _report(plan, outcome, seen), outcome.change)


def _confirmed_already(request: Request, token: str) -> Change | None:
    """A double click gets the first click's result, with its Undo."""
    change = change_with_token(request.place.discord_id, token)
    return change if change and change.finished_at and not change.undos.exists() else None


def _report(plan: Plan, outcome: Outcome, seen: int) -> str:
    sentences = [f"{plan.summary}."]
    if plan.if_changed is IfChanged.FOLLOW and (late := outcome.times_removed - seen) > 0:
        sentences.append(
            ngettext(
                "That includes %s gesture made after the review.",
                "That includes %s gestures made after the review.",
                late,
            )
            % f"{late:,}"
        )
    if skipped := outcome.skipped:
        sentences.append(
            ngettext(
                "%s row changed meanwhile, and was left alone.",
                "%s rows changed meanwhile, and were left alone.",
                skipped,
            )
            % f"{skipped:,}"
        )
    return " ".join(sentences)


def review_context(
    plan: Plan, button: str, fields: Sequence[tuple[str, object]], next_url: str
) -> dict[str, Any]:
    """What `changes/_review.html` shows. Its form posts `fields` back."""
    directory = Directory(plan.server)

    def listing(title: str, rows: Iterable[Row]) -> dict[str, Any]:
        groups = group_rows(rows)
        shown = groups[:GROUPS_SHOWN]
        return {
            "title": title,
            "cards": cards_for(shown, directory),
            "groups": len(groups),
            "rows": sum(group.row_count for group in groups),
            "more": len(groups) - len(shown),
        }

    listings = [
        listing(_("What goes"), (edit.before for edit in plan.edits if edit.before and not edit.after)),
        listing(_("What is saved"), (edit.after for edit in plan.edits if edit.after)),
    ]
    return {
        "plan": plan,
        "listings": [one for one in listings if one["rows"]],
        "diffs": prompt_diffs(plan, directory),
        "button": button,
        "fields": fields,
        "reviewed_times": sum(edit.before.times for edit in plan.edits if edit.before and not edit.after),
        "removes_only": not any(edit.after for edit in plan.edits),
        "progress": secrets.token_hex(16),
        "next": next_url,
    }


def _review(
    request: Request, plan: Plan, button: str, warning: str, pinned: Mapping[str, str]
) -> HttpResponse:
    posted = {name: values for name, values in request.POST.lists() if name not in _OWN_FIELDS}
    fields = [(name, value) for name, values in posted.items() if name not in pinned for value in values]
    fields += pinned.items()
    context = review_context(plan, button, fields, came_from(request)) | {"warning": warning}
    status = 409 if warning else 200
    if request.htmx:
        return retarget(render(request, "changes/_review.html", context, status=status), "#dialog")
    return render(request, "changes/review.html", context, status=status)
