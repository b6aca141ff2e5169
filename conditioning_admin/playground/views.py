"""The playground, where a gesture is tried out or taught, and the preview of the block in its prompt."""

import json
import secrets
from dataclasses import replace
from typing import Any

from django import forms
from django.http import HttpResponse, QueryDict
from django.shortcuts import render
from django.urls import reverse
from django.utils.translation import gettext_lazy as _

from conditioning_admin.asking.views import form_context
from conditioning_admin.bot.personas import Lineage, prompt_personas
from conditioning_admin.bot.settings import active_preset, persona_models
from conditioning_admin.bot.slots import slots_of
from conditioning_admin.discord.names import ServerNames, with_names
from conditioning_admin.errors import Refused
from conditioning_admin.feedback import plans
from conditioning_admin.feedback.plans import Teacher
from conditioning_admin.history.views import past_at
from conditioning_admin.pages.cards import sections_of
from conditioning_admin.pages.forms import cleaned
from conditioning_admin.pages.responses import redirect_back
from conditioning_admin.permissions import access
from conditioning_admin.permissions.access import Need, Request
from conditioning_admin.playground.trial import ME, GestureForm, Stage, Trial, find_cast, try_gesture
from conditioning_admin.prompt.block import Block, build_block, estimate_tokens
from conditioning_admin.prompt.mentions import MARKS
from conditioning_admin.prompt.turn import NOVELAI, Node, Outline, Part, outline

_PARTS = {
    Part.SYSTEM: _("System prompt and persona"),
    Part.SERVER: _("Server information, memories, emoji and stickers"),
    Part.LOREBOOK: _("Lorebook entries"),
    Part.CONDITIONING: _("The feedback"),
    Part.PEOPLE: _("People in the conversation, and short-term memory"),
    Part.SAMPLES: _("Sample dialogues"),
    Part.HISTORY: _("Chat history"),
}
_WHAT_IF_FIELDS = ("turn", "model", "preset", "reward", "punish")
_SWITCH = [("", _("As it is now")), ("on", _("On")), ("off", _("Off"))]


class _Attempt:
    """The form's values, tried out. Without a `trial`, the form has the errors that say why."""

    def __init__(self, request: Request, lineage: Lineage, values: QueryDict) -> None:
        assert lineage.persona
        self.request = request
        self.lineage = lineage
        self.is_fragment = request.htmx.target == "trial"
        self.teacher = Teacher.of(request.user)
        named = [values.get("actor", ""), values.get("target", "")]
        cast = find_cast(ServerNames(lineage.server), self.teacher, named, offer=not self.is_fragment)
        self.form = GestureForm(values, cast, lineage.persona.id)
        self.stage: Stage | None = None
        self.trial: Trial | None = None
        if self.form.is_valid():
            self.stage = Stage(lineage.server, self.form)
            self.trial = try_gesture(self.stage, self.form)

    @property
    def why_not_saved(self) -> str:
        """Empty if the bot would save it."""
        if self.trial is None:
            return " ".join(str(errors[0]) for errors in self.form.errors.values())
        return "" if self.trial.outcome.is_saved else self.trial.explanation

    def page(self, problem: str = "", status: int = 200) -> HttpResponse:
        context = {
            "lineage": self.lineage,
            "personas": prompt_personas(self.lineage.server),
            "form": self.form,
            "stage": self.stage,
            "trial": self.trial,
            "teacher": self.teacher,
            "my_name": self.form.cast[ME].party.name,
            "press": secrets.token_hex(8),
            "problem": problem,
        }
        if self.is_fragment:
            return render(self.request, "playground/playground.html#update", context, status=status)
        context |= form_context(self.request, self.lineage, QueryDict())
        return render(self.request, "playground/playground.html", context, status=status)


def playground(request: Request, server_id: str, persona_id: int) -> HttpResponse:
    return _Attempt(request, access.persona(request, server_id, persona_id), request.GET).page()


def teach(request: Request, server_id: str, persona_id: int) -> HttpResponse:
    """The gesture must be one that the bot would save both as the page showed it, and from the manager."""
    lineage = access.persona(request, server_id, persona_id, Need.WRITE)
    as_shown = _Attempt(request, lineage, request.POST)
    if as_shown.why_not_saved:
        return as_shown.page(as_shown.why_not_saved, 422)
    values = request.POST.copy()
    values["actor"] = ME
    attempt = _Attempt(request, lineage, values)
    if attempt.why_not_saved:
        return attempt.page(attempt.why_not_saved, 422)

    assert attempt.trial
    gesture, target = attempt.trial.gesture, attempt.trial.stage.target.lineage
    assert target
    press = request.GET.get("press") or secrets.token_hex(8)
    try:
        change = plans.teach([(target, gesture)], attempt.teacher, press)
    except Refused as refusal:
        return attempt.page(str(refusal), refusal.status)
    message = _("Added, in your name.") if gesture.reason else _("Added in your name, with no reason.")
    return redirect_back(
        request, str(message), change, to=reverse("feedback", args=[server_id, target.where])
    )


def _menu(label: Any, choices: list[tuple[str, Any]]) -> forms.ChoiceField:
    return forms.ChoiceField(label=label, choices=choices, required=False)


class PreviewForm(forms.Form):
    turn = _menu(_("Turn"), [("", _("Ordinary")), ("impersonation", _("Impersonation"))])
    model = _menu(_("Model"), [("", _("As it is now")), ("chat", _("A chat model")), (NOVELAI, "NovelAI")])
    preset = _menu(_("Preset"), [("", _("As it is now")), ("off", _("Without it"))])
    reward = _menu(_("Rewards"), _SWITCH)
    punish = _menu(_("Punishments"), _SWITCH)
    mentions = _menu(_("Show"), [("", _("Names")), ("raw", _("Raw mentions"))])


def preview(request: Request, server_id: str, persona_id: int) -> HttpResponse:
    lineage = access.persona(request, server_id, persona_id)
    assert lineage.persona
    form = PreviewForm(request.GET, auto_id="what-if-%s")
    chosen = cleaned(form)
    model = persona_models(lineage.server).get(persona_id)
    preset = active_preset(lineage.server)
    novelai = model is not None and model.is_novelai
    if chosen["model"]:
        novelai = chosen["model"] == NOVELAI
    impersonation = bool(chosen["turn"])
    page: dict[str, Any] = {"lineage": lineage, "personas": prompt_personas(lineage.server), "form": form}
    if request.GET.get("at"):
        page |= past_at(lineage, request.GET)
    if "problem" in page:
        return render(request, "playground/preview.html", page)

    past = page.get("past")
    slots = past.slots if past else slots_of(lineage)
    assert slots.persona
    persona = replace(
        slots.persona,
        reward_on=_switch(chosen["reward"], slots.persona.reward_on),
        punish_on=_switch(chosen["punish"], slots.persona.punish_on),
    )
    slots = replace(slots, persona=persona)
    block = Block(persona.name) if novelai else build_block(slots, impersonation=impersonation)
    if not chosen["mentions"]:
        block = with_names(block, ServerNames(lineage.server))
    preset_in_use = None if chosen["preset"] == "off" else preset
    placed = outline(preset_in_use, novelai=novelai, impersonation=impersonation)
    context = page | {
        "is_what_if": any(chosen[name] for name in _WHAT_IF_FIELDS),
        "model": model,
        "preset": preset,
        "novelai": novelai,
        "impersonation": impersonation,
        "prompt": block,
        "item_json": json.dumps(block.item, ensure_ascii=False, indent=2),
        "tokens": estimate_tokens(block.text),
        "marks": {mark.lastgroup for mark in MARKS.finditer(block.text)},
        "sections": sections_of(slots),
        "outline": placed,
        "parts": _parts(placed),
    }
    return render(request, "playground/preview.html", context)


def _switch(choice: str, as_it_is: bool) -> bool:
    return {"on": True, "off": False}.get(choice, as_it_is)


def _parts(placed: Outline) -> list[dict[str, Any]]:
    """The prompt's parts in order: a preset's own nodes, and what the bot always adds."""
    parts = []
    for part in placed.parts:
        if isinstance(part, Node):
            parts.append({"name": part.name or part.identifier, "is_marker": part.is_marker})
        else:
            parts.append({"name": str(_PARTS[part]), "is_block": part is Part.CONDITIONING})
    return parts
