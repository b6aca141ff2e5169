"""How often a shared credential is used. The bot has 50 calls a second, and we spend from those."""

import math
import time
from datetime import timedelta

from django.conf import settings
from django.utils import timezone

from conditioning_admin.discord.client import Client
from conditioning_admin.discord.models import DiscordPace
from conditioning_admin.installation.digests import digest_of_secret

TIMEOUT_SECONDS = 4.0
SECONDS_BETWEEN_CALLS = 0.2


def client(authorization: str) -> Client:
    site_url = settings.BASE_URL or "http://localhost"
    return Client(settings.DISCORD_URL, authorization, site_url, TIMEOUT_SECONDS)


class Pace:
    """When a secret may next be sent to Discord.

    It is shared by every process, and kept for each secret, so that a corrected one starts afresh.
    """

    def __init__(self, secret: str) -> None:
        self._digest = digest_of_secret(secret)
        self._row = DiscordPace.objects.filter(pk=self._digest)

    def seconds_to_wait(self) -> float:
        pace = self._row.first()
        if pace is None:
            return 0.0
        if pace.rejected:
            return math.inf
        return max(0.0, (pace.next_call_at - timezone.now()).total_seconds())

    def take_turn(self, patience: float) -> bool:
        """Waits for the right to make one call. False if that would take more than `patience` seconds."""
        DiscordPace.objects.get_or_create(pk=self._digest)
        deadline = time.monotonic() + patience
        while True:
            wait = self.seconds_to_wait()
            if time.monotonic() + wait > deadline:
                return False
            time.sleep(wait)
            now = timezone.now()
            free = self._row.filter(next_call_at__lte=now, rejected=False)
            if free.update(next_call_at=now + timedelta(seconds=SECONDS_BETWEEN_CALLS)):
                return True

    def hold_off(self, seconds: float) -> None:
        DiscordPace.objects.get_or_create(pk=self._digest)
        until = timezone.now() + timedelta(seconds=seconds)
        self._row.filter(next_call_at__lt=until).update(next_call_at=until)

    def reject(self) -> None:
        """The secret is never to be sent again."""
        DiscordPace.objects.update_or_create(pk=self._digest, defaults={"rejected": True})

    def is_rejected(self) -> bool:
        return self._row.filter(rejected=True).exists()
