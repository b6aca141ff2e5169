"""The views that prune groups, and remove what one member or persona gave."""

from collections.abc import Callable
from functools import partial

from django import forms
from django.http import HttpResponse
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from django.views.decorators.http import require_POST

from conditioning_admin.bot import refs
from conditioning_admin.bot.models import Server
from conditioning_admin.bot.personas import Lineage
from conditioning_admin.bot.rows import Actor, Rows, in_groups, read_rows, server_rows
from conditioning_admin.discord.names import ServerNames
from conditioning_admin.errors import Refused
from conditioning_admin.feedback import plans
from conditioning_admin.feedback.queries import actor_person
from conditioning_admin.installation.secrets import digest
from conditioning_admin.ledger.book import Plan
from conditioning_admin.ledger.log_lines import groups_phrase
from conditioning_admin.ledger.writing import Outcome, apply_plan
from conditioning_admin.pages import confirming
from conditioning_admin.pages.forms import ActorField, cleaned, parse_group_filter
from conditioning_admin.pages.group_ids import chosen_keys, signed_keys
from conditioning_admin.pages.labels import short_name
from conditioning_admin.pages.responses import redirect_back, whole_number
from conditioning_admin.permissions import access
from conditioning_admin.permissions.access import Need, Request
from conditioning_admin.permissions.authors import Author
from conditioning_admin.prompt.text import trim
from conditioning_admin.rules import services as rule_services
from conditioning_admin.rules.editor import HOLD_CHOICES, end_of_hold
from conditioning_admin.rules.holding import Catch, plan_hold
from conditioning_admin.rules.queries import standings


class KeepOutForm(forms.Form):
    keep_out = forms.BooleanField(
        required=False,
        label=gettext_lazy("And keep it out"),
        help_text=gettext_lazy("If anyone on this server gives the same reason again, it is held."),
    )


@require_POST
def prune(request: Request, server_id: str, where: str) -> HttpResponse:
    lineage = access.lineage(request, server_id, where, Need.WRITE)
    if "matching" not in request.POST:
        return _prune_chosen(request, lineage.server, lineage.number)
    make_plan = partial(plans.plan_prune_matching, lineage, parse_group_filter(request.POST))
    nothing = _("No groups match, so nothing changed.")
    if confirming.is_confirmed(request):
        nothing = _("Those groups no longer match, so nothing was pruned.")
    return _confirm_prune(request, lineage.server, make_plan, nothing)


@require_POST
def prune_groups(request: Request, server_id: str) -> HttpResponse:
    """Prunes the chosen groups of a list that has those of several personas."""
    return _prune_chosen(request, access.server(request, server_id, Need.WRITE), lineage=None)


def _prune_chosen(request: Request, server: Server, lineage: int | None) -> HttpResponse:
    # A group's own button wins over whatever else is ticked.
    chosen = request.POST.getlist("only") or request.POST.getlist("group")
    row_ids = [whole_number(text, "group") for text in chosen]
    nothing = _("That feedback has changed since the page was loaded, so nothing was pruned.")
    if row_ids and "only_theirs" in request.POST:
        return _confirm_prune(request, server, lambda: plans.plan_prune_rows(server, row_ids), nothing)
    # If the bot has deleted the row that stood for a group, nothing says whether the group went too.
    keys = chosen_keys(request, server, row_ids, lineage)
    if keys:
        nothing = _("That is gone already.")
    elif not chosen:
        nothing = _("No groups were selected, so nothing changed.")
    signed = signed_keys(server, keys)
    return _confirm_prune(request, server, lambda: plans.plan_prune(server, keys), nothing, keys=signed)


def _confirm_prune(
    request: Request, server: Server, make_plan: Callable[[], Plan], nothing: str, **fields: str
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
            return confirming.removal_button(plan)
        return _("Prune %(groups)s") % {"groups": groups_phrase(plan.group_count)}

    return confirming.confirm_then_apply(
        request,
        make_plan,
        button=button,
        nothing=nothing,
        fields=fields,
        choices=choices,
        afterwards=keep_out,
    )


class ActorRemovalForm(forms.Form):
    actor = ActorField()
    lineage = forms.IntegerField(required=False, min_value=-(2**63), max_value=2**63 - 1)
    group = forms.IntegerField(required=False, min_value=0, max_value=2**63 - 1)


class HoldForm(forms.Form):
    hold = forms.ChoiceField(
        required=False,
        label=gettext_lazy("And hold what they send"),
        choices=[("", gettext_lazy("No")), *HOLD_CHOICES.items()],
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
    nothing = _("They have no feedback there, so nothing was pruned.")
    if posted["lineage"] is not None:
        within = Lineage(server, posted["lineage"]).rows
    if posted["group"] is not None:
        keys = chosen_keys(request, server, [posted["group"]], posted["lineage"])
        within = within.filter(in_groups(keys))
        fields["keys"] = signed_keys(server, keys)
        if not keys:
            nothing = _("That feedback has changed since the page was loaded, so nothing was pruned.")

    title = ""
    if person := actor_person(ServerNames(server), actor):
        title = _("Prune what %(name)s gave?") % {"name": short_name(person)}
    choices = HoldForm(request.POST)
    length = cleaned(choices)["hold"]
    if length and not confirming.is_confirmed(request) and not within.filter(actor.rows).exists():
        return redirect_back(request, f"{nothing} {_hold(request, server, actor, within, length)}")
    if standings(server, [actor])[actor].hold:
        note = _("What they send is held already. A choice here replaces that hold.")
        choices.fields["hold"].help_text = note
    return confirming.confirm_then_apply(
        request,
        lambda: plans.plan_actor_removal(server, actor, within),
        button=confirming.removal_button,
        nothing=nothing,
        title=title,
        fields=fields,
        choices=choices,
        # The hold comes first, so that nothing can arrive between the two.
        beforehand=lambda: _hold(request, server, actor, within, length),
    )


def _hold(request: Request, server: Server, actor: Actor, within: Rows, length: str) -> str:
    if not length:
        return ""
    author = Author.of(request.user)
    rule = rule_services.hold_member(server, actor, end_of_hold(length), author)
    # The hold reaches back to the confirmation, since the removal leaves what that did not list.
    listed = confirming.listed_counts(request) or {}
    rows = read_rows(within.filter(actor.rows))
    late = [Catch(row, rule.pk, rule.kind) for row in rows if row.id not in listed]
    if late:
        rule_services.add_catches(rule.pk, apply_plan(plan_hold(server, late), author).written)
    sentences = {
        "day": _("What they send is held for a day."),
        "week": _("What they send is held for a week."),
        "lifted": _("What they send is held until you lift that."),
    }
    return sentences[length]
