"""A persona's prompt at a past time, with its diff from now, and the way back to it."""

from contextlib import suppress
from datetime import MAXYEAR, MINYEAR, UTC, datetime
from typing import Any

from django import forms
from django.contrib.humanize.templatetags.humanize import intcomma
from django.http import HttpResponse, QueryDict
from django.utils import timezone
from django.utils.text import Truncator
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from conditioning_admin.bot.personas import Lineage
from conditioning_admin.bot.slots import slots_of
from conditioning_admin.discord.names import ServerNames, with_names
from conditioning_admin.errors import InvalidField
from conditioning_admin.history import queries
from conditioning_admin.history.going_back import WayBack, plan_go_back
from conditioning_admin.history.models import Version
from conditioning_admin.history.queries import NotWatched
from conditioning_admin.history.recording import catch_up, prompt_then
from conditioning_admin.ledger.book import Plan
from conditioning_admin.ledger.log_lines import worded_time
from conditioning_admin.pages.confirming import confirm_then_apply
from conditioning_admin.pages.labels import spelled_out
from conditioning_admin.pages.reader import as_iso
from conditioning_admin.pages.responses import whole_number
from conditioning_admin.permissions import access
from conditioning_admin.permissions.access import Need, Request
from conditioning_admin.prompt.block import build_block, diff_blocks
from conditioning_admin.prompt.bot_rules import KINDS
from conditioning_admin.prompt.pinning import is_chosen_group

_MOST_REASONS_NAMED = 5


def past_prompt(request: Request, lineage: Lineage) -> dict[str, Any]:
    """What `history/then.html` shows, for the time or the version in the address."""
    catch_up(lineage.server)
    if request.GET.get("at"):
        context = past_at(lineage, request.GET)
    else:
        context = _past_in_version(lineage, request.GET.get("version", ""))
    if "problem" in context:
        return context

    past = context["past"]
    server_names = ServerNames(lineage.server)
    then = with_names(build_block(past.slots), server_names)
    now = with_names(build_block(slots_of(lineage)), server_names)
    return context | {
        "prompt": then,
        "diff": diff_blocks(then, now),
        "earlier": queries.version_before(past.version),
        "later": queries.version_after(past.version),
    }


def _past_in_version(lineage: Lineage, version_id: str) -> dict[str, Any]:
    try:
        past = queries.prompt_in(lineage, _version(lineage, version_id))
    except NotWatched as not_watched:
        return {"problem": str(not_watched), "chosen_time": timezone.now()}
    return {"past": past, "chosen_time": past.version.at}


def _version(lineage: Lineage, version_id: str) -> Version:
    version = queries.versions_of_lineage(lineage).filter(pk=whole_number(version_id, "version")).first()
    if version is None:
        raise NotWatched(_("That version is not kept for this persona."))
    return version


def past_at(lineage: Lineage, query: QueryDict) -> dict[str, Any]:
    """`past`, or the `problem` with that time, and what `history/_parts.html` shows of the time itself."""
    moment = _parsed(query, "at")
    if query.get("exact"):
        # The field shows no offset and no part of a second. Left as it was, it means what it was filled from.
        exact = _parsed(query, "exact")
        if timezone.is_aware(exact) and timezone.make_naive(exact).replace(microsecond=0) == moment:
            moment = exact
    if timezone.is_naive(moment):
        passes = _passes_of(moment)
        if not passes:
            problem = _("That time was skipped when the clocks went forward.")
            return {"chosen_time": moment, "problem": problem}
        moment = _likeliest(lineage, passes)

    context: dict[str, Any] = {"chosen_time": moment}
    for other in _passes_of(timezone.make_naive(moment)):
        if other != moment.astimezone(UTC) and other <= timezone.now():
            context["other_time"] = other
    try:
        context["past"] = prompt_then(lineage, moment)
    except NotWatched as not_watched:
        context["problem"] = str(not_watched)
    return context


def _parsed(query: QueryDict, name: str) -> datetime:
    with suppress(ValueError):
        moment = datetime.fromisoformat(as_iso(query.get(name, "")))
        # In the first or last year, another zone could take it out of the calendar.
        if MINYEAR < moment.year < MAXYEAR:
            return moment
    raise InvalidField(name, str(forms.DateTimeField.default_error_messages["invalid"]))


def _passes_of(wall_time: datetime) -> list[datetime]:
    """When the reader's clocks show that time, in UTC: twice if they go back, and never if they skip it."""
    local = timezone.make_aware(wall_time)
    passes = {local.replace(fold=fold).astimezone(UTC) for fold in (0, 1)}
    return sorted(moment for moment in passes if timezone.make_naive(moment) == wall_time)


def _likeliest(lineage: Lineage, passes: list[datetime]) -> datetime:
    """A version's own time was most likely read off a page. Otherwise the latest that has come."""
    come = [moment for moment in passes if moment <= timezone.now()]
    of_versions = [moment for moment in come if queries.is_a_versions_time(lineage, moment)]
    return max(of_versions or come or passes)


def go_back(request: Request, server_id: str, persona_id: int) -> HttpResponse:
    lineage = access.persona(request, server_id, persona_id, Need.WRITE)
    version = _wanted_version(request, lineage)
    way = plan_go_back(lineage, version)
    is_fresh = True

    def make_plan() -> Plan:
        # The first call can use the plan above. A later one means that the rows have changed since.
        nonlocal way, is_fresh
        if not is_fresh:
            way = plan_go_back(lineage, version)
        is_fresh = False
        return way.plan

    return confirm_then_apply(
        request,
        make_plan,
        title=_("Go back to the prompt of %(time)s?") % {"time": worded_time(version.at)},
        button=_("Go back"),
        nothing=" ".join([_("There was nothing to change."), *_limits(lineage, way)]),
        notes=lambda: [*_limits(lineage, way), *_lost_reasons(way)],
        afterwards=lambda _outcome: " ".join(_limits(lineage, way)),
    )


def _wanted_version(request: Request, lineage: Lineage) -> Version:
    """The timeline's button names the first version of what it would take back."""
    if "before" not in request.POST:
        return _version(lineage, request.POST.get("version", ""))
    earlier = queries.version_before(_version(lineage, request.POST["before"]))
    if earlier is None:
        raise NotWatched(_("That version is not kept for this persona."))
    return earlier


def _limits(lineage: Lineage, way: WayBack) -> list[str]:
    """Sentences on what going back cannot do. They quote no member, since a message is kept in a cookie."""
    then, now = way.past.slots.persona, lineage.persona
    assert then is not None
    assert now is not None
    sentences = []
    if lost := len({row.group_key for row in way.lost}):
        sentence = ngettext(
            "%(count)s group cannot be restored in full: it was deleted, or is no longer saved.",
            "%(count)s groups cannot be restored in full: they were deleted, or are no longer saved.",
            lost,
        )
        sentences.append(sentence % {"count": intcomma(lost)})
    if not way.past.is_complete:
        sentences.append(_("Feedback from an erased member or persona cannot be restored."))
    if any(then.is_on(kind) != now.is_on(kind) for kind in KINDS):
        sentences.append(_("The switches were set differently then, and stay as they are now."))
    if any(map(is_chosen_group, [*way.past.slots.groups, *slots_of(lineage).groups])):
        sentences.append(_("Which lessons are chosen is left to the rule, as it is set now."))
    if then.name != now.name:
        sentences.append(_("The persona keeps the name that it has now."))
    return sentences


def _lost_reasons(way: WayBack) -> list[str]:
    reason_by_group = {row.group_key: row.reason for row in way.lost}
    sentences = []
    for reason in list(reason_by_group.values())[:_MOST_REASONS_NAMED]:
        shortened = spelled_out(Truncator(reason).chars(80))
        sentences.append(_("Not restored: “%(reason)s”") % {"reason": shortened})
    return sentences
