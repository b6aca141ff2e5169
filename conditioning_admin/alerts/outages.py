"""Tells the operator when the bot's database stops answering, and when it is back."""

import time

from django.conf import settings
from django.db import close_old_connections
from django.utils import translation
from django.utils.translation import gettext as _

from conditioning_admin.alerts.events import webhooks_hearing
from conditioning_admin.alerts.sending import post
from conditioning_admin.bot.models import ConditioningRow
from conditioning_admin.errors import BotDatabaseError
from conditioning_admin.installation.models import Checkpoint
from conditioning_admin.permissions.models import ALL_SERVERS

_TOLD = "outage announced"
_SECONDS_BEFORE_LOOKING_AGAIN = 2


def tell_of_outage() -> None:
    """The worker's job. A message that Discord does not take is tried again at the next turn."""
    for webhook in webhooks_hearing(ALL_SERVERS) if settings.ATTACHED else ():
        told = Checkpoint.objects.filter(name=_TOLD)
        was_down = told.exists()
        if _is_down() == was_down:
            return
        time.sleep(_SECONDS_BEFORE_LOOKING_AGAIN)  # A moment's failure, or recovery, is no news.
        if _is_down() == was_down:
            return
        with translation.override(webhook.language):
            text = _("**The bot's database cannot be read, so every rule has stopped.**")
            if was_down:
                text = _("**The bot's database is back.** Rules now judge what arrived meanwhile.")
        if post(webhook, text).failure:
            return
        if was_down:
            told.delete()
        else:
            Checkpoint.objects.get_or_create(name=_TOLD)


def _is_down() -> bool:
    try:
        ConditioningRow.objects.filter(pk=0).exists()
    except BotDatabaseError:
        close_old_connections()
        return True
    return False
