"""Takes a change back, by making each of its moves backwards. What cannot move yet stays open."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from django.conf import settings
from django.contrib.humanize.templatetags.humanize import intcomma
from django.db.models import BooleanField, ExpressionWrapper, Q
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy, ngettext

from conditioning_admin import signals
from conditioning_admin.bot import refs
from conditioning_admin.bot.models import Server
from conditioning_admin.bot.rows import Actor, chunks
from conditioning_admin.errors import Refused
from conditioning_admin.ledger import flags, log, queries, settling
from conditioning_admin.ledger.book import Book, Plan
from conditioning_admin.ledger.flags import FLAG_KINDS, Flag
from conditioning_admin.ledger.log import Progress, Written
from conditioning_admin.ledger.log_lines import line, worded_label
from conditioning_admin.ledger.models import RECONCILED, Change, Kind, SavedFlag, SavedMove
from conditioning_admin.ledger.moves import OUTSIDE, PINS, TABLE, Edit, Move
from conditioning_admin.ledger.queries import Saved, key_of, moves_on, still_open
from conditioning_admin.ledger.writing import Journal, stale, write_book
from conditioning_admin.permissions.authors import Author
from conditioning_admin.permissions.models import Source
from conditioning_admin.prompt.rows import GroupKey, RowKey

_CAUSES = {
    "skipped": gettext_lazy(
        "Some feedback (%(count)s) was skipped, because its member, persona or server is gone."
    ),
    "elsewhere": gettext_lazy(
        "Some feedback (%(count)s) is no longer all where the change left it. "
        "If it returns there, you can undo the rest."
    ),
    "given_up": gettext_lazy(
        "Some feedback (%(count)s) was left alone: a backup has been restored since, "
        "and what the bot has now stands."
    ),
    "left_earlier": gettext_lazy("An earlier undo had to leave some feedback (%(count)s) alone."),
}


@dataclass(frozen=True)
class Undone:
    change: Change | None = None
    """The undo's own record. None when nothing was written."""
    restored: int = 0
    """Rows or switches that it took back, in full or in part."""
    skipped: int = 0
    elsewhere: int = 0
    given_up: int = 0
    left_earlier: int = 0
    was_running: bool = False
    """The change had not finished, so it may have written more since."""
    lifted_holds: bool = False

    @property
    def left_alone(self) -> int:
        return self.elsewhere + self.given_up + self.left_earlier

    @property
    def is_whole(self) -> bool:
        return not (self.skipped or self.left_alone or self.was_running)

    @property
    def message(self) -> str:
        sentences = [self._headline()]
        if settings.ATTACHED and self.change and self.change.undoes and self.change.undoes.kind in FLAG_KINDS:
            sentences.append(_("The bot can take 10 minutes to notice."))
        if self.lifted_holds:
            sentences.append(_("The holds that came with it are lifted."))
        if self.was_running:
            advice = _("That change had not finished. Undo it again for whatever it wrote after this.")
            sentences.append(advice)
        for cause, sentence in _CAUSES.items():
            if count := getattr(self, cause):
                sentences.append(sentence % {"count": intcomma(count)})
        return " ".join(sentences)

    def _headline(self) -> str:
        if self.restored and (self.left_alone or self.was_running):
            return _("Partly undone.")
        if self.restored:
            return _("Undone.")
        if self.skipped:
            return _("Nothing was put back.")
        if self.left_alone:
            return _("Nothing was changed.")
        return _("That was undone already.")


def last_undoable(server_disc_id: str) -> Change | None:
    """The newest change that a person made and that an undo would do something about."""
    settling.reconcile(server_disc_id)
    by_people = log.changes_of(server_disc_id).exclude(source=Source.RULE).filter(planned__gt=0)
    for changes in chunks(by_people, 50):
        for progress in log.progress_of(changes):
            server = refs.current_server(server_disc_id, progress.change.server_ref)
            if server and progress.can_undo and _would_do_something(server, progress.change):
                return progress.change
    return None


def _would_do_something(server: Server, change: Change) -> bool:
    if refs.present(saved.owner_ref for saved in flags.saved_by(change)):
        return True
    return any(_Reversal(server, change, ids, set()).counted for ids in chunks(_open_ids(change)))


def plan_undo(change: Change) -> Plan:
    """What `undo` would do to rows now, to be looked at and not applied. It refuses as `undo` would."""
    settling.reconcile(change.server_disc_id)
    _check(change)
    server = refs.current_server(change.server_disc_id, change.server_ref)
    if server is None:
        raise Refused(_("The bot no longer has this server."))
    moves: list[Move] = []
    moved: set[GroupKey] = set()
    for ids in chunks(_open_ids(change)):
        moves += _Reversal(server, change, ids, moved).book.made
    # The diff shows the actors' names, and none are saved.
    named = refs.named_rows(server, [move.row for move in moves])
    for position, (move, row) in enumerate(zip(moves, named, strict=True)):
        taken, given = (
            Edit(before, after and after._replace(member_id=row.member_id, actor_name=row.actor_name))
            for before, after in (move.taken, move.given)
        )
        moves[position] = move._replace(taken=taken, given=given)
    return Plan(server, Kind.UNDO, _summary(change), moves)


def undo(change: Change, author: Author, *, progress_token: str = "", reviewed: str | None = None) -> Undone:
    """`reviewed` is the fingerprint of the `plan_undo` that the author confirmed.

    Raises `PartlyDone` if it stops part-way. Undoing again then does the rest.
    """
    log.require_writable()
    saved_flags = flags.saved_by(change)
    # Undoing a switch takes as much as setting it.
    needed = max((Flag.of(saved).level_needed for saved in saved_flags), default=change.level_to_undo)
    author.require(needed, change.server_disc_id)
    progress = _check(change)
    if not progress.can_undo:
        return Undone(left_earlier=progress.left_alone, was_running=progress.is_running)
    if reviewed is not None and reviewed != plan_undo(change).fingerprint:
        raise stale()
    rows_left = progress.written - progress.undone
    server = refs.current_server(change.server_disc_id, change.server_ref)
    if server is None:
        return Undone(skipped=rows_left)

    record = log.new_change(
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
    lineages = flags.lineages_of(server) if saved_flags else ()
    journal = Journal(record, change.personas.values_list("name", flat=True), lineages)
    undoer = _Undoer(server, change, rows_left)
    if saved_flags:
        journal.run(saved_flags, undoer.write_flags, planned=rows_left, committed=undoer.count_batch)
        kept = len(saved_flags)
    else:
        journal.run(_open_ids(change), undoer.write_moves, planned=rows_left, committed=undoer.count_batch)
        kept = SavedMove.objects.filter(batch__change=change, is_counted=True).count()
    erased = progress.written - kept  # With their actors, perhaps after an earlier undo.
    left_open = undoer.outcomes["skipped"] + undoer.outcomes["elsewhere"]
    undoer.outcomes["skipped"] += max(0, min(erased, rows_left - journal.written - left_open))
    answers = signals.change_undone.send(None, change=change) if journal.has_written else []
    return Undone(
        record if journal.has_written else None,
        left_earlier=progress.left_alone,
        was_running=progress.is_running,
        lifted_holds=any(lifted for _receiver, lifted in answers),
        **undoer.outcomes,
    )


def _open_ids(change: Change) -> list[int]:
    """The newest first, but pins last, when their groups have rows again."""
    moves = still_open(SavedMove.objects.filter(batch__change=change, batch__pending=False))
    is_a_pin = ExpressionWrapper(Q(times=0, is_counted=False) | Q(target=PINS), BooleanField())
    return list(moves.order_by(is_a_pin, "-pk").values_list("pk", flat=True))


class _Reversal:
    """Makes some of a change's moves backwards in a book, and counts what became of their rows."""

    def __init__(
        self, server: Server, change: Change, ids: Sequence[int], moved: set[GroupKey], *, lock: bool = False
    ) -> None:
        """`moved` collects the groups that this undo has changed, over all of its batches."""
        asked, self._open_elsewhere = _still_asked(change, ids)
        self.book = Book(server, [one.move for one in asked], lock=lock)
        self.closed: list[Saved] = []
        self.counted: dict[RowKey, Move] = {}
        self._moved = moved
        self._rows: dict[str, set[RowKey]] = defaultdict(set)
        has_server = bool(refs.present([change.server_ref]))
        dropped = _dropped_by_reconciling(server, ids) if any(one.was_restored for one in asked) else set()
        for saved, move, was_restored in asked:
            # Theirs stay open: everyone is absent while the bot is being restored from a backup.
            if not has_server or self.book.actors.get(Actor.of(move.row)) != saved.actor_ref:
                outcome = "skipped"
            elif was_restored and self._is_the_bots_now(move, saved.actor_ref, dropped):
                self.closed.append(saved._replace(move=move._replace(source=OUTSIDE, target=OUTSIDE)))
                outcome = "given_up"
            else:
                outcome = self._make(saved, move)
            if saved.is_counted or move.times:
                self._rows[outcome].add(saved.move.row.key)

    @property
    def outcomes(self) -> Counter[str]:
        """By the names of `Undone`'s fields."""
        rows = {cause: len(self._rows[cause]) for cause in ("skipped", "elsewhere", "given_up")}
        return Counter(rows | {"restored": len(self.counted)})

    @property
    def finished(self) -> int:
        """The rows that have nothing left to undo."""
        dealt_with = self._rows["made"] | self._rows["given_up"]
        return len(dealt_with - self._rows["elsewhere"] - self._open_elsewhere)

    def _is_the_bots_now(self, move: Move, actor_ref: str, dropped: set[tuple[int, str]]) -> bool:
        """After a restore, nothing may leave the table, and what reconciling dropped will not return."""
        if move.source == TABLE:
            return move.times > 0
        was_dropped = (move.source, key_of(move.source_row, actor_ref)) in dropped
        return was_dropped and not self.book.count(move.source, move.source_row.key)

    def _make(self, saved: Saved, move: Move) -> str:
        if _only_follows(saved) and move.row.group_key not in self._moved:
            return "elsewhere"
        made = self.book.make(move)
        if made and not _only_follows(saved):
            self.counted.setdefault(saved.move.row.key, made)
            self._moved |= {made.row.group_key, made.source_row.group_key}
        return "made" if made and made.times == move.times else "elsewhere"


def _dropped_by_reconciling(server: Server, ids: Sequence[int]) -> set[tuple[int, str]]:
    """The places and keys, among the keys of these moves."""
    keys = SavedMove.objects.filter(pk__in=ids).values("key")
    return set(moves_on(server).filter(key__in=keys, target=OUTSIDE).values_list("source", "key"))


def _only_follows(saved: Saved) -> bool:
    """A pin that went along with a change's rows. It returns only when they do."""
    return saved.move.given.changes_only_pin and not saved.is_counted


class _Asked(NamedTuple):
    saved: Saved
    move: Move
    """What is left of the saved move, backwards."""
    was_restored: bool
    """A backup has been restored since."""


def _still_asked(change: Change, ids: Sequence[int]) -> tuple[list[_Asked], set[RowKey]]:
    """Also gives those of their rows that have an open move in another batch."""
    # Asked again here, since another undo may have come first.
    keys = SavedMove.objects.filter(pk__in=ids).values("key")
    open_moves = still_open(SavedMove.objects.filter(key__in=keys, batch__change=change))
    states = {pk: rest for pk, *rest in open_moves.values_list("pk", "undone", "batch__table_id")}
    by_id = {saved.id: saved for saved in queries.read(SavedMove.objects.filter(pk__in=states))}
    asked = []
    for saved in sorted((by_id.pop(pk) for pk in ids if pk in by_id), key=_only_follows):
        undone, table_id = states[saved.id]
        move = saved.move.backwards(change.pk)
        move = move._replace(times=move.times - (undone or 0), undoes=saved.id)
        asked.append(_Asked(saved, move, table_id == RECONCILED))
    return asked, {saved.move.row.key for saved in by_id.values() if saved.is_counted or saved.move.times}


class _Undoer:
    """Writes one batch at a time, and counts what has been committed."""

    def __init__(self, server: Server, change: Change, planned: int) -> None:
        self.server = server
        self.change = change
        self.planned = planned
        self.outcomes: Counter[str] = Counter()
        self._in_hand: Counter[str] = Counter()
        self._moved: set[GroupKey] = set()

    def write_moves(self, ids: Sequence[int]) -> Written:
        reversal = _Reversal(self.server, self.change, ids, self._moved, lock=True)
        self._in_hand = reversal.outcomes
        lines = write_book(self.server, reversal.book, reversal.counted.values())
        lines += [saved._replace(is_counted=False) for saved in reversal.closed]
        given_up = reversal.outcomes["given_up"]
        return Written(reversal.finished, lines, summary=self._summary(), left_alone=given_up)

    def write_flags(self, saved_flags: Sequence[SavedFlag]) -> Written:
        present = refs.present(saved.owner_ref for saved in saved_flags)
        self._in_hand = Counter(skipped=sum(saved.owner_ref not in present for saved in saved_flags))
        written = []
        for saved in saved_flags:
            if saved.owner_ref not in present or SavedFlag.objects.filter(undoes=saved.pk).exists():
                continue
            flag = Flag.of(saved)
            _refuse_if_set_again(saved)
            if flag.read(lock=True) != saved.value:
                message = _("%(switch)s has changed again since, so it was left alone.")
                raise Refused(message % {"switch": worded_label(flag.label)})
            flag.write(not saved.value)
            written.append(flag.saved(not saved.value, undoes=saved.pk))
        if written:
            flags.notify_bot(self.server.server_disc_id)
        self._in_hand["restored"] = len(written)
        return Written(len(written), flags=written, summary=self._summary())

    def count_batch(self) -> None:
        self.outcomes += self._in_hand

    def _summary(self) -> str:
        outcomes = self.outcomes + self._in_hand
        restored = outcomes["restored"]
        if not restored:
            return line("nothing_to_undo", id=self.change.pk)
        if restored < self.planned or outcomes["elsewhere"]:
            return line("undid_in_part", id=self.change.pk, rows=restored, inner=self.change.saved_line)
        return _summary(self.change)


def _summary(change: Change) -> str:
    return line("undid", id=change.pk, inner=change.saved_line)


def _refuse_if_set_again(saved: SavedFlag) -> None:
    same_flag = SavedFlag.objects.filter(owner_ref=saved.owner_ref, table=saved.table, column=saved.column)
    undone = same_flag.filter(undoes__isnull=False).values("undoes")
    if later := same_flag.filter(pk__gt=saved.pk, undoes=None).exclude(pk__in=undone).last():
        message = _("That switch has changed again since, in change %(id)s (%(summary)s). It was left alone.")
        raise Refused(message % {"id": later.batch.change_id, "summary": later.batch.change.text})


def _check(change: Change) -> Progress:
    """Raises `Refused`, with the reason, unless the change is one that can be undone."""
    if change.source == Source.RULE:
        raise Refused(_("A rule held that feedback. To put it back, approve it in the Inbox."))
    if not change.is_undoable_kind:
        raise Refused(_("Change %(id)s is not of a kind that can be undone.") % {"id": change.pk})
    signals.about_to_write.send(None, server_ref=change.server_ref, kind=None)
    if Change.objects.filter(pk=change.pk, is_erased=True).exists():
        raise Refused(_("This server's feedback has been erased in Discord since, so this cannot be undone."))
    if change.has_expired:
        message = ngettext(
            "Changes can be undone for %(days)s day, and this one is older.",
            "Changes can be undone for %(days)s days, and this one is older.",
            settings.UNDO_DAYS,
        )
        raise Refused(message % {"days": settings.UNDO_DAYS})
    settling.settle(change.server_disc_id)
    [progress] = log.progress_of([change])
    if progress.pending:
        raise Refused(_("The bot's database has not confirmed this change yet. Try again in a moment."))
    if progress.last_batch_at is None:
        raise Refused(_("This change wrote nothing, so there is nothing to undo."))
    return progress
