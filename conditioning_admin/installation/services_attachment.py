"""Remembers that our database belongs with an attached bot.

Started without the bot's setting, the dashboard would find every server and member missing, and in time erase
their access, rules and held feedback.
"""

from django.conf import settings

from conditioning_admin.ledger.models import Marker

_MARKER = "attached"


def note_if_attached() -> None:
    if settings.ATTACHED:
        Marker.objects.get_or_create(name=_MARKER)


def is_without_its_bot() -> bool:
    return not settings.ATTACHED and Marker.objects.filter(name=_MARKER).exists()
