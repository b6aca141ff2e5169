"""The worker's job that makes first summaries, and finds what no notice tells of.

Figures age, and a deletion, rename or switch in Discord leaves no new time for a probe to find.
"""

import logging
import math
import time
from collections.abc import Collection, Sequence
from datetime import datetime

from django import db
from django.db.models import F
from django.utils import timezone

from conditioning_admin.bot import refs
from conditioning_admin.bot.models_bot import Server
from conditioning_admin.review import summarising, triage_figures, triage_listing
from conditioning_admin.review.models import LineageLook, ServerSummary
from conditioning_admin.review.summaries import listed_servers, without_feedback
from conditioning_admin.rules.probes import lineage_outlines

logger = logging.getLogger(__name__)

_SECONDS_PER_ROUND = 300
_SECONDS_PER_TURN = 3.0
# Few enough for each statement on the bot's database to stay short.
_SERVERS_AT_ONCE = 100


class _Round:
    """One pass over the summaries, by id. A new summary has the highest, so it need not wait for the next."""

    def __init__(self) -> None:
        self._began = time.monotonic()
        self._last_id = 0

    def go_on(self, deadline: float) -> bool:
        """Returns whether it has reached the end."""
        triage_listing.list_new_servers(None)
        while time.monotonic() < deadline:
            waiting = ServerSummary.objects.filter(pk__gt=self._last_id).order_by("pk")
            summaries = list(waiting[:_SERVERS_AT_ONCE])
            if not summaries:
                return True
            self._check(summaries, deadline)
        return False

    def take_a_turn(self) -> None:
        is_done = self.go_on(time.monotonic() + _SECONDS_PER_TURN)
        if is_done and time.monotonic() - self._began >= _SECONDS_PER_ROUND:
            self._began, self._last_id = time.monotonic(), 0

    def _check(self, summaries: Sequence[ServerSummary], deadline: float) -> None:
        started_at = timezone.now()
        present = listed_servers().filter(
            server_disc_id__in=[summary.server_disc_id for summary in summaries]
        )
        servers = {refs.ref_of(server): server for server in present}
        triage_figures.refresh(servers.values())
        empty = without_feedback([server.pk for server in servers.values()])
        outlines = lineage_outlines([server.server_disc_id for server in servers.values()])
        looks: dict[int, list[LineageLook]] = {summary.pk: [] for summary in summaries}
        for look in LineageLook.objects.filter(summary__in=summaries):
            looks[look.summary_id].append(look)

        nothing_to_find = []
        still_true: list[int] = []
        for summary in summaries:
            self._last_id = summary.pk  # First, so that a server which fails holds up no other.
            server = servers.get(summary.server_ref)
            if server is None:
                summary.delete()
            elif server.pk in empty and not looks[summary.pk]:
                nothing_to_find.append(summary.pk)
            else:
                still_true += _look_again(server, summary, outlines[server.server_disc_id], looks[summary.pk])
            if time.monotonic() > deadline:
                break
        first_looks = ServerSummary.objects.filter(pk__in=nothing_to_find, summarised_at=None)
        first_looks.update(summarised_at=started_at, version=F("version") + 1)
        LineageLook.objects.filter(pk__in=still_true, looked_at__lt=started_at).update(looked_at=started_at)


_round = _Round()


def check_some() -> None:
    """Goes on with the round for a few seconds."""
    _round.take_a_turn()


def check_all() -> None:
    """A whole round, however long it takes."""
    _Round().go_on(math.inf)


def _look_again(
    server: Server, summary: ServerSummary, stored_outlines: dict[str, str], looks: Collection[LineageLook]
) -> list[int]:
    """Returns the ids of looks that were old and proved still true, for the caller to date in one write."""
    outlines = {int(lineage): outline for lineage, outline in stored_outlines.items()}
    changed = set(outlines)
    old = {}
    for look in looks:
        if look.outline != outlines.get(look.lineage, ""):
            changed.add(look.lineage)
            continue
        changed.discard(look.lineage)
        if look.looked_at < _too_old(summary):
            old[look.lineage] = look.pk
    lineages = changed | old.keys()
    if not lineages:
        return []

    try:
        if not changed and summarising.finds_the_same(server, summary, lineages):
            return list(old.values())
        summarising.look_at(server, lineages)
    except db.OperationalError:
        raise
    except Exception:
        logger.exception("Server %s could not be summarised", server.server_disc_id)
        return []
    made = list(summary.looks.filter(lineage__in=lineages))
    for look in made:
        look.outline = outlines.get(look.lineage, "")
    LineageLook.objects.bulk_update(made, ["outline"])
    return []


def _too_old(summary: ServerSummary) -> datetime:
    """A member's new name can make a finding, and time can end one, with no change to any row.

    So a look lasts until the end of its day, or of its hour if there is a serious finding. Looks that end
    together are dated again in few writes.
    """
    this_hour = timezone.now().replace(minute=0, second=0, microsecond=0)
    if summary.serious:
        return this_hour
    return this_hour.replace(hour=0)
