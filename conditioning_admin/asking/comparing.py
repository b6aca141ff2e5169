"""Makes the two prompts of a comparison: the one of now, and the one after a change."""

from typing import Any

from django import forms
from django.conf import settings
from django.core import signing
from django.http import QueryDict
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from conditioning_admin.asking.models import KEPT_FOR, Purpose, Question
from conditioning_admin.bot.own_prompts import own_prompt
from conditioning_admin.bot.personas import Lineage
from conditioning_admin.bot.rows import rows_in_groups
from conditioning_admin.bot.slots import slots_of
from conditioning_admin.bot.sql import new_row_time
from conditioning_admin.discord.names import ServerNames, with_names
from conditioning_admin.errors import Invalid
from conditioning_admin.history.views import past_at
from conditioning_admin.ledger.book import Plan, removals
from conditioning_admin.ledger.diffs import prompt_diffs
from conditioning_admin.ledger.models import Kind
from conditioning_admin.ledger.moves import Move
from conditioning_admin.pages import labels
from conditioning_admin.pages.confirming import block_salt
from conditioning_admin.pages.forms import TextField, cleaned
from conditioning_admin.pages.group_ids import keys_named_by
from conditioning_admin.pages.responses import whole_number
from conditioning_admin.prompt.block import build_block
from conditioning_admin.prompt.bot_rules import PUNISH
from conditioning_admin.prompt.conversation import AUTHOR, conversation
from conditioning_admin.prompt.gestures import GestureError, Party, first_row, make_gesture
from conditioning_admin.prompt.rows import LOCAL_PREFIX

ANSWERS_A_SIDE = 3
LONGEST_MESSAGE = 2000
CHANGES = {
    "none": gettext_lazy("With no feedback at all"),
    "without": gettext_lazy("Without the ticked groups"),
    "lesson": gettext_lazy("With a new lesson"),
    "past": gettext_lazy("With a past version"),
    "confirmed": gettext_lazy("With the change from the confirmation"),
}


class AskForm(forms.Form):
    message = TextField(max_length=LONGEST_MESSAGE)
    change = forms.ChoiceField(required=False, choices=list(CHANGES.items()))
    kind = forms.ChoiceField(required=False, choices=list(labels.KINDS.items()))


def comparison(lineage: Lineage, values: QueryDict, server_names: ServerNames) -> Question:
    assert lineage.persona
    asked = cleaned(AskForm(values))
    change = asked["change"] or "none"
    now = with_names(build_block(slots_of(lineage)), server_names).text
    blocks = [now, _changed_block(lineage, change, values, server_names)]
    own = own_prompt(lineage.persona.id)
    names = server_names.names(own.text)
    message = asked["message"].replace("\r\n", "\n")
    return Question(
        server_disc_id=lineage.server.server_disc_id,
        purpose=Purpose.COMPARISON,
        shown={"change": change, "blocks": blocks},
        prompts=[conversation(own, lineage.persona.name, names, block, message) for block in blocks],
        wanted=ANSWERS_A_SIDE * len(blocks),
    )


def ticked(values: QueryDict) -> list[int]:
    return [whole_number(text, "group") for text in values.getlist("group")]


def _changed_block(lineage: Lineage, change: str, values: QueryDict, server_names: ServerNames) -> str:
    if change == "none":
        return ""
    if change == "confirmed":
        return _block_confirmed(lineage, values.get("confirmed", ""))
    if change == "past":
        then: dict[str, Any] = past_at(lineage, values)
        if "problem" in then:
            raise Invalid(then["problem"])
        return with_names(build_block(then["past"].slots), server_names).text
    # As a confirmation would show it: other groups take the freed slots, and the rule chooses again.
    plan = _plan_prune(lineage, values) if change == "without" else _plan_lesson(lineage, values)
    diffs = {one.persona.id: one.diff for one in prompt_diffs(plan, server_names)}
    assert lineage.persona
    return diffs[lineage.persona.id].after.text


def _block_confirmed(lineage: Lineage, signed: str) -> str:
    assert lineage.persona
    try:
        return str(signing.loads(signed, salt=block_salt(lineage.server, lineage.persona), max_age=KEPT_FOR))
    except signing.BadSignature:
        raise Invalid(_("This confirmation is out of date. Start it again.")) from None


def _plan_prune(lineage: Lineage, values: QueryDict) -> Plan:
    rows = rows_in_groups(lineage.server, keys_named_by(lineage.server, ticked(values), lineage.number))
    if not rows:
        raise Invalid(_("None of this persona's groups is ticked."))
    return Plan(lineage.server, Kind.PRUNE, "", removals(rows))


def _plan_lesson(lineage: Lineage, values: QueryDict) -> Plan:
    assert lineage.persona
    giver = Party(AUTHOR, member_id=LOCAL_PREFIX)
    target = Party(lineage.persona.name, lineage.persona.id)
    action = "bonk" if values.get("kind") == PUNISH else "headpat"
    try:
        gesture = make_gesture(giver, target, action, values.get("lesson", ""), "", settings.RULES)
    except GestureError as error:
        raise Invalid(error.message(_)) from None
    if not gesture.reason:
        raise Invalid(_("Write the new lesson."))
    row = first_row(gesture, lineage.number, None, new_row_time())._replace(actor_name=AUTHOR)
    return Plan(lineage.server, Kind.TEACH, "", [Move.of(None, row)])
