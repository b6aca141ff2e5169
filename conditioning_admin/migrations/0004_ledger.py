"""Turns each entry, a row before and after, into moves that say where its count went."""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models
from django.db.migrations.exceptions import IrreversibleError
from django.db.models.functions import Greatest

OWN_BIN, TABLE, HELD, OUTSIDE = 0, -1, -2, -3
FIELDS = ("id", "lineage", "kind", "action", "normalized", "reason", "food", "times")
Row = dict[str, Any] | None
Edit = tuple[Row, Row]
NO_ROW: Edit = (None, None)


@dataclass
class Move:
    source: int
    target: int
    times: int
    entry: Any
    """The one that names the key at which it ends."""
    taken: Edit = NO_ROW
    given: Edit = NO_ROW
    source_entry: Any = None
    is_counted: bool = True
    undoes: int | None = None
    saved: Any = None


def _is_pinned(row: Row) -> bool:
    return row is not None and "4001-01-03" <= (row["updated_at"] or "") < "8500"


def _unpinned(row: Row) -> Row:
    if row is None or not _is_pinned(row):
        return row
    year = int(row["updated_at"][:4])
    return row | {"updated_at": None if year > 8000 else f"{year - 4000:04}{row['updated_at'][4:]}"}


def _edit(entry: Any) -> Edit:
    return _unpinned(entry.before), _unpinned(entry.after)


def _place(entry: Any) -> int:
    return HELD if entry.is_held else TABLE


def _pin_moves(entries: list[Any], kind: str) -> tuple[list[Move], list[Move]]:
    """Those that take a pin off a row, which come first, and those that put one on, which come last."""
    off, on = [], []
    for entry in entries:
        before, after = _edit(entry)
        is_counted = before == after and kind in ("pin", "unpin", "go_back")
        if _is_pinned(entry.before):
            off.append(Move(TABLE, TABLE, 0, entry, given=(entry.before, before), is_counted=is_counted))
        if _is_pinned(entry.after):
            on.append(Move(TABLE, TABLE, 0, entry, given=(after, entry.after), is_counted=is_counted))
    return off, on


class Replay:
    """Goes through one server's batches in order."""

    def __init__(self, model: Any, undone_entries: set[int]) -> None:
        self.model = model
        self.bins: dict[str, Counter[int]] = defaultdict(Counter)
        self.reworded: set[str] = set()
        self.undone_entries = undone_entries
        self.moves_by_entry: dict[int, list[Move]] = defaultdict(list)

    def forwards(self, entries: list[Any], kind: str) -> list[Move]:
        moves = []
        for _subject, own in groupby(sorted(entries, key=lambda one: one.subject), lambda one: one.subject):
            moves += self._of_one_actor(list(own), kind)
        return moves

    def _of_one_actor(self, entries: list[Any], kind: str) -> list[Move]:
        rises = {
            one: (one.after or {}).get("times", 0) - (one.before or {}).get("times", 0) for one in entries
        }
        moves = []
        for entry in entries:
            before, after = _edit(entry)
            if before != after and not rises[entry]:
                moves.append(Move(TABLE, TABLE, 0, entry, given=(before, after)))

        def pair(giver: Any, taker: Any) -> None:
            if (times := min(-rises[giver], rises[taker])) > 0:
                rises[giver] += times
                rises[taker] -= times
                moves.append(
                    Move(_place(giver), _place(taker), times, taker, _edit(giver), _edit(taker), giver)
                )

        givers = {entry.key: entry for entry in entries if rises[entry] < 0}
        takers = [entry for entry in entries if rises[entry] > 0]
        for taker in takers:
            if taker.key in givers:
                pair(givers[taker.key], taker)
        if kind in ("merge", "reword", "edit") and givers and takers:
            self.reworded.update(entry.key for entry in entries)
        for taker in takers:
            for giver in givers.values() if taker.key in self.reworded else ():
                if giver.key in self.reworded and not giver.is_held:
                    pair(giver, taker)

        for giver in givers.values():
            if rises[giver]:
                moves.append(Move(_place(giver), OWN_BIN, -rises[giver], giver, taken=_edit(giver)))
        for taker in takers:
            bins = +self.bins[taker.key] if kind in ("import", "go_back") else Counter()
            for source, available in [*sorted(bins.items(), reverse=True), (OUTSIDE, rises[taker])]:
                if times := min(available, rises[taker]):
                    rises[taker] -= times
                    moves.append(Move(source, _place(taker), times, taker, given=_edit(taker)))
        return moves

    def backwards(self, entries: list[Any], undone_id: int) -> tuple[list[Move], int, int]:
        """Also gives how many counted moves it finishes, and how many of those it leaves alone."""
        written = {entry.undoes: _edit(entry) for entry in entries if entry.before or entry.after}
        originals = {
            id(move): move for entry in entries for move in self.moves_by_entry.pop(entry.undoes, [])
        }
        moves, finished, left_alone = [], 0, 0
        for move in originals.values():
            source = move.target or undone_id
            target = undone_id if move.source == OUTSIDE else move.source
            times = move.times if source < 0 else min(move.times, self.bins[move.entry.key][source])
            giver = move.source_entry or move.entry
            taken = written.get(move.entry.pk, move.given[::-1]) if move.given[1] else NO_ROW
            given = written.get(giver.pk, move.taken[::-1]) if move.taken[0] else NO_ROW
            if not times and move.times:
                continue  # An import or going back has emptied its bin, so it stays open.
            if not move.times:
                taken, given = NO_ROW, move.given[::-1]
            back = Move(
                source, target, times, giver, taken, given, move.entry, move.is_counted, move.saved.pk
            )
            finished += move.is_counted and times == move.times
            is_blank = move.entry.pk not in written and giver.pk not in written
            if is_blank or not times:
                back = replace(back, source=source if source > 0 else OUTSIDE, target=OUTSIDE)
            if is_blank:
                back.is_counted = False
                left_alone += move.is_counted
            moves.append(back)
        return moves, finished, left_alone

    def save(self, batch: Any, moves: list[Move]) -> None:
        for move in moves:
            move.saved = self._line(batch, move)
            for place, rise in ((move.source, -move.times), (move.target, move.times)):
                if place >= 0:
                    self.bins[move.entry.key][place or batch.change_id] += rise
            for entry in {move.entry, move.source_entry or move.entry}:
                if entry.pk in self.undone_entries and batch.change.kind != "undo":
                    self.moves_by_entry[entry.pk].append(move)
        self.model.objects.bulk_create([move.saved for move in moves], batch_size=1000)

    def _line(self, batch: Any, move: Move) -> Any:
        rows = [*move.taken, *move.given]
        parts: list[Any] = [
            row and [*(row[name] for name in FIELDS), row["created_at"] or "", row["updated_at"] or ""]
            for row in rows
        ]
        held = [row for row in rows if row and "held_at" in row]
        parts += [[row["rule_id"], row["rule_kind"], row["held_at"]] for row in held[-1:]]
        giver = move.source_entry or move.entry
        first, *_others, last = 2 * [row for row in rows if row]
        return self.model(
            batch=batch,
            subject=move.entry.subject,
            lineage=last["lineage"],
            key=move.entry.key,
            old_key=giver.key if giver.key != move.entry.key else None,
            row_id=first["id"] if move.source == TABLE else None,
            source=move.source,
            target=move.target,
            times=move.times,
            rows=json.dumps(parts, separators=(",", ":")),
            undoes=move.undoes,
            is_counted=move.is_counted,
        )


def _convert_flags(model: Any, entries: list[Any], flag_ids: dict[int, int]) -> None:
    for entry in entries:
        undoes = flag_ids.get(entry.undoes)
        saved = model.objects.create(
            batch_id=entry.batch_id, subject=entry.subject, undoes=undoes, **entry.after
        )
        flag_ids[entry.pk] = saved.pk


def _convert_rows(replay: Replay, batch: Any, entries: list[Any]) -> None:
    change = batch.change
    pins_off, pins_on = _pin_moves([entry for entry in entries if not entry.is_held], change.kind)
    if change.kind == "undo":
        moves, size, left_alone = replay.backwards(entries, change.undoes_id)
        batch.left_alone = min(batch.left_alone, left_alone)
    else:
        moves = replay.forwards(entries, change.kind)
        # The log counted each entry. Now it counts each row that a count or a text arrives at or leaves.
        first_by_key = {move.entry.key: move for move in reversed(moves)}
        for move in moves:
            move.is_counted = first_by_key[move.entry.key] is move
        size = sum(move.is_counted for move in [*pins_off, *moves, *pins_on])
    replay.save(batch, [*pins_off, *moves, *pins_on])

    is_a_discard = (change.undoes or change).kind == "discard"
    fewer = sum(entry.is_held == is_a_discard for entry in entries) - size
    batch.size -= fewer
    batch.save(update_fields=["size", "left_alone"])
    type(change).objects.filter(pk=change.pk).update(planned=Greatest(models.F("planned") - fewer, 1))


def convert_entries(apps: Any, schema_editor: Any) -> None:
    entry, batch_model, saved_move, saved_flag = (
        apps.get_model("conditioning_admin", name) for name in ("Entry", "Batch", "SavedMove", "SavedFlag")
    )
    undone_entries = set(entry.objects.exclude(undoes=None).values_list("undoes", flat=True))
    flag_ids: dict[int, int] = {}
    batches = batch_model.objects.select_related("change__undoes").order_by("change__server_ref", "pk")
    for _server_ref, own_batches in groupby(list(batches), lambda batch: batch.change.server_ref):
        replay = Replay(saved_move, undone_entries)
        for batch in own_batches:
            entries = list(entry.objects.filter(batch=batch).order_by("pk"))
            if (batch.change.undoes or batch.change).kind in ("switch", "capability"):
                _convert_flags(saved_flag, entries, flag_ids)
            elif entries:
                _convert_rows(replay, batch, entries)
    # PostgreSQL alters no table while checks of its foreign keys are waiting.
    schema_editor.connection.check_constraints()


def refuse_to_lose_moves(apps: Any, schema_editor: Any) -> None:
    if apps.get_model("conditioning_admin", "SavedMove").objects.exists():
        raise IrreversibleError(
            "Moves cannot become entries again. Restore the backup from before the upgrade."
        )


class Migration(migrations.Migration):
    dependencies = [
        ("conditioning_admin", "0003_sponsors"),
    ]

    operations = [
        migrations.RenameModel("ChangedLineage", "Notice"),
        migrations.AlterField("notice", "lineage", models.BigIntegerField(null=True)),
        migrations.AddField("notice", "at", models.DateTimeField(default=django.utils.timezone.now)),
        migrations.AddField("notice", "subject", models.CharField(blank=True, default="", max_length=80)),
        migrations.AddField("notice", "rows", models.TextField(blank=True, default="")),
        migrations.CreateModel(
            name="SavedFlag",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("subject", models.CharField(max_length=80)),
                ("table", models.TextField()),
                ("column", models.TextField()),
                ("default", models.BooleanField()),
                ("label", models.TextField()),
                ("value", models.BooleanField()),
                ("undoes", models.BigIntegerField(null=True, unique=True)),
            ],
        ),
        migrations.CreateModel(
            name="SavedMove",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("subject", models.CharField(max_length=80)),
                ("lineage", models.BigIntegerField()),
                ("key", models.CharField(db_index=True, max_length=32)),
                ("old_key", models.CharField(max_length=32, null=True)),
                ("row_id", models.BigIntegerField(null=True)),
                ("source", models.BigIntegerField()),
                ("target", models.BigIntegerField()),
                ("times", models.IntegerField()),
                ("rows", models.TextField()),
                ("undoes", models.BigIntegerField(null=True)),
                ("is_counted", models.BooleanField()),
            ],
        ),
        migrations.AddField(
            model_name="pin",
            name="given_at",
            field=models.CharField(blank=True, default="", max_length=26),
        ),
        migrations.AddField(
            model_name="version",
            name="position",
            field=models.BigIntegerField(default=0),
        ),
        migrations.AlterField(
            model_name="batch",
            name="table_id",
            field=models.CharField(blank=True, db_index=True, default="", max_length=20),
        ),
        migrations.AlterField(
            model_name="change",
            name="kind",
            field=models.CharField(
                choices=[
                    ("prune", "Prune"),
                    ("remove_actor", "Member's feedback removed"),
                    ("edit", "Row edited"),
                    ("merge", "Merge"),
                    ("promote", "Brought to the front"),
                    ("import", "Import"),
                    ("teach", "Taught"),
                    ("reword", "Reworded"),
                    ("copy", "Copied"),
                    ("pin", "Pinned"),
                    ("unpin", "Unpinned"),
                    ("hold", "Held"),
                    ("approve", "Approved"),
                    ("discard", "Discarded"),
                    ("go_back", "Went back"),
                    ("rule", "Rule"),
                    ("alerts", "Alerts"),
                    ("switch", "Switch"),
                    ("capability", "Capability"),
                    ("reconcile", "Restore"),
                    ("undo", "Undo"),
                    ("access", "Access"),
                    ("api_key", "API key"),
                    ("server", "Server"),
                ],
                max_length=20,
            ),
        ),
        migrations.AddField(
            model_name="notice",
            name="batch",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to="conditioning_admin.batch",
            ),
        ),
        migrations.AddField(
            model_name="savedflag",
            name="batch",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="flags",
                to="conditioning_admin.batch",
            ),
        ),
        migrations.AddField(
            model_name="savedmove",
            name="batch",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="moves",
                to="conditioning_admin.batch",
            ),
        ),
        migrations.RunPython(convert_entries, refuse_to_lose_moves),
        migrations.DeleteModel("Entry"),
        migrations.AddIndex(
            model_name="savedmove",
            index=models.Index(
                condition=models.Q(("undoes__isnull", False)), fields=["undoes"], name="moves_back"
            ),
        ),
        migrations.AddIndex(
            model_name="savedmove",
            index=models.Index(
                condition=models.Q(("old_key__isnull", False)), fields=["old_key"], name="rewordings"
            ),
        ),
    ]
