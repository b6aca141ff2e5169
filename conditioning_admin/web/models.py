"""What the middleware stores."""

from django.db import models
from django.utils import timezone


class KeptAnswer(models.Model):
    """The response to a form that works only once, kept briefly in case a double click posts it again."""

    digest = models.CharField(max_length=64, unique=True)
    encrypted_response = models.TextField(blank=True)
    """Empty while the first post is still running. Its key is made from that post, and is never stored."""
    created_at = models.DateTimeField(default=timezone.now)
