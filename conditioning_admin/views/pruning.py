from django.http import HttpResponse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from conditioning_admin import access
from conditioning_admin.access import Need, Request
from conditioning_admin.forms import ActorRemovalForm, cleaned, parse_group_filter
from conditioning_admin.queries.personas import Lineage
from conditioning_admin.queries.rows import in_groups, keys_of, server_rows
from conditioning_admin.services import pruning
from conditioning_admin.services.changes.plans import Plan
from conditioning_admin.views.confirming import review_then_apply
from conditioning_admin.views.pages import whole_number


@require_POST
def prune(request: Request, server_id: str, where: str) -> HttpResponse:
    lineage = access.lineage(request, server_id, where, Need.WRITE)

    def plan() -> Plan:
        if "matching" in request.POST:
            return pruning.plan_prune_matching(lineage, parse_group_filter(request.POST))
        # A group's own button wins over whatever else is ticked.
        chosen = request.POST.getlist("only") or request.POST.getlist("group")
        return pruning.plan_prune_chosen(lineage, [whole_number(text, "group") for text in chosen])

    def button(plan: Plan) -> str:
        return _("Prune %s") % pruning.groups_phrase(len(plan.group_keys))

    return review_then_apply(request, plan, button, _("No groups were selected, so nothing changed."))


@require_POST
def remove_actor(request: Request, server_id: str) -> HttpResponse:
    server = access.server(request, server_id, Need.WRITE)
    data = cleaned(ActorRemovalForm(request.POST))
    within = server_rows(server) if data["lineage"] is None else Lineage(server, data["lineage"]).rows
    if data["group"] is not None:
        within = within.filter(in_groups(keys_of(within, [data["group"]])))
    return review_then_apply(
        request,
        lambda: pruning.plan_actor_removal(server, data["actor"], within),
        lambda plan: _("Remove %s") % pruning.rows_phrase(len(plan.edits)),
        _("They have no feedback there, so nothing changed."),
    )
