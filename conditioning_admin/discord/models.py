"""What Discord has said. In our database, so that all processes share one answer and one wait."""

from collections.abc import Collection

from django.conf import settings
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _


class DiscordSignIn(models.Model):
    """One access token, and when it was last used to ask which servers its owner manages."""

    digest = models.CharField(max_length=64, primary_key=True)
    account = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    encrypted_token = models.TextField()
    expires_at = models.DateTimeField()
    checked_at = models.DateTimeField()
    next_call_at = models.DateTimeField(default=timezone.now)
    calling_until = models.DateTimeField(default=timezone.now)
    """One request is asking Discord, and until then the others wait for its answer."""


class DiscordStanding(models.Model):
    """Discord's last word on whether someone manages a server. It outlasts their sign-in."""

    account = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    server_disc_id = models.CharField(max_length=100, db_index=True)
    manages = models.BooleanField(default=True)
    answered_at = models.DateTimeField()
    asked_at = models.DateTimeField(default=timezone.now)
    """When it last had its turn to be asked about again, with or without an answer."""

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["account", "server_disc_id"], name="one_standing_per_server")
        ]


class DiscordPace(models.Model):
    """When the bot's token, or the application's secret, may next be used."""

    digest = models.CharField(max_length=64, primary_key=True)
    next_call_at = models.DateTimeField(default=timezone.now)
    rejected = models.BooleanField(default=False)


class DiscordAnswer(models.Model):
    """A cached name. None means that Discord does not know it."""

    question = models.CharField(max_length=64, primary_key=True)
    answer = models.JSONField(null=True)
    asked_at = models.DateTimeField(default=timezone.now, db_index=True)
    needed_at = models.DateTimeField(null=True)
    """When a page or the API last found it missing or old. The worker renews those needed lately."""


class ServerProfile(models.Model):
    """A server's name and icon, which the bot's database does not hold."""

    server_disc_id = models.CharField(max_length=100, unique=True)
    display_name = models.CharField(_("display name"), max_length=100, blank=True)
    discord_name = models.CharField(max_length=200, blank=True)
    icon_url = models.URLField(blank=True)

    @classmethod
    def of(cls, server_disc_id: str) -> "ServerProfile":
        """The server's profile, or an empty and unsaved one if it has none."""
        return cls.objects.filter(server_disc_id=server_disc_id).first() or cls(server_disc_id=server_disc_id)

    @classmethod
    def of_each(cls, server_disc_ids: Collection[str]) -> dict[str, "ServerProfile"]:
        """`of` for many servers at once, by Discord id."""
        saved = cls.objects.in_bulk(server_disc_ids, field_name="server_disc_id")
        return {one: saved.get(one) or cls(server_disc_id=one) for one in server_disc_ids}

    @property
    def name(self) -> str:
        return self.display_name or self.discord_name or _("Server %s") % self.server_disc_id
