from datetime import timedelta

from django.db.models.functions import Now

from conditioning_admin.installation import locks
from conditioning_admin.installation.models import WorkerLease

# Longer than a takeover, which is no fault.
STALLED_AFTER = timedelta(seconds=20)


def worker_is_running() -> bool:
    if has_reported_within(STALLED_AFTER):
        return True
    return has_reported_within(locks.CONFIRM_EVERY + STALLED_AFTER) and locks.is_taken(locks.WORKING)


def has_reported_within(time: timedelta) -> bool:
    return WorkerLease.objects.filter(working_at__gt=Now() - time).exists()
