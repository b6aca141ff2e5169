"""Who may open which server. Servers go by Discord id here, because a reset of the bot reuses serial ids."""

from django.conf import settings
from django.db import models
from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext_lazy as _


class Role(models.TextChoices):
    VIEWER = "viewer", _("Viewer")
    MANAGER = "manager", _("Manager")


class Sponsored(models.Model):
    """Something that works only while the person behind it keeps their access. See `queries/sponsors.py`."""

    sponsor = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.SET_NULL, null=True, editable=False, related_name="+"
    )
    """Whoever made it, or last adopted it."""
    sponsor_name = models.TextField(default="", db_default="", editable=False)
    """It outlasts their account. Empty for what rests on nobody, such as a key that a command made."""

    # Set by `with_state`.
    is_suspended: bool
    needs_adopting: bool
    """It is suspended, or Discord has not confirmed its sponsor for a long time."""

    class Meta:
        abstract = True

    @property
    def kind(self) -> str:
        return str(self._meta.model_name)


class Grant(Sponsored):
    server_disc_id = models.CharField(_("server's Discord id"), max_length=100, db_index=True)
    account = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, null=True, blank=True)
    user_disc_id = models.CharField(_("person's Discord id"), max_length=20, blank=True, db_index=True)
    role = models.CharField(max_length=10, choices=Role)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [
            models.CheckConstraint(
                condition=Q(account__isnull=False, user_disc_id="")
                | (Q(account__isnull=True) & ~Q(user_disc_id="")),
                name="grant_has_one_holder",
                violation_error_message=_("Give either an account or a person's Discord id."),
            ),
            models.UniqueConstraint(fields=["server_disc_id", "account"], name="grant_once_per_account"),
            models.UniqueConstraint(
                fields=["server_disc_id", "user_disc_id"],
                condition=~Q(user_disc_id=""),
                name="grant_once_per_discord_user",
                violation_error_message=_("This person has a grant for this server already."),
            ),
        ]

    def __str__(self) -> str:
        return f"{self.account or self.user_disc_id} on {self.server_disc_id}"

    @property
    def needs_operator(self) -> bool:
        """Whether only an operator could give it, and so adopt or revoke it."""
        return self.role == Role.MANAGER or not self.user_disc_id


class Identity(models.Model):
    """An account's Discord user: proved by signing in, or linked to a password account by an operator."""

    account = models.OneToOneField(settings.AUTH_USER_MODEL, models.CASCADE, related_name="identity")
    user_disc_id = models.CharField(_("Discord id"), max_length=20)
    signs_in = models.BooleanField(default=False, editable=False)

    class Meta:
        verbose_name = _("Discord identity")
        verbose_name_plural = _("Discord identities")
        constraints = [
            models.UniqueConstraint(
                fields=["user_disc_id"], condition=Q(signs_in=True), name="one_account_per_discord_sign_in"
            )
        ]

    def __str__(self) -> str:
        return self.user_disc_id


class ServerProfile(models.Model):
    """A server's name and icon, which the bot's database does not hold."""

    server_disc_id = models.CharField(max_length=100, unique=True)
    display_name = models.CharField(_("display name"), max_length=100, blank=True)
    discord_name = models.CharField(max_length=200, blank=True)
    icon_url = models.URLField(blank=True)

    def __str__(self) -> str:
        return self.name

    @classmethod
    def of(cls, server_disc_id: str) -> "ServerProfile":
        """The server's profile, or an empty and unsaved one if it has none."""
        return cls.objects.filter(server_disc_id=server_disc_id).first() or cls(server_disc_id=server_disc_id)

    @property
    def name(self) -> str:
        return self.display_name or self.discord_name or _("Server %s") % self.server_disc_id


class MissingServer(models.Model):
    """Since when a server that we keep access, keys or rules for has not been among the bot's."""

    server_disc_id = models.CharField(max_length=100, primary_key=True)
    since = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return self.server_disc_id
