"""What a server's managers have done lately, read from the rows that their changes saved."""

import json
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from django.conf import settings
from django.db import connection
from django.utils import timezone

from conditioning_admin.findings.finding import Curation
from conditioning_admin.findings.similar import comparable
from conditioning_admin.guard.rules import ActorIds
from conditioning_admin.models.bot import Server
from conditioning_admin.models.changes import Kind, Source
from conditioning_admin.prompt.rows import Row, RowKey
from conditioning_admin.queries import refs, sql
from conditioning_admin.queries.entries import by_entry_key
from conditioning_admin.queries.filters import Actor
from conditioning_admin.queries.rows import chunks

REMOVALS_READ = 2000
_REMOVING_KINDS = {Kind.PRUNE, Kind.REMOVE_ACTOR}
_SWITCHING_KINDS = {Kind.SWITCH, Kind.CAPABILITY}

# The main pages and every summary ask these, which the ORM takes longer to compile than the database to run.
_BY_A_MANAGER_LATELY = f"""
    made.server_disc_id = %s AND made.server_ref = %s AND made.created_at > %s
    AND made.planned > 0 AND made.source <> '{Source.RULE}'
"""
_KINDS = f"SELECT DISTINCT kind FROM conditioning_admin_change AS made WHERE {_BY_A_MANAGER_LATELY}"
# A subquery for each entry, so that the search starts from the keys and not from a large change.
_WRITTEN_ROWS = f"""
    SELECT entry.key, entry.after FROM conditioning_admin_entry AS entry
    WHERE entry.key IN ({{keys}}) AND NOT entry.is_held AND entry.after IS NOT NULL AND EXISTS (
        SELECT 1 FROM conditioning_admin_batch AS batch
        JOIN conditioning_admin_change AS made ON made.id = batch.change_id
        WHERE batch.id = entry.batch_id AND {_BY_A_MANAGER_LATELY})
"""
# The rows taken out and not put back, the latest first.
_REMOVED_ROWS = f"""
    SELECT made.kind, batch.created_at, entry.subject, entry.before
    FROM conditioning_admin_change AS made
    JOIN conditioning_admin_batch AS batch ON batch.change_id = made.id
    JOIN conditioning_admin_entry AS entry ON entry.batch_id = batch.id
    WHERE {_BY_A_MANAGER_LATELY} AND made.kind IN (%s, %s)
      AND NOT batch.pending AND NOT entry.is_held AND entry.before IS NOT NULL AND entry.after IS NULL
      AND NOT EXISTS (SELECT 1 FROM conditioning_admin_entry AS undo WHERE undo.undoes = entry.id)
    ORDER BY entry.batch_id DESC LIMIT %s
"""


def curation_of(server: Server, rows: Sequence[Row]) -> Curation:
    """Which of these rows managers have placed lately, and which actors and reasons they have removed.

    Where no manager has changed a row lately, it takes one statement.
    """
    now = timezone.now()
    since = connection.ops.adapt_datetimefield_value(now - timedelta(days=settings.UNDO_DAYS))
    scope = [server.server_disc_id, refs.ref_of(server), since]
    kinds = set()
    for (kind,) in sql.fetch_own(_KINDS, scope):
        if kind not in _SWITCHING_KINDS:
            kinds.add(kind)
    if not kinds:
        return Curation(now)

    actor_refs = refs.actor_refs(rows)
    placed: set[RowKey] = set()
    only_removed = kinds.issubset(_REMOVING_KINDS)
    if not only_removed:
        placed = _placed(scope, rows, actor_refs)
    if kinds.isdisjoint(_REMOVING_KINDS):
        return Curation(now, placed)

    actors = {ref: actor for actor, ref in actor_refs.items()}
    removed_at: dict[ActorIds, datetime] = {}
    pruned_at: dict[str, datetime] = {}
    removals = sql.fetch_own(_REMOVED_ROWS, [*scope, *map(str, _REMOVING_KINDS), REMOVALS_READ])
    for kind, stored_time, subject, saved_row in removals:
        time = stored_time.replace(tzinfo=UTC)
        reason = json.loads(saved_row)["reason"]
        pruned_at.setdefault(comparable(reason), time)
        if kind == Kind.REMOVE_ACTOR and subject in actors:
            removed_at.setdefault(actors[subject], time)
    return Curation(now, placed, removed_at, pruned_at)


def _placed(scope: Sequence[object], rows: Sequence[Row], actor_refs: dict[Actor, str]) -> set[RowKey]:
    """The rows that still have the time that a change gave them. `scope` fills `_BY_A_MANAGER_LATELY`."""
    by_key = by_entry_key(rows, actor_refs)
    placed = set()
    for keys in chunks(by_key):
        statement = _WRITTEN_ROWS.format(keys=sql.placeholders_for(keys))
        for key, saved_row in sql.fetch_own(statement, [*keys, *scope]):
            row = by_key[key]
            # Saved times have no zone: they are as the bot's table holds them.
            saved_time = json.loads(saved_row)["updated_at"]
            if row.updated_at and saved_time == row.updated_at.replace(tzinfo=None).isoformat():
                placed.add(row.key)
    return placed
