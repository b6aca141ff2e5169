"""Whether the worker runs, how far it has come, and whether our database belongs with an attached bot."""

from datetime import datetime, timedelta

from django.conf import settings
from django.db.models.functions import Now

from conditioning_admin.installation import locks
from conditioning_admin.installation.models import Checkpoint, WorkerLease

# Longer than a takeover, which is no fault.
STALLED_AFTER = timedelta(seconds=20)
_ATTACHED = "attached"


def worker_is_running() -> bool:
    if has_reported_within(STALLED_AFTER):
        return True
    return has_reported_within(locks.CONFIRM_EVERY + STALLED_AFTER) and locks.is_taken(locks.WORKING)


def has_reported_within(time: timedelta) -> bool:
    return WorkerLease.objects.filter(working_at__gt=Now() - time).exists()


def note_if_attached() -> None:
    if settings.ATTACHED:
        Checkpoint.objects.get_or_create(name=_ATTACHED)


def is_without_its_bot() -> bool:
    """Every server and member would then seem missing, and in time lose access, rules and held feedback."""
    return not settings.ATTACHED and Checkpoint.objects.filter(name=_ATTACHED).exists()


class Progress:
    """A `Checkpoint` that moves often and is stored seldom. Other processes see only what was stored."""

    def __init__(self, name: str, store_every: timedelta) -> None:
        self.name = name
        self._store_every = store_every
        # By the stored time that it follows, so it is void once a restore or another process changes that.
        self._ahead: dict[datetime | None, datetime] = {}

    def stored(self) -> datetime | None:
        return Checkpoint.objects.filter(name=self.name).values_list("at", flat=True).first()

    def reached(self) -> datetime | None:
        stored = self.stored()
        return self._ahead.get(stored, stored)

    def move_to(self, now: datetime) -> None:
        stored = self.stored()
        if stored is not None and stored <= now < stored + self._store_every:
            self._ahead = {stored: now}
        else:
            self.store(now)

    def store(self, now: datetime) -> None:
        Checkpoint.objects.update_or_create(name=self.name, defaults={"at": now})
        self._ahead = {}
