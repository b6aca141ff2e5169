"""What else the record says about the rows of a change that is being undone."""

from collections import defaultdict
from collections.abc import Sequence

from django.db.models import F, QuerySet

from conditioning_admin.models.changes import Change, Entry, Kind, Source
from conditioning_admin.prompt.rows import Row
from conditioning_admin.services.changes.entries import edit_of, is_blank
from conditioning_admin.services.changes.plans import Edit
from conditioning_admin.services.changes.reversal import Past, same_birth


def _entries_of_other_changes(change: Change) -> QuerySet[Entry]:
    on_its_server = Entry.objects.filter(batch__change__server_ref=change.server_ref, batch__pending=False)
    return on_its_server.exclude(batch__change=change.pk)


class Ledger:
    """The other changes' entries for the same rows as `entries`, which are all of one change."""

    def __init__(self, change: Change, entries: Sequence[Entry]) -> None:
        keys = {entry.key for entry in entries}
        others = _entries_of_other_changes(change).filter(key__in=keys)
        self._by_row: dict[tuple[str, bool], list[Entry]] = defaultdict(list)
        self._only_removes = change.kind in (Kind.PRUNE, Kind.REMOVE_ACTOR)
        self._reversed: set[int | None] = set()
        self._by_a_rule: set[int] = set()
        for other in others.annotate(source=F("batch__change__source")).order_by("pk"):
            self._by_row[other.key, other.is_held].append(other)
            self._reversed.add(other.undoes)
            if other.source == Source.RULE:
                self._by_a_rule.add(other.pk)

    def blocker_of(self, entry: Entry) -> Entry | None:
        """The newest entry of a later change that has to be undone first."""
        later = self._open_after(entry)
        if not later:
            return None
        if entry.after is not None:
            return later[-1]
        # A removal is blocked only by a change that brought its row back, and not by a plain copy of it.
        if self._copy_of(entry) is not None:
            return None
        for other in later:
            if _brings_back(other, entry):
                return later[-1]
        return None

    def _open_after(self, entry: Entry) -> list[Entry]:
        """The row's later entries that a manager could still undo, oldest first."""
        later = []
        for other in self._by_row[entry.key, entry.is_held]:
            is_open = other.undoes is None and other.pk not in self._reversed
            if other.pk > entry.pk and is_open and other.pk not in self._by_a_rule:
                later.append(other)
        return later

    def _copy_of(self, removal: Entry) -> Row | None:
        """The pruned row, if importing an export has brought it back and nothing else was done to it."""
        later = self._open_after(removal)
        if not self._only_removes or len(later) != 1:
            return None
        [addition] = later
        if addition.before is None and _brings_back(addition, removal):
            return edit_of(addition).after
        return None

    def _times_held_again(self, removal: Entry) -> int:
        """How much of the removed count a later change brought back, and a rule then held."""
        if removal.is_held:
            return 0
        removed = edit_of(removal).row
        brought_back = 0
        for other in self._by_row[removal.key, False]:
            if other.pk < removal.pk or is_blank(other):
                continue
            edit = edit_of(other)
            if _brings_back(other, removal):
                brought_back += edit.difference
            elif edit.before is not None and same_birth(edit.before, removed):
                if other.pk in self._by_a_rule:
                    return max(brought_back, 0)
                brought_back = 0
        return 0

    def past_of(self, entry: Entry) -> Past:
        past = Past()
        if entry.after is None:
            past.copy = self._copy_of(entry)
            past.times_held_again = self._times_held_again(entry)
        earlier_removals: dict[int | None, Row] = {}
        returns: dict[int | None, int] = {}  # For each entry that brought the row back, its place in `later`.
        for other in self._by_row[entry.key, entry.is_held]:
            # Only an undo that came after the entry can have relied on the row that it added.
            if other.pk > entry.pk and other.undoes in earlier_removals and entry.before is None:
                put_back = earlier_removals[other.undoes]
                if same_birth(put_back, edit_of(entry).row):
                    past.was_adopted = True
            if is_blank(other):
                continue
            edit = edit_of(other)
            if other.pk < entry.pk:
                past.earlier.append(edit)
                if edit.is_removal:
                    earlier_removals[other.pk] = edit.row
                continue
            if entry.after is None and _is_return(edit, edit_of(entry).row):
                returns[other.pk] = len(past.later)
            past.later.append(edit)
            if other.undoes in returns:
                # That undo took the row away again, even if it was a backup's by then. So it is not back.
                _join_edits_from(past.later, returns[other.undoes])
            if other.undoes in earlier_removals:
                past.put_back.append(earlier_removals[other.undoes])
            if other.pk in self._by_a_rule and edit.is_removal:
                past.was_held = True
        return past


def _is_return(edit: Edit, removed: Row) -> bool:
    """Whether the edit wrote the removed row at a time when that row was not there."""
    if edit.before is not None and same_birth(edit.before, removed):
        return False
    return edit.after is not None and same_birth(edit.after, removed)


def _join_edits_from(edits: list[Edit], first: int) -> None:
    """Replaces the edits from `first` on by one that has their effect."""
    edits[first:] = [Edit(edits[first].before, edits[-1].after)]


def _brings_back(later: Entry, removal: Entry) -> bool:
    """Whether it wrote the very row that was removed, as importing an export does."""
    written = edit_of(later).after
    return written is not None and same_birth(written, edit_of(removal).row)
