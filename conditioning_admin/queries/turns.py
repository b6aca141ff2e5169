"""The settings that shape a persona's turn: its model, the preset, the tool, and whom it ignores."""

from django.utils import timezone

from conditioning_admin.models import bot_settings
from conditioning_admin.models.bot import Persona, Server
from conditioning_admin.prompt.placement import Model, Node, Preset
from conditioning_admin.prompt.tool import Channel, ToolFacts
from conditioning_admin.queries.capabilities import INTERACTIONS, MASTER, capabilities

_MODEL_COLUMNS = ("llm_provider", "llm_codename", "has_tools")
_AT_A_DEPTH = 1


def persona_models(server: Server) -> dict[int, Model]:
    """By persona id, in one query. A persona is left out if neither it nor the server has a model."""
    columns = [f"{llm}__{c}" for llm in ("config__llm", "server__model_config__llm") for c in _MODEL_COLUMNS]
    found = {}
    for pk, *values in Persona.objects.filter(server_id=server.pk).values_list("pk", *columns):
        is_own = values[0] is not None
        provider, codename, has_tools = values[:3] if is_own else values[3:]
        if provider is not None:
            found[pk] = Model(provider, codename, bool(has_tools), is_own)
    return found


def active_preset(server: Server) -> Preset | None:
    presets = bot_settings.Preset.objects.filter(server_id=server.pk, is_active=True)
    if (preset := presets.order_by("pk").first()) is None:
        return None
    nodes = (
        Node(
            node.identifier,
            node.name,
            node.node_order,
            is_marker=bool(node.is_marker),
            is_enabled=node.is_enabled is not False,
            is_comment=bool(node.is_comment),
            is_depth_injection=node.injection_position == _AT_A_DEPTH,
        )
        for node in preset.nodes.order_by("pk")
    )
    return Preset(preset.preset_name, tuple(nodes))


def turn_facts(
    server: Server, channel: Channel = Channel.ORDINARY, member_id: str | None = None
) -> ToolFacts:
    """For any of the server's personas, on a turn that `member_id` began. Follow it with `with_model`."""
    flags = capabilities(server)
    deliberate = bot_settings.TriggerBehavior.objects.filter(pk=server.pk, deliberate_tool_mode=True)
    modes = bot_settings.UserPersonalization.objects.filter(user__user_disc_id=member_id)
    mode = modes.values_list("personal_deliberate_tool_mode", flat=True).first() if member_id else None
    return ToolFacts(
        # A bot too old to have a flag has no way to turn that off.
        capability_on=INTERACTIONS not in flags or flags[INTERACTIONS].enabled,
        master_switch_on=MASTER not in flags or flags[MASTER].enabled,
        server_is_deliberate=deliberate.exists(),
        member_deliberate_mode=mode or "follow",
        channel=Channel.DM if server.is_dm_channel else channel,
    )


def is_blocked(server: Server, persona_id: int | None, member_id: str | None) -> bool:
    """Whether the persona has an unexpired mute or block of the member."""
    if persona_id is None or member_id is None:
        return False
    return bot_settings.PersonaUserBlock.objects.filter(
        server_id=server.pk, persona_id=persona_id, user_disc_id=member_id, expires_at__gt=timezone.now()
    ).exists()
