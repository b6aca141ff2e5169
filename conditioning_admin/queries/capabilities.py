"""A server's capability flags, found by looking at the table, because they differ between bot versions."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from django.conf import settings
from django.db import connections, models
from django.utils.translation import gettext_lazy as _

from conditioning_admin.models.bot import Server
from conditioning_admin.models.bot_settings import MemberPermissions, ServerCapabilities

if TYPE_CHECKING:
    from django_stubs_ext import StrOrPromise

MASTER = "tool_use"
INTERACTIONS = "conditioning_interactions"
SELF_TEACHING = "self_teaching"

# In the order of the page.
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
}
_CONTEXT = {"emoji_usage", "time_awareness"}

_BOOLEAN_COLUMNS = """
    SELECT attname, coalesce(pg_get_expr(adbin, adrelid) = 'true', false)
    FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
    WHERE attrelid = %s::regclass AND atttypid = 'boolean'::regtype AND NOT attisdropped AND attgenerated = ''
    ORDER BY attnum
"""


@dataclass(frozen=True)
class Capability:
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
        return str(_KNOWN[self.key][0]) if self.is_known else self.key.replace("_", " ").capitalize()

    @property
    def description(self) -> str:
        return str(_KNOWN[self.key][1]) if self.is_known else ""


def quote(name: str) -> str:
    """A table or column name, for a statement that also has parameters."""
    return '"' + name.replace('"', '""').replace("%", "%%") + '"'


def flag_defaults() -> dict[str, bool]:
    meta = ServerCapabilities._meta
    if not settings.ATTACHED:
        return {f.name: bool(f.default) for f in meta.fields if isinstance(f, models.BooleanField)}
    with connections[settings.BOT_ALIAS].cursor() as cursor:
        cursor.execute(_BOOLEAN_COLUMNS, [meta.db_table])
        return dict(cursor.fetchall())


def capabilities(server: Server) -> dict[str, Capability]:
    """By key, Playful Interactions first and flags that we do not know last."""
    table = ServerCapabilities._meta.db_table
    defaults = flag_defaults()
    with connections[settings.BOT_ALIAS].cursor() as cursor:
        columns = ", ".join(["server_id", *map(quote, defaults)])
        cursor.execute(f"SELECT {columns} FROM {table} WHERE server_id = %s", [server.pk])
        stored = dict(zip(defaults, (cursor.fetchone() or ())[1:], strict=False))
    flags = [(table, column, default, stored.get(column)) for column, default in defaults.items()]
    teaching = MemberPermissions.objects.filter(pk=server.pk).values_list("self_teaching_enabled", flat=True)
    flags.append((MemberPermissions._meta.db_table, "self_teaching_enabled", True, teaching.first()))

    values = {column: default if value is None else bool(value) for _, column, default, value in flags}
    tools = _KNOWN.keys() - _CONTEXT - {MASTER}
    found = {}
    for table, column, default, _value in flags:
        key = column.removesuffix("_enabled")
        overridden = key in tools and not values.get(f"{MASTER}_enabled", True)
        found[key] = Capability(table, column, default, values[column], overridden)
    return {key: found[key] for key in [*_KNOWN, *found] if key in found}
