"""Time as the bot's table holds it. Its database has a clock of its own, so never compare it with ours."""

from datetime import UTC, datetime, timedelta, tzinfo

from django.conf import settings
from django.db import connections
from django.utils import timezone

from conditioning_admin.bot import sql
from conditioning_admin.bot.models_fields import in_zone


def bot_zone() -> tzinfo:
    connection = connections[settings.BOT_ALIAS]
    connection.ensure_connection()  # The zone is only known once connected.
    return connection.timezone or UTC


def _lead() -> timedelta:
    connection = connections[settings.BOT_ALIAS]
    connection.ensure_connection()
    return getattr(connection, "clock_lead", timedelta())  # Standalone, we date the rows ourselves.


def on_bots_clock(ours: datetime) -> datetime:
    return ours.astimezone(UTC) + _lead()


def on_our_clock(bots: datetime) -> datetime:
    return bots.astimezone(UTC) - _lead()


def bot_now() -> datetime:
    return on_bots_clock(timezone.now())


def exact_bot_now() -> datetime:
    """Without the milliseconds by which `bot_now` can be off, at the cost of a statement."""
    if not settings.ATTACHED:
        return timezone.now()
    now: datetime = sql.fetch("SELECT clock_timestamp()", [])[0][0]
    return now


def new_row_time() -> datetime:
    """The present, as a row that is dated with it will read back.

    The bot's times have no zone, so in the hour that repeats each autumn they read as an hour earlier.
    """
    return bot_now().astimezone(bot_zone()).replace(fold=0)


def wall_clock(time: datetime | None, zone: tzinfo) -> str:
    """A time as the bot's table holds it, so that it returns unchanged whatever BOT_TIME_ZONE becomes."""
    return time.astimezone(zone).replace(tzinfo=None).isoformat() if time else ""


def from_wall_clock(stored: str, zone: tzinfo) -> datetime | None:
    return in_zone(datetime.fromisoformat(stored), zone) if stored else None
