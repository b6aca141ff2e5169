"""The worker's job that makes first summaries, and finds what no notice tells of.

Figures age, and a deletion, rename or switch in Discord leaves no new time for a probe to find.
"""

import logging
import math
import time
from collections.abc import Collection, Sequence
from datetime import datetime, timedelta

from django import db
from django.db.models import F
from django.utils import timezone

from conditioning_admin.models.bot import Server
from conditioning_admin.models.triage import LineageLook, ServerSummary
from conditioning_admin.queries import refs
from conditioning_admin.queries.summaries import listed_servers, without_feedback
from conditioning_admin.queries.watching import lineage_outlines
from conditioning_admin.services.triage import figures, listing, looking

logger = logging.getLogger(__name__)

CHECK_EVERY = timedelta(minutes=5)
# A member's new name can make a finding, and time can end one, with no change to any row.
LOOK_AGAIN_AFTER = timedelta(days=1)
LOOK_AGAIN_AT_SERIOUS_AFTER = timedelta(hours=1)

_SECONDS_PER_TURN = 3.0
# Few enough for each statement on the bot's database to stay short.
_SERVERS_AT_ONCE = 100


def check_some() -> None:
    """Takes those that have waited longest, and leaves the rest for its next turn."""
    _check_until(time.monotonic() + _SECONDS_PER_TURN)


def check_all() -> None:
    """All that are due, however long it takes."""
    _check_until(math.inf)


def _check_until(deadline: float) -> None:
    listing.list_new_servers(None)
    due = ServerSummary.objects.filter(due_at__lte=timezone.now()).order_by("due_at")
    while time.monotonic() < deadline and (summaries := list(due[:_SERVERS_AT_ONCE])):
        done: list[int] = []
        try:
            _check(summaries, deadline, done)
        finally:
            ServerSummary.objects.filter(pk__in=done).update(due_at=timezone.now() + CHECK_EVERY)


def _check(summaries: Sequence[ServerSummary], deadline: float, done: list[int]) -> None:
    """Adds each summary's id to `done` as its turn comes, so that a server which fails holds up no other."""
    started_at = timezone.now()
    present = listed_servers().filter(server_disc_id__in=[summary.server_disc_id for summary in summaries])
    servers = {refs.ref_of(server): server for server in present}
    figures.refresh(servers.values())
    empty = without_feedback([server.pk for server in servers.values()])
    outlines = lineage_outlines([server.server_disc_id for server in servers.values()])
    looks: dict[int, list[LineageLook]] = {summary.pk: [] for summary in summaries}
    for look in LineageLook.objects.filter(summary__in=summaries):
        looks[look.summary_id].append(look)

    nothing_to_find = []
    for summary in summaries:
        done.append(summary.pk)
        server = servers.get(summary.server_ref)
        if server is None:
            summary.delete()
        elif server.pk in empty and not looks[summary.pk]:
            nothing_to_find.append(summary.pk)
        else:
            _look_again(server, summary, outlines[server.server_disc_id], looks[summary.pk])
        if time.monotonic() > deadline:
            break
    first_looks = ServerSummary.objects.filter(pk__in=nothing_to_find, summarised_at=None)
    first_looks.update(summarised_at=started_at, version=F("version") + 1)


def _look_again(
    server: Server, summary: ServerSummary, stored_outlines: dict[str, str], looks: Collection[LineageLook]
) -> None:
    outlines = {int(lineage): outline for lineage, outline in stored_outlines.items()}
    too_old = _too_old(summary)
    lineages = set(outlines)
    for look in looks:
        if look.outline == outlines.get(look.lineage, "") and look.looked_at > too_old:
            lineages.discard(look.lineage)
        else:
            lineages.add(look.lineage)
    if not lineages:
        return

    try:
        looking.look_at(server, lineages)
    except db.OperationalError:
        raise
    except Exception:
        logger.exception("Server %s could not be summarised", server.server_disc_id)
        return
    made = list(summary.looks.filter(lineage__in=lineages))
    for look in made:
        look.outline = outlines.get(look.lineage, "")
    LineageLook.objects.bulk_update(made, ["outline"])


def _too_old(summary: ServerSummary) -> datetime:
    if summary.serious:
        return timezone.now() - LOOK_AGAIN_AT_SERIOUS_AFTER
    return timezone.now() - LOOK_AGAIN_AFTER
