"""Makes a retry count once, and a turn call the tool once, across processes and two databases.

As with a change, the receipt is committed before the bot's transaction, and names that transaction until it
is known to have committed. Unique columns decide between rivals.
"""

from dataclasses import dataclass
from datetime import timedelta

from django.conf import settings
from django.db.models import Q
from django.utils import timezone

from conditioning_admin.models.api import GestureReceipt
from conditioning_admin.models.bot import ConditioningRow
from conditioning_admin.services.changes import settling
from conditioning_admin.services.changes.entries import digest

LIFETIME = timedelta(hours=24)


class StillWriting(Exception):
    """A rival request has the claim, and its transaction has not ended."""


@dataclass(frozen=True)
class Claim:
    retry_digest: str | None
    turn_digest: str | None
    request_digest: str

    @classmethod
    def of(cls, server_ref: str, idempotency_key: str | None, turn_id: str | None, request: str) -> "Claim":
        return cls(
            digest(server_ref, idempotency_key) if idempotency_key else None,
            digest(server_ref, turn_id) if turn_id else None,
            # With the key, which is not stored, so that guessing at the words cannot confirm them.
            digest(idempotency_key, request) if idempotency_key else "",
        )

    @property
    def columns(self) -> dict[str, str]:
        claimed = {"retry_digest": self.retry_digest, "turn_digest": self.turn_digest}
        return {column: value for column, value in claimed.items() if value}

    def holders(self) -> list[GestureReceipt]:
        """Gestures that went through with this key or on this turn."""
        if not self.columns:
            return []
        GestureReceipt.objects.filter(created_at__lt=timezone.now() - LIFETIME).delete()
        return list(filter(_settle, GestureReceipt.objects.filter(Q(**self.columns, _connector=Q.OR))))

    def take(self, receipt: GestureReceipt) -> None:
        """Call this last in the bot's transaction, and `confirm` after it."""
        if self.columns:
            receipt.retry_digest, receipt.turn_digest = self.retry_digest, self.turn_digest
            receipt.request_digest = self.request_digest
            if settings.ATTACHED and receipt.row_id is not None:
                receipt.transaction_id, receipt.database_epoch = settling.current_transaction()
            receipt.save()


def confirm(receipt: GestureReceipt) -> None:
    if receipt.transaction_id:
        GestureReceipt.objects.filter(pk=receipt.pk).update(transaction_id="", database_epoch="")


def _settle(receipt: GestureReceipt) -> bool:
    if receipt.transaction_id and not _committed(receipt):
        GestureReceipt.objects.filter(pk=receipt.pk).delete()
        return False
    confirm(receipt)
    return True


def _committed(receipt: GestureReceipt) -> bool:
    def row_shows_it() -> bool:
        return ConditioningRow.objects.filter(pk=receipt.row_id or 0, count__gte=receipt.times).exists()

    committed = settling.has_committed(receipt.transaction_id, receipt.database_epoch, row_shows_it)
    if committed is None:
        raise StillWriting
    return committed
