"""Reads and writes our tables of held feedback and of its approvals."""

from collections.abc import Collection, Iterable, Sequence

from conditioning_admin.bot.rows import among, delete_among
from conditioning_admin.installation.secrets import digest, text_digest
from conditioning_admin.ledger import queries
from conditioning_admin.ledger.models import Approval, Change, HeldRow, Kind, SavedMove
from conditioning_admin.ledger.moves import HELD, Holding
from conditioning_admin.ledger.queries import Saved, key_of
from conditioning_admin.prompt.folding import fold
from conditioning_admin.prompt.rows import Row


def reason_digest(reason: str) -> str:
    """What is stored of a reason that is kept out, so that a member's words do not outlive their rows."""
    return text_digest(fold(reason))


def read(server_ref: str, keys: Iterable[str]) -> dict[str, HeldRow]:
    """The held rows with these keys."""
    return {held.key: held for held in among(HeldRow.objects.filter(server_ref=server_ref), keys, "key")}


def approval_mark(row: Row) -> str:
    return digest(row.lineage, row.normalized, row.food)


def approvals_of(server_ref: str, rows: Collection[Row]) -> set[tuple[str, str]]:
    """The mark and the key of each approval of these rows' reasons and foods, whoever gave them."""
    marks = {approval_mark(row) for row in rows}
    approvals = Approval.objects.filter(server_ref=server_ref, mark__in=marks)
    return set(approvals.values_list("mark", "key"))


def columns_of(row: Row, holding: Holding) -> dict[str, object]:
    names = ("lineage", "kind", "action", "normalized", "reason", "food", "times", "created_at", "updated_at")
    return {"row_id": row.id, **{name: getattr(row, name) for name in names}, **holding._asdict()}


def apply_moves(change: Change, moves: Sequence[Saved]) -> None:
    """Makes a batch's edits to held rows. Call it once, in the transaction that marks it as written."""
    moves = [saved for saved in moves if HELD in (saved.move.source, saved.move.target)]
    last_by_key = {key_of(saved.move.row, saved.actor_ref): saved for saved in moves}
    ids = {key: held.pk for key, held in read(change.server_ref, last_by_key).items()}
    owner = {"server_disc_id": change.server_disc_id, "server_ref": change.server_ref}
    replacements = []
    for key, saved in last_by_key.items():
        move = saved.move
        row = (move.given if move.target == HELD else move.taken).after
        if row and move.holding:
            columns = owner | columns_of(row, move.holding)
            replacements.append(HeldRow(pk=ids.get(key), actor_ref=saved.actor_ref, key=key, **columns))
    delete_among(HeldRow.objects.all(), ids.values())
    HeldRow.objects.bulk_create(replacements)

    if change.kind == Kind.APPROVE:
        Approval.objects.bulk_create([_approval(change, saved) for saved in moves], ignore_conflicts=True)
    elif moves and change.undoes and change.undoes.kind == Kind.APPROVE:
        undone = queries.read(SavedMove.objects.filter(pk__in=[saved.move.undoes for saved in moves]))
        marks = {approval_mark(saved.move.source_row) for saved in undone}
        Approval.objects.filter(server_ref=change.server_ref, key__in=last_by_key, mark__in=marks).delete()


def _approval(change: Change, saved: Saved) -> Approval:
    row = saved.move.source_row
    return Approval(
        server_ref=change.server_ref,
        key=key_of(row, saved.actor_ref),
        mark=approval_mark(row),
        actor_ref=saved.actor_ref,
        reason_digest=reason_digest(row.reason),
    )
