"""What managers have said about wordings, and the servers whose lessons are to be chosen again."""

from django.db import models


class Wording(models.Model):
    """One reason, in all of a server's personas and sections. Only keyed digests are stored."""

    server_disc_id = models.CharField(max_length=100)
    digest = models.CharField(max_length=32)
    lesson = models.CharField(max_length=32)
    """The digest of the wording that it is combined with, or its own."""
    is_filler = models.BooleanField(null=True)
    """None leaves that to the word lists."""
    picked_group = models.CharField(max_length=32, default="")
    """The group that a manager wants its lesson sent as."""
    split_at = models.DateTimeField(null=True)
    """A rewording from before this no longer joins it to another."""

    class Meta:
        constraints = [models.UniqueConstraint(fields=["server_disc_id", "digest"], name="one_wording")]


class DueChoice(models.Model):
    server_disc_id = models.CharField(max_length=100, primary_key=True)
    at = models.DateTimeField()
