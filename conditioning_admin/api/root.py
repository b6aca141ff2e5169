"""Puts the routers and their reference together, behind a gate that answers in JSON whatever goes wrong."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import URLPattern
from django.utils.translation import gettext as _
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_safe
from ninja import NinjaAPI
from ninja.errors import HttpError, ValidationError
from ninja.openapi.docs import DocsBase

from conditioning_admin.api.access import Key, check_size
from conditioning_admin.api.errors import ApiError, respond
from conditioning_admin.servers.services import DEMO_SERVER_ID

View = Callable[..., HttpResponse]

# The reference's sample requests. Each succeeds on the demo of a fresh install, which a test checks.
# Only an earlier answer can supply a `change_id` or a `lesson_id`, so they have no sample.
_PATH_VALUES = {
    "server_id": DEMO_SERVER_ID,
    "persona_id": "1",
    "group_id": "1",
    "rule_id": "3",
    "member_id": "example-member",
    "type": "reward",
    "key": "web_search",
}
# The demo's second persona has given no feedback, so trying these two costs none.
_OWN_PATH_VALUES = {"rename_persona": {"persona_id": "2"}, "delete_persona": {"persona_id": "2"}}

_BODIES = {
    "record_gesture": {
        "actor": {"member_id": "example-member", "name": "Zoe"},
        "target": "Tomori",
        "action": "hug",
        "reason": "cited a source",
    },
    "prune": {"filter": {"q": "pizza"}, "dry_run": True},
    "combine_lessons": {"ids": ["an id from GET lessons", "another"]},
    "approve_held": {"ids": ["4"], "dry_run": True},
    "discard_held": {"ids": ["1"], "dry_run": True},
    "set_switch": {"enabled": True},
    "set_capability": {"enabled": True},
    "make_rule": {"kind": "words", "words": ["*scam*"], "allow": ["scampi"]},
    "set_alerts": {"webhook_url": f"{settings.DISCORD_URL}/api/webhooks/9000000000000000000/your-token"},
    "ensure_server": {"name": "Demo server"},
    "ensure_persona": {"name": "Emi"},
    "rename_persona": {"name": "Drowsy Tomori"},
}


class _Docs(DocsBase):
    def render_page(self, request: HttpRequest, api: NinjaAPI, **kwargs: Any) -> HttpResponse:
        return render(request, "api/docs.html")


class _Api(NinjaAPI):
    def get_openapi_operation_id(self, operation: Any) -> str:
        return str(operation.view_func.__name__)

    def get_openapi_schema(self, **options: Any) -> Any:
        """With the samples. Without one, Swagger UI makes up a value for every field."""
        document = super().get_openapi_schema(**options)
        for operations in document["paths"].values():
            for operation in operations.values():
                name = operation["operationId"]
                values = _PATH_VALUES | _OWN_PATH_VALUES.get(name, {})
                for parameter in operation["parameters"]:
                    if parameter["in"] == "path" and parameter["name"] in values:
                        parameter["example"] = values[parameter["name"]]
                if name in _BODIES:
                    operation["requestBody"]["content"]["application/json"]["example"] = _BODIES[name]
        return document


api = _Api(
    title="Conditioning Admin API",
    version="1",
    description=(
        "Give any bot a memory of what it was rewarded and punished for. Ids are strings. "
        "The samples work as they are with a write key of the demo server, except where the "
        "heading asks for an instance-wide key. On a server of your own, put in its ids and names."
    ),
    urls_namespace="api",
    auth=Key(),
    docs=_Docs(),
    docs_decorator=require_safe,
)
# In the order that the reference lists them.
api.add_router("", "conditioning_admin.api.servers.router")
api.add_router("", "conditioning_admin.api.changes.log_router")
api.add_router("", "conditioning_admin.api.personas.router")
api.add_router("", "conditioning_admin.api.gestures.router")
api.add_router("", "conditioning_admin.api.groups.router")
api.add_router("", "conditioning_admin.api.lessons.router")
api.add_router("", "conditioning_admin.api.findings.router")
api.add_router("", "conditioning_admin.api.changes.router")
api.add_router("", "conditioning_admin.api.rules.held_router")
api.add_router("", "conditioning_admin.api.servers.switch_router")
api.add_router("", "conditioning_admin.api.rules.router")
api.add_router("", "conditioning_admin.api.alerts.router")
api.add_router("", "conditioning_admin.api.servers.instance_router")
for _kind in (Exception, Http404, HttpError, ValidationError):
    api.add_exception_handler(_kind, respond)


def _gate(view: View) -> View:
    """Wraps a view so that it limits the body's size, and answers in JSON whatever goes wrong.

    The API goes by keys and ignores a browser's session, so the sign-in and CSRF checks are turned off.
    """

    @wraps(view)
    def gated(request: HttpRequest, **parameters: str) -> HttpResponse:
        try:
            check_size(request)
            response = view(request, **parameters)
        except Exception as error:
            return respond(request, error)
        if response.status_code != 405:
            return response
        message = _("This route takes %s.") % response["Allow"]
        return ApiError(405, "wrong_method", None, message, {"Allow": response["Allow"]}).response

    return csrf_exempt(login_not_required(gated))


@_gate
def no_such_route(request: HttpRequest) -> HttpResponse:
    message = _("There is no such route. /api/v1/docs lists them, and none ends in a slash.")
    raise ApiError(404, "unknown_route", None, message)


def gated_urls() -> tuple[list[Any], str, str]:
    patterns, app_name, namespace = api.urls
    for pattern in patterns:
        assert isinstance(pattern, URLPattern)
        pattern.callback = no_such_route if pattern.name == "api-root" else _gate(pattern.callback)
    return patterns, app_name, namespace
