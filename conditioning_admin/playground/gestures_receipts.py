"""Makes a retry count once, and a turn call the tool once, across processes and two databases.

As with a change, the receipt is committed before the bot's transaction, and names that transaction until it
is known to have committed. Unique columns decide between rivals.
"""

from dataclasses import dataclass
from datetime import timedelta

from django.conf import settings
from django.db.models import Q
from django.utils import timezone

from conditioning_admin.bot.models_bot import ConditioningRow
from conditioning_admin.installation.digests import digest
from conditioning_admin.ledger import changes_settling
from conditioning_admin.playground.models import GestureReceipt

LIFETIME = timedelta(hours=24)


class StillWriting(Exception):
    """A rival request has the claim, and its transaction has not ended."""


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
        columns = {}
        if self.retry_digest:
            columns["retry_digest"] = self.retry_digest
        if self.turn_digest:
            columns["turn_digest"] = self.turn_digest
        return columns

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
            receipt.transaction_id, receipt.database_epoch = changes_settling.current_transaction()
        receipt.save()


def confirm(receipt: GestureReceipt) -> None:
    """Notes that the bot's transaction has committed."""
    if receipt.transaction_id:
        GestureReceipt.objects.filter(pk=receipt.pk).update(transaction_id="", database_epoch="")


def _went_through(receipt: GestureReceipt) -> bool:
    """Whether the bot's transaction committed. Raises `StillWriting` if it has yet to end."""
    if not receipt.transaction_id:
        return True

    def row_shows_it() -> bool:
        return ConditioningRow.objects.filter(pk=receipt.row_id or 0, count__gte=receipt.times).exists()

    committed = changes_settling.has_committed(receipt.transaction_id, receipt.database_epoch, row_shows_it)
    if committed is None:
        raise StillWriting
    return committed
