"""Takes a change back, and keeps whatever has been repeated since."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from django.conf import settings
from django.contrib.humanize.templatetags.humanize import intcomma
from django.db.models import Exists, OuterRef, QuerySet
from django.utils.translation import gettext as _
from django.utils.translation import ngettext, ngettext_lazy

from conditioning_admin.errors import Refused
from conditioning_admin.levels import Level
from conditioning_admin.log_lines import line, worded_label
from conditioning_admin.models.bot import Server
from conditioning_admin.models.changes import Change, Entry, Kind, Source
from conditioning_admin.queries import refs
from conditioning_admin.queries.activity import Progress, changes_of, progress_of
from conditioning_admin.queries.entries import open_entries
from conditioning_admin.queries.rows import chunks
from conditioning_admin.services.changes import flags, settling, tables
from conditioning_admin.services.changes.applying import stale
from conditioning_admin.services.changes.authors import Author
from conditioning_admin.services.changes.entries import edit_of
from conditioning_admin.services.changes.families import families_on
from conditioning_admin.services.changes.journal import Journal, is_counted, new_change, require_writable
from conditioning_admin.services.changes.ledger import Ledger
from conditioning_admin.services.changes.plans import Edit, HeldEdit, Plan, unit_of
from conditioning_admin.services.changes.undo_rows import LEFT_ALONE, Fate, Reversal, reverse_rows

FLAG_KINDS = (Kind.SWITCH, Kind.CAPABILITY)

_SKIPPED = ngettext_lazy(
    "%(rows)s row was skipped, because its member, persona or server is gone.",
    "%(rows)s rows were skipped, because their member, persona or server is gone.",
    "count",
)
_BACK_ALREADY = ngettext_lazy(
    "%(rows)s row was as before already, perhaps from a backup.",
    "%(rows)s rows were as before already, perhaps from a backup.",
    "count",
)
_CHANGED_ELSEWHERE = ngettext_lazy(
    "%(rows)s row was left alone: it has been held, deleted in Discord or replaced since.",
    "%(rows)s rows were left alone: they have been held, deleted in Discord or replaced since.",
    "count",
)
_UNSURE = ngettext_lazy(
    "%(rows)s row was left alone: the bot was restored from a backup that may lack this change.",
    "%(rows)s rows were left alone: the bot was restored from a backup that may lack this change.",
    "count",
)
_ADOPTED = ngettext_lazy(
    "%(rows)s row stays, because the change that had removed it has been undone too.",
    "%(rows)s rows stay, because the change that had removed them has been undone too.",
    "count",
)
_LEFT_EARLIER = ngettext_lazy(
    "An earlier undo had to leave %(rows)s row alone.",
    "An earlier undo had to leave %(rows)s rows alone.",
    "count",
)


@dataclass(frozen=True)
class Undone:
    change: Change | None
    """The undo's own record. None when nothing was written."""
    restored: int
    skipped: int
    """Rows or switches whose actor, persona or server is gone."""
    back_already: int = 0
    changed_elsewhere: int = 0
    unsure: int = 0
    adopted: int = 0
    left_earlier: int = 0
    """Rows that an earlier undo of the same change left alone."""
    was_running: bool = False
    """The change had not finished, so it may have written more since."""

    @property
    def left_alone(self) -> int:
        """Rows that the change is still in effect on, or that are gone, and that no undo will take back."""
        return self.changed_elsewhere + self.unsure + self.adopted + self.left_earlier

    @property
    def is_whole(self) -> bool:
        return not (self.skipped or self.left_alone or self.was_running)

    @property
    def message(self) -> str:
        sentences = [self._headline()]
        if self._was_of_a_switch() and settings.ATTACHED:
            sentences.append(_("The bot can take 10 minutes to notice."))
        if self.was_running:
            sentences.append(
                _("That change had not finished. Undo it again for whatever it wrote after this.")
            )
        return " ".join(sentences + self._rows_left_alone())

    def _headline(self) -> str:
        if self.restored and (self.left_alone or self.was_running):
            return _("Partly undone.")
        if self.restored:
            return _("Undone.")
        if self.skipped:
            return _("Nothing was put back.")
        if self.back_already or self.left_alone:
            return _("Nothing was changed.")
        return _("That was undone already.")

    def _was_of_a_switch(self) -> bool:
        if self.change is None or self.change.undoes is None:
            return False
        return self.change.undoes.kind in FLAG_KINDS

    def _rows_left_alone(self) -> list[str]:
        causes = [
            (self.skipped, _SKIPPED),
            (self.back_already, _BACK_ALREADY),
            (self.changed_elsewhere, _CHANGED_ELSEWHERE),
            (self.unsure, _UNSURE),
            (self.adopted, _ADOPTED),
            (self.left_earlier, _LEFT_EARLIER),
        ]
        sentences = []
        for count, sentence in causes:
            if count:
                sentences.append(sentence % {"count": count, "rows": intcomma(count)})
        return sentences


def last_undoable(server_disc_id: str) -> Change | None:
    """The newest change that a person made and that still has rows to undo, whose actors are not all gone."""
    settling.settle(server_disc_id)
    by_people = changes_of(server_disc_id).exclude(kind=Kind.UNDO).exclude(source=Source.RULE)
    for change in by_people.filter(Exists(open_entries().filter(batch__change=OuterRef("pk")))):
        subjects = _entries_to_undo(change).values_list("subject", flat=True).distinct()
        if refs.present([change.server_ref]) and refs.present(subjects):
            return change
    return None


def plan_undo(change: Change) -> Plan:
    """What `undo` would do to rows now, to be looked at and not applied. It refuses as `undo` would."""
    settling.settle(change.server_disc_id)
    _check(change)
    server = refs.current_server(change.server_disc_id, change.server_ref)
    if server is None:
        raise Refused(_("The bot no longer has this server."))
    edits: list[Edit] = []
    held_edits: list[HeldEdit] = []
    if change.kind not in FLAG_KINDS:
        for units in chunks(_units(change)):
            entries = _of_present_actors(change, _load(units))
            reversal = reverse_rows(server, change, entries, Ledger(change, entries), lock=False)
            edits += reversal.edits
            held_edits += reversal.held_edits
    return Plan(server, Kind.UNDO, _summary(change), edits, held_edits=held_edits)


def undo(change: Change, author: Author, *, progress_token: str = "", reviewed: str | None = None) -> Undone:
    """`reviewed` is the fingerprint of the `plan_undo` that the author confirmed.

    Raises `PartlyDone` if it stops part-way. Undoing again then does the rest.
    """
    require_writable()
    author.require(_level_needed(change), change.server_disc_id)
    settling.settle(change.server_disc_id)
    _check(change)
    [progress] = progress_of([change])
    units = _units(change)
    if reviewed is not None and units and reviewed != plan_undo(change).fingerprint:
        raise stale()
    erased = _rows_erased(progress)
    planned = _entries_to_undo(change).filter(is_held=change.kind == Kind.DISCARD).count()
    server = refs.current_server(change.server_disc_id, change.server_ref)
    if server is None:
        return Undone(None, 0, planned + erased)

    record = new_change(
        change.server_disc_id,
        Kind.UNDO,
        author,
        _summary(change),
        server_ref=change.server_ref,
        undoes=change,
        before=change.after,
        after=change.before,
        progress_token=progress_token,
    )
    journal = Journal(record, change.personas.values_list("name", flat=True))
    undoer = _Undoer(server, change, journal)
    journal.run(units, undoer.write, planned=planned, committed=undoer.count_batch)
    return Undone(
        change=record if journal.written else None,
        restored=undoer.fates[Fate.RESTORED],
        skipped=undoer.fates[Fate.ACTOR_GONE] + erased,
        back_already=undoer.fates[Fate.BACK_ALREADY],
        changed_elsewhere=undoer.fates[Fate.CHANGED_ELSEWHERE],
        unsure=undoer.fates[Fate.UNSURE],
        adopted=undoer.fates[Fate.ADOPTED],
        left_earlier=progress.left_alone,
        was_running=progress.is_running,
    )


def _rows_erased(progress: Progress) -> int:
    """How many of the rows that the change wrote are no longer saved, since their actor was erased."""
    change = progress.change
    saved = Entry.objects.filter(batch__change=change, is_held=change.kind == Kind.DISCARD).count()
    # A change that is still running can have saved more rows since its progress was read.
    return max(0, progress.written - saved)


class _Undoer:
    """Reverses one batch of a change's units at a time, and counts what became of their rows."""

    def __init__(self, server: Server, change: Change, journal: Journal) -> None:
        self.server = server
        self.change = change
        self.journal = journal
        self.fates: Counter[Fate] = Counter()
        self._in_hand: Counter[Fate] = Counter()

    def write(self, units: Sequence[list[int]]) -> list[Entry]:
        found = _load(units)
        if self.change.kind not in FLAG_KINDS:
            rows = [edit_of(entry).row for entry in found]
            tables.hold_parents(self.server, rows)
        entries = _of_present_actors(self.change, found)
        # Asked again here, where no other change can come between the question and the write.
        ledger = Ledger(self.change, entries)
        _refuse_if_blocked(self.change, entries, ledger)
        if self.change.kind in FLAG_KINDS:
            reversal = self._reverse_flags(entries)
        else:
            reversal = reverse_rows(self.server, self.change, entries, ledger, lock=True)
            tables.write_rows(self.server, reversal.edits)
        self._in_hand = reversal.fates
        # Their entries stay open: everyone is absent while the bot is being restored from a backup.
        self._in_hand[Fate.ACTOR_GONE] = self._rows_in(found) - self._rows_in(entries)
        self.journal.summary = self._summary()
        self.journal.left_alone = 0
        for fate in LEFT_ALONE:
            self.journal.left_alone += self._in_hand[fate]
        return reversal.entries

    def count_batch(self) -> None:
        self.fates += self._in_hand

    def _rows_in(self, entries: list[Entry]) -> int:
        counted = [entry for entry in entries if is_counted(self.change, entry)]
        return len(counted)

    def _reverse_flags(self, entries: list[Entry]) -> Reversal:
        reversal = Reversal()
        for entry in entries:
            flag = flags.Flag.of(entry)
            before, after = flags.values_of(entry)
            if not flags.holds(entry, lock=True):
                message = _("%(switch)s has changed again since, so it was left alone.")
                raise Refused(message % {"switch": worded_label(flag.label)})
            flag.write(before)
            reversal.entries.append(flag.entry(after, before, undoes=entry.pk))
            reversal.fates[Fate.RESTORED] += 1
        if entries:
            flags.notify_bot(self.server.server_disc_id)
        return reversal

    def _summary(self) -> str:
        restored = self.fates[Fate.RESTORED] + self._in_hand[Fate.RESTORED]
        if not restored:
            return line("nothing_to_undo", id=self.change.pk)
        if restored < self.journal.change.planned:
            return line("undid_in_part", id=self.change.pk, rows=restored, inner=self.change.saved_line)
        return _summary(self.change)


def _summary(change: Change) -> str:
    return line("undid", id=change.pk, inner=change.saved_line)


def _level_needed(change: Change) -> Level:
    """Undoing a switch takes as much as setting it."""
    if change.kind not in FLAG_KINDS:
        return Level.MANAGER
    needed = Level.MANAGER
    for entry in Entry.objects.filter(batch__change=change):
        needed = max(needed, flags.Flag.of(entry).level_needed)
    return needed


def _entries_to_undo(change: Change) -> QuerySet[Entry]:
    return open_entries().filter(batch__change=change)


def _units(change: Change) -> list[list[int]]:
    """The ids of the open entries, with those that are undone together in one list."""
    units: dict[Hashable, list[int]] = defaultdict(list)
    family_of: dict[str, str] = {}
    if change.kind == Kind.GO_BACK:
        family_of = families_on(change.server_ref)
    for pk, subject, key in _entries_to_undo(change).order_by("pk").values_list("pk", "subject", "key"):
        unit = family_of.get(key) or unit_of(change.kind, subject, key)
        units[unit].append(pk)
    return list(units.values())


def _load(units: Sequence[list[int]]) -> list[Entry]:
    ids: list[int] = []
    for unit in units:
        ids += unit
    return list(open_entries().filter(pk__in=ids).order_by("pk"))


def _of_present_actors(change: Change, entries: list[Entry]) -> list[Entry]:
    subjects = [entry.subject for entry in entries]
    present = refs.present([change.server_ref, *subjects])
    if change.server_ref not in present:
        return []
    return [entry for entry in entries if entry.subject in present]


def _check(change: Change) -> None:
    """Raises `Refused`, with the reason, unless the change can be undone now."""
    if change.source == Source.RULE:
        raise Refused(_("A rule held that feedback. To put it back, approve it on the Held page."))
    if not change.is_undoable_kind:
        raise Refused(_("Change %(id)s is not of a kind that can be undone.") % {"id": change.pk})
    if change.has_expired:
        message = ngettext(
            "Changes can be undone for %(days)s day, and this one is older.",
            "Changes can be undone for %(days)s days, and this one is older.",
            settings.UNDO_DAYS,
        )
        raise Refused(message % {"days": settings.UNDO_DAYS})
    if change.batches.filter(pending=True).exists():
        raise Refused(_("The bot's database has not confirmed this change yet. Try again in a moment."))
    if not change.batches.exists():
        raise Refused(_("This change wrote nothing, so there is nothing to undo."))
    # Only a row with a later entry can be blocked. The subquery filters by key alone: given `undoes=None`
    # too, SQLite would use that column's index, and read the whole table for each entry.
    later = Entry.objects.filter(key=OuterRef("key"), pk__gt=OuterRef("pk"))
    for entries in chunks(_entries_to_undo(change).filter(Exists(later))):
        _refuse_if_blocked(change, entries, Ledger(change, entries))


def _refuse_if_blocked(change: Change, entries: list[Entry], ledger: Ledger) -> None:
    for entry in entries:
        blocker = ledger.blocker_of(entry)
        if blocker is None:
            continue
        if change.kind in FLAG_KINDS:
            problem = _(
                "That switch has changed again since, in change %(id)s (%(summary)s). It was left alone."
            )
        elif entry.after is None:
            problem = _("Change %(id)s (%(summary)s) has brought these rows back since. Undo that one first.")
        else:
            problem = _(
                "Change %(id)s (%(summary)s) removed or replaced these rows since. Undo that one first."
            )
        later = blocker.batch.change
        raise Refused(problem % {"id": later.pk, "summary": later.text})
