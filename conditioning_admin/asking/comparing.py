"""Makes the two prompts of a comparison: the one of now, and the one after a change."""

from django import forms
from django.conf import settings
from django.http import QueryDict
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from conditioning_admin.asking.models import Purpose, Question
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
from conditioning_admin.pages.responses import unsigned, whole_number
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
    now, changed, caveat = with_names(build_block(slots_of(lineage)), server_names).text, "", ""
    if change == "confirmed":
        salt = block_salt(lineage.server, lineage.persona, now)
        changed = unsigned(values.get("confirmed", ""), salt)
    elif change == "past":
        changed, caveat = _past_block(lineage, values, server_names)
    elif change != "none":
        # As a confirmation would show it: other groups take the freed slots, and the rule chooses again.
        plan = _plan_prune(lineage, values) if change == "without" else _plan_lesson(lineage, values)
        diffs = {one.persona.id: one.diff for one in prompt_diffs(plan, server_names)}
        changed = diffs[lineage.persona.id].after.text

    own = own_prompt(lineage.persona.id)
    names = server_names.names(own.text)
    blocks = [now, changed]
    return Question(
        server_disc_id=lineage.server.server_disc_id,
        purpose=Purpose.COMPARISON,
        shown={"change": change, "blocks": blocks, "caveat": caveat},
        prompts=[conversation(own, lineage.persona.name, names, block, asked["message"]) for block in blocks],
        wanted=ANSWERS_A_SIDE * len(blocks),
    )


def ticked(values: QueryDict) -> list[int]:
    return [whole_number(text, "group") for text in values.getlist("group")]


def _past_block(lineage: Lineage, values: QueryDict, server_names: ServerNames) -> tuple[str, str]:
    """Also a caveat, if it may not be what the bot sent then."""
    then = past_at(lineage, values)
    if "problem" in then:
        raise Invalid(then["problem"])
    past, caveat = then["past"], ""
    if not past.is_complete:
        caveat = _("This text is incomplete: a member or persona in it has been erased.")
    elif past.replaced_by:
        caveat = _("The prompt changed at about that time, and we cannot tell just when.")
    return with_names(build_block(past.slots), server_names).text, caveat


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
