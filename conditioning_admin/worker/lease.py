"""Lets one process of any number do the background work."""

import secrets
import time
from datetime import timedelta

from django.db.models import Q
from django.db.models.functions import Now

from conditioning_admin.installation import locks
from conditioning_admin.installation.models import WorkerLease
from conditioning_admin.installation.status import STALLED_AFTER, has_reported_within

# Together, these are the longest that a takeover from a killed process can take.
LEASE_SECONDS = 10.0
RENEW_EVERY_SECONDS = 2.0

_ROW_ID = 1


class LockLease(locks.Lock):
    """One process's claim on SQLite. It lasts as long as the process."""

    def __init__(self) -> None:
        super().__init__(locks.WORKING)

    def take_or_renew(self, *, is_working: bool = True) -> None:
        self.take()
        if not self.is_held:
            return
        if not is_working:
            # Or the lock would go on vouching for the last report.
            WorkerLease.objects.filter(working_at__lt=Now() - STALLED_AFTER).update(working_at=None)
        elif not has_reported_within(locks.CONFIRM_EVERY):
            report_work_done()

    def release(self) -> None:
        super().release()
        # So that the health check allows time for a takeover or a restart.
        WorkerLease.objects.exclude(working_at=None).update(working_at=Now())


class RowLease:
    """One process's claim on PostgreSQL. It expires by the database's clock, so hosts need not agree."""

    def __init__(self) -> None:
        self._holder = secrets.token_hex(16)
        self._held_until = 0.0

    @property
    def is_held(self) -> bool:
        """Turns false by itself if renewals stop, no later than another process could take over."""
        return time.monotonic() < self._held_until

    def take_or_renew(self, *, is_working: bool = True) -> None:
        started = time.monotonic()
        available = WorkerLease.objects.filter(Q(holder=self._holder) | Q(expires_at__lte=Now()))
        # A process that only stands by reads, and so never waits for a writer.
        if not available.exists():
            self._held_until = 0.0
            _, was_created = WorkerLease.objects.get_or_create(pk=_ROW_ID, defaults={"expires_at": Now()})
            if not was_created:
                return

        claim = {"holder": self._holder, "expires_at": Now() + timedelta(seconds=LEASE_SECONDS)}
        if is_working:
            claim["working_at"] = Now()
        if available.update(**claim):
            self._held_until = started + LEASE_SECONDS
        else:
            self._held_until = 0.0

    def release(self) -> None:
        self._held_until = 0.0
        WorkerLease.objects.filter(holder=self._holder).update(holder="", expires_at=Now())


def report_work_done() -> None:
    """Tells the health check."""
    WorkerLease.objects.get_or_create(pk=_ROW_ID, defaults={"expires_at": Now()})
    WorkerLease.objects.update(working_at=Now())
