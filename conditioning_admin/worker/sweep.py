"""Erases what has expired, and what refers to anyone whom the bot has lacked for a day."""

from datetime import timedelta

from django.conf import settings
from django.contrib.sessions.models import Session
from django.db.models import Q
from django.utils import timezone

from conditioning_admin.alerts.models import Alert
from conditioning_admin.asking import services as asking
from conditioning_admin.bot.rows import erase_in_pieces
from conditioning_admin.discord import names
from conditioning_admin.discord.models import DiscordAnswer, DiscordSignIn
from conditioning_admin.installation import status
from conditioning_admin.ledger import settling
from conditioning_admin.ledger.models import SavedFlag, SavedMove
from conditioning_admin.ledger.queries import ONLY_KEYS
from conditioning_admin.playground import gestures
from conditioning_admin.playground.models import GestureReceipt
from conditioning_admin.servers.erasure import erase_long_absent, note_absences
from conditioning_admin.transfer.models import Upload

UNSENT_ALERTS_KEPT_FOR = timedelta(days=7)


def sweep() -> None:
    """What needs only our own database comes first, so that it is done even while the bot's is down."""
    status.note_if_attached()
    _erase_expired()
    settling.settle()
    if not status.is_without_its_bot():
        note_absences()
        erase_long_absent()


def _erase_expired() -> None:
    now = timezone.now()
    undo_ended = now - timedelta(days=settings.UNDO_DAYS)
    expired = Q(batch__change__created_at__lt=undo_ended, batch__pending=False)
    # An import must still know which keys were reworded, and that takes no words.
    SavedMove.objects.filter(expired, old_key__isnull=False).exclude(rows="").update(**ONLY_KEYS)
    erase_in_pieces(SavedMove.objects.filter(expired, old_key=None))
    erase_in_pieces(SavedFlag.objects.filter(expired))
    erase_in_pieces(Session.objects.filter(expire_date__lt=now))
    erase_in_pieces(DiscordSignIn.objects.filter(expires_at__lte=now))
    erase_in_pieces(DiscordAnswer.objects.filter(asked_at__lt=now - names.KEPT_FOR))
    erase_in_pieces(GestureReceipt.objects.filter(created_at__lt=now - gestures.LIFETIME))
    erase_in_pieces(Alert.objects.filter(created_at__lt=now - UNSENT_ALERTS_KEPT_FOR))
    Upload.erase_expired()
    asking.erase_expired()
