from datetime import UTC, datetime

from django.conf import settings
from django.db import connections
from django.utils import timezone


def bot_now() -> datetime:
    """The time by the clock that dates the bot's rows, which may not agree with this machine's."""
    if not settings.ATTACHED:
        return timezone.now()
    with connections[settings.BOT_ALIAS].cursor() as cursor:
        cursor.execute("SELECT extract(epoch FROM clock_timestamp())")
        [(seconds,)] = cursor.fetchall()
    return datetime.fromtimestamp(float(seconds), UTC)
