"""A file between its dry run and its import. In the database, because either may reach any instance."""

import zlib
from datetime import timedelta
from typing import ClassVar

from django.conf import settings
from django.db import models
from django.utils import timezone

LIFETIME = timedelta(hours=1)


class Upload(models.Model):
    account = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    server_disc_id = models.CharField(max_length=100)
    compressed = models.BinaryField()
    created_at = models.DateTimeField(default=timezone.now)

    objects: ClassVar[models.Manager["Upload"]] = models.Manager()

    @property
    def content(self) -> bytes:
        return zlib.decompress(self.compressed)

    @classmethod
    def keep(cls, content: bytes, **owner: object) -> "Upload":
        return cls.objects.create(compressed=zlib.compress(content, 1), **owner)

    @classmethod
    def erase_expired(cls) -> None:
        cls.objects.filter(created_at__lt=timezone.now() - LIFETIME).delete()
