"""A persona's prompt at a past time, with its diff from now, and the way back to it."""

from typing import Any

from django.contrib.humanize.templatetags.humanize import intcomma
from django.http import HttpResponse
from django.utils import timezone
from django.utils.text import Truncator
from django.utils.translation import gettext as _
from django.utils.translation import ngettext
from django.views.decorators.http import require_POST

from conditioning_admin.bot.personas import Lineage
from conditioning_admin.bot.queries_slots import slots_of, with_names
from conditioning_admin.discord.names import Directory
from conditioning_admin.history.going_back import WayBack, plan_go_back
from conditioning_admin.history.history_recording import catch_up
from conditioning_admin.history.history_times import past_at
from conditioning_admin.history.models import Version
from conditioning_admin.history.queries import (
    NotWatched,
    prompt_in,
    version_after,
    version_before,
    versions_of_lineage,
)
from conditioning_admin.ledger.changes_plans import Plan
from conditioning_admin.pages.confirming import confirm_then_apply
from conditioning_admin.pages.responses import whole_number
from conditioning_admin.pages.spelling import spelled_out
from conditioning_admin.permissions import access
from conditioning_admin.permissions.access import Need, Request
from conditioning_admin.prompt.block import build_block
from conditioning_admin.prompt.bot_rules import KINDS
from conditioning_admin.prompt.diff import diff_blocks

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
    directory = Directory(lineage.server)
    then = with_names(build_block(past.slots), directory)
    now = with_names(build_block(slots_of(lineage)), directory)
    return context | {
        "prompt": then,
        "diff": diff_blocks(then, now),
        "earlier": version_before(past.version),
        "later": version_after(past.version),
    }


def _past_in_version(lineage: Lineage, version_id: str) -> dict[str, Any]:
    try:
        past = prompt_in(lineage, _version(lineage, version_id))
    except NotWatched as not_watched:
        return {"problem": str(not_watched), "chosen_time": timezone.now()}
    return {"past": past, "chosen_time": past.version.at}


def _version(lineage: Lineage, version_id: str) -> Version:
    version = versions_of_lineage(lineage).filter(pk=whole_number(version_id, "version")).first()
    if version is None:
        raise NotWatched(_("That version is not kept for this persona."))
    return version


@require_POST
def go_back(request: Request, server_id: str, persona_id: int) -> HttpResponse:
    lineage = access.persona(request, server_id, persona_id, Need.WRITE)
    version = _version(lineage, request.POST.get("version", ""))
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
        title=_("Make the prompt like this again?"),
        button=_("Go back"),
        nothing=" ".join([_("There was nothing to change."), *_limits(lineage, way)]),
        notes=lambda: [*_limits(lineage, way), *_lost_reasons(way)],
        afterwards=lambda _outcome: " ".join(_limits(lineage, way)),
    )


def _limits(lineage: Lineage, way: WayBack) -> list[str]:
    """Sentences on what going back cannot do. They quote no member, since a message is kept in a cookie."""
    then, now = way.past.slots.learner, lineage.learner
    assert then is not None
    assert now is not None
    sentences = []
    lost_groups = {row.group_key for row in way.lost}
    if lost := len(lost_groups):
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
