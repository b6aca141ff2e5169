"""The bot's settings for a persona, a server or a user. A missing row means the defaults."""

from django.db import models
from django.utils.translation import gettext_lazy as _

from conditioning_admin.bot.models_bot import BotModel, BotUser, Persona, Server


class Llm(BotModel):
    llm_id = models.AutoField(primary_key=True)
    llm_provider = models.TextField()
    llm_codename = models.TextField()
    has_tools = models.BooleanField(null=True, default=False, db_default=False)

    class Meta:
        db_table = "llms"

    def __str__(self) -> str:
        return self.llm_codename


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
    def get_queryset(self) -> models.QuerySet["ServerCapabilities"]:
        # An attached bot may have other flags than these. `queries.capabilities` finds the real ones.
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
