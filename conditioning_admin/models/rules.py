"""A server's standing rules. Members and personas are named by reference, as in `queries.refs`."""

from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from conditioning_admin.guard.rules import RuleAction, RuleKind

KIND_NAMES = {
    RuleKind.MEMBER.value: _("Held member"),
    RuleKind.BANNED.value: _("Banned members"),
    RuleKind.WORDS.value: _("Keywords"),
    RuleKind.PRUNED.value: _("Kept-out reasons"),
    RuleKind.SUSPICIOUS.value: _("Suspicious text"),
    RuleKind.SLOT_LIMIT.value: _("Slot limit"),
    RuleKind.APPROVAL.value: _("Approval first"),
}


def _lines_of(text: str) -> list[str]:
    if not text:
        return []
    return text.split("\n")


class Rule(models.Model):
    server_disc_id = models.CharField(max_length=100, db_index=True)
    kind = models.CharField(max_length=20, choices=KIND_NAMES)
    action = models.CharField(max_length=10, default=RuleAction.HOLD.value)
    is_on = models.BooleanField(default=True)
    personas = models.JSONField(default=list)
    """References to the personas that the rule is limited to. Empty for all."""
    subject = models.CharField(max_length=80, blank=True)
    """A reference to the member or persona whom a `member` rule holds."""
    until = models.DateTimeField(null=True)
    words = models.TextField(blank=True)
    """One keyword on each line, as is `allow`."""
    allow = models.TextField(blank=True)
    limit = models.IntegerField(null=True)
    created_at = models.DateTimeField(default=timezone.now)
    since = models.DateTimeField(default=timezone.now)
    """When it was made or last turned on, by the clock that dates the bot's rows."""
    last_row_id = models.BigIntegerField(null=True)
    """The highest id in the bot's table at that moment."""
    caught = models.BigIntegerField(default=0)
    last_caught_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return f"#{self.pk} {self.kind}"

    @property
    def has_ended(self) -> bool:
        return self.until is not None and self.until <= timezone.now()

    @property
    def holds(self) -> bool:
        return self.action == RuleAction.HOLD

    @property
    def word_list(self) -> list[str]:
        return _lines_of(self.words)

    @property
    def allow_list(self) -> list[str]:
        return _lines_of(self.allow)


class RuleDigest(models.Model):
    """A reason that a `pruned` rule keeps out, or a reason and food that is older than an `approval` rule."""

    rule = models.ForeignKey(Rule, models.CASCADE, related_name="digests", db_index=False)
    digest = models.CharField(max_length=32)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["rule", "digest"], name="one_digest_per_rule")]

    def __str__(self) -> str:
        return self.digest


class AlertedRow(models.Model):
    """One of the latest rows that a rule has caught and left in the bot's table, where its words stay."""

    rule = models.ForeignKey(Rule, models.CASCADE, related_name="alerted_rows")
    row_id = models.BigIntegerField()
    digest = models.CharField(max_length=32)
    """Tells the row from one that has its id after a reset of the bot."""

    def __str__(self) -> str:
        return self.digest


class TrustedMember(models.Model):
    """Someone whose feedback passes every rule of one server."""

    server_disc_id = models.CharField(max_length=100)
    subject = models.CharField(max_length=80)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["server_disc_id", "subject"], name="trusted_once")]

    def __str__(self) -> str:
        return self.subject
