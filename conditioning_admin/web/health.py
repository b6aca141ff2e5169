"""Tells a proxy or a monitor whether the dashboard works."""

import logging

from django import db
from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.db.models import Model
from django.http import HttpRequest, JsonResponse

from conditioning_admin.bot.models import ConditioningRow
from conditioning_admin.errors import first_line
from conditioning_admin.installation import disk
from conditioning_admin.installation.models import WorkerLease
from conditioning_admin.installation.status import worker_is_running

logger = logging.getLogger(__name__)


@login_not_required
def health(request: HttpRequest) -> JsonResponse:
    """Anyone can ask, so the cause of a failure goes only to the log.

    A stalled worker leaves the status at 200: pages still work, so a proxy should go on sending visitors.
    """
    databases = {"default": _database_state(WorkerLease)}
    if settings.ATTACHED:
        databases["bot"] = _database_state(ConditioningRow)
    answer = {"status": "ok", "databases": databases, "worker": "stalled"}

    if databases["default"] == "ok" and worker_is_running():
        answer["worker"] = "ok"
    if disk.is_full():
        answer["disk"] = "full"
    if "disk" in answer or "unavailable" in databases.values():
        answer["status"] = "unavailable"
        return JsonResponse(answer, status=503)
    return JsonResponse(answer)


def _database_state(model: type[Model]) -> str:
    # A real table rather than SELECT 1, so that a lock or a lost grant shows too.
    try:
        model._default_manager.exists()
    except db.Error as error:
        logger.error("Cannot read %s: %s", model._meta.db_table, first_line(error))
        return "unavailable"
    return "ok"
