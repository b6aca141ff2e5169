"""Merging groups, and bringing one to the front."""

from django.http import HttpResponse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from conditioning_admin.ledger.changes_plans import Plan
from conditioning_admin.pages.confirming import confirm_then_apply
from conditioning_admin.pages.group_ids import present_ids
from conditioning_admin.pages.responses import whole_number
from conditioning_admin.pages.views_dialogs import posted_groups
from conditioning_admin.permissions import access
from conditioning_admin.permissions.access import Need, Request
from conditioning_admin.review import fixes


@require_POST
def merge(request: Request, server_id: str, where: str) -> HttpResponse:
    lineage = access.lineage(request, server_id, where, Need.WRITE)
    chosen = posted_groups(request)
    into = whole_number(request.POST.get("into", ""), "into")

    def make_plan() -> Plan:
        present = present_ids(lineage, [into, *chosen])
        return fixes.plan_merge(lineage, list(present.values()), present.get(into, into))

    return confirm_then_apply(
        request,
        make_plan,
        button=_("Merge these groups"),
        nothing=_("Those groups have changed since the page was loaded, so nothing was merged."),
    )


@require_POST
def promote(request: Request, server_id: str, where: str) -> HttpResponse:
    lineage = access.lineage(request, server_id, where, Need.WRITE)
    chosen = whole_number(request.POST.get("group", ""), "group")

    def make_plan() -> Plan:
        return fixes.plan_promotion(lineage, present_ids(lineage, [chosen]).get(chosen, chosen))

    return confirm_then_apply(
        request,
        make_plan,
        button=_("Bring this group to the front"),
        nothing=_(
            "That group is at the front already, or has changed since the page was loaded. Nothing was moved."
        ),
    )
