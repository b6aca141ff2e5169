"""Add feedback: a manager's own gesture, from the persona's page."""

import secrets

from django import forms
from django.conf import settings
from django.http import HttpResponse
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from conditioning_admin.bot.personas import Lineage
from conditioning_admin.bot.queries_turns import is_blocked, turn_facts
from conditioning_admin.discord.names import Directory
from conditioning_admin.errors import Refused
from conditioning_admin.feedback.parties import member_party, persona_party
from conditioning_admin.feedback.plans import Teacher, teach
from conditioning_admin.ledger.models import Change
from conditioning_admin.pages import views_dialogs
from conditioning_admin.pages.responses import go_back, page_with_form
from conditioning_admin.permissions import access
from conditioning_admin.permissions.access import Need, Request
from conditioning_admin.playground.turn_cast import gesture_choices
from conditioning_admin.playground.turn_labels import OUTCOMES
from conditioning_admin.prompt.gestures import GestureError, Outcome, judge, make_gesture
from conditioning_admin.rules.queries import is_banned


class FeedbackForm(forms.Form):
    action = forms.ChoiceField(label=gettext_lazy("Gesture"), choices=gesture_choices)
    reason = forms.CharField(
        label=gettext_lazy("Reason"),
        help_text=gettext_lazy("Say what the persona did, such as “explained it step by step”."),
        strip=False,
        max_length=4 * settings.RULES.max_length,
    )
    food = forms.CharField(
        label=gettext_lazy("Food"),
        required=False,
        strip=False,
        max_length=4 * settings.RULES.max_length,
    )
    pin = forms.BooleanField(label=gettext_lazy("Pin it, so that it stays in the prompt"), required=False)
    press = forms.CharField(widget=forms.HiddenInput, required=False, initial=lambda: secrets.token_hex(8))
    """Made anew for each form, so that both posts of a double click have the same one and count once."""


@page_with_form
def add_feedback(request: Request, server_id: str, persona_id: int) -> HttpResponse:
    lineage = access.persona(request, server_id, persona_id, Need.WRITE)
    assert lineage.learner
    teacher = Teacher.of(request.user)
    form = FeedbackForm(request.POST if request.method == "POST" else None)
    if form.is_valid():
        try:
            change = _teach(lineage, teacher, form)
        except GestureError as error:
            form.add_error(error.field if error.field in form.fields else None, error.message(_))
        except Refused as refusal:
            form.add_error(None, str(refusal))
        else:
            if form.cleaned_data["pin"]:
                return go_back(request, _("Added in your name, and pinned."), change)
            return go_back(request, _("Added in your name."), change)
    return views_dialogs.ask(
        request,
        form,
        title=_("Add feedback for %(persona)s") % {"persona": lineage.learner.name},
        button=_("Add"),
        hint=_("It is saved in your name. Nothing is posted to Discord."),
        obstacle=teacher.obstacle,
    )


def _teach(lineage: Lineage, teacher: Teacher, form: FeedbackForm) -> Change:
    """Saves the gesture, but only if the bot would have, had the manager given it in Discord."""
    assert lineage.learner
    server, typed = lineage.server, form.cleaned_data
    actor = member_party(Directory(server), teacher.member_id, teacher.stored_name)
    target = persona_party(lineage.learner)
    gesture = make_gesture(actor, target, typed["action"], typed["reason"], typed["food"], settings.RULES)
    if not gesture.reason:
        raise Refused(_("Give a reason. The bot never sends feedback that has none."))
    outcome = judge(
        gesture,
        turn_facts(server),
        blocked=is_blocked(server, target.persona_id, actor.member_id),
        banned=is_banned(server, actor.member_id),
    )
    if outcome is not Outcome.SAVED:
        raise Refused(str(OUTCOMES[outcome]))
    return teach(lineage, gesture, teacher, typed["press"] or secrets.token_hex(8), pin=typed["pin"])
