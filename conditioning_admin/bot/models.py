"""The bot's tables, as far as we use them. Among its settings, a missing row means the defaults."""

from __future__ import annotations

from datetime import datetime, tzinfo
from typing import TYPE_CHECKING, Any

from django.core.validators import MinValueValidator
from django.db import models
from django.db.models import F, Q
from django.db.models.functions import Lower, Now, Trim
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from conditioning_admin.prompt.bot_rules import KINDS, PUNISH, REWARD

if TYPE_CHECKING:
    _DateTimeField = models.DateTimeField[datetime | None, datetime | None]
else:
    _DateTimeField = models.DateTimeField

_GROUP_COLUMNS = ["server", "persona_lineage_id", "conditioning_type", "action_key", "reason_normalized"]


class BotTimeField(_DateTimeField):
    """Aware in Python. In an attached bot's database, naive and in that database's own zone."""

    def db_type(self, connection: Any) -> str | None:
        return "timestamp" if _is_naive(connection) else super().db_type(connection)

    def from_db_value(self, value: datetime | None, expression: Any, connection: Any) -> datetime | None:
        return in_zone(value, connection.timezone)

    def get_db_prep_value(self, value: Any, connection: Any, prepared: bool = False) -> Any:
        value = super().get_db_prep_value(value, connection, prepared)
        if isinstance(value, datetime) and _is_naive(connection):
            connection.ensure_connection()  # The zone is only known once connected.
            return value.astimezone(connection.timezone).replace(tzinfo=None)
        return value


def in_zone(value: datetime | None, zone: tzinfo | None) -> datetime | None:
    """Gives a stored time the database's zone, unless it came with one."""
    if value is None or value.tzinfo is not None:
        return value
    return datetime.combine(value, value.time(), zone)  # Several times quicker than `replace`.


def _is_naive(connection: Any) -> bool:
    return getattr(connection, "has_naive_timestamps", False)


class BotModel(models.Model):
    belongs_to_bot = True

    class Meta:
        abstract = True


class DatedBotModel(BotModel):
    created_at = BotTimeField(null=True, default=timezone.now, db_default=Now())

    class Meta:
        abstract = True


class Server(DatedBotModel):
    server_id = models.AutoField(primary_key=True)
    server_disc_id = models.TextField(_("Discord id"), unique=True)
    is_dm_channel = models.BooleanField(_("private chat"), null=True, default=False, db_default=False)

    class Meta:
        db_table = "servers"

    def __str__(self) -> str:
        return self.server_disc_id


class BotUser(DatedBotModel):
    user_id = models.AutoField(primary_key=True)
    user_disc_id = models.TextField(_("Discord id"), unique=True)

    class Meta:
        db_table = "users"
        verbose_name = _("bot user")

    def __str__(self) -> str:
        return self.user_disc_id


class Persona(DatedBotModel):
    persona_id = models.AutoField(primary_key=True)
    server = models.ForeignKey(Server, models.CASCADE, related_name="personas")
    persona_nickname = models.TextField(_("nickname"))
    is_alter = models.BooleanField(null=True, default=False, db_default=False)
    persona_lineage_id = models.BigIntegerField(_("lineage"))

    class Meta:
        db_table = "personas"
        constraints = [
            models.UniqueConstraint(
                fields=["server"],
                condition=Q(is_alter=False),
                name="personas_one_main_per_server",
                violation_error_message=_("This server has a main persona already. Make this one an alter."),
            ),
            models.UniqueConstraint(
                F("server"),
                Lower(Trim("persona_nickname")),
                name="idx_personas_server_nickname_ci_unique",
                violation_error_message=_("This server has a persona with that name already."),
            ),
        ]

    def __str__(self) -> str:
        return self.persona_nickname


class ConditioningRow(DatedBotModel):
    conditioning_id = models.AutoField(primary_key=True)
    server = models.ForeignKey(Server, models.CASCADE, related_name="rows", db_index=False)
    # No foreign key: rows outlive their persona, and return if its lineage does.
    persona_lineage_id = models.BigIntegerField(_("lineage"))
    conditioning_type = models.TextField(_("type"), choices=[(REWARD, _("Reward")), (PUNISH, _("Punish"))])
    action_key = models.TextField(_("action"))
    action_text = models.TextField(_("food"), null=True, blank=True)
    reason_text = models.TextField(_("reason"), blank=True)
    reason_normalized = models.TextField(blank=True)
    user = models.ForeignKey(BotUser, models.CASCADE, null=True, blank=True, related_name="rows")
    actor_persona = models.ForeignKey(Persona, models.CASCADE, null=True, blank=True, related_name="given")
    count = models.IntegerField(default=1, db_default=1, validators=[MinValueValidator(1)])
    updated_at = BotTimeField(null=True, default=timezone.now, db_default=Now())

    class Meta:
        db_table = "conditioning_history"
        constraints = [
            models.CheckConstraint(
                condition=Q(user__isnull=False, actor_persona__isnull=True)
                | Q(user__isnull=True, actor_persona__isnull=False),
                name="conditioning_history_actor_check",
                violation_error_message=_("Choose exactly one actor: a user or a persona."),
            ),
            models.CheckConstraint(
                condition=Q(count__gte=1),
                name="conditioning_history_count_check",
                violation_error_message=_("The count must be at least 1."),
            ),
            models.CheckConstraint(
                condition=Q(conditioning_type__in=KINDS),
                name="conditioning_history_conditioning_type_check",
                violation_error_message=_("The type must be reward or punish."),
            ),
            models.UniqueConstraint(
                fields=[*_GROUP_COLUMNS, "user"],
                name="idx_conditioning_history_unique",
                violation_error_message=_("This user has a row with that gesture and reason already."),
            ),
            models.UniqueConstraint(
                fields=[*_GROUP_COLUMNS, "actor_persona"],
                name="idx_conditioning_history_persona_actor_unique",
                violation_error_message=_("This persona has a row with that gesture and reason already."),
            ),
        ]
        indexes = [
            models.Index(
                fields=["server", "persona_lineage_id", "conditioning_type", "-updated_at"],
                name="conditioning_type_updated",
            ),
            models.Index(fields=["server", "persona_lineage_id", "-updated_at"], name="conditioning_updated"),
        ]

    def __str__(self) -> str:
        return f"{self.action_key} #{self.pk}"


class Llm(BotModel):
    llm_id = models.AutoField(primary_key=True)
    llm_provider = models.TextField()
    llm_codename = models.TextField()
    has_tools = models.BooleanField(null=True, default=False, db_default=False)

    class Meta:
        db_table = "llms"


class PersonaConfig(BotModel):
    persona = models.OneToOneField(Persona, models.CASCADE, primary_key=True, related_name="config")
    reward_conditioning_enabled = models.BooleanField(null=True, default=True, db_default=True)
    punish_conditioning_enabled = models.BooleanField(null=True, default=True, db_default=True)
    llm = models.ForeignKey(Llm, models.SET_NULL, null=True, blank=True, related_name="+")

    class Meta:
        db_table = "persona_configs"
        verbose_name = verbose_name_plural = _("persona switches")

    def __str__(self) -> str:
        return str(self.persona)


class CapabilitiesManager(models.Manager["ServerCapabilities"]):
    def get_queryset(self) -> models.QuerySet[ServerCapabilities]:
        # An attached bot may have other flags than these. `bot.settings.capabilities` finds the real ones.
        return super().get_queryset().only("server")


class ServerCapabilities(BotModel):
    server = models.OneToOneField(Server, models.CASCADE, primary_key=True, related_name="capabilities")
    tool_use_enabled = models.BooleanField(default=True, db_default=True)
    conditioning_interactions_enabled = models.BooleanField(default=True, db_default=True)
    user_info_updates_enabled = models.BooleanField(default=True, db_default=True)
    sticker_usage_enabled = models.BooleanField(default=True, db_default=True)
    web_search_enabled = models.BooleanField(default=True, db_default=True)
    manage_message_enabled = models.BooleanField(default=True, db_default=True)
    thread_creation_enabled = models.BooleanField(default=True, db_default=True)
    imagegen_enabled = models.BooleanField(default=True, db_default=True)
    danbooru_enabled = models.BooleanField(default=True, db_default=True)
    videogen_enabled = models.BooleanField(default=False, db_default=False)
    voice_message_enabled = models.BooleanField(default=True, db_default=True)
    user_blocking_enabled = models.BooleanField(default=True, db_default=True)
    dice_rolling_enabled = models.BooleanField(default=True, db_default=True)
    emoji_usage_enabled = models.BooleanField(default=True, db_default=True)
    time_awareness_enabled = models.BooleanField(default=True, db_default=True)
    short_term_memory_enabled = models.BooleanField(default=False, db_default=False)
    response_drafting_enabled = models.BooleanField(default=False, db_default=False)

    objects = CapabilitiesManager()

    class Meta:
        db_table = "server_capabilities_configs"
        base_manager_name = "objects"
        verbose_name = verbose_name_plural = _("server capabilities")

    def __str__(self) -> str:
        return str(self.server)


class MemberPermissions(BotModel):
    server = models.OneToOneField(Server, models.CASCADE, primary_key=True, related_name="member_permissions")
    personal_memories_enabled = models.BooleanField(default=True, db_default=True)
    self_teaching_enabled = models.BooleanField(default=True, db_default=True)

    class Meta:
        db_table = "server_member_permissions_configs"


class TriggerBehavior(BotModel):
    server = models.OneToOneField(Server, models.CASCADE, primary_key=True, related_name="trigger_behavior")
    deliberate_tool_mode = models.BooleanField(null=True, default=False, db_default=False)

    class Meta:
        db_table = "server_trigger_behavior_configs"


class ServerModelConfig(BotModel):
    server = models.OneToOneField(Server, models.CASCADE, primary_key=True, related_name="model_config")
    llm = models.ForeignKey(Llm, models.SET_NULL, null=True, blank=True, related_name="+")

    class Meta:
        db_table = "server_model_configs"


class UserPersonalization(BotModel):
    user = models.OneToOneField(BotUser, models.CASCADE, primary_key=True, related_name="personalization")
    user_nickname = models.TextField(_("nickname"), null=True, blank=True)
    personal_deliberate_tool_mode = models.TextField(default="follow", db_default="follow")

    class Meta:
        db_table = "user_personalization_configs"


class PersonalizationBlacklist(BotModel):
    pk = models.CompositePrimaryKey("server_id", "user_disc_id")
    server = models.ForeignKey(Server, models.CASCADE, related_name="blacklist")
    user_disc_id = models.TextField()

    class Meta:
        db_table = "personalization_blacklist"


class PersonaUserBlock(BotModel):
    pk = models.CompositePrimaryKey("server_id", "persona_id", "user_disc_id")
    server = models.ForeignKey(Server, models.CASCADE, related_name="+")
    persona = models.ForeignKey(Persona, models.CASCADE, related_name="blocks")
    user_disc_id = models.TextField()
    block_type = models.TextField()
    expires_at = models.DateTimeField()

    class Meta:
        db_table = "persona_user_blocks"


class Preset(BotModel):
    preset_id = models.AutoField(primary_key=True)
    server = models.ForeignKey(Server, models.CASCADE, related_name="presets")
    preset_name = models.TextField()
    is_active = models.BooleanField(null=True, default=False, db_default=False)

    class Meta:
        db_table = "st_presets"


class PresetNode(BotModel):
    node_id = models.AutoField(primary_key=True)
    preset = models.ForeignKey(Preset, models.CASCADE, related_name="nodes")
    identifier = models.TextField()
    name = models.TextField()
    role = models.TextField(default="system", db_default="system")
    is_marker = models.BooleanField(null=True, default=False, db_default=False)
    is_enabled = models.BooleanField(null=True, default=True, db_default=True)
    is_comment = models.BooleanField(null=True, default=False, db_default=False)
    node_order = models.IntegerField()
    injection_position = models.IntegerField(null=True, default=0, db_default=0)

    class Meta:
        db_table = "st_preset_nodes"


class SentName(models.Model):
    """Standalone, what one server's bot calls a member. No other server sees it."""

    server = models.ForeignKey(Server, models.CASCADE, related_name="+")
    user = models.ForeignKey(BotUser, models.CASCADE, related_name="+")
    name = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["server", "user"], name="one_sent_name_per_server")]


class PersonaPrompt(models.Model):
    """Standalone, what a model is told about a persona before its feedback."""

    persona = models.OneToOneField(Persona, models.CASCADE, primary_key=True, related_name="+")
    text = models.TextField()
