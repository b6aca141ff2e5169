"""Judges a gesture, and saves it the way the bot does unless a rule holds it."""

import random
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta

from django import db
from django.conf import settings
from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext as _

from conditioning_admin.bot import refs, sql
from conditioning_admin.bot.models import ConditioningRow, Server
from conditioning_admin.bot.rows import Actor
from conditioning_admin.errors import Busy, Refused
from conditioning_admin.history.recording import start_history
from conditioning_admin.installation.secrets import digest
from conditioning_admin.ledger import queries as ledger_queries
from conditioning_admin.ledger import settling, tables
from conditioning_admin.ledger.log import require_writable
from conditioning_admin.ledger.models import Notice
from conditioning_admin.ledger.moves import Edit, Move
from conditioning_admin.ledger.tables import is_contention, ours_then_the_bots, refusal_for
from conditioning_admin.ledger.writing import take_turn
from conditioning_admin.playground.models import GestureReceipt
from conditioning_admin.prompt.gestures import Gesture, Outcome, first_row, judge, upserted
from conditioning_admin.prompt.pinning import has_pin, pinned
from conditioning_admin.prompt.rows import Row
from conditioning_admin.prompt.turn import ToolFacts
from conditioning_admin.rules import holding
from conditioning_admin.rules.judging import holding_verdict, verdicts_on
from conditioning_admin.rules.queries import is_banned
from conditioning_admin.rules.watching import catches_of, report_catches
from conditioning_admin.servers import erasure

LIFETIME = timedelta(hours=24)
_PATIENCE_SECONDS = 3


@dataclass(frozen=True)
class Claim:
    """A request's right to its idempotency key and its turn. Only digests of them are stored."""

    retry_digest: str | None
    turn_digest: str | None
    request_digest: str

    @classmethod
    def of(cls, server_ref: str, idempotency_key: str | None, turn_id: str | None, request: str) -> "Claim":
        turn_digest = digest(server_ref, turn_id) if turn_id else None
        if not idempotency_key:
            return cls(None, turn_digest, "")
        # With the key, which is not stored, so that guessing at the words cannot confirm them.
        request_digest = digest(idempotency_key, request)
        return cls(digest(server_ref, idempotency_key), turn_digest, request_digest)

    @property
    def columns(self) -> dict[str, str]:
        """The unique columns that this claim fills. Empty for a request with no key and no turn."""
        digests = {"retry_digest": self.retry_digest, "turn_digest": self.turn_digest}
        return {column: value for column, value in digests.items() if value}

    def holders(self) -> list[GestureReceipt]:
        """Gestures that went through with this key or on this turn."""
        if not self.columns:
            return []
        holders = []
        for receipt in GestureReceipt.objects.filter(Q(**self.columns, _connector=Q.OR)):
            if receipt.created_at < timezone.now() - LIFETIME or not _went_through(receipt):
                GestureReceipt.objects.filter(pk=receipt.pk).delete()
            else:
                confirm(receipt)
                holders.append(receipt)
        return holders

    def take(self, receipt: GestureReceipt) -> None:
        """Saves the receipt. Call this last in the bot's transaction, and `confirm` after it."""
        if not self.columns:
            return
        receipt.retry_digest = self.retry_digest
        receipt.turn_digest = self.turn_digest
        receipt.request_digest = self.request_digest
        if settings.ATTACHED and receipt.row_id is not None:
            receipt.transaction_id, receipt.database_epoch = settling.current_transaction()
        receipt.save()


def confirm(receipt: GestureReceipt) -> None:
    """Notes that the bot's transaction has committed."""
    if receipt.transaction_id:
        GestureReceipt.objects.filter(pk=receipt.pk).update(transaction_id="", database_epoch="")


def _went_through(receipt: GestureReceipt) -> bool:
    """Whether the bot's transaction committed. Raises `Busy` if it has yet to end."""
    if not receipt.transaction_id:
        return True

    def row_shows_it() -> bool:
        return ConditioningRow.objects.filter(pk=receipt.row_id or 0, count__gte=receipt.times).exists()

    committed = settling.has_committed(receipt.transaction_id, receipt.database_epoch, row_shows_it)
    if committed is None:
        raise tables.another_change_is_under_way()
    return committed


class KeyReused(Refused):
    """The idempotency key belongs to another request."""


@dataclass(frozen=True)
class Attempt:
    server: Server
    gesture: Gesture
    facts: ToolFacts
    """About the actor's turn."""
    blocked: bool
    lineage: int | None
    """The target's, if it is a persona."""
    find_user: Callable[[], int | None]
    """The acting member's user id. Called in the row's transaction, so that it may create them."""


def record_gesture(attempt: Attempt, claim: Claim) -> tuple[GestureReceipt, bool]:
    """Returns the gesture's receipt, and whether this was a retry, which wrote nothing.

    Call it outside any transaction.
    """
    require_writable()
    start_history(attempt.server)
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while True:
        try:
            return _record(attempt, claim)
        except Busy as busy:
            refusal = busy
        except db.Error as error:
            if not (isinstance(error, db.IntegrityError) or is_contention(error)):
                raise
            refusal = refusal_for(error)
        if time.monotonic() > deadline:
            raise refusal
        time.sleep(random.uniform(0.01, 0.05))


def _record(attempt: Attempt, claim: Claim) -> tuple[GestureReceipt, bool]:
    holders = claim.holders()
    for earlier in holders:
        if claim.retry_digest and earlier.retry_digest == claim.retry_digest:
            if earlier.request_digest != claim.request_digest:
                raise KeyReused(_("This key was used for a different gesture. Give each one its own."))
            return earlier, True

    gesture = attempt.gesture
    banned = is_banned(attempt.server, gesture.actor.member_id)
    outcome = judge(gesture, attempt.facts, blocked=attempt.blocked, tool_used=bool(holders), banned=banned)
    receipt = GestureReceipt(outcome=outcome)
    with ours_then_the_bots():
        if outcome.is_saved:
            _save_or_hold(attempt, receipt)
        claim.take(receipt)
    confirm(receipt)
    return receipt, False


def _save_or_hold(attempt: Attempt, receipt: GestureReceipt) -> None:
    """Writes the gesture to the bot's table, or holds it, and notes on the receipt which it did.

    Rules that only alert are left to the worker, as for any arrival.
    """
    assert attempt.lineage is not None
    server = attempt.server
    row = first_row(attempt.gesture, attempt.lineage, attempt.find_user(), sql.new_row_time())
    tables.hold_parents(server, [row])
    actor_ref = refs.ref_of_actor(Actor.of(row))
    if not (actor_ref and refs.present([refs.ref_of(server)])):
        raise Refused(_("The server, member or persona has just been deleted."))

    verdict = holding_verdict(server, row)
    if verdict is None:
        move = _upsert(server, row)
        receipt.row_id, receipt.times = move.row.id, move.row.times
        rows = ledger_queries.encoded(move, sql.bot_zone())
        Notice.objects.create(
            server_disc_id=server.server_disc_id, lineage=row.lineage, actor_ref=actor_ref, rows=rows
        )
        return
    take_turn(server.server_disc_id, refs.ref_of(server))
    erasure.follow([refs.ref_of(server)])
    [catch] = catches_of([verdict])
    holding.hold_new_row(server, catch)
    report_catches(server, [verdict])
    receipt.outcome = Outcome.HELD
    receipt.rule_id = verdict.rule.id
    receipt.rule_kind = verdict.rule.kind.value


def _upsert(server: Server, row: Row) -> Move:
    existing = tables.lock_rows(server, [row]).get(row.key)
    saved = upserted(existing, row)
    if has_pin(existing):
        # No probe finds a row that is dated ahead.
        verdicts = verdicts_on(server, [saved], sql.bot_now())
        report_catches(server, [verdict for verdict in verdicts if not verdict.holds])
        saved = pinned(saved)
    new_ids = tables.write_rows(server, [Edit(existing, saved)])
    return Move.of(existing, saved._replace(id=new_ids.get(row.key, saved.id)))
