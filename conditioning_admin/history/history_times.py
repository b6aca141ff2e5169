"""The prompt at the time in a page's address, for History and Preview."""

from contextlib import suppress
from datetime import MAXYEAR, MINYEAR, UTC, datetime
from typing import Any

from django import forms
from django.http import QueryDict
from django.utils import timezone
from django.utils.translation import gettext as _

from conditioning_admin.bot.personas import Lineage
from conditioning_admin.errors import InvalidField
from conditioning_admin.history.history_recording import prompt_then
from conditioning_admin.history.queries import NotWatched, is_a_versions_time
from conditioning_admin.pages.reader import as_iso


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
            return {
                "chosen_time": moment,
                "problem": _("That time was skipped when the clocks went forward."),
            }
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
    of_versions = [moment for moment in come if is_a_versions_time(lineage, moment)]
    return max(of_versions or come or passes)
