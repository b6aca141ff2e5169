"""Who may open which server. Servers go by Discord id here, because a reset of the bot reuses serial ids."""

import secrets
from datetime import datetime, timedelta
from enum import IntEnum
from typing import Any, ClassVar, Self

from django.conf import settings
from django.db import models
from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from conditioning_admin.installation.secrets import digest_of_secret

ALL_SERVERS = ""
"""In place of a server's id, for an operator's key or webhook."""


class Level(IntEnum):
    """How much someone may do on a server. Each level includes those below it."""

    VIEWER = 1
    MODERATOR = 2
    MANAGER = 3
    OPERATOR = 4


class Source(models.TextChoices):
    PAGE = "page", _("a page")
    ADMIN = "admin", _("Django admin")
    API = "api", _("the API")
    COMMAND = "command", _("a command")
    RULE = "rule", _("a rule")
    WORKER = "worker", _("the worker")


class Role(models.TextChoices):
    VIEWER = "viewer", _("Viewer")
    MODERATOR = "moderator", _("Moderator")
    MANAGER = "manager", _("Manager")

    @property
    def level(self) -> Level:
        return Level[self.name]


class Sponsored(models.Model):
    """Something that works only while the person behind it keeps their access. See `queries.with_state`."""

    sponsor = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.SET_NULL, null=True, editable=False, related_name="+"
    )
    """Whoever made it, or last adopted it."""
    sponsor_name = models.TextField(default="", db_default="", editable=False)
    """It outlasts their account. Empty for what rests on nobody, such as a key that a command made."""

    server_disc_id: Any  # Each kind has its own field.

    # Set by `with_state`.
    is_suspended: bool
    needs_adopting: bool
    """It is suspended, or Discord has not confirmed its sponsor for a long time."""

    class Meta:
        abstract = True

    @property
    def is_for_all_servers(self) -> bool:
        return bool(self.server_disc_id == ALL_SERVERS)

    @property
    def kind(self) -> str:
        return str(self._meta.model_name)

    @property
    def needs_operator(self) -> bool:
        """Whether only an operator can sponsor it."""
        raise NotImplementedError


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


class MissingServer(models.Model):
    """Since when a server that we keep access, keys or rules for has not been among the bot's."""

    server_disc_id = models.CharField(max_length=100, primary_key=True)
    since = models.DateTimeField(default=timezone.now)


class OneUseLink(models.Model):
    LIFETIME: ClassVar[timedelta]

    digest = models.CharField(max_length=64, unique=True)
    expires_at = models.DateTimeField()

    class Meta:
        abstract = True

    @classmethod
    def issue(cls, **fields: Any) -> str:
        """Makes a link and returns its token. Only a digest is stored, so the token cannot be read again."""
        token = secrets.token_hex(24)
        now = timezone.now()
        cls._default_manager.filter(expires_at__lte=now).delete()
        cls._default_manager.create(digest=digest_of_secret(token), expires_at=now + cls.LIFETIME, **fields)
        return token

    @classmethod
    def unexpired(cls, **conditions: Any) -> models.QuerySet[Self]:
        return cls._default_manager.filter(expires_at__gt=timezone.now(), **conditions)

    @classmethod
    def find(cls, token: str, **conditions: Any) -> Self | None:
        return cls.unexpired(digest=digest_of_secret(token), **conditions).first()

    def spend(self) -> bool:
        """Uses the link up. Of several requests that try at once, only one gets True."""
        deleted, _by_model = self.unexpired(pk=self.pk).delete()
        return deleted > 0


class SignInLink(OneUseLink):
    LIFETIME = timedelta(minutes=30)

    account = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")


class Invitation(OneUseLink):
    """It names no account, so it cannot be a way into one."""

    LIFETIME = timedelta(days=7)

    server_disc_id = models.CharField(max_length=100)
    role = models.CharField(max_length=10, choices=Role)
    invited_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    user_disc_id = models.CharField(max_length=20, blank=True, default="", db_default="")
    """The Discord user in whose name the account will teach. It gives no access and no way to sign in."""
    note = models.CharField(max_length=100, blank=True, default="", db_default="")
    """Who it is meant for, in the operator's words."""

    @property
    def created_at(self) -> datetime:
        return self.expires_at - self.LIFETIME


class ApiKey(Sponsored):
    server_disc_id = models.CharField(max_length=100, blank=True, db_index=True)
    """Blank for an operator's instance-wide key."""
    name = models.CharField(max_length=100, blank=True)
    digest = models.CharField(max_length=64, unique=True)
    writes = models.BooleanField()
    maker_name = models.TextField()
    made_by_operator = models.BooleanField()
    created_at = models.DateTimeField(default=timezone.now)
    last_used_at = models.DateTimeField(null=True)
    revoked_at = models.DateTimeField(null=True)
    revoker_name = models.TextField(blank=True)
    minute_began_at = models.DateTimeField(default=timezone.now)
    requests_this_minute = models.IntegerField(default=0)

    def __str__(self) -> str:
        return f"#{self.pk} {self.name}".rstrip()

    @property
    def needs_operator(self) -> bool:
        return self.is_for_all_servers or (settings.ATTACHED and self.can_write)

    @property
    def can_write(self) -> bool:
        # A manager's write key from standalone days gains nothing when a bot is attached later.
        return self.writes and (self.made_by_operator or not settings.ATTACHED)


class Visit(models.Model):
    account = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    server_disc_id = models.CharField(max_length=100)
    seen_at = models.DateTimeField()
    """When they last opened one of the server's lists."""
    previous_ended_at = models.DateTimeField()
    """When the visit before this one ended. On a first visit, when it began."""

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["account", "server_disc_id"], name="one_visit_per_server")
        ]
