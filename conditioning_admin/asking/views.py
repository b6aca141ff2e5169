"""The form that asks, and the page of each question, which fills in as its answers arrive."""

import secrets
from contextlib import suppress
from typing import Any

from django.conf import settings
from django.http import HttpResponse, HttpResponseRedirect, QueryDict
from django.shortcuts import render
from django.urls import reverse
from django.utils.translation import gettext as _

from conditioning_admin.asking import comparing, services, suggestions
from conditioning_admin.asking.models import Purpose, Question
from conditioning_admin.bot import refs
from conditioning_admin.bot.own_prompts import obstacle_to_reading, own_prompt
from conditioning_admin.bot.personas import Lineage, prompt_personas
from conditioning_admin.bot.rows import Actor, load_groups
from conditioning_admin.bot.settings import persona_models
from conditioning_admin.bot.slots import slots_of
from conditioning_admin.discord.names import ServerNames
from conditioning_admin.errors import Invalid, Refused
from conditioning_admin.history.views import past_at
from conditioning_admin.installation.secrets import digest
from conditioning_admin.installation.status import worker_is_running
from conditioning_admin.lessons.queries import read_lessons
from conditioning_admin.pages.forms import TextField, one_value
from conditioning_admin.pages.group_ids import keys_named_by
from conditioning_admin.pages.responses import redirect_back
from conditioning_admin.permissions import access
from conditioning_admin.permissions.access import Need, Request
from conditioning_admin.prompt.block import Block, Line, diff_blocks, estimate_tokens
from conditioning_admin.prompt.rows import in_order

LONGEST_OWN_PROMPT = 20_000
# Ollama silently drops what does not fit in 4,096 tokens. This leaves room for the estimate to be wrong.
_MANY_TOKENS = 3000


def form_context(request: Request, lineage: Lineage, values: QueryDict) -> dict[str, Any]:
    """What `asking/_form.html` shows."""
    assert lineage.persona
    if not (settings.MODEL_URL and request.server_access.is_manager):
        return {}
    server, slots = lineage.server, slots_of(lineage)
    ticked = keys_named_by(server, comparing.ticked(values), lineage.number)
    unticked = [group for group in slots.sent if group.key not in ticked]
    context = {
        "values": values,
        "changes": comparing.CHANGES,
        "offered": [*in_order(load_groups(server, ticked)), *unticked],
        "in_prompt": slots.numbers,
        "ticked": ticked,
        "ask_press": secrets.token_hex(8),
        "requests_left": services.requests_left(server.server_disc_id),
        "obstacle": obstacle_to_reading(),
        "own_model": persona_models(server).get(lineage.persona.id),
        "own_prompt": "" if settings.ATTACHED else own_prompt(lineage.persona.id).personas,
    }
    if values.get("at"):
        with suppress(Invalid):  # Asking says what is wrong with it.
            context["chosen_time"] = past_at(lineage, values)["chosen_time"]
    return context


def _page(request: Request, lineage: Lineage, template: str, status: int = 200, **more: Any) -> HttpResponse:
    context = {"lineage": lineage, "personas": prompt_personas(lineage.server)}
    return render(request, template, context | more, status=status)


def ask(request: Request, server_id: str, persona_id: int) -> HttpResponse:
    lineage = access.persona(request, server_id, persona_id, Need.MANAGE)
    if request.method != "POST":
        return _page(request, lineage, "asking/ask.html", **form_context(request, lineage, request.GET))
    values = request.POST.copy()
    values.pop("csrfmiddlewaretoken", None)
    if "message" not in values:
        return _draft(lineage, values)
    try:
        question = comparing.comparison(lineage, values, ServerNames(lineage.server))
        question.shown["values"] = values.urlencode()
        return _queued(request, lineage, question)
    except Refused as refusal:
        context = form_context(request, lineage, values)
        return _page(request, lineage, "asking/ask.html", 422, refusal=refusal, **context)


def _draft(lineage: Lineage, values: QueryDict) -> HttpResponse:
    """Another page has posted a change. It is stored, since it may not fit in an address."""
    values["change"] = "confirmed" if "confirmed" in values else "without"
    if "whole_lessons" in values:
        keys = keys_named_by(lineage.server, comparing.ticked(values), lineage.number)
        lessons = [one for one in read_lessons(lineage)[0] if any(group.key in keys for group in one.groups)]
        values.setlist("group", [str(group.first.id) for lesson in lessons for group in lesson.groups])
    draft = Question.objects.create(
        token=secrets.token_hex(16),
        server_disc_id=lineage.server.server_disc_id,
        persona_ref=_persona_ref(lineage),
        purpose=Purpose.COMPARISON,
        shown={"values": values.urlencode()},
    )
    return _redirect_to(lineage, draft)


def _persona_ref(lineage: Lineage) -> str:
    assert lineage.persona
    return refs.ref_of_actor(Actor(None, lineage.persona.id)) or ""


def _queued(request: Request, lineage: Lineage, question: Question) -> HttpResponse:
    question.persona_ref = _persona_ref(lineage)
    press = request.POST.get("press") or secrets.token_hex(8)
    question.token = digest(question.persona_ref, request.path, press, request.POST.urlencode())
    services.queue(question, request.author)
    return _redirect_to(lineage, question)


def _redirect_to(lineage: Lineage, question: Question) -> HttpResponse:
    assert lineage.persona
    url = reverse("question", args=[question.server_disc_id, lineage.persona.id, question.token])
    return HttpResponseRedirect(url, status=303)


def suggest(request: Request, server_id: str, persona_id: int) -> HttpResponse:
    lineage = access.persona(request, server_id, persona_id, Need.MANAGE)
    return _queued(request, lineage, suggestions.request_for(lineage))


def try_the_model(request: Request, server_id: str, persona_id: int) -> HttpResponse:
    lineage = access.persona(request, server_id, persona_id, Need.MANAGE)
    access.require_operator(request)
    prompt = [{"role": "user", "content": "Say hello in one short sentence."}]
    question = Question(server_disc_id=server_id, purpose=Purpose.TEST, prompts=[prompt], wanted=1)
    return _queued(request, lineage, question)


def _question(lineage: Lineage, token: str) -> Question | None:
    own = services.kept().filter(server_disc_id=lineage.server.server_disc_id)
    return own.filter(pk=token, persona_ref=_persona_ref(lineage)).first()


def question_page(request: Request, server_id: str, persona_id: int, token: str) -> HttpResponse:
    lineage = access.persona(request, server_id, persona_id, Need.MANAGE)
    question = _question(lineage, token)
    is_stalled = bool(question and question.is_open and not (settings.MODEL_URL and worker_is_running()))
    state = f"{len(question.answers)}{question.is_open}{is_stalled}" if question else "gone"
    context: dict[str, Any] = {"question": question, "is_stalled": is_stalled, "state": state}
    is_poll = request.htmx.target == "answers"
    if is_poll and request.GET.get("seen") == state:
        return HttpResponse(status=204)
    template = "asking/ask.html"
    if question and question.purpose == Purpose.SUGGESTIONS:
        template = "asking/suggestions.html"
        context["found"] = question.answers and suggestions.suggestions_in(question, lineage)
    elif question and question.prompts:
        context |= _sides(question)
    if is_poll:
        return _page(request, lineage, f"{template}#answers", **context)
    values = QueryDict(question.shown.get("values") if question else "")
    context |= form_context(request, lineage, values)
    return _page(request, lineage, template, 200 if question else 404, is_gone=not question, **context)


def _sides(question: Question) -> dict[str, Any]:
    if question.purpose == Purpose.TEST:
        return {"sides": [(settings.MODEL_NAME, question.answers_to(0), question.prompts[0])]}
    titles = [_("As it is now"), comparing.CHANGES[question.shown["change"]]]
    blocks = [
        Block("", tuple(map(Line, text.split("\n") if text else []))) for text in question.shown["blocks"]
    ]
    tokens = max(estimate_tokens(" ".join(one["content"] for one in prompt)) for prompt in question.prompts)
    return {
        "sides": [(titles[side], question.answers_to(side), question.prompts[side]) for side in (0, 1)],
        "said": QueryDict(question.shown["values"])["message"],
        "diff": diff_blocks(*blocks),
        "many_tokens": tokens if tokens > _MANY_TOKENS else 0,
    }


def cancel(request: Request, server_id: str, persona_id: int, token: str) -> HttpResponse:
    lineage = access.persona(request, server_id, persona_id, Need.MANAGE)
    if question := _question(lineage, token):
        services.cancel(question, request.author)
    return HttpResponseRedirect(reverse("question", args=[server_id, persona_id, token]), status=303)


def set_prompt(request: Request, server_id: str, persona_id: int) -> HttpResponse:
    lineage = access.persona(request, server_id, persona_id, Need.WRITE)
    access.require_standalone()
    # A browser counts a line's end as one character, and sends two.
    typed = {"prompt": request.POST.get("prompt", "").replace("\r\n", "\n")}
    text = one_value(typed, "prompt", TextField(required=False, max_length=LONGEST_OWN_PROMPT))
    services.set_prompt(lineage, text, request.author)
    return redirect_back(request, _("Saved. The next question uses it."))
