"""Every failure as JSON of one shape."""

import logging
from typing import Any

from django.core.exceptions import SuspiciousOperation
from django.http import HttpRequest, HttpResponse, JsonResponse, UnreadablePostError
from django.utils.translation import gettext as _
from ninja.errors import AuthenticationError, HttpError, ValidationError
from pydantic import BaseModel, Field

from conditioning_admin import errors
from conditioning_admin.api import values
from conditioning_admin.installation import disk
from conditioning_admin.ledger.book import PartlyDone, Stale
from conditioning_admin.playground.gestures import KeyReused
from conditioning_admin.prompt.gestures import GestureError

logger = logging.getLogger(__name__)

_Headers = dict[str, str] | None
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
_LISTED_BY = {
    "change_id": "GET changes",
    "group_id": "GET personas/{persona_id}/groups",
    "group_ids": "GET personas/{persona_id}/groups",
    "ids": "GET held",
    "rule_id": "GET rules",
}


class Problem(BaseModel):
    code: str = Field(description="Stable, for a program to branch on.")
    field: str | None = Field(description="The parameter, header or dotted body field at fault, if one is.")
    message: str = Field(description="For a person.")
    change_id: str | None = Field(None, description="Only with `partly_done`: the change to undo or finish.")
    written: int | None = Field(None, description="Only with `partly_done`: how many rows were written.")


class Failure(BaseModel):
    error: Problem


FAILURES: dict[int, Any] = dict.fromkeys((400, 401, 403, 404, 409, 411, 413, 422, 429, 503), Failure)


def or_failure(model: type[BaseModel], *statuses: int) -> dict[int, Any]:
    """An operation's responses: `model` with 200 or one of `statuses`, or else a failure."""
    return dict.fromkeys((200, *statuses), model) | FAILURES


class ApiError(Exception):
    def __init__(
        self, status: int, code: str, field: str | None, message: str, headers: _Headers = None, **extra: Any
    ) -> None:
        super().__init__(message)
        problem = {"code": code, "field": field, "message": message, **extra}
        self.response = JsonResponse({"error": problem}, status=status, headers=headers)


def respond(request: HttpRequest, error: Any) -> HttpResponse:
    return _explain(error).response


def _explain(error: Exception) -> ApiError:
    match error:
        case ApiError():
            return error
        case ValidationError():
            return _invalid(error.errors[0])
        case AuthenticationError():
            message = _("Send “Authorization: Bearer KEY”, with a key that has not been revoked.")
            return ApiError(401, "unauthorized", "Authorization", message, {"WWW-Authenticate": "Bearer"})
        case HttpError() | UnreadablePostError():
            return ApiError(400, "unreadable", "body", _("The body must be JSON, in UTF-8."))
        case SuspiciousOperation():
            return ApiError(400, "unreadable", None, _("The request holds more than the API accepts."))
        case GestureError():
            status = 409 if error.code in _DEPEND_ON_STATE else 422
            return ApiError(status, error.code, error.field, error.message(_))
        case errors.InvalidField():
            return ApiError(422, "invalid", error.field, error.problem)
        case KeyReused():
            return ApiError(409, "key_reused", "Idempotency-Key", str(error))
        case PartlyDone():
            # An undo that stopped is finished by undoing the same change again.
            change = error.change.undoes or error.change
            progress: dict[str, Any] = {"change_id": str(change.pk), "written": error.written}
            return ApiError(error.status, "partly_done", None, str(error), **progress)
        case Stale():
            return ApiError(409, "stale", None, str(error))
        case errors.Busy():
            return ApiError(503, "busy", None, str(error), {"Retry-After": "1"})
        case errors.Refused():
            return ApiError(error.status, "refused", None, str(error))
        case errors.BotDatabaseError():
            logger.error("The bot's database failed: %s", errors.first_line(error))
            message = _("The bot's database is not answering. Try again in a moment.")
            if isinstance(error, errors.BotSchemaError):
                message = _("The bot's database is not as expected") + f". {error.advice}"
            return ApiError(503, "bot_database", None, message, {"Retry-After": "10"})
    if disk.notice(error):
        logger.error("An API request failed, because the disk is full.")
        return ApiError(507, "disk_full", None, _("The dashboard's disk is full. Tell its operator."))
    logger.error("An API request failed", exc_info=error)
    return ApiError(500, "internal", None, _("The fault is ours, and it is in the dashboard's log."))


def _invalid(details: dict[str, Any]) -> ApiError:
    """From the first of pydantic's complaints about a request."""
    source, *path = [str(part) for part in details["loc"]]
    if source == "body":
        path = path[1:]  # Ninja puts the name of the view's parameter first.
    # A dotted name, such as `actor.member_id`, without the tag of a union's branch, such as `<object>`.
    field = ".".join(name for name in path if not name.startswith("<")) or source
    message = details["msg"]
    if details["type"] == "string_pattern_mismatch":
        message = _expected_id(field, details["ctx"]["pattern"])
    elif details["type"] == "string_type":
        message = _("This must be a string, in quotes. Ids are strings too.")
    return ApiError(422, _CODES.get(details["type"], "invalid"), field, message)


def _expected_id(field: str, pattern: str) -> str:
    """What belongs in a field, in place of the pattern that its value did not match."""
    if pattern == values.SERVER_ID_PATTERN:
        return _(
            "A server's id has up to 100 letters, digits and _ . : -, and starts with a letter or digit. "
            "It is not the server's name. GET servers lists the ids."
        )
    if pattern == values.LINEAGE_PATTERN:
        return _("A lineage is a number of up to 18 digits. GET personas shows each persona's.")
    if field == "actor":
        return _("Write a member like u12, or a persona like p3.")
    if "persona_id" in field:
        return _("A persona's id is a number of up to 15 digits, not its name. GET personas lists the ids.")
    message = _("This id is a number of up to 15 digits.")
    if route := _LISTED_BY.get(field.split(".")[0]):
        message += " " + _("%(route)s lists the ids.") % {"route": route}
    return message
