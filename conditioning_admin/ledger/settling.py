"""After a restore of either database, the bot's table wins: what it may hold is no longer set aside too."""

import sqlite3
from collections import defaultdict
from contextlib import closing, suppress
from itertools import chain
from pathlib import Path

from django.conf import settings
from django.db import transaction
from django.db.models import Q

from conditioning_admin.bot import refs
from conditioning_admin.bot.models_bot import Server
from conditioning_admin.bot.queries_clock import bot_zone, wall_clock
from conditioning_admin.bot.rows import read_bare_rows, server_rows
from conditioning_admin.ledger import changes_pin_table, changes_settling, queries, tables
from conditioning_admin.ledger.changes_log import Written, record_event, save_batch
from conditioning_admin.ledger.log_lines import line
from conditioning_admin.ledger.models import RECONCILED, Batch, Change, Kind, SavedMove
from conditioning_admin.ledger.models_held import HeldRow
from conditioning_admin.ledger.models_pins import Pin
from conditioning_admin.ledger.moves import HELD, OUTSIDE, Edit, Move
from conditioning_admin.ledger.queries import ONLY_KEYS, Saved, by_stored_key, key_of, rewordings_among
from conditioning_admin.permissions.authors import Author
from conditioning_admin.prompt.pinning import has_pin
from conditioning_admin.prompt.rows import Row

_NO_TABLE = "0"
_REWORDINGS = """
    SELECT DISTINCT server_disc_id, server_ref, subject, lineage, old_key, key
    FROM conditioning_admin_savedmove
    JOIN conditioning_admin_batch AS batch ON batch.id = batch_id
    JOIN conditioning_admin_change AS made ON made.id = batch.change_id WHERE old_key IS NOT NULL
"""


def before_a_restore(table_id: str) -> Q:
    """Selects the batches that await reconciling, as two ranges of an index."""
    return Q(table_id__gt="", table_id__lt=table_id) | Q(table_id__gt=table_id, table_id__lt=RECONCILED)


def reconcile_everything(replaced: Path | None = None) -> list[Change]:
    """For a restore that we cannot see. `replaced` is the SQLite file that a restore of ours replaced."""
    if not settings.ATTACHED:
        return []
    rewordings = _rewordings_in(replaced)
    servers = set(Batch.objects.values_list("change__server_disc_id", "change__server_ref").distinct())
    servers.update(rewordings)
    for model in (HeldRow, Pin):
        servers.update(model.objects.values_list("server_disc_id", "server_ref").distinct())
    with transaction.atomic():
        for server_id, server_ref in sorted(servers):
            summary = line("asked_to_reconcile")
            change = record_event(server_id, Kind.RECONCILE, Author.shell(), summary, server_ref=server_ref)
            batch = Batch.objects.create(change=change, size=0, pending=False)
            for move in rewordings[server_id, server_ref]:
                move.batch = batch
            SavedMove.objects.bulk_create(rewordings[server_id, server_ref])
        Batch.objects.update(table_id=_NO_TABLE)
    return reconcile()


def _rewordings_in(replaced: Path | None) -> dict[tuple[str, str], list[SavedMove]]:
    """By server, moves of nothing that keep the rewordings known which the backup is too old for."""
    found = defaultdict(list)
    if replaced:
        with suppress(sqlite3.Error), closing(sqlite3.connect(replaced)) as database:  # It may be damaged.
            for server_id, server_ref, subject, lineage, old_key, key in database.execute(_REWORDINGS):
                found[server_id, server_ref].append(
                    SavedMove(subject=subject, lineage=lineage, old_key=old_key, key=key, **ONLY_KEYS)
                )
    return found


def reconcile(server_disc_id: str | None = None) -> list[Change]:
    """Reconciles whichever servers need it, or only one. Also a job of the worker."""
    if not settings.ATTACHED or not (table_id := tables.table_id()):
        return []
    changes_settling.settle(server_disc_id)
    waiting = Batch.objects.filter(before_a_restore(table_id))
    if server_disc_id:
        waiting = waiting.filter(change__server_disc_id=server_disc_id)
    changes = []
    for server_id, server_ref in set(waiting.values_list("change__server_disc_id", "change__server_ref")):
        server = refs.current_server(server_id, server_ref)
        if server and (change := _reconcile(server, table_id)):
            changes.append(change)
    # Release 1.0.0 noted no id.
    if not server_disc_id and Batch.objects.filter(table_id="").exists():
        Batch.objects.filter(table_id="").update(table_id=table_id)
    return changes


def _reconcile(server: Server, table_id: str) -> Change | None:
    """Needs no lock on the bot's side: until it is done, `take_turn` lets no writer in."""
    server_ref = refs.ref_of(server)
    batches = Batch.objects.filter(change__server_ref=server_ref)
    if batches.filter(pending=True).exists():
        return None
    table = by_stored_key(read_bare_rows(server_rows(server)))
    dropped = _duplicates(server, table, table_id)
    with transaction.atomic():
        if not batches.filter(before_a_restore(table_id)).update(table_id=RECONCILED):
            return None  # Another process has just done it.
        batches.filter(table_id="").update(table_id=RECONCILED)
        lost_pins = [pin.pk for pin in changes_pin_table.pins_of(server) if not has_pin(table.get(pin.key))]
        Pin.objects.filter(pk__in=lost_pins).delete()
        summary = line("reconciled", rows=len(dropped), count=len(lost_pins))
        fields = {"server_ref": server_ref, "planned": len(dropped)}
        change = record_event(
            server.server_disc_id, Kind.RECONCILE, Author.worker(), summary, "", "", **fields
        )
        batch = Batch(change=change, pending=False, table_id=table_id)
        save_batch(batch, Written(len(dropped), dropped), {row.lineage for row in table.values()})
        changes_settling.complete(batch, dropped)
    return change


def _duplicates(server: Server, table: dict[str, Row], table_id: str) -> list[Saved]:
    """The moves that drop each set-aside count that a row of the table may contain."""
    moves = queries.search(server)
    last_given: dict[str, str] = {}
    set_aside: dict[tuple[int, str], tuple[Saved, str]] = {}
    for saved in queries.read(moves.exclude(rows="").exclude(batch__table_id=table_id).order_by("pk")):
        move = saved.move
        key = key_of(move.row, saved.subject)
        for row in filter(None, (*move.taken, *move.given)):
            last_given[key] = max(last_given.get(key, ""), changes_pin_table.given_at(row))
        if move.target >= 0 or move.target == HELD:
            set_aside[move.target, key] = saved, last_given[key]

    rewordings = rewordings_among(moves)
    reworded = queries.related(table.keys() & chain(*rewordings), rewordings)
    zone = bot_zone()

    def may_be_in_the_table(key: str, given_at: str) -> bool:
        return key in reworded or (key in table and wall_clock(table[key].created_at, zone) <= given_at)

    dropped = []
    for account, times in queries.bins(server, {key for _place, key in set_aside}).items():
        if account in set_aside:
            (change_id, key), (saved, given_at) = account, set_aside[account]
            row = saved.move.row._replace(times=times)
            if may_be_in_the_table(key, given_at):
                dropped.append(
                    Saved(0, 0, saved.subject, True, Move(change_id, OUTSIDE, times, Edit(row, None)))
                )
    for held in HeldRow.objects.filter(server_ref=refs.ref_of(server)):
        given_at = set_aside[HELD, held.key][1] if (HELD, held.key) in set_aside else ""
        if may_be_in_the_table(held.key, max(given_at, changes_pin_table.given_at(held.row))):
            move = Move(HELD, OUTSIDE, held.times, Edit(held.row, None), holding=held.holding)
            dropped.append(Saved(0, 0, held.subject, True, move))
    return dropped
