from django.db import models


class Dismissal(models.Model):
    """One of a dismissed finding's `marks`. A digest, so that no member's words outlive their rows here."""

    server_disc_id = models.CharField(max_length=100)
    mark = models.CharField(max_length=64)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["server_disc_id", "mark"], name="one_dismissal")]

    def __str__(self) -> str:
        return self.mark
