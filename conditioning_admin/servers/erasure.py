"""Erases what has expired, and what we keep about a member, persona or server that the bot has deleted."""

import logging
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.contrib.sessions.models import Session
from django.db.models import Model, Q, QuerySet
from django.utils import timezone

from conditioning_admin.alerts.models import Alert
from conditioning_admin.bot import refs
from conditioning_admin.bot.models_bot import Server
from conditioning_admin.bot.rows import chunks
from conditioning_admin.discord import queries_discord_cache
from conditioning_admin.discord.models import DiscordAnswer, DiscordSignIn
from conditioning_admin.history import history_recording
from conditioning_admin.history.models import History, PastRow
from conditioning_admin.installation import services_attachment
from conditioning_admin.ledger import changes_settling
from conditioning_admin.ledger.models import Absence, SavedFlag, SavedMove
from conditioning_admin.ledger.models_held import Approval, HeldRow
from conditioning_admin.ledger.models_pins import Pin
from conditioning_admin.ledger.queries import ONLY_KEYS
from conditioning_admin.playground import gestures_receipts
from conditioning_admin.playground.models import GestureReceipt
from conditioning_admin.review.models import FindingGiver
from conditioning_admin.rules.models import TrustedMember
from conditioning_admin.rules.models_watching import CapabilitiesRow, Notice
from conditioning_admin.transfer.models import Upload

logger = logging.getLogger(__name__)

# Everyone is absent for a while when the bot is restored from a backup.
GRACE = timedelta(days=1)
UNSENT_ALERTS_KEPT_FOR = timedelta(days=7)


@dataclass(frozen=True)
class Erasable:
    """A table whose rows are erased with the member, persona or server that they refer to."""

    model: type[Model]
    ref_columns: tuple[str, ...] = ("subject", "server_ref")
    """Each holds a reference from `queries.refs`, or is empty."""
    only: Q = Q()  # noqa: RUF009

    def rows(self) -> QuerySet[Any]:
        return self.model._default_manager.filter(self.only)


# The moves of a pending batch are the only evidence of whether it was written, and may be the only copy.
_SAVED = [
    Erasable(model, ("subject", "batch__change__server_ref"), only=Q(batch__pending=False))
    for model in (SavedMove, SavedFlag)
]

ERASABLE = [
    *_SAVED,
    Erasable(Notice, ("subject",)),
    Erasable(HeldRow),
    Erasable(Approval),
    # The worker moves or ends a pin as soon as its row is gone, unless the whole server is.
    Erasable(Pin, ("server_ref",)),
    Erasable(Alert),
    Erasable(FindingGiver, ("subject",)),
    Erasable(PastRow, ("subject",)),
    Erasable(History, ("server_ref",)),
    # A hold stays, to say that it cannot work, and so does trust that can find its member again.
    Erasable(TrustedMember, ("subject",), only=Q(member_digest="")),
    Erasable(CapabilitiesRow, ("server_ref",)),
]


def sweep() -> None:
    """Erases what has expired, and what refers to anyone whom the bot has lacked for a day.

    What needs only our own database comes first, so that it is done even while the bot's is down.
    """
    services_attachment.note_if_attached()
    _erase_expired()
    changes_settling.settle()
    if not services_attachment.is_without_its_bot():
        _note_absences()
        _erase_long_absent()


def erase_now(ref: str) -> None:
    """Erases everything that refers to this member, persona or server, without the day of grace."""
    # History cannot be worked out from notices that are gone.
    waiting = Notice.objects.filter(Q(subject=ref) | Q(batch__moves__subject=ref))
    server_ids = set(waiting.values_list("server_disc_id", flat=True))
    for server in Server.objects.filter(server_disc_id__in=server_ids):
        history_recording.catch_up(server)
    for table in ERASABLE:
        for column in table.ref_columns:
            _erase(table.rows().filter(**{column: ref}))


def _erase_expired() -> None:
    now = timezone.now()
    undo_ended = now - timedelta(days=settings.UNDO_DAYS)
    expired = Q(batch__change__created_at__lt=undo_ended, batch__pending=False)
    # An import must still know which keys were reworded, and that takes no words.
    SavedMove.objects.filter(expired, old_key__isnull=False).exclude(rows="").update(**ONLY_KEYS)
    _erase(SavedMove.objects.filter(expired, old_key=None))
    _erase(SavedFlag.objects.filter(expired))
    _erase(Session.objects.filter(expire_date__lt=now))
    _erase(DiscordSignIn.objects.filter(expires_at__lte=now))
    _erase(DiscordAnswer.objects.filter(asked_at__lt=now - queries_discord_cache.KEPT_FOR))
    _erase(GestureReceipt.objects.filter(created_at__lt=now - gestures_receipts.LIFETIME))
    _erase(Alert.objects.filter(created_at__lt=now - UNSENT_ALERTS_KEPT_FOR))
    Upload.erase_expired()


def _note_absences() -> None:
    """Records since when the bot has lacked someone whom we refer to, and forgets those who are back."""
    referred_to: set[str] = set()
    for table in ERASABLE:
        for column in table.ref_columns:
            found = table.rows().order_by().values_list(column, flat=True).distinct()
            referred_to.update(filter(None, found))
    absent = referred_to - refs.present(referred_to)
    noted = set(Absence.objects.values_list("ref", flat=True))

    for returned in chunks(noted - absent):
        Absence.objects.filter(ref__in=returned).delete()
    new_absences = [Absence(ref=ref) for ref in absent - noted]
    Absence.objects.bulk_create(new_absences, ignore_conflicts=True)


def _erase_long_absent() -> None:
    long_absent = Absence.objects.filter(since__lte=timezone.now() - GRACE)
    if not long_absent.exists():
        return
    for table in ERASABLE:
        for column in table.ref_columns:
            _erase(table.rows().filter(**{f"{column}__in": long_absent.values("ref")}))
    long_absent.delete()


def _erase(rows: QuerySet[Any]) -> None:
    # In pieces, so that SQLite's one writer is never held for long.
    for ids in chunks(list(rows.values_list("pk", flat=True))):
        rows.model._default_manager.filter(pk__in=ids).delete()
