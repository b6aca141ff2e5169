"""Brings a summary up to date when something has changed: in the bot, or through the dashboard."""

from typing import Any

from django.db.models.signals import post_save

from conditioning_admin.models.access import ServerProfile
from conditioning_admin.models.bot import Server
from conditioning_admin.models.changes import Change, Kind, Source
from conditioning_admin.models.held import HeldRow
from conditioning_admin.models.triage import ServerSummary
from conditioning_admin.queries.personas import learners
from conditioning_admin.services.changes.signals import change_written
from conditioning_admin.services.triage import figures, listing, looking
from conditioning_admin.services.watching import notices


def connect() -> None:
    """The app calls this once, as it starts."""
    notices.LISTENERS.append(lineages_changed)
    change_written.connect(_change_written)
    post_save.connect(_change_saved, Change)
    post_save.connect(_held_row_saved, HeldRow)
    post_save.connect(_profile_saved, ServerProfile)


def lineages_changed(server: Server, lineages: set[int]) -> None:
    if server.is_dm_channel:
        return
    listing.summary_of(server)
    figures.refresh([server])
    looking.look_at(server, lineages)


def _change_written(change: Change, **_signal: Any) -> None:
    if change.source == Source.RULE:
        # Nobody is waiting to see this, and the next arrival is. The worker's notice brings the rest.
        figures.count_held_and_rules([change.server_disc_id])
        return
    summary = ServerSummary.objects.filter(server_disc_id=change.server_disc_id, summarised_at__isnull=False)
    if change.pk is None or not summary.exists():
        return
    server = Server.objects.get(server_disc_id=change.server_disc_id)
    names = set(change.personas.values_list("name", flat=True))
    lineages = set()
    for learner in learners(server):
        # A change that names no persona, such as a capability, may concern them all.
        if learner.name in names or not names:
            lineages.add(learner.lineage)
    lineages_changed(server, lineages)


def _change_saved(instance: Change, created: bool, **_signal: Any) -> None:
    """Whatever is done to a rule is logged straight afterwards."""
    if created and instance.kind == Kind.RULE:
        figures.count_held_and_rules([instance.server_disc_id])


def _held_row_saved(instance: HeldRow, created: bool, **_signal: Any) -> None:
    """A gesture that is held as we record it makes no change, and leaves nothing for a probe to find."""
    if created:
        figures.count_held_and_rules([instance.server_disc_id])


def _profile_saved(instance: ServerProfile, **_signal: Any) -> None:
    figures.rename(instance)
