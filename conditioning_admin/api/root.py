"""Puts the routers together, behind a gate that answers in JSON whatever goes wrong."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.contrib.auth.decorators import login_not_required
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import URLPattern
from django.utils.translation import gettext as _
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_safe
from ninja import NinjaAPI
from ninja import errors as ninja
from ninja.openapi.docs import DocsBase

from conditioning_admin.api import (
    alerts,
    changes,
    errors,
    findings,
    gestures,
    groups,
    held,
    limits,
    personas,
    rules,
    samples,
    servers,
    switches,
)
from conditioning_admin.api.access import Key
from conditioning_admin.api.errors import ApiError

View = Callable[..., HttpResponse]


class _Docs(DocsBase):
    def render_page(self, request: HttpRequest, api: NinjaAPI, **kwargs: Any) -> HttpResponse:
        return render(request, "api/docs.html")


class _Api(NinjaAPI):
    def get_openapi_operation_id(self, operation: Any) -> str:
        return str(operation.view_func.__name__)

    def get_openapi_schema(self, **options: Any) -> Any:
        document = super().get_openapi_schema(**options)
        samples.add_samples(document)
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
api.add_router("", servers.router)
api.add_router("", changes.log_router)
for _part in (personas, gestures, groups, findings, changes, held, switches, rules, alerts):
    api.add_router("", _part.router)
api.add_router("", servers.instance_router)
for _kind in (Exception, Http404, ninja.HttpError, ninja.ValidationError):
    api.add_exception_handler(_kind, errors.respond)


def _gate(view: View) -> View:
    """Wraps a view so that it limits the body's size, and answers in JSON whatever goes wrong.

    The API goes by keys and ignores a browser's session, so the sign-in and CSRF checks are turned off.
    """

    @wraps(view)
    def gated(request: HttpRequest, **parameters: str) -> HttpResponse:
        try:
            limits.check_size(request)
            response = view(request, **parameters)
        except Exception as error:
            return errors.respond(request, error)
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
