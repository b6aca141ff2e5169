"""What all of an installation's processes share."""

from django.db import models
from django.utils import timezone


class WorkerLease(models.Model):
    """The one row about the background work. On PostgreSQL it says who does it. Times are the database's."""

    id = models.IntegerField(primary_key=True)
    holder = models.CharField(max_length=32, blank=True)
    expires_at = models.DateTimeField()
    working_at = models.DateTimeField(null=True)
    """When a worker last reported that none of its jobs was stuck."""


class Checkpoint(models.Model):
    """When something last happened on this installation, shared by all of its processes."""

    name = models.CharField(max_length=50, primary_key=True)
    at = models.DateTimeField(default=timezone.now)
