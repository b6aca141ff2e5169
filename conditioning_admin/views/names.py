"""Fetches, after a page has loaded, the names that it lacked."""

from django.conf import settings
from django.core import signing
from django.http import Http404, HttpResponse, JsonResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.views.decorators.http import require_GET

from conditioning_admin.access import Request
from conditioning_admin.services.discord.lookups import CALLS_PER_REQUEST, look_up
from conditioning_admin.views.pages import came_from

_SECONDS_VALID = 600


def lookup_url(request: Request, questions: list[str]) -> str:
    """Signed, so that nobody can ask about anyone whom a page did not show them."""
    wanted = signing.dumps(questions[:CALLS_PER_REQUEST], salt=f"names:{request.user.pk}", compress=True)
    return f"{reverse('names')}?wanted={wanted}"


@require_GET
def names(request: Request) -> HttpResponse:
    try:
        questions = signing.loads(
            request.GET.get("wanted", ""), salt=f"names:{request.user.pk}", max_age=_SECONDS_VALID
        )
    except signing.BadSignature:
        raise Http404 from None
    answered = look_up(questions) if settings.DISCORD_BOT_TOKEN else 0
    if request.headers.get("Accept") == "application/json":
        return JsonResponse({"answered": answered})
    return redirect(came_from(request))
