"""The playground: what a gesture would set off, and teaching it in one's own name."""

import secrets

from django.http import HttpResponse, QueryDict
from django.shortcuts import render
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST, require_safe

from conditioning_admin.bot.personas import Lineage, learners
from conditioning_admin.discord.names import Directory
from conditioning_admin.errors import Refused
from conditioning_admin.feedback import plans
from conditioning_admin.feedback.plans import Teacher
from conditioning_admin.pages.responses import go_back
from conditioning_admin.permissions import access
from conditioning_admin.permissions.access import Need, Request
from conditioning_admin.playground.trial import Stage, Trial, try_gesture
from conditioning_admin.playground.turn_cast import ME, GestureForm, find_cast


class _Attempt:
    """The form's values, tried out. Without a `trial`, the form has the errors that say why."""

    def __init__(self, request: Request, lineage: Lineage, values: QueryDict) -> None:
        assert lineage.learner
        self.request = request
        self.lineage = lineage
        self.is_fragment = request.htmx.target == "trial"
        self.teacher = Teacher.of(request.user)
        named = [values.get("actor", ""), values.get("target", "")]
        cast = find_cast(Directory(lineage.server), self.teacher, named, offer=not self.is_fragment)
        self.form = GestureForm(values, cast, lineage.learner.id)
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
        if not self.trial.outcome.is_saved:
            return self.trial.explanation
        return ""

    def page(self, problem: str = "", status: int = 200) -> HttpResponse:
        context = {
            "lineage": self.lineage,
            "personas": learners(self.lineage.server),
            "form": self.form,
            "stage": self.stage,
            "trial": self.trial,
            "teacher": self.teacher,
            "my_name": self.form.cast[ME].party.name,
            "press": secrets.token_hex(8),
            "problem": problem,
        }
        if self.is_fragment:
            return render(self.request, "turn/playground.html#update", context, status=status)
        return render(self.request, "turn/playground.html", context, status=status)


@require_safe
def playground(request: Request, server_id: str, persona_id: int) -> HttpResponse:
    return _Attempt(request, access.persona(request, server_id, persona_id), request.GET).page()


@require_POST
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
        change = plans.teach(target, gesture, attempt.teacher, press)
    except Refused as refusal:
        return attempt.page(str(refusal), refusal.status)
    message = _("Taught, in your name.") if gesture.reason else _("Saved in your name, with no reason.")
    return go_back(request, message, change, to=reverse("feedback", args=[server_id, target.where]))
