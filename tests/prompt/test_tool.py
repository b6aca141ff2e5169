import pytest

from conditioning_admin.prompt.bot_rules import BOT_ACTIONS, Rules
from conditioning_admin.prompt.turn import Channel, Check, ToolFacts, tool_definition

pytestmark = pytest.mark.both_modes


@pytest.mark.parametrize(
    ("facts", "failed"),
    [
        ({}, []),
        ({"capability_on": False}, [Check.CAPABILITY]),
        ({"master_switch_on": False}, [Check.MASTER_SWITCH]),
        ({"model_has_tools": False}, [Check.MODEL]),
        ({"impersonation": True}, [Check.IMPERSONATION]),
    ],
)
def test_the_checklist_names_what_takes_the_tool_away(facts, failed):
    assert ToolFacts(**facts).failed == failed
    assert ToolFacts(**facts).is_available == (not failed)


@pytest.mark.parametrize("channel", Channel)
def test_deliberate_mode_leaves_the_tool_except_in_roleplay_channels_and_dms(channel):
    assert ToolFacts(channel=channel).is_available
    assert ToolFacts(channel=channel, server_is_deliberate=True).is_available == (channel == "ordinary")


@pytest.mark.parametrize(
    ("server", "member", "expected"),
    [(True, "follow", True), (False, "follow", False), (True, "off", False), (False, "on", True)],
)
def test_a_members_own_deliberate_mode_overrides_the_servers(server, member, expected):
    assert ToolFacts(server_is_deliberate=server, member_deliberate_mode=member).is_deliberate == expected


def test_the_definition_has_the_bots_parameters_and_limits():
    definition = tool_definition(Rules(max_length=80))
    properties = definition["parameters"]["properties"]
    assert definition["name"] == "interact_with_target"
    assert list(properties) == ["target", "action", "reason", "food", "sprite"]
    assert definition["parameters"]["required"] == ["target", "action"]
    assert properties["target"]["minLength"] == 1
    assert properties["target"]["maxLength"] == 100
    assert properties["action"]["enum"] == list(BOT_ACTIONS)
    assert properties["reason"]["maxLength"] == properties["food"]["maxLength"] == 80
