"""How an edit relates to the row that is there now, which the bot may have repeated or deleted since."""

from conditioning_admin.prompt.rows import MAX_COUNT, UNDATED, Row
from conditioning_admin.services.changes.plans import Edit, same


def reversed_row(edit: Edit, current: Row | None) -> Row | None:
    """What the row should be, given that it is `current` now."""
    before, after = edit
    if same(current, after):
        return before
    if current is None:
        return None  # Deleted in Discord since, which is not ours to take back.
    if after is not None:
        # Otherwise ours was deleted in Discord, and this is a new one.
        times = current.times - edit.difference if _same_birth(current, after) else current.times
        return current._replace(times=min(times, MAX_COUNT)) if times > 0 else None
    assert before is not None
    if is_descendant(current, before._replace(id=None)):
        return current  # A backup or an import has brought it back already.
    newer = max(current, before, key=lambda row: row.updated_at or UNDATED)
    born = min(current.created_at, before.created_at, key=lambda time: time or UNDATED)
    return newer._replace(id=current.id, times=min(current.times + before.times, MAX_COUNT), created_at=born)


def _same_birth(current: Row, written: Row) -> bool:
    # An undone prune can give the row an earlier creation time, but nothing gives it a later one.
    return (current.created_at or UNDATED) <= (written.created_at or UNDATED)


def is_descendant(current: Row, earlier: Row) -> bool:
    """Whether `current` is that very row, perhaps repeated since."""
    born = [row.created_at and row.created_at.timestamp() for row in (current, earlier)]
    is_same_row = born[0] == born[1] and earlier.id in (None, current.id)
    return is_same_row and (current.times > earlier.times or same(current, earlier))
