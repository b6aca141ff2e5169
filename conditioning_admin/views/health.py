import logging

from django import db
from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.db.models import Model
from django.http import HttpRequest, JsonResponse
from django.views.decorators.http import require_safe

from conditioning_admin.models.bot import ConditioningRow
from conditioning_admin.models.changes import Marker

logger = logging.getLogger(__name__)


@login_not_required
@require_safe
def health(request: HttpRequest) -> JsonResponse:
    """Anyone can ask, so the cause of a failure goes only to the log."""
    databases = {"default": _state(Marker)} | ({"bot": _state(ConditioningRow)} if settings.ATTACHED else {})
    is_well = set(databases.values()) == {"ok"}
    answer = {"status": "ok" if is_well else "unavailable", "databases": databases}
    return JsonResponse(answer, status=200 if is_well else 503)


def _state(model: type[Model]) -> str:
    # A real table rather than SELECT 1, so that a lock or a lost grant shows too.
    try:
        model._default_manager.exists()
    except db.Error as error:
        logger.error("Cannot read %s: %s", model._meta.db_table, str(error).partition("\n")[0])
        return "unavailable"
    return "ok"
