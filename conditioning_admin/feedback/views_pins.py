"""Pinning and unpinning, from any list of a server's groups."""

from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import replace

from django.http import HttpResponse
from django.utils.translation import gettext as _
from django.utils.translation import ngettext
from django.views.decorators.http import require_POST

from conditioning_admin.bot.models_bot import Server
from conditioning_admin.bot.personas import Lineage
from conditioning_admin.ledger import pins
from conditioning_admin.ledger.changes_plans import Plan
from conditioning_admin.ledger.log_lines import line
from conditioning_admin.pages.confirming import confirm_then_apply
from conditioning_admin.pages.group_ids import keys_named_by
from conditioning_admin.pages.views_dialogs import posted_groups
from conditioning_admin.permissions import access
from conditioning_admin.permissions.access import Need, Request
from conditioning_admin.prompt.rows import GroupKey


@require_POST
def pin(request: Request, server_id: str) -> HttpResponse:
    server = access.server(request, server_id, Need.WRITE)

    def button(plan: Plan) -> str:
        count = plan.group_count
        return ngettext("Pin %(count)s group", "Pin %(count)s groups", count) % {"count": count}

    return confirm_then_apply(
        request,
        lambda: _over_lineages(server, posted_groups(request), pins.plan_pin, line("pinned")),
        button=button,
        nothing=_("There was nothing to pin: what you chose is pinned already, or has changed."),
    )


@require_POST
def unpin(request: Request, server_id: str) -> HttpResponse:
    server = access.server(request, server_id, Need.WRITE)

    def button(plan: Plan) -> str:
        count = plan.group_count
        return ngettext("Unpin %(count)s group", "Unpin %(count)s groups", count) % {"count": count}

    return confirm_then_apply(
        request,
        lambda: _over_lineages(server, posted_groups(request), pins.plan_unpin, line("unpinned")),
        button=button,
        nothing=_("There was nothing to unpin: what you chose is not pinned, or has changed."),
    )


def _over_lineages(
    server: Server,
    row_ids: list[int],
    make_plan: Callable[[Lineage, Collection[GroupKey]], Plan],
    summary: str,
) -> Plan:
    """One plan for groups that may belong to several personas."""
    keys_by_lineage = defaultdict(list)
    for key in sorted(keys_named_by(server, row_ids)):
        keys_by_lineage[key.lineage].append(key)
    plans = []
    for number, keys in keys_by_lineage.items():
        plans.append(make_plan(Lineage(server, number), keys))
    if not plans:
        return make_plan(Lineage(server, 0), [])  # An empty plan, for which any lineage will do.
    return replace(plans[0], summary=summary, moves=[move for plan in plans for move in plan.moves])
