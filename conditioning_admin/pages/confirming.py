"""The confirmation that comes before a change to rows, and the change that follows it.

One URL serves both. The first post gets the confirmation. Its form posts the same fields back, with the
fingerprint of the plan that was shown, and that second post makes the change. However often a removal is
planned again, for another page of its list or after a refusal, it keeps to the groups that it first listed.
"""

import secrets
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import Any

from django import forms
from django.contrib import messages
from django.contrib.humanize.templatetags.humanize import intcomma
from django.core import signing
from django.http import HttpResponse, QueryDict
from django.shortcuts import render
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy, ngettext
from django_htmx.http import retarget

from conditioning_admin.bot.models import Server
from conditioning_admin.bot.refs import named_rows
from conditioning_admin.discord.names import ServerNames
from conditioning_admin.errors import BotDatabaseError, Refused
from conditioning_admin.ledger.book import IfChanged, PartlyDone, Plan, Stale
from conditioning_admin.ledger.diffs import PersonaDiff, broken_promises, groups_after, prompt_diffs
from conditioning_admin.ledger.log import State, change_with_token, progress_of
from conditioning_admin.ledger.models import Kind
from conditioning_admin.ledger.settling import settle
from conditioning_admin.ledger.writing import Outcome, apply_plan, how_far, stale
from conditioning_admin.pages.cards import Card, cards_for
from conditioning_admin.pages.forms import cleaned
from conditioning_admin.pages.responses import came_from, redirect_back, unsigned, whole_number
from conditioning_admin.permissions.access import Request
from conditioning_admin.permissions.authors import Author
from conditioning_admin.prompt.rows import Group, Row, group_rows, in_order, rows_of

FIELDS = ("promised", "shown_counts")
_SALT = "listed rows"
_REMOVING_KINDS = (Kind.PRUNE, Kind.REMOVE_ACTOR, Kind.HOLD, Kind.GO_BACK)


@dataclass(frozen=True)
class Shown:
    """What a confirmation showed. It travels in that confirmation's form."""

    promises: list[str]
    """The `promise` of each persona's diff."""
    counts: dict[int, int] | None = None
    """The count of each row that it listed, by id. Only for a plan that takes feedback out of the bot."""

    @classmethod
    def of(cls, plan: Plan, diffs: Sequence[PersonaDiff]) -> "Shown":
        promises = [one.promise for one in diffs]
        if plan.kind not in _REMOVING_KINDS:
            return cls(promises)
        counts = {}
        for edit in plan.edits:
            if edit.row.id:
                counts[edit.row.id] = edit.row.times
        return cls(promises, counts)

    @classmethod
    def posted(cls, post: QueryDict) -> "Shown":
        promises = post.get("promised", "").split()
        if "shown_counts" not in post:
            return cls(promises)
        steps, counts = unsigned(post.get("shown_counts", ""), _SALT)
        return cls(promises, dict(zip(accumulate(steps), counts, strict=True)))

    def as_fields(self) -> list[tuple[str, str]]:
        fields = [("promised", " ".join(self.promises))]
        if self.counts is not None:
            ids = sorted(self.counts)
            # The steps between ids compress far better than the ids, and a form's size is limited.
            steps = [later - earlier for earlier, later in pairwise([0, *ids])]
            counts = [self.counts[row_id] for row_id in ids]
            fields.append(("shown_counts", signing.dumps([steps, counts], salt=_SALT, compress=True)))
        return fields

    def listed_part(self, plan: Plan) -> Plan:
        """The plan without the groups that have come under it since the confirmation first listed it."""
        if self.counts is None:
            return plan
        listed = [edit for edit in plan.edits if edit.is_addition or edit.row.id in self.counts]
        unlisted = {edit.row.group_key for edit in plan.edits} - {edit.row.group_key for edit in listed}
        return plan.without(unlisted) if unlisted else plan

    def gestures_not_shown(self, outcome: Outcome) -> int:
        """How many of the gestures that were removed were made after the confirmation."""
        if self.counts is None:
            return 0
        late = 0
        for row in outcome.removed:
            late += max(0, row.times - self.counts.get(row.id or 0, 0))
        return late


def as_sentence(summary: str) -> str:
    # Translators: Ends a line of the log, such as "Pruned 2 groups", with a full stop.
    return _("%(summary)s.") % {"summary": summary}


def describe(plan: Plan, outcome: Outcome, shown: Shown) -> list[str]:
    """The sentences of the message that follows a change."""
    sentences = [as_sentence(outcome.summary)]
    if late := shown.gestures_not_shown(outcome):
        sentence = ngettext(
            "That includes %(count)s gesture made after the confirmation was shown.",
            "That includes %(count)s gestures made after the confirmation was shown.",
            late,
        )
        sentences.append(sentence % {"count": intcomma(late)})
    # Where a plan follows its rows, those that it skips are gone.
    if outcome.skipped and not (plan.if_changed is IfChanged.FOLLOW and plan.kind in _REMOVING_KINDS):
        sentence = ngettext(
            "%(count)s row changed meanwhile, and was left alone.",
            "%(count)s rows changed meanwhile, and were left alone.",
            outcome.skipped,
        )
        sentences.append(sentence % {"count": intcomma(outcome.skipped)})
    return sentences + describe_prompts(plan.server, shown)


def describe_unlisted(count: int) -> str:
    if not count:
        return ""
    sentence = ngettext(
        "%(count)s more group was not in the confirmation, and is left alone.",
        "%(count)s more groups were not in the confirmation, and are left alone.",
        count,
    )
    return sentence % {"count": intcomma(count)}


def describe_prompts(server: Server, shown: Shown) -> list[str]:
    """A sentence if any prompt has ended up other than its diff showed."""
    try:
        personas = broken_promises(server, shown.promises)
    except BotDatabaseError:
        # The change is written, so this must not become a page that says it failed.
        return [_("The bot's database then stopped answering, so the prompt could not be checked.")]
    if not personas:
        return []
    sentence = ngettext(
        "Something else changed meanwhile, so the prompt of %(names)s is not as the confirmation showed.",
        "Something else changed meanwhile, so the prompts of %(names)s are not as the confirmation showed.",
        len(personas),
    )
    names = ", ".join(persona.name for persona in personas)
    return [sentence % {"names": names}]


GROUPS_AT_FIRST = 30
GROUPS_ON_A_PAGE = 300

_TITLES_FOR_REMOVED = {
    Kind.HOLD: gettext_lazy("What is held"),
    Kind.DISCARD: gettext_lazy("What is discarded"),
    Kind.REWORD: gettext_lazy("The old wording"),
}
_TITLES_FOR_SAVED = {
    Kind.APPROVE: gettext_lazy("What is approved"),
    Kind.COPY: gettext_lazy("What is copied"),
    Kind.PROMOTE: gettext_lazy("What moves"),
    Kind.PIN: gettext_lazy("What is pinned"),
    Kind.UNPIN: gettext_lazy("What is unpinned"),
    Kind.REWORD: gettext_lazy("The new wording"),
    Kind.UNDO: gettext_lazy("What is restored"),
    Kind.GO_BACK: gettext_lazy("What is restored"),
}


@dataclass(frozen=True)
class GroupList:
    title: str
    cards: list[Card]
    group_count: int
    newer: int
    """How many groups are on earlier pages."""
    older: int
    """How many groups are on later pages."""
    row_count: int | None = None


@dataclass(frozen=True)
class _Page:
    """One stretch of each of a confirmation's lists."""

    server_names: ServerNames
    start: int
    end: int

    def of_rows(self, title: str, rows: list[Row]) -> GroupList:
        """Lists just these rows, whoever else is in their groups."""
        groups = group_rows(rows)
        shown = groups[self.start : self.end]
        return self._list(title, self._with_names(shown), len(groups), len(rows))

    def of_results(self, title: str, rows: list[Row], plan: Plan) -> GroupList:
        """Lists the whole groups that these rows end up in."""
        groups = group_rows(rows)
        keys = [group.key for group in groups[self.start : self.end]]
        return self._list(title, in_order(groups_after(plan, keys)), len(groups))

    def _list(self, title: str, shown: list[Group], total: int, row_count: int | None = None) -> GroupList:
        cards = cards_for(shown, self.server_names)
        newer = min(self.start, total)
        older = max(0, total - self.end)
        return GroupList(title, cards, total, newer, older, row_count)

    def _with_names(self, groups: list[Group]) -> list[Group]:
        """Adds the actors' names, which held and saved rows come without."""
        all_rows = named_rows(self.server_names.server, rows_of(groups))
        named = {row.key: row for row in all_rows}
        with_names = []
        for group in groups:
            rows = tuple(named[row.key] for row in group.rows)
            with_names.append(replace(group, rows=rows))
        return with_names


def lists_of(plan: Plan, server_names: ServerNames, number: int = 0) -> list[GroupList]:
    """Page 0 is the short list that a confirmation opens with. Pages from 1 together hold every group."""
    page = _Page(server_names, 0, GROUPS_AT_FIRST)
    if number:
        page = _Page(server_names, (number - 1) * GROUPS_ON_A_PAGE, number * GROUPS_ON_A_PAGE)

    removed = [edit.row for edit in plan.listed_edits if edit.is_removal]
    saved = [edit.after for edit in plan.listed_edits if edit.after]
    held_again = [edit.after for edit in plan.held_edits if edit.after]

    lists = []
    if plan.kind == Kind.UNDO and held_again:
        # These are the rows that it removes, if it undoes an approval.
        lists.append(page.of_rows(_("What is held again"), held_again))
    elif removed:
        title = _TITLES_FOR_REMOVED.get(plan.kind, _("What goes"))
        lists.append(page.of_rows(str(title), removed))
    if saved:
        title = _TITLES_FOR_SAVED.get(plan.kind, _("What is saved"))
        lists.append(page.of_results(str(title), saved, plan))
    return lists


# What the confirmation's form adds. `reviewed` holds the fingerprint, under its released name.
_OWN_FIELDS = {"csrfmiddlewaretoken", "next", "reviewed", "progress", "list_page", *FIELDS}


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
    shown = Shown.posted(request.POST)

    def listed_plan() -> tuple[Plan, str]:
        """Also gives a sentence on the groups that it leaves out, if there are any."""
        whole = make_plan()
        plan = shown.listed_part(whole)
        return plan, describe_unlisted(whole.group_count - plan.group_count)

    def ask(warning: str = "") -> HttpResponse:
        plan, unlisted = listed_plan()
        if warning and (answer := answer_to_repeat(request)):
            return answer  # The other click of a double click got there first.
        if plan.is_empty and unlisted:
            gone = _("What the confirmation listed has changed or gone, so nothing was removed.")
            return redirect_back(request, _joined(gone, unlisted, done_first), level=messages.WARNING)
        if plan.is_empty:
            return redirect_back(request, _joined(nothing, done_first), level=messages.INFO)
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
        return redirect_back(request, message, partly.change, level=messages.WARNING)
    except Refused as refusal:
        if not done_first:
            raise
        return redirect_back(request, _joined(done_first, _not_done(refusal)), level=messages.WARNING)
    if outcome.change is None:
        return ask(str(stale()))

    message = _joined(*describe(plan, outcome, shown), unlisted, done_first)
    try:
        if afterwards:
            message = _joined(message, afterwards(outcome))
    except Refused as refusal:
        return redirect_back(
            request, _joined(message, _not_done(refusal)), outcome.change, level=messages.WARNING
        )
    return redirect_back(
        request, message, outcome.change, level=messages.WARNING if unlisted else messages.SUCCESS
    )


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
    change = change_with_token(request.server_access.discord_id, token_of(request))
    if change is None or change.undos.exists():
        return None
    settle(change.server_disc_id)
    change.refresh_from_db()
    [progress] = progress_of([change])
    if progress.state is State.NOT_WRITTEN:
        return None  # The first post failed, so this one tries again.
    if progress.state is State.DONE:
        return redirect_back(request, as_sentence(change.text), change)
    if progress.state is State.INTERRUPTED:
        return redirect_back(request, how_far(change, progress.written), change, level=messages.WARNING)
    message = _("That change has started already. The activity log shows how far it has come.")
    return redirect_back(request, message, level=messages.INFO)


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
        return retarget(render(request, "pages/_confirmation.html", context, status=status), "#dialog")
    return render(request, "pages/confirmation.html", context, status=status)


def confirmation_context(
    plan: Plan,
    button: str,
    fields: Sequence[tuple[str, object]],
    next_url: str,
    list_page: int = 0,
    diffs: list[PersonaDiff] | None = None,
) -> dict[str, Any]:
    """What `pages/_confirmation.html` shows. Its form posts `fields` back."""
    server_names = ServerNames(plan.server)
    lists = lists_of(plan, server_names, list_page)
    if diffs is None:
        diffs = prompt_diffs(plan, server_names)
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
        "fields": [*fields, *Shown.of(plan, diffs).as_fields()],
        "progress": secrets.token_hex(16),
        "next": next_url,
    }


def removal_button(plan: Plan) -> str:
    count = plan.row_count
    wording = ngettext("Remove %(count)s piece of feedback", "Remove %(count)s pieces of feedback", count)
    return wording % {"count": intcomma(count)}
