from datetime import timedelta

from django.db.models.functions import Now

from conditioning_admin.models.worker import WorkerLease

# Longer than a takeover, which is no fault.
STALLED_AFTER = timedelta(seconds=20)


def worker_is_running() -> bool:
    return WorkerLease.objects.filter(working_at__gt=Now() - STALLED_AFTER).exists()
