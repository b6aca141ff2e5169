"""Every failure as JSON of one shape."""

import logging
from typing import Any

from django.core.exceptions import SuspiciousOperation
from django.http import HttpRequest, HttpResponse, JsonResponse, UnreadablePostError
from django.utils.translation import gettext as _
from ninja import errors as ninja
from pydantic import BaseModel, Field

from conditioning_admin import disk
from conditioning_admin.errors import BotDatabaseError, Refused
from conditioning_admin.forms import InvalidField
from conditioning_admin.prompt.gestures import GestureError
from conditioning_admin.services.changes.plans import PartlyDone, Stale
from conditioning_admin.services.gestures.recording import Busy, KeyReused

logger = logging.getLogger(__name__)

_DEPEND_ON_STATE = {"tool_unavailable", "tool_already_used", "banned"}
# Pydantic's names for what the docs give a code of its own.
_CODES = {
    "missing": "missing",
    "extra_forbidden": "unknown_field",
    "string_too_long": "too_long",
    "too_long": "too_long",
    "string_unicode": "unstorable",
    "unstorable": "unstorable",
}


class Problem(BaseModel):
    code: str = Field(description="Stable, for a program to branch on.")
    field: str | None = Field(description="The parameter, header or dotted body field at fault, if one is.")
    message: str = Field(description="For a person.")
    change_id: str | None = Field(None, description="Only with `partly_done`: the change to undo or finish.")
    written: int | None = Field(None, description="Only with `partly_done`: how many rows were written.")


class Failure(BaseModel):
    error: Problem


def or_failure(model: type[BaseModel], *statuses: int) -> dict[int, Any]:
    """An operation's responses."""
    failures = (400, 401, 403, 404, 409, 411, 413, 422, 429, 503)
    return dict.fromkeys((200, *statuses), model) | dict.fromkeys(failures, Failure)


class ApiError(Exception):
    def __init__(
        self, status: int, code: str, field: str | None, message: str, headers: dict[str, str] | None = None
    ) -> None:
        super().__init__(message)
        self.status, self.code, self.field, self.headers = status, code, field, headers

    @property
    def response(self) -> HttpResponse:
        return JsonResponse({"error": self.problem}, status=self.status, headers=self.headers)

    @property
    def problem(self) -> dict[str, object]:
        return {"code": self.code, "field": self.field, "message": str(self)}


class _PartlyDoneError(ApiError):
    def __init__(self, stop: PartlyDone) -> None:
        super().__init__(stop.status, "partly_done", None, str(stop))
        self.stop = stop

    @property
    def problem(self) -> dict[str, object]:
        # An undo that stopped is finished by undoing the same change again.
        change = self.stop.change.undoes or self.stop.change
        return super().problem | {"change_id": str(change.pk), "written": self.stop.written}


def respond(request: HttpRequest, error: Any) -> HttpResponse:
    return _explain(error).response


def _explain(error: Exception) -> ApiError:
    match error:
        case ApiError():
            return error
        case ninja.ValidationError():
            return _invalid(error.errors[0])
        case ninja.AuthenticationError():
            message = _("Send “Authorization: Bearer KEY”, with a key that has not been revoked.")
            return ApiError(401, "unauthorized", "Authorization", message, {"WWW-Authenticate": "Bearer"})
        case ninja.HttpError() | UnreadablePostError():
            return ApiError(400, "unreadable", "body", _("The body must be JSON, in UTF-8."))
        case SuspiciousOperation():
            return ApiError(400, "unreadable", None, _("The request holds more than the API accepts."))
        case GestureError():
            status = 409 if error.code in _DEPEND_ON_STATE else 422
            return ApiError(status, error.code, error.field, error.message(_))
        case InvalidField():
            return ApiError(422, "invalid", error.field, error.problem)
        case KeyReused():
            return ApiError(409, "key_reused", "Idempotency-Key", str(error))
        case PartlyDone():
            return _PartlyDoneError(error)
        case Stale():
            return ApiError(409, "stale", None, str(error))
        case Busy():
            return ApiError(503, "busy", None, str(error), {"Retry-After": "1"})
        case Refused():
            return ApiError(error.status, "refused", None, str(error))
        case BotDatabaseError():
            logger.error("The bot's database failed: %s", str(error).partition("\n")[0])
            message = _("The bot's database is not answering. Try again in a moment.")
            return ApiError(503, "bot_database", None, message, {"Retry-After": "10"})
    if disk.notice(error):
        logger.error("An API request failed, because the disk is full.")
        return ApiError(507, "disk_full", None, _("The dashboard's disk is full. Tell its operator."))
    logger.error("An API request failed", exc_info=error)
    return ApiError(500, "internal", None, _("The fault is ours, and it is in the dashboard's log."))


def _invalid(details: dict[str, Any]) -> ApiError:
    source, *path = details["loc"]
    # Ninja puts the name of the view's parameter first, and pydantic the tag of a union's branch.
    named = [str(part) for part in path[source == "body" :] if not str(part).startswith("<")]
    return ApiError(422, _CODES.get(details["type"], "invalid"), ".".join(named) or source, details["msg"])
