"""Links that work once. Only a digest of each is stored, so a copy of the database opens nothing."""

import secrets
from datetime import datetime, timedelta
from typing import Any, ClassVar, Self

from django.conf import settings
from django.db import models
from django.utils import timezone

from conditioning_admin.installation.digests import digest_of_secret
from conditioning_admin.permissions.models import Role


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

    def __str__(self) -> str:
        return f"Sign-in link {self.pk}"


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

    def __str__(self) -> str:
        return f"Invitation {self.pk}"

    @property
    def created_at(self) -> datetime:
        return self.expires_at - self.LIFETIME


class KeptAnswer(models.Model):
    """The response to a form that works only once, kept briefly in case a double click posts it again."""

    digest = models.CharField(max_length=64, unique=True)
    encrypted_response = models.TextField(blank=True)
    """Empty while the first post is still running. Its key is made from that post, and is never stored."""
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"Kept answer {self.pk}"
