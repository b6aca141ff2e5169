from datetime import datetime

import pytest

from conditioning_admin.prompt.gestures import GestureError, Party, find_target, first_row, judge, upserted
from conditioning_admin.prompt.turn import Channel, ToolFacts
from tests.prompt.parties import AOI, MIO, REN, TOMORI, gesture


def refusal(function, *args, **kwargs):
    with pytest.raises(GestureError) as caught:
        function(*args, **kwargs)
    return caught.value.field, caught.value.code


@pytest.mark.parametrize(
    ("actor", "target", "reason", "saved", "reaction"),
    [
        (MIO, TOMORI, "kind", True, True),
        (AOI, TOMORI, "kind", True, True),
        (MIO, TOMORI, " ", True, True),
        (AOI, TOMORI, " ", False, True),
        (MIO, REN, "kind", False, False),
        (AOI, REN, "kind", False, False),
    ],
)
def test_what_is_saved_and_reacted_to_follows_the_gestures_table(actor, target, reason, saved, reaction):
    outcome = judge(gesture(actor, target, reason=reason), ToolFacts())
    assert outcome.is_saved == saved
    assert outcome.has_reaction == reaction


def test_a_blocked_members_gesture_is_ignored():
    outcome = judge(gesture(reason="kind"), ToolFacts(), blocked=True)
    assert outcome == "ignored"
    assert outcome.is_saved is False
    assert outcome.has_reaction is False


@pytest.mark.parametrize("actor", [MIO, AOI])
def test_a_gesture_needs_a_server(actor):
    assert refusal(judge, gesture(actor), ToolFacts(channel=Channel.DM)) == ("channel", "no_server")


def test_only_a_persona_needs_the_tool():
    turn = ToolFacts(capability_on=False)
    assert refusal(judge, gesture(AOI), turn) == ("actor", "tool_unavailable")
    assert judge(gesture(MIO), turn).is_saved


def test_a_turn_has_one_tool_call():
    assert refusal(judge, gesture(AOI), ToolFacts(), tool_used=True) == ("turn_id", "tool_already_used")


def test_a_self_target_is_told_by_persona_id_and_not_by_name():
    assert refusal(gesture, TOMORI, Party("Renamed", persona_id=1)) == ("target", "self_target")
    assert gesture(TOMORI, Party("Tomori", persona_id=3)).target.persona_id == 3
    assert gesture(MIO, MIO).target == MIO


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ({"action": "wave"}, ("action", "unknown_action")),
        ({"reason": "x" * 251}, ("reason", "too_long")),
        ({"reason": "a\x00"}, ("reason", "unstorable")),
        ({"reason": "\ud83d"}, ("reason", "unstorable")),
        ({"action": "feed", "food": " \ufeff"}, ("food", "food_required")),
        ({"action": "feed", "food": "a" + " " * 249 + "b"}, ("food", "too_long")),
    ],
)
def test_bad_input_is_refused_by_field(typed, expected):
    assert refusal(gesture, **typed) == expected


def test_a_reason_is_measured_in_code_points_after_clean_up():
    assert gesture(reason=f" {'🎉' * 248} \n\t b ").reason == f"{'🎉' * 248} b"


@pytest.mark.parametrize(
    ("action", "food", "kept"),
    [("feed", " a  pie ", "a  pie"), ("hug", "pie", None), ("thank", "pie", "pie"), ("thank", "", None)],
)
def test_only_actions_that_take_a_food_keep_one(action, food, kept):
    assert gesture(action=action, food=food).food == kept


def test_a_repeat_counts_once_more_and_takes_the_new_text_and_time():
    monday, friday = datetime(2025, 1, 6), datetime(2025, 1, 10)
    old = first_row(gesture(action="feed", reason="good", food="pie"), 7, 3, monday)._replace(id=9, times=4)
    new = upserted(old, first_row(gesture(action="feed", reason="GOOD", food="tea"), 7, 3, friday))
    assert new == old._replace(times=5, reason="GOOD", food="tea", updated_at=friday)


NAMESAKE = Party("Aoi", member_id="100000000000000003")
EVERYONE = [MIO, TOMORI, AOI, NAMESAKE]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (" tomori ", TOMORI),
        ("persona:Aoi", AOI),
        ("User: aoi", NAMESAKE),
        (f"<@!{MIO.member_id}>", MIO),
        (f"user:{MIO.member_id}", MIO),
    ],
)
def test_a_target_is_found_by_name_id_or_mention_with_an_optional_prefix(text, expected):
    assert find_target(text, EVERYONE) == expected


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("Aoi", "ambiguous_target"),
        ("user:Tomori", "unknown_target"),
        ("", "unknown_target"),
        ("x" * 101, "too_long"),
    ],
)
def test_a_target_that_is_not_exactly_one_party_is_refused(text, code):
    assert refusal(find_target, text, EVERYONE) == ("target", code)
