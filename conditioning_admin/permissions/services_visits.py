"""A visit is a run of pages with no long pause, so "new" marks last while someone works through them."""

import logging
from datetime import datetime, timedelta

from django.contrib.auth.models import User
from django.db import OperationalError
from django.utils import timezone

from conditioning_admin.permissions.models_visits import Visit

logger = logging.getLogger(__name__)

PAUSE_BETWEEN_VISITS = timedelta(minutes=30)
_PAUSE_BETWEEN_WRITES = timedelta(minutes=1)


def last_visit(account: User, server_disc_id: str, *, is_looking: bool = True) -> datetime:
    """When their previous visit ended. Without `is_looking`, as for a page left open, nothing is noted."""
    now = timezone.now()
    visit = Visit.objects.filter(account_id=account.pk, server_disc_id=server_disc_id).first()
    if visit is None:
        since = now
    elif not is_looking or now - visit.seen_at < _PAUSE_BETWEEN_WRITES:
        return visit.previous_ended_at
    elif now - visit.seen_at > PAUSE_BETWEEN_VISITS:
        since = visit.seen_at
    else:
        since = visit.previous_ended_at

    try:
        Visit.objects.update_or_create(
            account=account,
            server_disc_id=server_disc_id,
            defaults={"seen_at": now, "previous_ended_at": since},
        )
    except OperationalError as error:
        # A full disk is no reason to keep someone from reading.
        logger.warning("A visit could not be noted: %s", error)
    return since
