"""The views that pin, reword, copy and add feedback."""

import secrets
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby
from typing import Any

from django import forms
from django.conf import settings
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy, ngettext, ngettext_lazy
from django_htmx.http import retarget

from conditioning_admin.bot.filters import summarize
from conditioning_admin.bot.models import Server
from conditioning_admin.bot.personas import Lineage, prompt_personas
from conditioning_admin.bot.settings import is_blocked, turn_facts
from conditioning_admin.bot.slots import slots_of
from conditioning_admin.discord.names import ServerNames
from conditioning_admin.errors import Invalid, Refused
from conditioning_admin.feedback.parties import member_party, persona_party
from conditioning_admin.feedback.plans import Teacher, plan_copy, plan_reword, refused_for, teach
from conditioning_admin.ledger import pins
from conditioning_admin.ledger.book import Plan
from conditioning_admin.ledger.log_lines import line
from conditioning_admin.ledger.models import Change
from conditioning_admin.pages import labels, responses
from conditioning_admin.pages.confirming import answer_to_repeat, confirm_then_apply
from conditioning_admin.pages.group_ids import chosen_keys, keys_named_by, signed_keys
from conditioning_admin.pages.responses import posted_numbers, redirect_back, whole_number
from conditioning_admin.permissions import access
from conditioning_admin.permissions.access import Need, Request
from conditioning_admin.prompt.gestures import GestureError, Outcome, judge, make_gesture
from conditioning_admin.prompt.rows import GroupKey
from conditioning_admin.prompt.text import collapse, normalize
from conditioning_admin.rules.queries import is_banned

PinPlanner = Callable[[Lineage, Collection[GroupKey]], Plan]

_LONGEST_TYPED = 4 * settings.RULES.max_length
OUTCOMES = {
    Outcome.SAVED: gettext_lazy("It has a reason and its target is a persona, who reacts."),
    Outcome.SAVED_BLANK: gettext_lazy("The persona reacts, but with no reason it never reaches the prompt."),
    Outcome.NO_REASON: gettext_lazy(
        "A persona's gesture is saved only with a reason. The target still reacts."
    ),
    Outcome.EMBED_ONLY: gettext_lazy("Its target is a member, so there is only the embed."),
    Outcome.IGNORED: gettext_lazy(
        "This persona has muted or blocked that member, so it ignores the gesture."
    ),
}


def pin(request: Request, server_id: str) -> HttpResponse:
    server = access.server(request, server_id, Need.WRITE)
    button = ngettext_lazy("Pin %(count)s group", "Pin %(count)s groups", "count")
    nothing = _("There was nothing to pin: what you chose is pinned already, or has changed.")
    return _confirm_pins(request, server, pins.plan_pin, line("pinned"), button, nothing)


def unpin(request: Request, server_id: str) -> HttpResponse:
    server = access.server(request, server_id, Need.WRITE)
    button = ngettext_lazy("Unpin %(count)s group", "Unpin %(count)s groups", "count")
    nothing = _("There was nothing to unpin: what you chose is not pinned, or has changed.")
    return _confirm_pins(request, server, pins.plan_unpin, line("unpinned"), button, nothing)


def _confirm_pins(
    request: Request, server: Server, plan_for: PinPlanner, summary: str, button: Any, nothing: str
) -> HttpResponse:
    def make_plan() -> Plan:
        """One plan for groups that may belong to several personas."""
        by_lineage = groupby(
            sorted(keys_named_by(server, posted_numbers(request, "group"))), lambda key: key.lineage
        )
        plans = [plan_for(Lineage(server, number), list(keys)) for number, keys in by_lineage]
        if not plans:
            return plan_for(Lineage(server, 0), [])  # An empty plan, for which any lineage will do.
        return replace(plans[0], summary=summary, moves=[move for plan in plans for move in plan.moves])

    return confirm_then_apply(
        request, make_plan, button=lambda plan: button % {"count": plan.group_count}, nothing=nothing
    )


def _ask(
    request: Request, form: forms.Form, title: str, button: str, hint: str, obstacle: str = ""
) -> HttpResponse:
    """A dialog whose form posts to this address, for the same groups. An `obstacle` replaces its fields."""
    context = {
        "form": form,
        "title": title,
        "button": button,
        "hint": hint,
        "obstacle": obstacle,
        "kept": {name: request.POST.getlist(name) for name in ("group", "in_prompt")},
        "next": responses.came_from(request),
    }
    status = 422 if form.errors else 200
    if request.htmx:
        return retarget(render(request, "feedback/dialog.html#form", context, status=status), "#dialog")
    return render(request, "feedback/dialog.html", context, status=status)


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


def reword(request: Request, server_id: str, where: str) -> HttpResponse:
    lineage = access.lineage(request, server_id, where, Need.WRITE)
    row_id = whole_number(request.POST.get("group", ""), "group")
    keys = chosen_keys(request, lineage.server, [row_id], lineage.number)
    groups = summarize(lineage.server, [key for key in keys if key.lineage == lineage.number])
    if not groups:
        # Its rows keep their ids if someone else has reworded it meanwhile.
        groups = summarize(lineage.server, list(keys_named_by(lineage.server, [row_id], lineage.number)))
    gone = _("That feedback has changed since the page was loaded, so nothing was reworded.")
    if not groups:
        return answer_to_repeat(request) or redirect_back(request, gone, level=messages.INFO)
    row = groups[0].first
    pressed = lineage.rows.filter(pk=row_id).values_list("action_text", flat=True).first()
    old_food = request.POST.get("old_food", collapse(pressed or row.food or ""))
    signed = signed_keys(lineage.server, keys)
    initial = {"reason": row.reason, "food": old_food, "old_food": old_food, "keys": signed}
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
    hint = _("It keeps its slot, counts and pin, and shows that you reworded it.")
    return _ask(request, form, _("Reword"), _("Continue"), hint)


class TargetForm(forms.Form):
    to = forms.ChoiceField(label=gettext_lazy("Copy to"))


def copy(request: Request, server_id: str, where: str) -> HttpResponse:
    source = access.lineage(request, server_id, where, Need.WRITE)
    targets = {one.id: one for one in prompt_personas(source.server) if one.lineage != source.number}
    form = TargetForm(request.POST if "to" in request.POST else None)
    choices = [(one.id, labels.spelled_out(one.name)) for one in targets.values()]
    form.fields["to"].choices = choices  # type: ignore[attr-defined]
    if not form.is_valid():
        hint = _("The copies become its newest feedback, and keep their pins.")
        obstacle = "" if targets else _("This server has no other persona with feedback of its own.")
        return _ask(request, form, _("Copy to another persona"), _("Continue"), hint, obstacle)
    target = targets[int(form.cleaned_data["to"])]

    def button(plan: Plan) -> str:
        return ngettext(
            "Copy %(count)s group to %(persona)s", "Copy %(count)s groups to %(persona)s", plan.group_count
        ) % {"count": plan.group_count, "persona": target.name}

    keys = _keys_to_copy(request, source)
    if "in_prompt" in request.POST and not keys:
        nothing = _("That prompt has no feedback in it, so nothing was copied.")
    else:
        nothing = _("Nothing was copied: %(persona)s has it already or gave it, or it has changed.")
        nothing %= {"persona": target.name}
    make_plan = partial(plan_copy, source, keys, Lineage.of(source.server, target))
    return confirm_then_apply(request, make_plan, button=button, nothing=nothing)


def _keys_to_copy(request: Request, source: Lineage) -> Collection[GroupKey]:
    if "in_prompt" not in request.POST:
        return keys_named_by(source.server, posted_numbers(request, "group"), source.number)
    slots = slots_of(source)
    if slots.is_read:
        return list(slots.numbers)
    # A deleted persona has no prompt, so these are the groups that it would be sent.
    return [group.key for group in slots.groups]


def gesture_choices() -> list[tuple[Any, list[tuple[str, str]]]]:
    """For a drop-down list: the rewards, then the punishments."""
    keys_of = settings.RULES.action_keys
    return [(label, [(key, key) for key in keys_of(kind)]) for kind, label in labels.KINDS.items()]


class FeedbackForm(forms.Form):
    action = forms.ChoiceField(label=gettext_lazy("Gesture"), choices=gesture_choices)
    reason = forms.CharField(
        label=gettext_lazy("Reason"),
        help_text=gettext_lazy("Say what the persona did, such as “explained it step by step”."),
        strip=False,
        max_length=_LONGEST_TYPED,
    )
    food = forms.CharField(label=gettext_lazy("Food"), required=False, strip=False, max_length=_LONGEST_TYPED)
    pin = forms.BooleanField(label=gettext_lazy("Pin it, so that it stays in the prompt"), required=False)
    to_all = forms.BooleanField(label=gettext_lazy("Add it to all personas"), required=False)
    press = forms.CharField(widget=forms.HiddenInput, required=False, initial=lambda: secrets.token_hex(8))
    """Made anew for each form, so that both posts of a double click have the same one and count once."""


def add_feedback(request: Request, server_id: str, persona_id: int) -> HttpResponse:
    lineage = access.persona(request, server_id, persona_id, Need.WRITE)
    assert lineage.persona
    teacher = Teacher.of(request.user)
    form = FeedbackForm(request.POST if request.method == "POST" else None)
    others = _other_lineages(lineage)
    if not others:
        del form.fields["to_all"]
    if form.is_valid():
        to_all = form.cleaned_data.get("to_all", False)
        targets = [lineage, *others] if to_all else [lineage]
        try:
            change = _teach(targets, teacher, form)
        except GestureError as error:
            form.add_error(error.field if error.field in form.fields else None, error.message(_))
        except Refused as refusal:
            form.add_error(None, str(refusal))
        else:
            return redirect_back(request, _added(to_all=to_all, pin=form.cleaned_data["pin"]), change)
    title = _("Add feedback for %(persona)s") % {"persona": lineage.persona.name}
    hint = _("It is saved in your name. Nothing is posted to Discord.")
    return _ask(request, form, title, _("Add"), hint, teacher.obstacle)


def _other_lineages(lineage: Lineage) -> list[Lineage]:
    """Each of the server's other lineages once, with the first persona that has it."""
    others: dict[int, Lineage] = {}
    for persona in prompt_personas(lineage.server):
        if persona.lineage != lineage.number:
            others.setdefault(persona.lineage, Lineage.of(lineage.server, persona))
    return list(others.values())


def _added(*, to_all: bool, pin: bool) -> str:
    if to_all and pin:
        return _("Added to all personas in your name, and pinned.")
    if to_all:
        return _("Added to all personas in your name.")
    if pin:
        return _("Added in your name, and pinned.")
    return _("Added in your name.")


def _teach(targets: Sequence[Lineage], teacher: Teacher, form: FeedbackForm) -> Change:
    """Saves the gestures, but only if the bot would have saved each, had the manager given it in Discord."""
    server, typed = targets[0].server, form.cleaned_data
    actor = member_party(ServerNames(server), teacher.member_id, teacher.stored_name)
    facts, banned = turn_facts(server), is_banned(server, actor.member_id)
    gestures = []
    for lineage in targets:
        assert lineage.persona
        target = persona_party(lineage.persona)
        gesture = make_gesture(actor, target, typed["action"], typed["reason"], typed["food"], settings.RULES)
        if not gesture.reason:
            raise Refused(_("Give a reason. The bot never sends feedback that has none."))
        blocked = is_blocked(server, target.persona_id, actor.member_id)
        outcome = judge(gesture, facts, blocked=blocked, banned=banned)
        if outcome is not Outcome.SAVED:
            cause = str(OUTCOMES[outcome])
            if blocked and len(targets) > 1:
                raise refused_for(gesture, cause)
            raise Refused(cause)
        gestures.append((lineage, gesture))
    return teach(gestures, teacher, typed["press"] or secrets.token_hex(8), pin=typed["pin"])
