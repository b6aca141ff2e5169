import pytest

from conditioning_admin.bot.models import ServerCapabilities, TriggerBehavior, UserPersonalization
from conditioning_admin.bot.rows import latest_member_ids
from conditioning_admin.bot.settings import active_preset, is_blocked, persona_models, turn_facts
from conditioning_admin.prompt.turn import Channel, Model, Part, outline
from tests.playground.bot_commands import block_member, use_model, use_preset
from tests.support import bot

pytestmark = pytest.mark.both_modes


def test_a_personas_model_is_its_own_or_else_the_servers(server, tomori):
    aoi = bot.persona(server, "Aoi")
    use_model(aoi, "novelai", "kayra", has_tools=None)
    assert tomori.pk not in persona_models(server)
    use_model(server)
    assert persona_models(server) == {
        tomori.pk: Model("google", "gemini"),
        aoi.pk: Model("novelai", "kayra", declares_tools=False, is_personas_own=True),
    }


def test_only_this_servers_active_preset_counts(server):
    use_preset(server, is_active=False)
    use_preset(bot.server())
    assert active_preset(server) is None


def test_a_presets_nodes_are_read_with_null_as_the_default(server):
    use_preset(
        server,
        ("chatHistory", {"is_marker": True, "node_order": 9, "is_enabled": None, "injection_position": None}),
        ("dialogueExamples", {"is_marker": True, "injection_position": 1}),
        ("note", {"is_comment": True}),
        ("unused", {"is_enabled": False}),
        ("main", {}),
    )
    main, block, history = outline(active_preset(server)).parts
    assert main.name == "Main"
    assert block == Part.CONDITIONING
    assert history.identifier == "chatHistory"


@pytest.mark.parametrize(
    ("flag", "failed"),
    [
        ("conditioning_interactions_enabled", ["capability"]),
        ("tool_use_enabled", ["master_switch"]),
        ("sticker_usage_enabled", []),
    ],
)
def test_the_tool_needs_two_flags_and_stickers_do_not_matter(server, flag, failed):
    assert turn_facts(server).is_available
    bot.create(ServerCapabilities, pk=server.pk, **{flag: False})
    assert turn_facts(server).failed == failed


def test_deliberate_mode_is_the_servers_unless_the_member_chose(server, ada, bo):
    bot.create(TriggerBehavior, pk=server.pk, deliberate_tool_mode=True)
    bot.table(UserPersonalization).filter(pk=ada.pk).update(personal_deliberate_tool_mode="off")
    assert turn_facts(server, Channel.ROLEPLAY, ada.user_disc_id).is_available
    assert not turn_facts(server, Channel.ROLEPLAY, bo.user_disc_id).is_available


def test_a_private_chat_is_a_dm_whatever_the_caller_says(db):
    assert turn_facts(bot.server(is_dm_channel=True)).channel == Channel.DM


@pytest.mark.parametrize(("kind", "minutes"), [("mute", 5), ("block", 5), ("block", -5)])
def test_a_mute_or_block_holds_for_one_persona_and_member_until_it_expires(
    server, tomori, ada, bo, kind, minutes
):
    block_member(tomori, ada, kind, minutes)
    assert is_blocked(server, tomori.pk, ada.user_disc_id) == (minutes > 0)
    assert not is_blocked(server, tomori.pk, bo.user_disc_id)
    assert not is_blocked(server, bot.persona(server, "Aoi").pk, ada.user_disc_id)


def test_the_latest_members_come_first_and_once(server, tomori, ada, bo):
    bot.row(tomori, bo)
    bot.rows(tomori, ada, ["one", "two"])
    bot.row(tomori, bot.persona(server, "Aoi"))
    assert latest_member_ids(server, 5) == [ada.pk, bo.pk]
    assert latest_member_ids(server, 1) == [ada.pk]
