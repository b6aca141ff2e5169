"""Standing rules and what the worker has seen. Members and personas are named as in `bot.refs`."""

from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from conditioning_admin.ledger.models import Change
from conditioning_admin.ledger.moves import Holding
from conditioning_admin.permissions.models import ALL_SERVERS
from conditioning_admin.rules.kinds import RuleAction, RuleKind

KIND_NAMES = {
    RuleKind.MEMBER.value: _("Held member"),
    RuleKind.BANNED.value: _("Banned members"),
    RuleKind.WORDS.value: _("Keywords"),
    RuleKind.PRUNED.value: _("Kept-out reasons"),
    RuleKind.SUSPICIOUS.value: _("Suspicious text"),
    RuleKind.SLOT_LIMIT.value: _("Slot limit"),
    RuleKind.NEWCOMER.value: _("Newcomers"),
    RuleKind.APPROVAL.value: _("Approval first"),
    RuleKind.BEST.value: _("Best lessons"),
}


def kind_choices() -> list[tuple[str, object]]:
    """A function, so that a new kind needs no migration."""
    return list(KIND_NAMES.items())


def rule_name(holding: Holding) -> str:
    """What to call the rule that held some feedback, even once that rule is gone."""
    name = str(KIND_NAMES.get(holding.rule_kind, _("A rule")))
    return f"{name}: {holding.keyword}" if holding.keyword else name


class Obstacle(models.TextChoices):
    """Why a rule does not do what it says."""

    SUSPENDED = "suspended", _("It is suspended, since the bot lacked this server for over a day.")
    READ_ONLY = "read_only", _("This dashboard is read-only, so rules hold nothing.")
    CANNOT_WRITE = (
        "cannot_write",
        _(
            "The bot's database does not let the dashboard change feedback, so rules hold nothing. "
            "Tell the operator."
        ),
    )
    NOT_WATCHING = (
        "not_watching",
        _(
            "The dashboard's worker is not watching the bot, so new feedback is judged only once it is back. "
            "Tell the operator."
        ),
    )
    FAILING = (
        "failing",
        _("The worker could not apply the rules to some feedback, and keeps trying. Tell the operator."),
    )
    PERSONA_GONE = (
        "persona_gone",
        _("It covers no persona, since the bot no longer has the one that it was made for."),
    )
    MEMBER_GONE = (
        "member_gone",
        _("It applies to nobody, since the bot no longer has the member or persona that it names."),
    )
    BAD_KEYWORD = (
        "bad_keyword",
        _("One of its keywords cannot match what was meant. Edit the rule to see which."),
    )


class Rule(models.Model):
    server_disc_id = models.CharField(max_length=100, db_index=True)
    """`ALL_SERVERS` for one of the operator's."""
    may_opt_out = models.BooleanField(default=False, db_default=False)
    change = models.ForeignKey(Change, models.SET_NULL, null=True, related_name="+")
    """The prune that a hold came with. Undoing that lifts it."""
    kind = models.CharField(max_length=20, choices=kind_choices)
    action = models.CharField(max_length=10, default=RuleAction.HOLD.value)
    is_on = models.BooleanField(default=True)
    is_suspended = models.BooleanField(default=False, db_default=False)
    """It is off because its server was missing, and no manager has decided about it since."""
    is_failing = models.BooleanField(default=False, db_default=False)
    """The worker met an error as it judged or held this server's feedback."""
    personas = models.JSONField(default=list)
    """References to the personas that the rule is limited to. Empty for all."""
    lineages = models.JSONField(default=dict)
    """By those references, the lineage that each persona last read. The rule stays with that feedback."""
    server_ref = models.CharField(max_length=80, default="", db_default="")
    """Whose lineages those are. A reset of the bot gives their numbers to other personas."""
    actor_ref = models.CharField(max_length=80, blank=True)
    """A reference to the member or persona whom a `member` rule holds."""
    member_digest = models.CharField(max_length=40, default="", db_default="")
    """From `secrets.member_digest`. It finds the member again if the bot deletes them and they come back."""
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
    def is_for_all_servers(self) -> bool:
        return self.server_disc_id == ALL_SERVERS

    @property
    def has_ended(self) -> bool:
        return self.until is not None and self.until <= timezone.now()

    @property
    def chooses(self) -> bool:
        return self.kind == RuleKind.BEST

    @property
    def holds(self) -> bool:
        return self.action == RuleAction.HOLD

    @property
    def word_list(self) -> list[str]:
        return self.words.split("\n") if self.words else []

    @property
    def allow_list(self) -> list[str]:
        return self.allow.split("\n") if self.allow else []


class OptOut(models.Model):
    """A server's managers have turned one of the operator's rules off there."""

    rule = models.ForeignKey(Rule, models.CASCADE, related_name="opt_outs", db_index=False)
    server_disc_id = models.CharField(max_length=100)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["rule", "server_disc_id"], name="opted_out_once")]


class RuleDigest(models.Model):
    """A reason that a `pruned` rule keeps out, or a reason and food that is older than an `approval` rule."""

    rule = models.ForeignKey(Rule, models.CASCADE, related_name="digests", db_index=False)
    digest = models.CharField(max_length=32)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["rule", "digest"], name="one_digest_per_rule")]


class AlertedRow(models.Model):
    """One of the latest rows that a rule has caught and left in the bot's table, where its words stay."""

    rule = models.ForeignKey(Rule, models.CASCADE, related_name="alerted_rows")
    row_id = models.BigIntegerField()
    digest = models.CharField(max_length=32)
    """Tells the row from one that has its id after a reset of the bot."""


class TrustedMember(models.Model):
    """Someone whose feedback passes every rule of one server."""

    server_disc_id = models.CharField(max_length=100)
    actor_ref = models.CharField(max_length=80)
    member_digest = models.CharField(max_length=40, default="", db_default="")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["server_disc_id", "actor_ref"], name="trusted_once")]


class SeenRow(models.Model):
    """One version of a row. Probes overlap, and this keeps the same arrival from being judged twice."""

    digest = models.CharField(max_length=32, primary_key=True)
    at = models.DateTimeField(db_index=True)


class ServerOutline(models.Model):
    """A digest of each lineage's size, personas and switches, as of the last full comparison."""

    server_disc_id = models.CharField(max_length=100, primary_key=True)
    lineages = models.JSONField(default=dict)
