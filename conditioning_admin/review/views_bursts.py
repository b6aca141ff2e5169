"""Removing a burst of feedback."""

from datetime import datetime

from django.core import signing
from django.http import HttpResponse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from conditioning_admin.feedback.pruning import removal_button
from conditioning_admin.pages.confirming import confirm_then_apply
from conditioning_admin.pages.responses import posted_kind, unsigned
from conditioning_admin.permissions import access
from conditioning_admin.permissions.access import Need, Request
from conditioning_admin.review.services_bursts import Span, plan_burst_removal, span_of_burst

_SALT = "burst"


@require_POST
def remove_burst(request: Request, server_id: str, where: str) -> HttpResponse:
    lineage = access.lineage(request, server_id, where, Need.WRITE)
    kind = posted_kind(request)

    # The confirmation carries the times that it showed, so that a burst which goes on cannot stall it.
    if "span" in request.POST:
        span: Span | None = _posted_span(request)
    else:
        span = span_of_burst(lineage, kind)
    fields = {}
    if span is not None:
        fields["span"] = signing.dumps([span.start.isoformat(), span.end.isoformat()], salt=_SALT)

    return confirm_then_apply(
        request,
        lambda: plan_burst_removal(lineage, kind, span),
        title=_("Remove this burst?"),
        button=removal_button,
        nothing=_("That burst is no longer in the prompt, so nothing was removed."),
        fields=fields,
    )


def _posted_span(request: Request) -> Span:
    start, end = unsigned(request.POST.get("span", ""), _SALT)
    return Span(datetime.fromisoformat(start), datetime.fromisoformat(end))
