"""Reads and writes our table of held feedback, and the approvals that go with it."""

from collections.abc import Collection, Sequence

from conditioning_admin.digests import digest
from conditioning_admin.guard.rules import reason_digest
from conditioning_admin.models.changes import Change, Entry, Kind
from conditioning_admin.models.held import Approval, HeldRow
from conditioning_admin.prompt.rows import MAX_COUNT, Row
from conditioning_admin.services.changes.entries import edit_of, holding_of, is_blank
from conditioning_admin.services.changes.plans import Edit, HeldEdit, Holding, same
from conditioning_admin.services.changes.reversal import added_up, same_birth


def read(server_ref: str, keys: Collection[str], *, lock: bool = False) -> dict[str, HeldRow]:
    rows = HeldRow.objects.filter(server_ref=server_ref, key__in=keys)
    if lock:
        rows = rows.select_for_update()
    return {held.key: held for held in rows}


def removal_of(held: HeldRow) -> HeldEdit:
    return HeldEdit(Edit(held.row, None), Holding(held.rule_id, held.rule_kind, held.held_at))


def joined(existing: Row | None, arriving: Row) -> Row:
    """Repeats add up. A row that a backup or an import has put in both tables counts once."""
    if existing is None:
        return arriving
    row = added_up(existing, arriving)
    if same_birth(existing, arriving):
        return row._replace(times=max(existing.times, arriving.times))
    return row


def approval_mark(row: Row) -> str:
    return digest(row.lineage, row.normalized, row.food)


def approvals_of(server_ref: str, rows: Collection[Row]) -> set[tuple[str, str]]:
    """The mark and the entry key of each approval of these rows' reasons and foods, whoever gave them."""
    marks = {approval_mark(row) for row in rows}
    approvals = Approval.objects.filter(server_ref=server_ref, mark__in=marks)
    return set(approvals.values_list("mark", "key"))


def columns_of(row: Row, holding: Holding) -> dict[str, object]:
    return {
        "row_id": row.id,
        "lineage": row.lineage,
        "kind": row.kind,
        "action": row.action,
        "normalized": row.normalized,
        "reason": row.reason,
        "food": row.food,
        "times": row.times,
        "created_at": row.created_at,
        "updated_at": row.updated_at,
        **holding._asdict(),
    }


def apply_entries(change: Change, entries: Sequence[Entry]) -> None:
    """Makes a batch's edits to held rows. Call it once, in the transaction that marks it as written."""
    entries = [entry for entry in entries if entry.is_held and not is_blank(entry)]
    if not entries:
        return
    keys = [entry.key for entry in entries]
    existing = read(change.server_ref, keys, lock=True)
    replacements = []
    for entry in entries:
        held = existing.get(entry.key)
        current = held.row if held else None
        row = _edited(current, edit_of(entry))
        if row is None:
            continue
        replacements.append(
            HeldRow(
                pk=held.pk if held else None,
                server_disc_id=change.server_disc_id,
                server_ref=change.server_ref,
                subject=entry.subject,
                key=entry.key,
                **columns_of(row, holding_of(entry)),
            )
        )
    replaced_ids = [held.pk for held in existing.values()]
    HeldRow.objects.filter(pk__in=replaced_ids).delete()
    HeldRow.objects.bulk_create(replacements)
    _keep_approvals(change, entries)


def _edited(current: Row | None, edit: Edit) -> Row | None:
    """The held row after the edit. Any gesture that was held since the edit was recorded keeps its count."""
    if same(current, edit.before):
        return edit.after
    if current is None:
        if edit.difference <= 0:
            return None
        return edit.row._replace(times=edit.difference)
    times = min(current.times + edit.difference, MAX_COUNT)
    if times <= 0:
        return None
    if edit.is_removal:
        return current._replace(times=times, created_at=current.updated_at)
    return current._replace(times=times)


def _keep_approvals(change: Change, entries: Sequence[Entry]) -> None:
    """Records the approvals of a change that approves, and deletes them when that change is undone."""
    if change.kind == Kind.APPROVE:
        approvals = [_approval(change, entry) for entry in entries]
        Approval.objects.bulk_create(approvals, ignore_conflicts=True)
    elif change.undoes and change.undoes.kind == Kind.APPROVE:
        keys = [entry.key for entry in entries]
        undone_ids = [entry.undoes for entry in entries]
        marks = set()
        for undone in Entry.objects.filter(pk__in=undone_ids):
            marks.add(approval_mark(edit_of(undone).row))
        Approval.objects.filter(server_ref=change.server_ref, key__in=keys, mark__in=marks).delete()


def _approval(change: Change, entry: Entry) -> Approval:
    row = edit_of(entry).row
    return Approval(
        server_ref=change.server_ref,
        key=entry.key,
        mark=approval_mark(row),
        subject=entry.subject,
        reason_digest=reason_digest(row.reason),
    )
