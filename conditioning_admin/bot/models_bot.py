"""The bot's servers, users, personas and conditioning rows, with its own table and column names.

A mirror has only the columns that the dashboard uses, so a role needs no grant on the others.
"""

from django.core.validators import MinValueValidator
from django.db import models
from django.db.models import F, Q
from django.db.models.functions import Lower, Now, Trim
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from conditioning_admin.bot.models_fields import BotTimeField
from conditioning_admin.prompt.bot_rules import KINDS, PUNISH, REWARD

_GROUP_COLUMNS = ["server", "persona_lineage_id", "conditioning_type", "action_key", "reason_normalized"]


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
