"""The views that prune groups, remove what members or personas gave, and erase a member."""

from collections.abc import Callable
from functools import partial

from django import forms
from django.contrib import messages
from django.db import transaction
from django.http import Http404, HttpResponse
from django.urls import reverse
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from conditioning_admin.bot import refs
from conditioning_admin.bot.models import BotUser, Server
from conditioning_admin.bot.rows import Actor, Rows, any_of, in_groups, read_rows, server_rows
from conditioning_admin.discord.names import ServerNames, people
from conditioning_admin.errors import Invalid, Refused
from conditioning_admin.feedback import plans
from conditioning_admin.feedback.queries import find_member
from conditioning_admin.installation.secrets import digest
from conditioning_admin.ledger.book import IfChanged, Plan, removals
from conditioning_admin.ledger.log_lines import groups_phrase, line
from conditioning_admin.ledger.models import Change, Kind
from conditioning_admin.ledger.writing import Outcome, apply_plan
from conditioning_admin.pages import confirming
from conditioning_admin.pages.forms import ActorField, cleaned, one_value, parse_group_filter
from conditioning_admin.pages.group_ids import chosen_keys, signed_keys
from conditioning_admin.pages.labels import short_name
from conditioning_admin.pages.responses import redirect_back, whole_number
from conditioning_admin.permissions import access
from conditioning_admin.permissions.access import Need, Request
from conditioning_admin.prompt.text import trim
from conditioning_admin.rules import services as rule_services
from conditioning_admin.rules.editor import HOLD_CHOICES, end_of_hold
from conditioning_admin.rules.holding import Catch, plan_hold
from conditioning_admin.rules.kinds import RuleKind
from conditioning_admin.rules.queries import known_here, obstacle_to_judging, standings
from conditioning_admin.servers import forgetting

MOST_ACTORS = 200
_HELD_FOR: dict[str, object] = {
    "day": gettext_lazy("What they send is held for a day."),
    "week": gettext_lazy("What they send is held for a week."),
    "lifted": gettext_lazy("What they send is held until you lift that."),
}


class KeepOutForm(forms.Form):
    keep_out = forms.BooleanField(
        required=False,
        label=gettext_lazy("And keep it out"),
        help_text=gettext_lazy("If anyone on this server gives the same reason again, it is held."),
    )


def prune(request: Request, server_id: str, where: str) -> HttpResponse:
    lineage = access.lineage(request, server_id, where, Need.PRUNE)
    if "matching" not in request.POST:
        return _prune_chosen(request, lineage.server, lineage.number)
    make_plan = partial(plans.plan_prune_matching, lineage, parse_group_filter(request.POST))
    nothing = _("No groups match, so nothing changed.")
    if confirming.is_confirmed(request):
        nothing = _("Those groups no longer match, so nothing was pruned.")
    return _confirm_prune(request, lineage.server, make_plan, nothing)


def prune_groups(request: Request, server_id: str) -> HttpResponse:
    """Prunes the chosen groups of a list that has those of several personas."""
    return _prune_chosen(request, access.server(request, server_id, Need.PRUNE), lineage=None)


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
    choices = KeepOutForm(request.POST) if request.server_access.is_manager else forms.Form(request.POST)

    def keep_out(outcome: Outcome) -> str:
        reasons = {row.reason for row in outcome.removed if trim(row.reason)}
        if not (cleaned(choices).get("keep_out") and reasons):
            return ""
        lineages = {row.lineage for row in outcome.removed}
        rule_services.keep_out(server, reasons, request.author, lineages)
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
    lineage = forms.IntegerField(required=False, min_value=-(2**63), max_value=2**63 - 1)
    group = forms.IntegerField(required=False, min_value=0, max_value=2**63 - 1)


class HoldForm(forms.Form):
    hold = forms.ChoiceField(
        required=False,
        label=gettext_lazy("And hold what they send"),
        choices=[("", gettext_lazy("No")), *HOLD_CHOICES.items()],
    )


def remove_actor(request: Request, server_id: str) -> HttpResponse:
    """Takes any number of actors. Holding them is part of the same change."""
    server = access.server(request, server_id, Need.PRUNE)
    posted = cleaned(ActorRemovalForm(request.POST))
    if "actor" not in request.POST:
        return redirect_back(request, _("Nothing was selected."), level=messages.INFO)
    actors = _posted_actors(request)
    fields = {"who": _checked_identities(request, actors)}
    if answer := confirming.answer_to_repeat(request):
        return answer

    theirs = server_rows(server).filter(any_of(actor.rows for actor in actors))
    nothing = _("They have no feedback there, so nothing was pruned.")
    if posted["lineage"] is not None:
        theirs = theirs.filter(persona_lineage_id=posted["lineage"])
    if posted["group"] is not None:
        keys = chosen_keys(request, server, [posted["group"]], posted["lineage"])
        theirs = theirs.filter(in_groups(keys))
        fields["keys"] = signed_keys(server, keys)
        if not keys:
            nothing = _("That feedback has changed since the page was loaded, so nothing was pruned.")

    choices = HoldForm(request.POST)
    length = cleaned(choices)["hold"]
    known = known_here(server, actors)
    standing = standings(server, known).values()
    if any(one.is_trusted for one in standing):
        if length and not request.server_access.is_manager:
            raise Refused(rule_services.TRUSTED_BY_A_MANAGER)
        choices["hold"].help_text = _("A hold ends the trust in a trusted member, even if it is undone.")
    hold = partial(_hold, request, server, known, theirs, length)
    if length and known and not theirs.exists():
        return redirect_back(request, f"{nothing} {hold(None)}")

    names = [short_name(person) for person in people(ServerNames(server), known).values()]
    is_for_one = len(names) == 1
    summary = "removed_persona" if actors[0].user_id is None else "removed_member"
    if length or len(actors) > 1:
        summary = "removed_and_held" if length else "removed_members"
    return confirming.confirm_then_apply(
        request,
        lambda: Plan(server, Kind.REMOVE_ACTOR, line(summary), removals(read_rows(theirs)), IfChanged.FOLLOW),
        button=confirming.removal_button,
        nothing=nothing,
        title=_("Prune what %(name)s gave?") % {"name": names[0]} if is_for_one else "",
        fields=fields,
        choices=choices,
        notes=lambda: [] if is_for_one else [_("Accounts: %(names)s") % {"names": ", ".join(names)}],
        afterwards=lambda outcome: hold(outcome.change),
    )


def _posted_actors(request: Request) -> list[Actor]:
    posted = request.POST.getlist("actor")
    if len(posted) > MOST_ACTORS:
        raise Invalid(_("Select at most %(limit)s at once.") % {"limit": MOST_ACTORS})
    return [one_value({"actor": text}, "actor", ActorField()) for text in dict.fromkeys(posted)]


def _checked_identities(request: Request, actors: list[Actor]) -> str:
    """The value of the field `who`. After a reset of the bot, an actor's id can be someone else's."""
    who = digest(*map(refs.ref_of_actor, actors))
    if request.POST.get("who", who) != who:
        raise Refused(_("The bot has deleted the member or persona that the confirmation showed."))
    return who


def _hold(
    request: Request, server: Server, actors: set[Actor], theirs: Rows, length: str, change: Change | None
) -> str:
    """It only adds holds, so that an undo, which takes those away, leaves the rules as they were."""
    if not length:
        return ""
    author, until = request.author, end_of_hold(length)
    with transaction.atomic():
        found = standings(server, actors).items()
        rules = {actor: one.hold.pk for actor, one in found if one.hold and not one.hold.personas}
        sentences = [_HELD_FOR[length]] if len(rules) < len(actors) else []
        if rules:
            sentences.append(_("A hold that was there already stays as it is."))
        for actor in actors - rules.keys():
            draft = rule_services.RuleDraft(RuleKind.MEMBER, actor=actor, until=until)
            rules[actor] = rule_services.make_rule(server, draft, author, part_of=change).pk
    # The holds reach back to the confirmation, since the removal leaves what that did not list.
    late = [Catch(row, rules.get(Actor.of(row)), RuleKind.MEMBER) for row in read_rows(theirs)]
    for row in apply_plan(plan_hold(server, late), author).removed if late else ():
        rule_services.add_catches(rules.get(Actor.of(row), 0), 1)
    if obstacle := obstacle_to_judging():
        sentences.append(obstacle.label)
    return " ".join(map(str, sentences))


def erase_member(request: Request, server_id: str, actor: str) -> HttpResponse:
    server = access.server(request, server_id, Need.WRITE)
    wanted = Actor.parse(actor)
    member = BotUser.objects.filter(pk=wanted.user_id or 0).first()
    fields = {"who": _checked_identities(request, [wanted])}
    found = member and find_member(ServerNames(server), wanted, [])
    if confirming.is_confirmed(request):
        if member and found:
            forgetting.erase(server, member, request.author)
        message = _("None of that member's feedback on this server is left, here or in the bot.")
        return redirect_back(request, message, to=reverse("members", args=[server_id]))
    if not (member and found):
        raise Http404
    notes = [
        _("This cannot be undone."),
        _("It also erases what they gave from Held, History and undo. A hold on them stays."),
    ]
    title = _("Erase %(name)s from this server?") % {"name": short_name(found.person)}
    plan = forgetting.plan_erasure(server, member)
    return confirming.show_confirmation(
        request, plan, _("Erase for good"), title, None, "", notes, fields=fields
    )
