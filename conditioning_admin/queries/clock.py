"""Time as the bot's table holds it."""

from datetime import UTC, datetime, tzinfo

from django.conf import settings
from django.db import connections
from django.utils import timezone


def bot_zone() -> tzinfo:
    connection = connections[settings.BOT_ALIAS]
    connection.ensure_connection()  # The zone is only known once connected.
    return connection.timezone or UTC


def bot_now() -> datetime:
    """The present, as a row that is dated with it will read back.

    The bot's times have no zone, so in the hour that repeats each autumn they read as an hour earlier.
    """
    return timezone.now().astimezone(bot_zone()).replace(fold=0)
