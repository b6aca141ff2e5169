"""The bot's settings for a server: its capability flags, models and preset, and who is blocked."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from django.conf import settings
from django.db import models
from django.utils.translation import gettext_lazy as _

from conditioning_admin.bot import models as bot_models
from conditioning_admin.bot import sql
from conditioning_admin.bot.models import MemberPermissions, Server, ServerCapabilities, UserPersonalization
from conditioning_admin.prompt.turn import Channel, Model, Node, Preset, ToolFacts

if TYPE_CHECKING:
    from django_stubs_ext import StrOrPromise

MASTER = "tool_use"
INTERACTIONS = "conditioning_interactions"
SELF_TEACHING = "self_teaching"
PERSONALIZATION = "personal_memories"

# The label and description of each flag that we know, in the order of the page.
_KNOWN: dict[str, tuple["StrOrPromise", "StrOrPromise"]] = {
    INTERACTIONS: (
        _("Playful Interactions"),
        _(
            "Personas can reward and punish each other. Off stops only that: stored feedback stays in the "
            "prompt, and members can still use /reward and /punish."
        ),
    ),
    MASTER: (
        _("All tools"),
        _("The master switch. Off takes every tool away, whatever its own switch says."),
    ),
    SELF_TEACHING: (_("Self-teaching"), _("Personas can save memories without being asked.")),
    "user_info_updates": (_("Profile updates"), _("Personas can edit members' profiles.")),
    "sticker_usage": (_("Stickers"), _("Personas can send stickers.")),
    "web_search": (_("Web search"), _("Personas can search the web and read pages.")),
    "manage_message": (
        _("Message management"),
        _("Personas can pin messages, and edit or delete their own."),
    ),
    "thread_creation": (_("Threads"), _("Personas can start public threads.")),
    "imagegen": (_("Image generation"), _("Personas can make images, if an image model is set up.")),
    "videogen": (_("Video generation"), _("Personas can make videos, if a video model is set up.")),
    "danbooru": (_("Danbooru"), _("Personas can look up tags and post art from Danbooru.")),
    "voice_message": (_("Voice messages"), _("Personas can speak, if a speech provider is set up.")),
    "user_blocking": (_("Muting and blocking"), _("Personas can mute or block a member.")),
    "dice_rolling": (_("Dice"), _("Personas can roll dice for all to see.")),
    "short_term_memory": (_("Short-term memory"), _("Personas keep their short-term memory up to date.")),
    "response_drafting": (_("Drafting"), _("Personas write and check a draft before they reply.")),
    "emoji_usage": (_("Server emoji"), _("Personas are told about this server's emoji.")),
    "time_awareness": (_("Time awareness"), _("Personas are told about long silences and returns.")),
    PERSONALIZATION: (
        _("Personalization"),
        _(
            "Personas use what the bot has stored about members. When it is off, the prompt calls them by "
            "their Discord names and not by their stored nicknames."
        ),
    ),
}
_CONTEXT = {"emoji_usage", "time_awareness", PERSONALIZATION}
_TOOLS = _KNOWN.keys() - _CONTEXT - {MASTER}
# The bot lists these two among the others, but keeps them in another table.
_MEMBER_FLAG_DEFAULTS = {f"{SELF_TEACHING}_enabled": True, f"{PERSONALIZATION}_enabled": True}

_BOOLEAN_COLUMNS = """
    SELECT attname, coalesce(pg_get_expr(adbin, adrelid) = 'true', false)
    FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
    WHERE attrelid = %s::regclass AND atttypid = 'boolean'::regtype AND NOT attisdropped AND attgenerated = ''
    ORDER BY attnum
"""
LACKS_GRANT = _(
    "The dashboard's database role may not change this. An operator can allow it by running role.sql again."
)
_MAY_WRITE = """
    SELECT has_column_privilege(%s::text, %s::text, 'INSERT')
       AND has_column_privilege(%s::text, %s::text, 'UPDATE')
"""

# Every gesture asks these three, and the ORM takes longer to compile them than the database to run them.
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
_AT_A_DEPTH = 1  # A preset node's `injection_position`.


@dataclass(frozen=True)
class Capability:
    """One of the bot's flags for a server, and where it is stored."""

    table: str
    column: str
    default: bool
    enabled: bool
    overridden: bool = False
    """The master switch is off, and this is a tool."""

    @property
    def key(self) -> str:
        return self.column.removesuffix("_enabled")

    @property
    def is_known(self) -> bool:
        return self.key in _KNOWN

    @property
    def is_context(self) -> bool:
        return self.key in _CONTEXT

    @property
    def label(self) -> str:
        label, _description = _KNOWN.get(self.key, (self.key.replace("_", " ").capitalize(), ""))
        return str(label)

    @property
    def description(self) -> str:
        _label, description = _KNOWN.get(self.key, ("", ""))
        return str(description)


def quote(name: str) -> str:
    """A table or column name, for a statement that also has parameters."""
    return '"' + name.replace('"', '""').replace("%", "%%") + '"'


def _flag_defaults() -> dict[str, bool]:
    """The default of each boolean column that the table really has. They differ between bot versions."""
    if settings.ATTACHED:
        return dict(sql.execute(_BOOLEAN_COLUMNS, [ServerCapabilities._meta.db_table]))
    fields = ServerCapabilities._meta.fields
    return {field.name: bool(field.default) for field in fields if isinstance(field, models.BooleanField)}


def capabilities(server: Server) -> dict[str, Capability]:
    """The server's flags by key, Playful Interactions first and those that we do not know last."""
    flags = _read_flags(server, ServerCapabilities._meta.db_table, _flag_defaults())
    flags |= _read_flags(server, MemberPermissions._meta.db_table, _MEMBER_FLAG_DEFAULTS)
    if MASTER in flags and not flags[MASTER].enabled:
        for key in _TOOLS & flags.keys():
            flags[key] = replace(flags[key], overridden=True)
    known = {key: flags[key] for key in _KNOWN if key in flags}
    return known | flags


def _read_flags(server: Server, table: str, defaults: dict[str, bool]) -> dict[str, Capability]:
    """By key, the flags in these columns of one table. One that is NULL, or has no row, has its default."""
    columns = ["server_id", *defaults]
    statement = f"SELECT {', '.join(map(quote, columns))} FROM {table} WHERE server_id = %s"
    found = sql.execute(statement, [server.pk])
    stored = dict(zip(columns, found[0], strict=True)) if found else {}
    flags = {}
    for column, default in defaults.items():
        value = stored.get(column)
        flag = Capability(table, column, default, enabled=default if value is None else bool(value))
        flags[flag.key] = flag
    return flags


def lacks_grant(capability: Capability) -> bool:
    """Whether our database role may not write the flag.

    Only Personalization is checked: a role made from release 1.0.0's `role.sql` can write all the others.
    """
    if not settings.ATTACHED or capability.key != PERSONALIZATION:
        return False
    [(may_write,)] = sql.execute(_MAY_WRITE, [capability.table, capability.column] * 2)
    return not may_write


def persona_models(server: Server) -> dict[int, Model]:
    """By persona id, in one query. A persona is left out if neither it nor the server has a model."""
    found = {}
    for persona_id, provider, codename, has_tools, is_own in sql.execute(_PERSONA_MODELS, [server.pk]):
        found[persona_id] = Model(provider, codename, bool(has_tools), is_personas_own=bool(is_own))
    return found


def active_preset(server: Server) -> Preset | None:
    preset = bot_models.Preset.objects.filter(server_id=server.pk, is_active=True).order_by("pk").first()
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
    flags = _read_flags(server, ServerCapabilities._meta.db_table, _flag_defaults())
    return ToolFacts(
        # A bot too old to have a flag has no way to turn that off.
        capability_on=INTERACTIONS not in flags or flags[INTERACTIONS].enabled,
        master_switch_on=MASTER not in flags or flags[MASTER].enabled,
        server_is_deliberate=bool(sql.execute(_IS_DELIBERATE, [server.pk])),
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
    found = sql.execute(_BLOCK_END, [server.pk, persona_id, member_id])
    expires_at = bot_models.in_zone(found[0][0], sql.bot_zone()) if found else None
    return expires_at is not None and expires_at > sql.bot_now()
