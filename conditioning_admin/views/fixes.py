from django.http import HttpResponse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from conditioning_admin import access
from conditioning_admin.access import Need, Request
from conditioning_admin.services import fixes
from conditioning_admin.views.confirming import review_then_apply
from conditioning_admin.views.pages import whole_number


@require_POST
def merge(request: Request, server_id: str, where: str) -> HttpResponse:
    lineage = access.lineage(request, server_id, where, Need.WRITE)
    chosen = [whole_number(text, "group") for text in request.POST.getlist("group")]
    into = whole_number(request.POST.get("into", ""), "into")
    return review_then_apply(
        request,
        lambda: fixes.plan_merge(lineage, chosen, into),
        lambda plan: _("Merge these groups"),
        _("A merge needs two groups that still exist, so nothing changed."),
    )


@require_POST
def promote(request: Request, server_id: str, where: str) -> HttpResponse:
    lineage = access.lineage(request, server_id, where, Need.WRITE)
    chosen = whole_number(request.POST.get("group", ""), "group")
    return review_then_apply(
        request,
        lambda: fixes.plan_promotion(lineage, chosen),
        lambda plan: _("Bring this group to the front"),
        _("That group is first already, or is gone, so nothing changed."),
    )
