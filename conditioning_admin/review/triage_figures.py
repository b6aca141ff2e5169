"""Fills in the parts of a summary that need no search for findings."""

from collections.abc import Collection
from typing import Any

from django.db.models import Count, Max, OuterRef, QuerySet, Subquery
from django.db.models.functions import Coalesce
from django.utils import timezone

from conditioning_admin.bot import queries_clock
from conditioning_admin.bot.models_bot import Server
from conditioning_admin.ledger.models import Absence
from conditioning_admin.ledger.models_held import HeldRow
from conditioning_admin.permissions.models import ServerProfile
from conditioning_admin.review.models import KnownFinding, ServerSummary
from conditioning_admin.review.summaries import (
    Activity,
    activity_of,
    names_in,
    persona_names_of,
    sort_name_of,
)
from conditioning_admin.rules.models import Rule
from conditioning_admin.rules.queries import in_force


def refresh(servers: Collection[Server]) -> None:
    """Personas' names, activity, held feedback and rules."""
    serial_ids = {server.server_disc_id: server.pk for server in servers}
    persona_names = persona_names_of(serial_ids.values())
    activity = activity_of(serial_ids.values(), queries_clock.bot_now())

    changed = []
    for summary in ServerSummary.objects.filter(server_disc_id__in=serial_ids):
        server_id = serial_ids[summary.server_disc_id]
        stored_activity = Activity(summary.recent, summary.last_activity)
        if summary.persona_names != persona_names[server_id] or stored_activity != activity[server_id]:
            summary.persona_names = persona_names[server_id]
            summary.recent, summary.last_activity = activity[server_id]
            changed.append(summary)
    ServerSummary.objects.bulk_update(changed, ["persona_names", "recent", "last_activity"])
    count_held_and_rules(serial_ids)


def rename(profile: ServerProfile) -> None:
    summary = ServerSummary.objects.filter(server_disc_id=profile.server_disc_id)
    summary.update(sort_name=sort_name_of(profile), names=names_in(profile))


def count_held_and_rules(server_disc_ids: Collection[str]) -> None:
    """In one statement, so that a count which was read earlier cannot overwrite a later one."""
    held = HeldRow.objects.filter(server_ref=OuterRef("server_ref"))
    held = held.exclude(subject__in=Absence.objects.values("ref"))
    rules = Rule.objects.filter(in_force(timezone.now()), server_disc_id=OuterRef("server_disc_id"))
    counts = {
        "held": _total(held, "server_ref", Count("*")),
        "rules": _total(rules, "server_disc_id", Count("*")),
    }
    ServerSummary.objects.filter(server_disc_id__in=server_disc_ids).exclude(**counts).update(**counts)


def count_findings(summary: ServerSummary) -> None:
    findings = KnownFinding.objects.filter(summary=OuterRef("pk"), is_dismissed=False)
    ServerSummary.objects.filter(pk=summary.pk).update(
        urgency=_total(findings, "summary", Max("urgency")),
        serious=_total(findings, "summary", Count("*")),
    )


def _total(rows: QuerySet[Any], shared_column: str, aggregate: Count | Max) -> Coalesce:
    """An expression for the aggregate over all of `rows`, which is zero if there are none."""
    return Coalesce(Subquery(rows.values(shared_column).annotate(total=aggregate).values("total")), 0)
