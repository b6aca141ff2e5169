import pytest

from conditioning_admin.prompt.bot_rules import BOT_ACTIONS
from conditioning_admin.prompt.embed import Reaction, build_embed, later_history
from conditioning_admin.prompt.gestures import Outcome
from conditioning_admin.prompt.mentions import Names
from tests.prompt.parties import AOI, MIO, gesture

CHANNEL = "200000000000000001"
NAMES = Names({MIO.member_id: "Mio"}, {CHANNEL: "general"})
HINT = "You may use `interact_with_target` to return the gesture."


def reaction(*, tool=False, names=NAMES, **typed):
    made = gesture(**typed)
    return Reaction(made, build_embed(made, Outcome.SAVED), names, tool)


def test_the_item_is_a_user_turn_of_the_history_that_carries_the_message_id():
    assert reaction(tool=True, reason="kind").item("42") == {
        "role": "user",
        "metadataTag": "DIALOGUE_HISTORY",
        "parts": [{"type": "text", "text": f"[System: Mio just hugged Tomori: kind. {HINT}]"}],
        "metadata": {"messageId": "42"},
    }


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ({"names": Names()}, f"<@{MIO.member_id}> just hugged Tomori."),
        ({"actor": AOI, "reason": "Done."}, "Aoi just hugged Tomori: Done.."),
        ({"action": "feed", "food": "hot \n pie"}, "Mio just fed Tomori with hot pie."),
        ({"action": "feed", "food": "pie", "reason": "a*b"}, "Mio just fed Tomori with pie: a*b."),
    ],
)
def test_the_gesture_leaves_out_empty_parts_and_always_gets_a_full_stop(typed, expected):
    assert reaction(**typed).text() == f"[System: {expected}]"


def test_an_embed_in_the_history_lends_its_description():
    text = reaction(tool=True, reason="a*b").text(embed_in_history=True)
    assert text == rf"[System: Mio just hugged Tomori: *a\*b* {HINT}]"


@pytest.mark.parametrize("action", BOT_ACTIONS)
def test_the_hint_needs_a_hug_or_a_kiss_and_the_tool(action):
    assert (HINT in reaction(tool=True, action=action, food="pie").text()) == (action in ("hug", "kiss"))
    assert reaction(tool=False, action=action, food="pie").hint is None


@pytest.mark.parametrize("in_history", [True, False])
def test_novelai_gets_the_completion_text_with_no_wrapper_or_hint(in_history):
    text = reaction(tool=True, reason="kind").text(novelai=True, embed_in_history=in_history)
    assert text == "*Mio just hugged Tomori: kind.*"


def test_later_history_has_the_description_and_no_hint():
    embed = reaction(tool=True, reason="kind").embed
    assert later_history(embed, NAMES) == "[System: Mio just hugged Tomori: *kind*]"
    assert later_history(embed, NAMES, novelai=True) == "_Mio just hugged Tomori: *kind*_"


def test_links_and_mentions_are_converted_but_macros_stay():
    text = reaction(
        reason=f"{{bot}} helped {{{{user}}}} in https://discord.com/channels/@me/{CHANNEL}"
    ).text()
    assert text == "[System: Mio just hugged Tomori: {bot} helped {{user}} in the channel named `general`.]"


@pytest.mark.parametrize(("actor", "human"), [(MIO, True), (AOI, False)])
def test_only_a_members_gesture_is_human_engagement(actor, human):
    assert reaction(actor=actor).is_human_engagement == human
