"""The settings that shape a persona's turn: its model, the preset, the tool, and whom it ignores."""

from conditioning_admin.bot import models, queries_clock, sql
from conditioning_admin.bot.models import UserPersonalization
from conditioning_admin.bot.models_bot import Server
from conditioning_admin.bot.models_fields import in_zone
from conditioning_admin.bot.settings import INTERACTIONS, MASTER, table_flags
from conditioning_admin.prompt.placement import Model, Node, Preset
from conditioning_admin.prompt.turn import Channel, ToolFacts

_AT_A_DEPTH = 1

# Every gesture asks these, and the ORM takes longer to compile them than the database to run them.
_PERSONA_MODELS = """
    SELECT personas.persona_id, llm_provider, llm_codename, has_tools, own.llm_id IS NOT NULL
    FROM personas
    LEFT JOIN persona_configs AS own ON own.persona_id = personas.persona_id
    LEFT JOIN server_model_configs AS shared ON shared.server_id = personas.server_id
    JOIN llms ON llms.llm_id = coalesce(own.llm_id, shared.llm_id)
    WHERE personas.server_id = %s
"""
_IS_DELIBERATE = "SELECT 1 FROM server_trigger_behavior_configs WHERE server_id = %s AND deliberate_tool_mode"
_BLOCK_END = """
    SELECT expires_at FROM persona_user_blocks WHERE server_id = %s AND persona_id = %s AND user_disc_id = %s
"""


def persona_models(server: Server) -> dict[int, Model]:
    """By persona id, in one query. A persona is left out if neither it nor the server has a model."""
    models = {}
    for persona_id, provider, codename, has_tools, is_own in sql.fetch(_PERSONA_MODELS, [server.pk]):
        models[persona_id] = Model(provider, codename, bool(has_tools), is_personas_own=bool(is_own))
    return models


def active_preset(server: Server) -> Preset | None:
    preset = models.Preset.objects.filter(server_id=server.pk, is_active=True).order_by("pk").first()
    if preset is None:
        return None
    nodes = []
    for stored in preset.nodes.order_by("pk"):
        node = Node(
            stored.identifier,
            stored.name,
            stored.node_order,
            is_marker=bool(stored.is_marker),
            is_enabled=stored.is_enabled is not False,
            is_comment=bool(stored.is_comment),
            is_depth_injection=stored.injection_position == _AT_A_DEPTH,
        )
        nodes.append(node)
    return Preset(preset.preset_name, tuple(nodes))


def turn_facts(
    server: Server, channel: Channel = Channel.ORDINARY, member_id: str | None = None
) -> ToolFacts:
    """What decides whether a persona has the tool, on a turn that `member_id` began.

    The result holds for any of the server's personas. Add one's model with `ToolFacts.with_model`.
    """
    flags = {flag.key: flag.enabled for flag in table_flags(server)}
    return ToolFacts(
        # A bot too old to have a flag has no way to turn that off.
        capability_on=flags.get(INTERACTIONS, True),
        master_switch_on=flags.get(MASTER, True),
        server_is_deliberate=bool(sql.fetch(_IS_DELIBERATE, [server.pk])),
        member_deliberate_mode=deliberate_mode(member_id),
        channel=Channel.DM if server.is_dm_channel else channel,
    )


def deliberate_mode(member_id: str | None) -> str:
    """The member's own choice: on, off, or follow the server."""
    if not member_id:
        return "follow"
    choices = UserPersonalization.objects.filter(user__user_disc_id=member_id)
    return choices.values_list("personal_deliberate_tool_mode", flat=True).first() or "follow"


def is_blocked(server: Server, persona_id: int | None, member_id: str | None) -> bool:
    """Whether the persona has an unexpired mute or block of the member."""
    if persona_id is None or member_id is None:
        return False
    found = sql.fetch(_BLOCK_END, [server.pk, persona_id, member_id])
    expires_at = in_zone(found[0][0], sql.time_zone()) if found else None
    return expires_at is not None and expires_at > queries_clock.bot_now()
