"""The confirmation that comes before a change to rows, and the change that follows it.

One URL serves both. The first post gets the confirmation. Its form posts the same fields back, with the
fingerprint of the plan that was shown, and that second post makes the change. However often a removal is
planned again, for another page of its list or after a refusal, it keeps to the groups that it first listed.
"""

import secrets
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any

from django import forms
from django.conf import settings
from django.contrib import messages
from django.contrib.humanize.templatetags.humanize import intcomma
from django.core import signing
from django.http import HttpResponse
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
from conditioning_admin.ledger.log_lines import groups_phrase
from conditioning_admin.ledger.models import Kind
from conditioning_admin.ledger.settling import settle
from conditioning_admin.ledger.writing import Outcome, apply_plan, how_far, stale
from conditioning_admin.pages.cards import Card, cards_for
from conditioning_admin.pages.forms import cleaned
from conditioning_admin.pages.live import digest_of
from conditioning_admin.pages.responses import came_from, redirect_back, unsigned, whole_number
from conditioning_admin.permissions.access import Request
from conditioning_admin.prompt.rows import Group, group_rows, in_order, rows_of
from conditioning_admin.prompt.slots import PromptPersona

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
    Kind.PIN: gettext_lazy("What is pinned"),
    Kind.UNPIN: gettext_lazy("What is unpinned"),
    Kind.REWORD: gettext_lazy("The new wording"),
    Kind.UNDO: gettext_lazy("What is restored"),
    Kind.GO_BACK: gettext_lazy("What is restored"),
}
_REMOVING_KINDS = (Kind.PRUNE, Kind.REMOVE_ACTOR, Kind.HOLD, Kind.GO_BACK)
# What the confirmation's form adds. `reviewed` holds the fingerprint, under its released name.
_OWN_FIELDS = {"csrfmiddlewaretoken", "next", "reviewed", "progress", "list_page", "promised", "shown_counts"}
_SALT = "listed rows"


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
    afterwards: Callable[[Outcome], str] | None = None,
) -> HttpResponse:
    """Shows the plan's confirmation, or applies the plan if this post comes from that confirmation.

    `nothing` is the message for an empty plan. `fields` are posted back beside those of this post. `choices`
    is a form of optional fields, bound to this post, which the confirmation shows above its button.
    `notes` is called after `make_plan`, and gives sentences for the top of the confirmation.

    `afterwards` runs once the whole change is written, and returns a sentence for the message, or "".
    """
    if answer := answer_to_repeat(request):
        return answer

    counts = listed_counts(request)

    def ask(warning: str = "") -> HttpResponse:
        plan, unlisted = _listed_part(make_plan(), counts)
        if warning and (answer := answer_to_repeat(request)):
            return answer  # The other click of a double click got there first.
        if plan.is_empty and unlisted:
            gone = _("What the confirmation listed has changed or gone, so nothing was pruned.")
            return redirect_back(request, _joined(gone, unlisted), level=messages.WARNING)
        if plan.is_empty:
            return redirect_back(request, nothing, level=messages.INFO)
        label = button(plan) if callable(button) else button
        return show_confirmation(request, plan, label, title, choices, warning, notes(), fields=fields)

    if not is_confirmed(request):
        return ask()

    if choices is not None:
        cleaned(choices)  # Refuses a bad choice before anything is written.
    plan, unlisted = _listed_part(make_plan(), counts)
    author, reviewed = request.author, request.POST["reviewed"]
    try:
        outcome = apply_plan(plan, author, reviewed=reviewed, progress_token=token_of(request))
    except Stale as refusal:
        return ask(str(refusal))
    except PartlyDone as partly:
        left_out = ""
        if afterwards and choices is not None and choices.has_changed():
            left_out = _("The rest of what you chose was not done.")
        return redirect_back(request, _joined(str(partly), left_out), partly.change, level=messages.WARNING)
    if outcome.change is None:
        return ask(str(stale()))

    sentences, level = list(_describe(plan, outcome, counts)), messages.SUCCESS
    try:
        if afterwards:
            sentences.append(afterwards(outcome))
    except Refused as refusal:
        sentences.append(_("The rest was not done: %(cause)s") % {"cause": refusal})
        level = messages.WARNING
    # These come last, since a hold can take what the change left.
    if unlisted and afterwards:
        unlisted = _listed_part(make_plan(), counts)[1]
    sentences += [describe_prompts(request, plan.server), unlisted]
    level = messages.WARNING if unlisted else level
    return redirect_back(request, _joined(*sentences), outcome.change, level=level)


def is_confirmed(request: Request) -> bool:
    """Whether this post is a press of a confirmation's own button, and not of one that pages its lists."""
    return "reviewed" in request.POST and "list_page" not in request.POST


def token_of(request: Request) -> str:
    """Each confirmation has a token of its own, which the change that it starts is saved with."""
    return request.POST.get("progress", "")[:64]


def listed_counts(request: Request) -> dict[int, int] | None:
    """The count of each row that the confirmation listed, by id, if its plan removes feedback."""
    if "shown_counts" not in request.POST:
        return None
    steps, counts = unsigned(request.POST["shown_counts"], _SALT)
    return dict(zip(accumulate(steps), counts, strict=True))


def _signed_counts(plan: Plan) -> str:
    counts = {edit.row.id: edit.row.times for edit in plan.edits if edit.row.id}
    ids = sorted(counts)
    # The steps between ids compress far better than the ids, and a form's size is limited.
    steps = [later - earlier for earlier, later in pairwise([0, *ids])]
    return signing.dumps([steps, [counts[row_id] for row_id in ids]], salt=_SALT, compress=True)


def _listed_part(whole: Plan, counts: dict[int, int] | None) -> tuple[Plan, str]:
    """The plan without the groups that came under it after it was listed, and a sentence on those."""
    if counts is None:
        return whole, ""
    listed = {edit.row.group_key for edit in whole.edits if edit.is_addition or edit.row.id in counts}
    unlisted = {edit.row.group_key for edit in whole.edits} - listed
    plan = whole.without(unlisted) if unlisted else whole
    count = whole.group_count - plan.group_count
    if not count:
        return plan, ""
    return plan, ngettext(
        "%(count)s more group was not in the confirmation, and is left alone.",
        "%(count)s more groups were not in the confirmation, and are left alone.",
        count,
    ) % {"count": intcomma(count)}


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
    message = _("That change has started already. History shows how far it has come.")
    return redirect_back(request, message, level=messages.INFO)


def show_confirmation(
    request: Request,
    plan: Plan,
    button: str,
    title: str,
    choices: forms.Form | None,
    warning: str,
    notes: Sequence[str],
    *,
    fields: Mapping[str, str] | None = None,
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
            posted_back += [(name, value) for value in values]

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
    lists = _group_lists(plan, server_names, list_page)
    if diffs is None:
        diffs = prompt_diffs(plan, server_names)
    shown = [("promised", " ".join(one.promise for one in diffs))]
    if plan.kind in _REMOVING_KINDS:
        shown.append(("shown_counts", _signed_counts(plan)))
    removes_only = bool(plan.listed_edits) and all(edit.is_removal for edit in plan.listed_edits)
    return {
        "plan": plan,
        "lists": lists,
        "list_page": list_page,
        "has_older": any(group_list.older for group_list in lists),
        "diffs": diffs,
        "blocks_to_ask_about": _signed_blocks(plan.server, diffs) if settings.MODEL_URL else [],
        "changes_a_prompt": any(not one.diff.is_empty for one in diffs),
        "removes_only": removes_only,
        "lowers_statistics": removes_only and bool(plan.edits),
        "button": button,
        "fields": [*fields, *shown],
        "progress": secrets.token_hex(16),
        "next": next_url,
    }


def _signed_blocks(server: Server, diffs: Sequence[PersonaDiff]) -> list[tuple[PromptPersona, str]]:
    signed = []
    for one in diffs:
        if not one.diff.is_empty:
            salt = block_salt(server, one.persona, one.diff.before.text)
            signed.append((one.persona, signing.dumps(one.diff.after.text, salt=salt, compress=True)))
    return signed


def block_salt(server: Server, persona: PromptPersona, present_block: str) -> str:
    """So a changed block is void once the present one differs, or after any change, such as an erasure."""
    return digest_of(server, [], server.server_disc_id, persona.id, present_block)


@dataclass(frozen=True)
class GroupList:
    title: str
    cards: list[Card]
    group_count: int
    newer: int
    older: int
    """These two count the groups on earlier and on later pages."""


def _group_lists(plan: Plan, server_names: ServerNames, page: int) -> list[GroupList]:
    """Page 0 is the short list that a confirmation opens with. Pages from 1 together hold every group."""
    start, end = 0, GROUPS_AT_FIRST
    if page:
        start, end = (page - 1) * GROUPS_ON_A_PAGE, page * GROUPS_ON_A_PAGE

    def group_list(title: object, shown: list[Group], total: int) -> GroupList:
        cards = cards_for(shown, server_names)
        return GroupList(str(title), cards, total, min(start, total), max(0, total - end))

    title = _TITLES_FOR_REMOVED.get(plan.kind, _("What goes"))
    removed = [edit.row for edit in plan.listed_edits if edit.is_removal]
    held_again = [edit.after for edit in plan.held_edits if edit.after]
    if plan.kind == Kind.UNDO and held_again:
        # These are the rows that it removes, if it undoes an approval.
        title, removed = _("What is held again"), held_again
    lists = []
    if groups := group_rows(removed):
        # Just these rows, whoever else is in their groups. Held and saved rows come without names.
        named = {row.key: row for row in named_rows(plan.server, rows_of(groups[start:end]))}
        shown = [Group.of([named[row.key] for row in group.rows]) for group in groups[start:end]]
        lists.append(group_list(title, shown, len(groups)))
    if groups := group_rows(edit.after for edit in plan.listed_edits if edit.after):
        # The whole groups that these rows end up in.
        shown = in_order(groups_after(plan.server, plan.edits, [group.key for group in groups[start:end]]))
        lists.append(group_list(_TITLES_FOR_SAVED.get(plan.kind, _("What is saved")), shown, len(groups)))
    return lists


def removal_button(plan: Plan) -> str:
    """For a change that may leave others' feedback in the same groups."""
    return _("Prune feedback in %(groups)s") % {"groups": groups_phrase(plan.group_count)}


def as_sentence(summary: str) -> str:
    # Translators: Ends a line of the log, such as "Pruned 2 groups", with a full stop.
    return _("%(summary)s.") % {"summary": summary}


def _describe(plan: Plan, outcome: Outcome, counts: dict[int, int] | None) -> Iterator[str]:
    yield as_sentence(outcome.summary)
    late = 0
    if counts is not None:
        late = sum(max(0, row.times - counts.get(row.id or 0, 0)) for row in outcome.removed)
    if late:
        yield ngettext(
            "That includes %(count)s gesture made after the confirmation was shown.",
            "That includes %(count)s gestures made after the confirmation was shown.",
            late,
        ) % {"count": intcomma(late)}
    # Where a plan follows its rows, those that it skips are gone.
    if outcome.skipped and not (plan.if_changed is IfChanged.FOLLOW and plan.kind in _REMOVING_KINDS):
        sentence = _("Some feedback (%(count)s) changed meanwhile, and was left alone.")
        yield sentence % {"count": intcomma(outcome.skipped)}


def describe_prompts(request: Request, server: Server) -> str:
    """A sentence if any prompt has ended up other than the confirmation's diff showed."""
    try:
        personas = broken_promises(server, request.POST.get("promised", "").split())
    except BotDatabaseError:
        # The change is written, so this must not become a page that says it failed.
        return _("The bot's database then stopped answering, so the prompt could not be checked.")
    if not personas:
        return ""
    return ngettext(
        "Something else changed meanwhile, so the prompt of %(names)s is not as the confirmation showed.",
        "Something else changed meanwhile, so the prompts of %(names)s are not as the confirmation showed.",
        len(personas),
    ) % {"names": ", ".join(persona.name for persona in personas)}


def _joined(*sentences: str) -> str:
    return " ".join(filter(None, sentences))
