"""Takes a change back, and keeps whatever has been repeated since."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.conf import settings
from django.db.models import Exists, OuterRef, QuerySet, Sum
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from conditioning_admin.errors import Refused
from conditioning_admin.models.bot import Server
from conditioning_admin.models.changes import Change, Entry, Kind
from conditioning_admin.queries import refs
from conditioning_admin.queries.activity import changes_of
from conditioning_admin.services.changes import flags, settling, tables
from conditioning_admin.services.changes.authors import Author
from conditioning_admin.services.changes.entries import edit_of, entry_for
from conditioning_admin.services.changes.journal import Journal, new_change, require_writable
from conditioning_admin.services.changes.plans import Edit, same
from conditioning_admin.services.changes.reversal import reversed_row

FLAG_KINDS = (Kind.SWITCH, Kind.CAPABILITY)


@dataclass(frozen=True)
class Undone:
    change: Change | None
    """The undo's own record. None when nothing was written."""
    restored: int
    skipped: int
    """Rows or switches whose actor, persona or server is gone."""

    @property
    def message(self) -> str:
        if self.restored:
            done = _("Undone.")
        else:
            done = _("Nothing was put back.") if self.skipped else _("That was undone already.")
        if self.change and self.change.undoes and self.change.undoes.kind in FLAG_KINDS and settings.ATTACHED:
            done += " " + _("The bot can take 10 minutes to notice.")
        if not self.skipped:
            return done
        skipped = ngettext(
            "%(count)s row was skipped, because its member, persona or server is gone.",
            "%(count)s rows were skipped, because their member, persona or server is gone.",
            self.skipped,
        )
        return f"{done} {skipped % {'count': f'{self.skipped:,}'}}"


def _open_entries() -> QuerySet[Entry]:
    """Written, and not reversed yet."""
    reversal = Entry.objects.filter(undoes=OuterRef("pk"))
    return Entry.objects.filter(~Exists(reversal), batch__pending=False)


def last_undoable(server_disc_id: str) -> Change | None:
    """Passes over a change whose open rows all belong to actors who are gone."""
    settling.settle(server_disc_id)
    has_open_entries = Exists(_open_entries().filter(batch__change=OuterRef("pk")))
    for change in changes_of(server_disc_id).exclude(kind=Kind.UNDO).filter(has_open_entries):
        subjects = _open_entries().filter(batch__change=change).values_list("subject", flat=True).distinct()
        if refs.present([change.server_ref]) and refs.present(subjects):
            return change
    return None


def undo(change: Change, author: Author, *, progress_token: str = "") -> Undone:
    require_writable()
    settling.settle(change.server_disc_id)
    _check(change)
    entries = _open_entries().filter(batch__change=change)
    ids = list(entries.order_by("pk").values_list("pk", flat=True))
    saved = Entry.objects.filter(batch__change=change).count()
    erased = (change.batches.aggregate(size=Sum("size"))["size"] or 0) - saved
    server = Server.objects.filter(server_disc_id=change.server_disc_id).first()
    if server is None or refs.ref_of(server) != change.server_ref:
        return Undone(None, 0, len(ids) + erased)

    record = new_change(
        change.server_disc_id,
        Kind.UNDO,
        author,
        _("Undid change %(id)s: %(summary)s") % {"id": change.pk, "summary": change.summary},
        server_ref=change.server_ref,
        undoes=change,
        before=change.after,
        after=change.before,
        progress_token=progress_token,
    )
    journal = Journal(record, change.personas.values_list("name", flat=True))
    gone: set[int] = set()

    def write(batch: Sequence[int]) -> list[Entry]:
        found = list(_open_entries().filter(pk__in=batch).order_by("pk"))
        if change.kind not in FLAG_KINDS:
            tables.hold_parents(server, [edit_of(entry).row for entry in found])
        present = refs.present([change.server_ref, *(entry.subject for entry in found)])
        live = [entry for entry in found if {entry.subject, change.server_ref} <= present]
        # These stay unclaimed: everyone is absent while the bot is being restored from a backup.
        gone.update({entry.pk for entry in found} - {entry.pk for entry in live})
        return _reverse_flags(server, live) if change.kind in FLAG_KINDS else _reverse_rows(server, live)

    journal.run(ids, write)
    return Undone(record if journal.written else None, journal.written, len(gone) + erased)


def _check(change: Change) -> None:
    if change.kind == Kind.UNDO or not change.planned:
        raise Refused(_("Change %s is not of a kind that can be undone.") % change.pk)
    if change.has_expired:
        raise Refused(_("Changes can be undone for %s days, and this one is older.") % settings.UNDO_DAYS)
    if change.batches.filter(pending=True).exists():
        raise Refused(_("The bot's database has not confirmed this change yet. Try again in a moment."))
    if not change.batches.exists():
        raise Refused(_("This change wrote nothing, so there is nothing to undo."))
    needed = _open_entries().filter(batch__change=change, after__isnull=False)
    later = _open_entries().filter(
        batch__change__server_disc_id=change.server_disc_id,
        batch__change__gt=change.pk,
        undoes=None,
        key__in=needed.values("key"),
    )
    if change.kind in FLAG_KINDS:
        problem = _("That switch has changed again since, in change %(id)s (%(summary)s). It was left alone.")
    else:
        problem = _("Change %(id)s (%(summary)s) removed or replaced these rows since. Undo that one first.")
    if blocker := later.order_by("-pk").values_list("batch__change", "batch__change__summary").first():
        raise Refused(problem % {"id": blocker[0], "summary": blocker[1]})


def _reverse_flags(server: Server, entries: list[Entry]) -> list[Entry]:
    reversals = []
    for entry in entries:
        flag, (before, after) = flags.Flag.of(entry), flags.values_of(entry)
        if not flags.holds(entry, lock=True):
            raise Refused(_("%s has changed again since, so it was left alone.") % flag.label)
        flag.write(before)
        reversals.append(flag.entry(after, before, undoes=entry.pk))
    if reversals:
        flags.notify_bot(server.server_disc_id)
    return reversals


def _reverse_rows(server: Server, entries: list[Entry]) -> list[Entry]:
    edits = [edit_of(entry) for entry in entries]
    current = tables.lock_rows(server, [edit.key for edit in edits])
    writes, reversals = [], []
    for entry, edit in zip(entries, edits, strict=True):
        row = current.get(edit.key)
        reversal = Edit(row, reversed_row(edit, row))
        if same(*reversal):
            reversals.append(Entry(subject=entry.subject, key=entry.key, undoes=entry.pk))
        else:
            writes.append(reversal)
            reversals.append(entry_for(reversal, entry.subject, undoes=entry.pk))
    tables.write_rows(server, writes)
    return reversals
