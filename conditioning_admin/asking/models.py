"""What is being asked, for an hour, and how much each server has asked today."""

from datetime import timedelta

from django.db import models
from django.utils import timezone

from conditioning_admin.asking.client import Answer, ModelError

KEPT_FOR = timedelta(hours=1)


class Purpose(models.TextChoices):
    COMPARISON = "comparison"
    SUGGESTIONS = "suggestions"
    TEST = "test"


class Question(models.Model):
    """It holds members' words, so `servers.erasure` deletes it. A draft has no prompts."""

    token = models.CharField(max_length=32, primary_key=True)
    server_disc_id = models.CharField(max_length=100, db_index=True)
    persona_ref = models.CharField(max_length=80)
    purpose = models.CharField(max_length=20)
    shown = models.JSONField(default=dict)
    """What its page needs beside the answers."""
    prompts = models.JSONField(default=list)
    """Lists of messages. They are sent in turn, until there are `wanted` answers."""
    schema = models.JSONField(null=True)
    wanted = models.IntegerField(default=0)
    sent = models.IntegerField(default=0)
    answers = models.JSONField(default=list)
    error = models.JSONField(default=list)
    """The arguments of the `ModelError` that ended it."""
    is_open = models.BooleanField(default=False, db_index=True)
    created_at = models.DateTimeField(default=timezone.now)

    @property
    def problem(self) -> ModelError | None:
        return ModelError(*self.error) if self.error else None

    def answers_to(self, prompt: int) -> list[Answer]:
        return [Answer(*answer) for answer in self.answers[prompt :: len(self.prompts)]]


class Spending(models.Model):
    server_disc_id = models.CharField(max_length=100)
    day = models.DateField()
    requests = models.IntegerField(default=0)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["server_disc_id", "day"], name="one_spending_a_day")]
