"""Error pages. They use neither database, since either may be the problem."""

from django.core.exceptions import RequestDataTooBig, TooManyFieldsSent
from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string
from django.utils.translation import gettext as _


def problem(request: HttpRequest, status: int, title: str, explanation: str) -> HttpResponse:
    if request.headers.get("HX-Request"):
        # The page stays as it is, and its script shows this in the alert.
        text = f"{title}. {explanation}"
        return HttpResponse(text, "text/plain; charset=utf-8", status, headers={"HX-Reswap": "none"})
    context = {"title": title, "explanation": explanation, "place": getattr(request, "place", None)}
    return HttpResponse(
        render_to_string("problems/problem.html", context | {"status": status}), status=status
    )


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    too_big = isinstance(exception, RequestDataTooBig | TooManyFieldsSent)
    explanation = _("It holds more than this page accepts.") if too_big else _("Go back and try again.")
    return problem(request, 400, _("That request could not be read"), explanation)


def forbidden(request: HttpRequest, exception: Exception) -> HttpResponse:
    return problem(
        request, 403, _("You cannot do that"), str(exception) or _("Ask a manager or the operator.")
    )


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    explanation = _("It may have been removed, or it belongs to a server that you have no access to.")
    return problem(request, 404, _("There is nothing here"), explanation)


def server_error(request: HttpRequest) -> HttpResponse:
    explanation = _("The fault is ours, and it is in the dashboard's log. Try again, or tell the operator.")
    return problem(request, 500, _("Something went wrong"), explanation)


def csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    explanation = _(
        "Nothing was changed. Reload the page and try again. If it keeps happening, the operator should "
        "check that BASE_URL is the address in your browser."
    )
    return problem(request, 403, _("This page is out of date"), explanation)
