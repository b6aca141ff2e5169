"""The record of every change, which the log and undo work from, and the held rows and pins beside it."""

from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _
from django.utils.translation import pgettext_lazy

from conditioning_admin.ledger import log_lines
from conditioning_admin.ledger.moves import Holding
from conditioning_admin.permissions.models import Level, Source
from conditioning_admin.prompt.rows import GroupKey, Row

RECONCILED = "reconciled"


class Kind(models.TextChoices):
    PRUNE = "prune", pgettext_lazy("kind of change", "Prune")
    REMOVE_ACTOR = "remove_actor", _("Member's feedback pruned")
    EDIT = "edit", _("Edited")
    MERGE = "merge", pgettext_lazy("kind of change", "Merge")
    PROMOTE = "promote", _("Brought to the front")
    IMPORT = "import", pgettext_lazy("kind of change", "Import")
    TEACH = "teach", _("Added")
    REWORD = "reword", _("Reworded")
    COPY = "copy", pgettext_lazy("to another persona", "Copied")
    PIN = "pin", _("Pinned")
    UNPIN = "unpin", _("Unpinned")
    HOLD = "hold", _("Held")
    APPROVE = "approve", _("Approved")
    DISCARD = "discard", _("Discarded")
    GO_BACK = "go_back", _("Went back")
    ERASE = "erase", _("Erased")
    RULE = "rule", _("Rule")
    LESSON = "lesson", _("Lessons")
    ALERTS = "alerts", _("Alerts")
    SWITCH = "switch", pgettext_lazy("kind of change", "Switch")
    CAPABILITY = "capability", _("Capability")
    RECONCILE = "reconcile", _("Restore")
    UNDO = "undo", pgettext_lazy("kind of change", "Undo")
    ACCESS = "access", _("Access")
    API_KEY = "api_key", _("API key")
    SERVER = "server", _("Server")

    @property
    def level_needed(self) -> Level:
        """To make a change of this kind to feedback."""
        if self in (Kind.PRUNE, Kind.REMOVE_ACTOR, Kind.HOLD, Kind.APPROVE, Kind.DISCARD):
            return Level.MODERATOR
        return Level.OPERATOR if self is Kind.IMPORT else Level.MANAGER


def kind_choices() -> list[tuple[str, Any]]:
    """A function, so that a new kind or label needs no migration."""
    return list(Kind.choices)


class Change(models.Model):
    """One line of the activity log. Members' words and names are only in its moves, which can be erased."""

    server_disc_id = models.CharField(max_length=100)
    server_ref = models.CharField(max_length=80, blank=True)
    kind = models.CharField(max_length=20, choices=kind_choices)
    source = models.CharField(max_length=10, choices=Source)
    account = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+")
    author_name = models.TextField()
    summary = models.TextField()
    """In English, as the API and the commands give it."""
    line = models.JSONField(null=True)
    """The summary as a kind and its values. Release 1.0.0 stored none."""
    before = models.TextField(blank=True)
    after = models.TextField(blank=True)
    undoes = models.ForeignKey("self", models.CASCADE, null=True, related_name="undos")
    progress_token = models.CharField(max_length=64, blank=True)
    planned = models.IntegerField(default=0)
    skipped = models.IntegerField(default=0)
    created_at = models.DateTimeField(default=timezone.now)
    finished_at = models.DateTimeField(null=True)
    stopped_at = models.DateTimeField(null=True)
    is_erased = models.BooleanField(default=False, db_default=False)
    """The server's feedback has been erased in Discord since, and so has what this change saved."""

    class Meta:
        indexes = [models.Index(fields=["server_disc_id", "-id"], name="change_by_server")]

    def __str__(self) -> str:
        return f"#{self.pk} {self.summary}"

    @property
    def saved_line(self) -> dict[str, Any]:
        return self.line or log_lines.stored(self.summary)

    @property
    def text(self) -> str:
        """The summary in the reader's language."""
        return log_lines.worded(self.saved_line)

    @property
    def before_text(self) -> str:
        return self._worded(self.before)

    @property
    def after_text(self) -> str:
        return self._worded(self.after)

    def _worded(self, value: str) -> str:
        if self.kind == Kind.SERVER:
            return value  # A name, which is never translated.
        return log_lines.worded_state(value)

    @property
    def is_undoable_kind(self) -> bool:
        """A rule's hold is approved instead."""
        is_final = self.kind in (Kind.UNDO, Kind.RECONCILE, Kind.ERASE)
        return not is_final and self.source != Source.RULE and self.planned > 0

    @property
    def level_to_undo(self) -> Level:
        return min(Kind(self.kind).level_needed, Level.MANAGER)

    @property
    def has_expired(self) -> bool:
        return self.is_erased or timezone.now() - self.created_at > timedelta(days=settings.UNDO_DAYS)


class ChangedPersona(models.Model):
    """A persona that a change touched. It goes by name, so the log's filter outlives the persona."""

    change = models.ForeignKey(Change, models.CASCADE, related_name="personas")
    name = models.TextField()


class Batch(models.Model):
    """One transaction on the bot's tables. Pending until it is known to have committed."""

    change = models.ForeignKey(Change, models.CASCADE, related_name="batches")
    size = models.IntegerField()
    left_alone = models.IntegerField(default=0, db_default=0)
    """Of an undo's rows, those that it gave up for good, since the bot has been restored."""
    pending = models.BooleanField()
    transaction_id = models.CharField(max_length=20, blank=True)
    database_epoch = models.TextField(blank=True)
    table_id = models.CharField(max_length=20, blank=True, default="", db_index=True)
    """PostgreSQL's id for the bot's table of rows, which a restore changes. After one, `RECONCILED`."""
    line = models.JSONField(null=True)
    """What the change's summary becomes once this batch is known to be written."""
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        indexes = [models.Index(fields=["id"], condition=models.Q(pending=True), name="pending_batches")]


class SavedMove(models.Model):
    """A line of the ledger: a `moves.Move` that was made. It is never changed, only erased."""

    batch = models.ForeignKey(Batch, models.CASCADE, related_name="moves")
    actor_ref = models.CharField(max_length=80)
    """A reference to the row's actor."""
    lineage = models.BigIntegerField()
    key = models.CharField(max_length=32, db_index=True)
    """From `queries.key_of`."""
    old_key = models.CharField(max_length=32, null=True)  # noqa: DJ001
    """The key that the count left, if that is another."""
    row_id = models.BigIntegerField(null=True)
    """The id of the row that the count left."""
    source = models.BigIntegerField()
    target = models.BigIntegerField()
    times = models.IntegerField()
    rows = models.TextField()
    """JSON: the rows at both ends, before and after."""
    undoes = models.BigIntegerField(null=True)
    is_counted = models.BooleanField()
    """The log counts and shows one move for each row."""

    class Meta:
        indexes = [
            models.Index(fields=["undoes"], condition=models.Q(undoes__isnull=False), name="moves_back"),
            models.Index(fields=["old_key"], condition=models.Q(old_key__isnull=False), name="rewordings"),
        ]


class SavedFlag(models.Model):
    """A switch or a capability that a change turned on or off."""

    batch = models.ForeignKey(Batch, models.CASCADE, related_name="flags")
    owner_ref = models.CharField(max_length=80)
    """A reference to the persona or server that has it."""
    table = models.TextField()
    column = models.TextField()
    default = models.BooleanField()
    label = models.TextField()
    value = models.BooleanField()
    undoes = models.BigIntegerField(null=True, unique=True)


class Absence(models.Model):
    """Since when a server, user or persona that our tables refer to has been missing from the bot."""

    ref = models.CharField(max_length=80, primary_key=True)
    since = models.DateTimeField(default=timezone.now)


class HeldRow(models.Model):
    """One actor's held repeats of one gesture and reason. It stays until a manager decides, or erasure."""

    server_disc_id = models.CharField(max_length=100)
    server_ref = models.CharField(max_length=80)
    actor_ref = models.CharField(max_length=80, db_index=True)
    """A reference to the actor."""
    key = models.CharField(max_length=32)
    """From `queries.key_of`."""
    lineage = models.BigIntegerField()
    kind = models.TextField()
    action = models.TextField()
    normalized = models.TextField()
    reason = models.TextField()
    food = models.TextField(null=True)  # noqa: DJ001
    times = models.IntegerField()
    row_id = models.IntegerField(null=True)
    """The id that it had in the bot's table."""
    created_at = models.DateTimeField(null=True)
    updated_at = models.DateTimeField(null=True)
    rule_id = models.BigIntegerField(null=True)
    """No foreign key: what a rule has held outlives the rule."""
    rule_kind = models.CharField(max_length=20, blank=True)
    keyword = models.TextField(blank=True, default="", db_default="")
    """The one that caught it, if a keyword rule did."""
    held_at = models.DateTimeField(default=timezone.now)

    class Meta:
        verbose_name = verbose_name_plural = _("held feedback")
        constraints = [models.UniqueConstraint(fields=["server_ref", "key"], name="one_held_row_per_key")]
        indexes = [
            models.Index(fields=["server_disc_id", "-held_at", "-id"], name="held_by_server"),
            models.Index(fields=["server_ref", "actor_ref"], name="held_by_actor"),
        ]

    def __str__(self) -> str:
        return f"Held row {self.pk}"

    @property
    def holding(self) -> Holding:
        return Holding(self.rule_id, self.rule_kind, self.held_at, self.keyword)

    @property
    def row(self) -> Row:
        """The feedback as a `Row`, without its actor's Discord id and name."""
        noun, actor_id, _created_at = self.actor_ref.split(":", 2)
        return Row(
            id=self.row_id,
            lineage=self.lineage,
            kind=self.kind,
            action=self.action,
            normalized=self.normalized,
            reason=self.reason,
            food=self.food,
            times=self.times,
            created_at=self.created_at,
            updated_at=self.updated_at,
            user_id=int(actor_id) if noun == "user" else None,
            persona_id=int(actor_id) if noun == "persona" else None,
        )


class Approval(models.Model):
    """A manager approved a reason and food for a lineage, so they are not held again."""

    server_ref = models.CharField(max_length=80)
    mark = models.CharField(max_length=32)
    """A digest of the lineage, the reason and the food."""
    key = models.CharField(max_length=32)
    """The key of the row that was approved, so that an undo takes back only its own approval."""
    actor_ref = models.CharField(max_length=80, default="")
    """A reference to that row's actor. Holding them ends the approval."""
    reason_digest = models.CharField(max_length=32, default="")
    """As a `pruned` rule stores the reason. Keeping it out ends the approval."""

    class Meta:
        constraints = [models.UniqueConstraint(fields=["server_ref", "mark", "key"], name="one_approval")]


class Pin(models.Model):
    """A row that should be dated ahead. The bot's repeat resets its time, and this says to date it again."""

    server_disc_id = models.CharField(max_length=100, db_index=True)
    server_ref = models.CharField(max_length=80)
    actor_ref = models.CharField(max_length=80)
    """A reference to the row's actor."""
    key = models.CharField(max_length=32)
    """From `queries.key_of`."""
    lineage = models.BigIntegerField()
    kind = models.TextField()
    action = models.TextField()
    normalized = models.TextField()
    given_at = models.CharField(max_length=26, blank=True, default="")
    """The row's real time, as the bot's table holds it. It tells a repeat from an unpin or a deletion."""
    reason = models.TextField(default="", db_default="")
    food = models.TextField(null=True)  # noqa: DJ001
    times = models.IntegerField(default=0, db_default=0)
    """With the reason and food, what stays if a repeat is held. 0 for a pin that is yet to be read."""
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["server_ref", "key"], name="one_pin_per_row")]

    def __str__(self) -> str:
        return f"Pin {self.pk}"

    @property
    def group_key(self) -> GroupKey:
        return GroupKey(self.lineage, self.kind, self.action, self.normalized)


class Notice(models.Model):
    """Something may have changed. It waits here for the worker, so that no request or rule waits for that."""

    server_disc_id = models.CharField(max_length=100, db_index=True)
    lineage = models.BigIntegerField(null=True)
    """None if only the server's figures are concerned."""
    at = models.DateTimeField(default=timezone.now)
    batch = models.ForeignKey(Batch, models.CASCADE, null=True, related_name="+")
    """If a change wrote it."""
    actor_ref = models.CharField(max_length=80, blank=True, default="")
    rows = models.TextField(blank=True, default="")
    """If we saved a gesture: its actor, and its row before and after, as a `SavedMove` has them."""


class CapabilitiesRow(models.Model):
    """A server's row of capabilities, as we last saw it. Only an erasure of the server replaces it."""

    server_ref = models.CharField(max_length=80, primary_key=True)
    created_at = models.DateTimeField()
    seen_at = models.DateTimeField()
    """By the bot's clock, as is `created_at`."""
    gone_since = models.DateTimeField(null=True)
