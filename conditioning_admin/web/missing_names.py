"""Fetches, after a page has loaded, the names that it lacked. No view or template has to ask for this."""

from django.conf import settings
from django.core import signing
from django.http import Http404, HttpResponse, HttpResponseRedirect, JsonResponse
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme, urlencode

from conditioning_admin.discord.lookups import CALLS_PER_REQUEST, look_up
from conditioning_admin.discord.names import collecting_wanted, want_server_names
from conditioning_admin.pages.responses import Middleware, came_from
from conditioning_admin.permissions.access import Request

_SECONDS_VALID = 600
_END_OF_MAIN = b"</main>"


class MissingNamesMiddleware(Middleware):
    """Gives any page or fragment that lacked a name a link that fetches it. `names.js` follows the link."""

    def __call__(self, request: Request) -> HttpResponse:
        if not settings.DISCORD_BOT_TOKEN:
            return self.get_response(request)

        with collecting_wanted() as questions:
            response = self.get_response(request)
            if not _shows_content(response):
                return response
            if hasattr(request, "server_access") and not request.htmx:
                want_server_names([request.server_access.discord_id])
        if questions:
            _add_link(request, response, list(dict.fromkeys(questions)))
        return response


def _shows_content(response: HttpResponse) -> bool:
    is_html = response.get("Content-Type", "").startswith("text/html")
    # A confirmation that has gone stale, and a form with errors, are shown like any page.
    return is_html and not response.streaming and response.status_code in (200, 409, 422)


def _add_link(request: Request, response: HttpResponse, questions: list[str]) -> None:
    # Signed, so that nobody can ask about anyone else.
    wanted = signing.dumps(questions[:CALLS_PER_REQUEST], salt=_salt(request), compress=True)
    url = f"{reverse('names')}?wanted={wanted}"
    if request.method == "POST":
        # A link cannot lead back to the answer to a form, so it leads to the form.
        url += "&" + urlencode({"next": came_from(request)})
    link = render_to_string("web/_missing_names.html", {"url": url}).encode()
    if _END_OF_MAIN in response.content:
        response.content = response.content.replace(_END_OF_MAIN, link + _END_OF_MAIN, 1)
    else:
        response.content += link


def names(request: Request) -> HttpResponse:
    try:
        questions = signing.loads(request.GET.get("wanted", ""), salt=_salt(request), max_age=_SECONDS_VALID)
    except signing.BadSignature:
        raise Http404 from None
    answered = look_up(questions) if settings.DISCORD_BOT_TOKEN else 0
    if request.headers.get("Accept") == "application/json":
        return JsonResponse({"answered": answered})
    next_url = request.GET.get("next", "")
    if url_has_allowed_host_and_scheme(next_url, {request.get_host()}):
        return HttpResponseRedirect(next_url)
    return HttpResponseRedirect(came_from(request))


def _salt(request: Request) -> str:
    return f"names:{request.user.pk}"
