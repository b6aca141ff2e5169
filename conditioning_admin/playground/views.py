"""The exact block and its place in the prompt, as they are or under what-if conditions."""

import json
from dataclasses import replace
from typing import Any

from django import forms
from django.http import HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_safe

from conditioning_admin.bot.personas import learners
from conditioning_admin.bot.queries_slots import slots_of, with_names
from conditioning_admin.bot.queries_turns import active_preset, persona_models
from conditioning_admin.discord.names import Directory
from conditioning_admin.history.history_times import past_at
from conditioning_admin.pages.cards import sections_of
from conditioning_admin.pages.forms import cleaned
from conditioning_admin.permissions import access
from conditioning_admin.permissions.access import Request
from conditioning_admin.playground.turn_labels import PARTS
from conditioning_admin.prompt.block import Block, build_block, estimate_tokens
from conditioning_admin.prompt.mentions import MARKS
from conditioning_admin.prompt.placement import NOVELAI, Model, Node, Outline, Part, outline

_WHAT_IF_FIELDS = ("turn", "model", "preset", "reward", "punish")
_SWITCH = [("", _("As it is now")), ("on", _("On")), ("off", _("Off"))]


def _menu(label: Any, choices: list[tuple[str, Any]]) -> forms.ChoiceField:
    return forms.ChoiceField(label=label, choices=choices, required=False)


class PreviewForm(forms.Form):
    turn = _menu(_("Turn"), [("", _("Ordinary")), ("impersonation", _("Impersonation"))])
    model = _menu(_("Model"), [("", _("As it is now")), ("chat", _("A chat model")), (NOVELAI, "NovelAI")])
    preset = _menu(_("Preset"), [("", _("As it is now")), ("off", _("Without it"))])
    reward = _menu(_("Rewards"), _SWITCH)
    punish = _menu(_("Punishments"), _SWITCH)
    mentions = _menu(_("Show"), [("", _("Names")), ("raw", _("Raw mentions"))])


@require_safe
def preview(request: Request, server_id: str, persona_id: int) -> HttpResponse:
    lineage = access.persona(request, server_id, persona_id)
    assert lineage.learner
    form = PreviewForm(request.GET, auto_id="what-if-%s")
    chosen = cleaned(form)
    model = persona_models(lineage.server).get(persona_id)
    preset = active_preset(lineage.server)
    novelai = _is_novelai(chosen["model"], model)
    impersonation = bool(chosen["turn"])
    page: dict[str, Any] = {"lineage": lineage, "personas": learners(lineage.server), "form": form}
    if request.GET.get("at"):
        page |= past_at(lineage, request.GET)
    if "problem" in page:
        return render(request, "turn/preview.html", page)

    past = page.get("past")
    slots = past.slots if past else slots_of(lineage)
    assert slots.learner
    learner = replace(
        slots.learner,
        reward_on=_switch(chosen["reward"], slots.learner.reward_on),
        punish_on=_switch(chosen["punish"], slots.learner.punish_on),
    )
    slots = replace(slots, learner=learner)
    block = Block(learner.name)  # Empty, as it is for NovelAI.
    if not novelai:
        block = build_block(slots, impersonation=impersonation)
    if not chosen["mentions"]:
        block = with_names(block, Directory(lineage.server))
    preset_in_use = preset
    if chosen["preset"] == "off":
        preset_in_use = None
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
    return render(request, "turn/preview.html", context)


def _switch(choice: str, as_it_is: bool) -> bool:
    if not choice:
        return as_it_is
    return choice == "on"


def _is_novelai(choice: str, model: Model | None) -> bool:
    if choice:
        return choice == NOVELAI
    return model is not None and model.is_novelai


def _parts(placed: Outline) -> list[dict[str, Any]]:
    """The prompt's parts in order: a preset's own nodes, and what the bot always adds."""
    parts = []
    for part in placed.parts:
        if isinstance(part, Node):
            parts.append({"name": part.name or part.identifier, "is_marker": part.is_marker})
        else:
            parts.append({"name": str(PARTS[part]), "is_block": part is Part.CONDITIONING})
    return parts
