"""Pruning groups, and removing what one member or persona gave."""

from collections.abc import Iterable

from django.core import signing
from django.http import HttpResponse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from conditioning_admin import access
from conditioning_admin.access import Need, Request
from conditioning_admin.errors import Invalid, Refused
from conditioning_admin.forms import ActorRemovalForm, cleaned, parse_group_filter
from conditioning_admin.models.bot import Server
from conditioning_admin.phrases import groups_phrase, rows_phrase
from conditioning_admin.prompt.rows import GroupKey
from conditioning_admin.queries import refs
from conditioning_admin.queries.filters import Actor
from conditioning_admin.queries.group_ids import keys_named_by
from conditioning_admin.queries.members import actor_person
from conditioning_admin.queries.names import Directory
from conditioning_admin.queries.personas import Lineage
from conditioning_admin.queries.rows import in_groups, server_rows
from conditioning_admin.services import pruning
from conditioning_admin.services.changes.entries import digest
from conditioning_admin.services.changes.plans import Plan
from conditioning_admin.views.confirming import confirm_then_apply, is_confirmed
from conditioning_admin.views.pages import whole_number


@require_POST
def prune(request: Request, server_id: str, where: str) -> HttpResponse:
    lineage = access.lineage(request, server_id, where, Need.WRITE)
    if "matching" in request.POST:
        return _prune_matching(request, lineage)
    return _prune_chosen(request, lineage)


def _prune_matching(request: Request, lineage: Lineage) -> HttpResponse:
    group_filter = parse_group_filter(request.POST)
    if is_confirmed(request):
        nothing = _("Those groups no longer match, so nothing was pruned.")
    else:
        nothing = _("No groups match, so nothing changed.")
    return confirm_then_apply(
        request,
        lambda: pruning.plan_prune_matching(lineage, group_filter),
        button=_prune_button,
        nothing=nothing,
    )


def _prune_chosen(request: Request, lineage: Lineage) -> HttpResponse:
    # A group's own button wins over whatever else is ticked.
    chosen = request.POST.getlist("only") or request.POST.getlist("group")
    row_ids = [whole_number(text, "group") for text in chosen]
    keys = _chosen_keys(request, lineage.server, row_ids, lineage.number)
    if keys:
        nothing = _("That is gone already.")
    elif chosen:
        # The bot deleted the row that stood for the group, so nothing says whether the group went too.
        nothing = _("That feedback has changed since the page was loaded, so nothing was pruned.")
    else:
        nothing = _("No groups were selected, so nothing changed.")
    return confirm_then_apply(
        request,
        lambda: pruning.plan_prune(lineage.server, keys),
        button=_prune_button,
        nothing=nothing,
        fields={"keys": _signed_keys(request, keys)},
    )


def _prune_button(plan: Plan) -> str:
    return _("Prune %(groups)s") % {"groups": groups_phrase(len(plan.group_keys))}


@require_POST
def remove_actor(request: Request, server_id: str) -> HttpResponse:
    server = access.server(request, server_id, Need.WRITE)
    posted = cleaned(ActorRemovalForm(request.POST))
    actor: Actor = posted["actor"]

    # After a reset of the bot, the actor's id can be someone else's.
    fields = {"who": digest(refs.ref_of_actor(actor))}
    if request.POST.get("who", fields["who"]) != fields["who"]:
        raise Refused(_("The bot has deleted the member or persona that the confirmation showed."))

    within = server_rows(server)
    nothing = _("They have no feedback there, so nothing changed.")
    if posted["lineage"] is not None:
        within = Lineage(server, posted["lineage"]).rows
    if posted["group"] is not None:
        keys = _chosen_keys(request, server, [posted["group"]], posted["lineage"])
        within = within.filter(in_groups(keys))
        fields["keys"] = _signed_keys(request, keys)
        if not keys:
            nothing = _("That feedback has changed since the page was loaded, so nothing was removed.")

    title = ""
    if person := actor_person(Directory(server), actor):
        title = _("Remove feedback from %(name)s?") % {"name": person.name}
    return confirm_then_apply(
        request,
        lambda: pruning.plan_actor_removal(server, actor, within),
        button=lambda plan: _("Remove %(rows)s") % {"rows": rows_phrase(len(plan.edits))},
        nothing=nothing,
        title=title,
        fields=fields,
    )


def _chosen_keys(
    request: Request, server: Server, row_ids: Iterable[int], lineage: int | None
) -> set[GroupKey]:
    """A page names groups by row id. Its confirmation uses keys, in case the bot deletes those rows."""
    if "keys" not in request.POST:
        return keys_named_by(server, row_ids, lineage)
    try:
        return {GroupKey(*key) for key in signing.loads(request.POST["keys"], salt=_salt(request))}
    except signing.BadSignature:
        raise Invalid(_("This confirmation is out of date. Start it again.")) from None


def _signed_keys(request: Request, keys: set[GroupKey]) -> str:
    return signing.dumps(list(keys), salt=_salt(request), compress=True)


def _salt(request: Request) -> str:
    return f"groups:{request.place.discord_id}"
