"""Pruning groups, and removing what one member or persona gave."""

from collections.abc import Callable, Mapping

from django import forms
from django.contrib.humanize.templatetags.humanize import intcomma
from django.http import HttpResponse
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy, ngettext
from django.views.decorators.http import require_POST

from conditioning_admin.bot import refs
from conditioning_admin.bot.filters import Actor
from conditioning_admin.bot.models_bot import Server
from conditioning_admin.bot.personas import Lineage
from conditioning_admin.bot.rows import in_groups, read_rows, server_rows
from conditioning_admin.bot.slots import Rows
from conditioning_admin.discord.names import Directory
from conditioning_admin.errors import Refused
from conditioning_admin.feedback import services_pruning
from conditioning_admin.feedback.queries import actor_person
from conditioning_admin.installation.digests import digest
from conditioning_admin.ledger.changes_applying import Outcome, apply_plan
from conditioning_admin.ledger.changes_plans import Plan
from conditioning_admin.ledger.phrases import groups_phrase
from conditioning_admin.pages.confirming import confirm_then_apply, is_confirmed
from conditioning_admin.pages.forms import ActorRemovalForm, cleaned, parse_group_filter
from conditioning_admin.pages.responses import whole_number
from conditioning_admin.pages.spelling import short_name
from conditioning_admin.pages.views_dialogs import chosen_keys, signed_keys
from conditioning_admin.pages.views_outcomes import Shown
from conditioning_admin.permissions import access
from conditioning_admin.permissions.access import Need, Request
from conditioning_admin.permissions.authors import Author
from conditioning_admin.prompt.text import trim
from conditioning_admin.rules import services as rule_services
from conditioning_admin.rules.editor import HOLD_CHOICES, end_of_hold
from conditioning_admin.rules.holding import Catch, plan_hold
from conditioning_admin.rules.queries import standing_of
from conditioning_admin.rules.services import add_catches, hold_member


class KeepOutForm(forms.Form):
    keep_out = forms.BooleanField(
        required=False,
        label=gettext_lazy("And keep it out"),
        help_text=gettext_lazy("If anyone on this server gives the same reason again, it is held."),
    )


class HoldForm(forms.Form):
    hold = forms.ChoiceField(
        required=False,
        label=gettext_lazy("And hold what they send"),
        choices=[("", gettext_lazy("No")), *HOLD_CHOICES.items()],
    )


@require_POST
def prune(request: Request, server_id: str, where: str) -> HttpResponse:
    lineage = access.lineage(request, server_id, where, Need.WRITE)
    if "matching" not in request.POST:
        return _prune_chosen(request, lineage.server, lineage.number)

    group_filter = parse_group_filter(request.POST)
    if is_confirmed(request):
        nothing = _("Those groups no longer match, so nothing was pruned.")
    else:
        nothing = _("No groups match, so nothing changed.")
    return _confirm_prune(
        request, lineage.server, lambda: services_pruning.plan_prune_matching(lineage, group_filter), nothing
    )


@require_POST
def prune_groups(request: Request, server_id: str) -> HttpResponse:
    """Prunes the chosen groups of a list that has those of several personas."""
    return _prune_chosen(request, access.server(request, server_id, Need.WRITE), lineage=None)


def _prune_chosen(request: Request, server: Server, lineage: int | None) -> HttpResponse:
    # A group's own button wins over whatever else is ticked.
    chosen = request.POST.getlist("only") or request.POST.getlist("group")
    row_ids = [whole_number(text, "group") for text in chosen]
    changed = _("That feedback has changed since the page was loaded, so nothing was pruned.")
    if row_ids and "only_theirs" in request.POST:
        return _confirm_prune(
            request, server, lambda: services_pruning.plan_prune_rows(server, row_ids), changed
        )
    keys = chosen_keys(request, server, row_ids, lineage)
    if keys:
        nothing = _("That is gone already.")
    elif chosen:
        # The bot deleted the row that stood for the group, so nothing says whether the group went too.
        nothing = changed
    else:
        nothing = _("No groups were selected, so nothing changed.")
    fields = {"keys": signed_keys(request, keys)}
    return _confirm_prune(request, server, lambda: services_pruning.plan_prune(server, keys), nothing, fields)


def _confirm_prune(
    request: Request,
    server: Server,
    make_plan: Callable[[], Plan],
    nothing: str,
    fields: Mapping[str, str] | None = None,
) -> HttpResponse:
    choices = KeepOutForm(request.POST)

    def keep_out(outcome: Outcome) -> str:
        reasons = {row.reason for row in outcome.removed if trim(row.reason)}
        if not (cleaned(choices)["keep_out"] and reasons):
            return ""
        lineages = {row.lineage for row in outcome.removed}
        rule_services.keep_out(server, reasons, Author.of(request.user), lineages)
        return _("If the same is given again, it will be held.")

    def button(plan: Plan) -> str:
        if "only_theirs" in request.POST:
            count = plan.row_count
            wording = ngettext(
                "Prune %(count)s piece of feedback", "Prune %(count)s pieces of feedback", count
            )
            return wording % {"count": intcomma(count)}
        return _("Prune %(groups)s") % {"groups": groups_phrase(plan.group_count)}

    return confirm_then_apply(
        request,
        make_plan,
        button=button,
        nothing=nothing,
        fields=fields,
        choices=choices,
        afterwards=keep_out,
    )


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
    nothing = _("They have no feedback there, so nothing was removed.")
    if posted["lineage"] is not None:
        within = Lineage(server, posted["lineage"]).rows
    if posted["group"] is not None:
        keys = chosen_keys(request, server, [posted["group"]], posted["lineage"])
        within = within.filter(in_groups(keys))
        fields["keys"] = signed_keys(request, keys)
        if not keys:
            nothing = _("That feedback has changed since the page was loaded, so nothing was removed.")

    title = ""
    if person := actor_person(Directory(server), actor):
        title = _("Remove feedback from %(name)s?") % {"name": short_name(person)}
    choices = HoldForm(request.POST)
    if standing_of(server, actor).hold:
        choices.fields["hold"].help_text = _(
            "What they send is held already. A choice here replaces that hold."
        )
    return confirm_then_apply(
        request,
        lambda: services_pruning.plan_actor_removal(server, actor, within),
        button=removal_button,
        nothing=nothing,
        title=title,
        fields=fields,
        choices=choices,
        # The hold comes first, so that nothing can arrive between the two.
        beforehand=lambda: _hold(request, server, actor, within, cleaned(choices)["hold"]),
    )


def removal_button(plan: Plan) -> str:
    count = plan.row_count
    wording = ngettext("Remove %(count)s piece of feedback", "Remove %(count)s pieces of feedback", count)
    return wording % {"count": intcomma(count)}


def _hold(request: Request, server: Server, actor: Actor, within: Rows, length: str) -> str:
    if not length:
        return ""
    author = Author.of(request.user)
    rule = hold_member(server, actor, end_of_hold(length), author)
    # The hold reaches back to the confirmation, since the removal leaves what that did not list.
    listed = Shown.posted(request.POST).counts or {}
    late = [
        Catch(row, rule.pk, rule.kind) for row in read_rows(within.filter(actor.rows)) if row.id not in listed
    ]
    if late:
        add_catches(rule.pk, apply_plan(plan_hold(server, late), author).written)
    sentences = {
        "day": _("What they send is held for a day."),
        "week": _("What they send is held for a week."),
        "lifted": _("What they send is held until you lift that."),
    }
    return sentences[length]
