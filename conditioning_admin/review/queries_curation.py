"""What a server's managers have done lately, read from the ledger."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from django.conf import settings
from django.db import connection
from django.utils import timezone

from conditioning_admin.bot import queries_clock, refs, sql
from conditioning_admin.bot.models_bot import Server
from conditioning_admin.ledger import queries as ledger_queries
from conditioning_admin.ledger.models import Kind, Source
from conditioning_admin.ledger.moves import OWN_BIN, instant
from conditioning_admin.ledger.queries import moves_on, reason_in, still_open
from conditioning_admin.prompt.rows import Row, RowKey
from conditioning_admin.review.findings_finding import Curation
from conditioning_admin.review.findings_similar import comparable
from conditioning_admin.rules.guard_rules import ActorIds

REMOVALS_READ = 2000
_REMOVING_KINDS = {Kind.PRUNE, Kind.REMOVE_ACTOR}
_KINDS_WITHOUT_ROWS = {Kind.SWITCH, Kind.CAPABILITY, Kind.RECONCILE}

# The main pages and every summary ask this, which the ORM takes longer to compile than the database to run.
_KINDS = f"""
    SELECT DISTINCT kind FROM conditioning_admin_change
    WHERE server_disc_id = %s AND server_ref = %s AND created_at > %s AND planned > 0
      AND source <> '{Source.RULE}'
"""


def curation_of(server: Server, rows: Sequence[Row]) -> Curation:
    """Which of these rows managers have placed lately, and which actors and reasons they have removed.

    Where no manager has changed a row lately, it takes one statement.
    """
    since = timezone.now() - timedelta(days=settings.UNDO_DAYS)
    scope = [server.server_disc_id, refs.ref_of(server), connection.ops.adapt_datetimefield_value(since)]
    kinds = {kind for (kind,) in sql.fetch_own(_KINDS, scope)} - _KINDS_WITHOUT_ROWS
    placed: set[RowKey] = set()
    if kinds - _REMOVING_KINDS:
        by_managers = moves_on(server).exclude(batch__change__source=Source.RULE)
        for row, as_written, _change_id in ledger_queries.arrivals(
            by_managers.filter(batch__change__created_at__gt=since), rows
        ):
            if row.updated_at and instant(row.updated_at) == instant(as_written.updated_at):
                placed.add(row.key)
    if kinds.isdisjoint(_REMOVING_KINDS):
        return Curation(queries_clock.bot_now(), placed)

    actors = {ref: actor for actor, ref in refs.actor_refs(rows).items()}
    removed_at: dict[ActorIds, datetime] = {}
    pruned_at: dict[str, datetime] = {}
    removals = ledger_queries.search(server).filter(
        target=OWN_BIN, batch__change__kind__in=_REMOVING_KINDS, batch__change__created_at__gt=since
    )
    latest = still_open(removals).order_by("-batch")[:REMOVALS_READ]
    for kind, our_time, subject, stored in latest.values_list(
        "batch__change__kind", "batch__created_at", "subject", "rows"
    ):
        time = queries_clock.on_bots_clock(our_time)
        pruned_at.setdefault(comparable(reason_in(stored)), time)
        if kind == Kind.REMOVE_ACTOR and subject in actors:
            removed_at.setdefault(actors[subject], time)
    return Curation(queries_clock.bot_now(), placed, removed_at, pruned_at)
