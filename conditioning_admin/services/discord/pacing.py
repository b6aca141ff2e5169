"""How often a shared credential is used. The bot has 50 calls a second, and we spend from those."""

import time
from datetime import timedelta

from django.conf import settings
from django.utils import timezone

from conditioning_admin.digests import digest_of_secret
from conditioning_admin.discord.client import Client
from conditioning_admin.models.discord import DiscordPace

TIMEOUT_SECONDS = 4.0
SECONDS_BETWEEN_CALLS = 0.2


def client(authorization: str) -> Client:
    return Client(
        settings.DISCORD_URL, authorization, settings.BASE_URL or "http://localhost", TIMEOUT_SECONDS
    )


class Pace:
    """Shared by every process, and kept for each secret, so that a corrected one starts afresh."""

    def __init__(self, secret: str) -> None:
        self._digest = digest_of_secret(secret)
        self._row = DiscordPace.objects.filter(pk=self._digest)

    def seconds_to_wait(self) -> float:
        if (pace := self._row.first()) is None:
            return 0.0
        return (
            float("inf") if pace.rejected else max(0.0, (pace.next_call_at - timezone.now()).total_seconds())
        )

    def take_turn(self, patience: float) -> bool:
        """False if no call may be made within `patience` seconds."""
        DiscordPace.objects.get_or_create(pk=self._digest)
        deadline = time.monotonic() + patience
        while time.monotonic() + (wait := self.seconds_to_wait()) <= deadline:
            time.sleep(wait)
            now = timezone.now()
            free = self._row.filter(next_call_at__lte=now, rejected=False)
            if free.update(next_call_at=now + timedelta(seconds=SECONDS_BETWEEN_CALLS)):
                return True
        return False

    def hold_off(self, seconds: float) -> None:
        DiscordPace.objects.get_or_create(pk=self._digest)
        until = timezone.now() + timedelta(seconds=seconds)
        self._row.filter(next_call_at__lt=until).update(next_call_at=until)

    def reject(self) -> None:
        DiscordPace.objects.update_or_create(pk=self._digest, defaults={"rejected": True})
