"""When each person was last here, so that pages can mark what is new to them."""

from django.conf import settings
from django.db import models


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

    def __str__(self) -> str:
        return f"Visit {self.pk}"
