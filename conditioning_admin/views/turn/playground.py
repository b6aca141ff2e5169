import secrets

from django.http import HttpResponse, QueryDict
from django.shortcuts import render
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST, require_safe

from conditioning_admin import access
from conditioning_admin.access import Need, Request
from conditioning_admin.errors import Refused
from conditioning_admin.queries.names import Directory
from conditioning_admin.queries.personas import Lineage
from conditioning_admin.services import teaching
from conditioning_admin.services.teaching import Teacher
from conditioning_admin.views.pages import go_back
from conditioning_admin.views.turn.cast import ME, GestureForm, find_cast
from conditioning_admin.views.turn.trial import Stage, try_gesture


class _Attempt:
    def __init__(self, request: Request, lineage: Lineage, values: QueryDict) -> None:
        assert lineage.learner
        self.request, self.lineage = request, lineage
        self.is_fragment = request.htmx.target == "trial"
        self.teacher = Teacher.of(request.user)
        named = [values.get("actor", ""), values.get("target", "")]
        cast = find_cast(Directory(lineage.server), self.teacher, named, offer=not self.is_fragment)
        self.form = GestureForm(values, cast, lineage.learner.id)
        self.stage = Stage(lineage.server, self.form) if self.form.is_valid() else None
        self.trial = try_gesture(self.stage, self.form) if self.stage else None

    def page(self, problem: str = "", status: int = 200) -> HttpResponse:
        context = {
            "lineage": self.lineage,
            "form": self.form,
            "stage": self.stage,
            "trial": self.trial,
            "target_model": self.stage and self.stage.model(self.stage.target),
            "teacher": self.teacher,
            "my_name": self.form.cast[ME].party.name,
            "press": secrets.token_hex(8),
            "problem": problem,
        }
        template = "turn/_trial_update.html" if self.is_fragment else "turn/playground.html"
        return render(self.request, template, context, status=status)


@require_safe
def playground(request: Request, server_id: str, persona_id: int) -> HttpResponse:
    return _Attempt(request, access.persona(request, server_id, persona_id), request.GET).page()


@require_POST
def teach(request: Request, server_id: str, persona_id: int) -> HttpResponse:
    lineage = access.persona(request, server_id, persona_id, Need.WRITE)
    values = request.POST.copy()
    values["actor"] = ME
    attempt = _Attempt(request, lineage, values)
    trial = attempt.trial
    if trial is None:
        return attempt.page(" ".join(str(errors[0]) for errors in attempt.form.errors.values()), 422)
    target = trial.stage.target.lineage
    if not (trial.outcome.is_saved and target):
        return attempt.page(trial.explanation, 422)
    press = request.GET.get("press") or secrets.token_hex(8)
    try:
        change = teaching.teach(target, trial.gesture, attempt.teacher, press)
    except Refused as refusal:
        return attempt.page(str(refusal), refusal.status)
    said = _("Taught, in your name.") if trial.gesture.reason else _("Saved in your name, with no reason.")
    return go_back(request, said, change, to=reverse("feedback", args=[server_id, target.where]))
