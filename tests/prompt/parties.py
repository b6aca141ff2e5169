"""The cast of the gesture tests."""

from conditioning_admin.prompt.bot_rules import BOT_ACTIONS, STANDALONE_ACTIONS, Rules
from conditioning_admin.prompt.gestures import Party, make_gesture

RULES = Rules(actions=BOT_ACTIONS | STANDALONE_ACTIONS)
MIO = Party("Mio", member_id="100000000000000001")
REN = Party("Ren", member_id="100000000000000002")
TOMORI = Party("Tomori", persona_id=1)
AOI = Party("Aoi", persona_id=2)


def gesture(actor=MIO, target=TOMORI, action="hug", reason="", food=""):
    return make_gesture(actor, target, action, reason, food, RULES)
