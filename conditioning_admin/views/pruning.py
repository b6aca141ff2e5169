from collections.abc import Iterable

from django.core import signing
from django.http import HttpResponse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from conditioning_admin import access
from conditioning_admin.access import Need, Request
from conditioning_admin.errors import Invalid, Refused
from conditioning_admin.forms import ActorRemovalForm, cleaned, parse_group_filter
from conditioning_admin.phrases import groups_phrase, rows_phrase
from conditioning_admin.prompt.rows import GroupKey
from conditioning_admin.queries import refs
from conditioning_admin.queries.personas import Lineage
from conditioning_admin.queries.ranking import Rows
from conditioning_admin.queries.rows import in_groups, keys_of, server_rows
from conditioning_admin.services import pruning
from conditioning_admin.services.changes.entries import digest
from conditioning_admin.services.changes.plans import Plan
from conditioning_admin.views.confirming import review_then_apply
from conditioning_admin.views.pages import whole_number


@require_POST
def prune(request: Request, server_id: str, where: str) -> HttpResponse:
    lineage = access.lineage(request, server_id, where, Need.WRITE)

    def button(plan: Plan) -> str:
        return _("Prune %s") % groups_phrase(len(plan.group_keys))

    if "matching" in request.POST:
        matching = parse_group_filter(request.POST)
        nothing = _("No groups match, so nothing changed.")
        return review_then_apply(
            request, lambda: pruning.plan_prune_matching(lineage, matching), button, nothing
        )
    # A group's own button wins over whatever else is ticked.
    chosen = request.POST.getlist("only") or request.POST.getlist("group")
    keys, pinned = _groups(request, lineage.rows, [whole_number(text, "group") for text in chosen])
    nothing = _("That is gone already.") if chosen else _("No groups were selected, so nothing changed.")
    return review_then_apply(
        request, lambda: pruning.plan_prune(lineage.server, keys), button, nothing, pinned
    )


@require_POST
def remove_actor(request: Request, server_id: str) -> HttpResponse:
    server = access.server(request, server_id, Need.WRITE)
    data = cleaned(ActorRemovalForm(request.POST))
    within = server_rows(server) if data["lineage"] is None else Lineage(server, data["lineage"]).rows
    # After a reset of the bot, the actor's id can be someone else's.
    pinned = {"who": digest(refs.ref_of_actor(data["actor"]))}
    if request.POST.get("who", pinned["who"]) != pinned["who"]:
        raise Refused(_("The bot has deleted the member or persona that you reviewed."))
    if data["group"] is not None:
        keys, pinned_groups = _groups(request, within, [data["group"]])
        within, pinned = within.filter(in_groups(keys)), pinned | pinned_groups
    return review_then_apply(
        request,
        lambda: pruning.plan_actor_removal(server, data["actor"], within),
        lambda plan: _("Remove %s") % rows_phrase(len(plan.edits)),
        _("They have no feedback there, so nothing changed."),
        pinned,
    )


def _groups(request: Request, rows: Rows, row_ids: Iterable[int]) -> tuple[set[GroupKey], dict[str, str]]:
    """The chosen groups, and a field that names them even if the rows that stood for them go meanwhile."""
    salt = f"groups:{request.place.discord_id}"
    try:
        keys = {GroupKey(*key) for key in signing.loads(request.POST["keys"], salt=salt)}
    except KeyError:
        keys = keys_of(rows, row_ids)
    except signing.BadSignature:
        raise Invalid(_("This review is out of date. Start it again.")) from None
    return keys, {"keys": signing.dumps(list(keys), salt=salt, compress=True)}
