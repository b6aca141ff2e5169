"""Error pages. They use neither database, since either may be the problem."""

import sys

from django.conf import settings
from django.core.exceptions import RequestDataTooBig, TooManyFieldsSent
from django.http import HttpRequest, HttpResponse
from django.middleware.csrf import get_token
from django.template.loader import render_to_string
from django.utils.translation import gettext as _

from conditioning_admin.installation import disk


def problem(request: HttpRequest, status: int, title: str, explanation: str) -> HttpResponse:
    if request.headers.get("HX-Request"):
        # The page stays as it is, and its script shows this in the alert.
        text = _("%(title)s. %(explanation)s") % {"title": title, "explanation": explanation}
        headers = {"HX-Reswap": "none", "X-Problem": "explained"}
        return HttpResponse(text, "text/plain; charset=utf-8", status, headers=headers)
    context = {
        "status": status,
        "title": title,
        "explanation": explanation,
        "place": getattr(request, "place", None),
    }
    # The cookies alone decide, because asking who is signed in needs the database.
    if settings.SESSION_COOKIE_NAME in request.COOKIES and "CSRF_COOKIE" in request.META:
        context |= {"can_sign_out": True, "csrf_token": get_token(request)}
    return HttpResponse(render_to_string("problems/problem.html", context), status=status)


def with_unknown_outcome(request: HttpRequest, explanation: str) -> str:
    """For a post, adds where to see if it was written, since the failure may have come before or after."""
    if request.method != "POST":
        return explanation
    return explanation + " " + _("The activity log shows whether any of your change was written.")


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    explanation = _("Go back and try again.")
    if isinstance(exception, RequestDataTooBig | TooManyFieldsSent):
        explanation = _("It holds more than this page accepts.")
    return problem(request, 400, _("That request could not be read"), explanation)


def forbidden(request: HttpRequest, exception: Exception) -> HttpResponse:
    explanation = str(exception) or _("Ask a manager or the operator.")
    return problem(request, 403, _("You cannot do that"), explanation)


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    explanation = _("It may have been removed, or it belongs to a server that you have no access to.")
    return problem(request, 404, _("There is nothing here"), explanation)


def server_error(request: HttpRequest) -> HttpResponse:
    if disk.notice(sys.exception()):
        explanation = _("The dashboard cannot save anything until its operator frees some space.")
        return problem(request, 507, _("The disk is full"), with_unknown_outcome(request, explanation))
    explanation = _("The fault is ours, and it is in the dashboard's log. Try again, or tell the operator.")
    return problem(request, 500, _("Something went wrong"), with_unknown_outcome(request, explanation))


def csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    explanation = _(
        "Nothing was changed. Reload the page and try again. If it keeps happening, the operator should "
        "check that BASE_URL is the address in your browser."
    )
    return problem(request, 403, _("This page is out of date"), explanation)
