"""Works out what importing a file would do, and writes nothing."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import chain

from django.conf import settings
from django.contrib.humanize.templatetags.humanize import intcomma
from django.utils.translation import gettext as _
from django.utils.translation import ngettext, ngettext_lazy

from conditioning_admin.bot import refs
from conditioning_admin.bot.models import Server
from conditioning_admin.bot.rows import (
    chunks,
    read_bare_rows,
    read_rows,
    rows_by_key,
    server_rows,
    with_a_pinned_row,
)
from conditioning_admin.bot.sql import bot_now
from conditioning_admin.discord.names import ServerNames, with_names
from conditioning_admin.errors import Invalid
from conditioning_admin.ledger import held_rows, log_lines
from conditioning_admin.ledger.book import IfChanged, Plan
from conditioning_admin.ledger.diffs import PersonaDiff, as_saved
from conditioning_admin.ledger.models import Kind
from conditioning_admin.ledger.moves import TABLE, Edit, Move, added_up, times_of
from conditioning_admin.ledger.pins import pinned_keys
from conditioning_admin.ledger.queries import bins, by_stored_key, key_of, moves_on, related, rewordings_among
from conditioning_admin.prompt import pinning
from conditioning_admin.prompt.block import build_block, diff_blocks
from conditioning_admin.prompt.rows import Row, RowKey, group_rows
from conditioning_admin.prompt.slots import Slots
from conditioning_admin.prompt.text import gettext_noop
from conditioning_admin.transfer import origins
from conditioning_admin.transfer.formats.contents import Contents
from conditioning_admin.transfer.formats.entries import Entry, Options
from conditioning_admin.transfer.formats.problems import BadValue, Message, Problem
from conditioning_admin.transfer.formats.reading import read_file
from conditioning_admin.transfer.matching import Choices, Matcher, Newcomers, Unknown

_BEFORE_ANY_PIN = datetime(4000, 1, 1, tzinfo=UTC)
_NOTES = {
    "present": ngettext_lazy(
        "%(count)s row exists already, and is skipped.",
        "%(count)s rows exist already, and are skipped.",
        "rows",
    ),
    "held": ngettext_lazy(
        "%(count)s row waits in Held, and is skipped.",
        "%(count)s rows wait in Held, and are skipped.",
        "rows",
    ),
    "reworded": ngettext_lazy(
        "%(count)s row has been reworded or merged here, so its count may be under another wording. "
        "Only what was pruned of it is imported.",
        "%(count)s rows have been reworded or merged here, so their counts may be under other wordings. "
        "Only what was pruned of them is imported.",
        "rows",
    ),
}


class BadImport(Invalid):
    """`notes` say how the file was decoded. `could_create` is whether a problem is only someone missing."""

    def __init__(self, contents: Contents, could_create: bool) -> None:
        text = ngettext(
            "Nothing was imported: the file has %(count)s problem.",
            "Nothing was imported: the file has %(count)s problems.",
            len(contents.problems),
        )
        super().__init__(text % {"count": intcomma(len(contents.problems))})
        self.problems = sorted(contents.problems, key=lambda problem: problem.row or 0)
        self.notes = [contents.encoding_note.text(_)] if contents.encoding_note else []
        self.could_create = could_create


@dataclass(frozen=True)
class Import:
    plan: Plan
    """If there are newcomers, apply the plan that `matching.admit` returns for it."""
    notes: list[str]
    nothing: str
    """What to say if it is empty."""
    newcomers: Newcomers

    @property
    def is_empty(self) -> bool:
        return self.plan.is_empty and not self.newcomers


def plan_import(server: Server, data: bytes, choices: Choices) -> Import:
    """Raises UnclearEncoding if someone must choose one, and BadImport, with every problem, for bad rows."""
    options = Options(
        rules=settings.RULES,
        date_order=choices.date_order,
        needs_persona=choices.into is None,
        encoding=choices.encoding,
        now=bot_now(),
    )
    contents = read_file(data, options)
    if contents.unclear_encoding:
        raise contents.unclear_encoding
    nothing = _("There is nothing new to import.") if contents.entries else _("The file has no rows.")
    origins.tell_local_members_apart(contents)
    origins.refuse_unknown_gestures(contents)

    collector = _Collector(server, contents, choices)
    collector.collect()
    if contents.problems:
        raise BadImport(contents, collector.could_create)

    sources = _Sources(server, collector.rows)
    notes = [_NOTES[why] % {"rows": rows, "count": intcomma(rows)} for why, rows in sources.cut_short.items()]
    notes += _pin(server, collector.rows, collector.marked)
    moves = [move for row in collector.rows.values() for move in sources.moves_for(row)]
    plan = Plan(server, Kind.IMPORT, log_lines.line("imported"), moves, IfChanged.LEAVE)
    newcomers = collector.matcher.newcomers.in_rows_of(plan)
    notes += _newcomer_notes(newcomers) + [note.text(_) for note in contents.notes]
    return Import(plan, notes, nothing, newcomers)


def new_prompts(found: Import) -> list[PersonaDiff]:
    """The prompts of the personas that an import would create, which a plan's own diffs leave out."""
    server = found.plan.server
    server_names = ServerNames(server)
    added: dict[int, list[Row]] = {persona.lineage: [] for persona in found.newcomers.personas}
    for position, edit in enumerate(found.plan.edits):
        if edit.row.lineage in added:
            added[edit.row.lineage].append(as_saved(edit.row, position))

    diffs = []
    for persona in found.newcomers.personas:
        # A persona that returns to its own server reads the rows that it left there, too.
        orphaned = read_rows(server_rows(server).filter(persona_lineage_id=persona.lineage))
        groups = group_rows(orphaned + added[persona.lineage])
        empty = with_names(build_block(Slots.fill(persona, [], settings.RULES)), server_names)
        filled = with_names(build_block(Slots.fill(persona, groups, settings.RULES)), server_names)
        if groups:
            diffs.append(PersonaDiff(persona, diff_blocks(empty, filled)))
    return diffs


class _Collector:
    """Turns a file's entries into the server's rows, and adds what it finds to the problems and notes."""

    def __init__(self, server: Server, contents: Contents, choices: Choices) -> None:
        self.contents = contents
        self.choices = choices
        self.matcher = Matcher(server, contents, choices)
        self.rows: dict[RowKey, Row] = {}
        self.marked: set[RowKey] = set()
        """The rows that the file marks as pinned."""
        self.could_create = False
        self._unknown_actors: list[int] = []
        self._repeats: list[int] = []
        self._dated_like_pins: list[int] = []

    def collect(self) -> None:
        """Empties `contents.entries` as it goes, so that a large file is not held twice."""
        if self.choices.into is None:
            self._add_personas()
        entries = self.contents.entries
        lineages = {number: self._lineage(number, entry) for number, entry in entries.items()}
        for number, lineage in lineages.items():
            self._add(number, entries.pop(number), lineage)

        note = self.contents.note
        note(gettext_noop("Skipped for an unknown actor: row %(rows)s."), rows=self._unknown_actors)
        note(gettext_noop("Combined with an earlier row that it repeats: row %(rows)s."), rows=self._repeats)
        note(
            gettext_noop(
                "A time this far ahead would act as a pin or a chosen lesson, "
                "so it becomes the year 4000: row %(rows)s."
            ),
            rows=self._dated_like_pins,
        )
        note(
            gettext_noop("Rows that name no persona of this server keep their lineage: %(lineages)s."),
            lineages=sorted(self.matcher.kept_lineages),
        )
        note(
            gettext_noop("Feedback that had no persona stays out of every prompt: lineage %(lineages)s."),
            lineages=sorted(self.matcher.set_aside),
        )

    def _add_personas(self) -> None:
        template = gettext_noop(
            "These personas are missing here or have other switches, and are left so: %(names)s."
        )
        try:
            self.contents.note(template, names=self.matcher.add_listed(self.contents.personas))
        except BadValue as error:
            self._refuse(None, "personas", error)

    def _lineage(self, number: int, entry: Entry) -> int | None:
        try:
            return self.matcher.lineage(entry)
        except BadValue as error:
            self._refuse(number, "persona", error)
            return None

    def _refuse(self, number: int | None, field_name: str, error: BadValue) -> None:
        self.contents.problems.append(Problem(number, field_name, error.message))
        if isinstance(error, Unknown) and not settings.ATTACHED:
            self.could_create = True

    def _add(self, number: int, entry: Entry, lineage: int | None) -> None:
        try:
            actor = self.matcher.actor(entry)
        except BadValue as error:
            if self.choices.skip_unknown_actors and isinstance(error, Unknown):
                self._unknown_actors.append(number)
            else:
                self._refuse(number, "actor_persona" if entry.actor_id is None else "actor_id", error)
            return
        if lineage is None:
            return
        if pinning.is_pinned(entry.updated_at) or pinning.is_chosen(entry.updated_at):
            self._dated_like_pins.append(number)
            entry = entry._replace(updated_at=_BEFORE_ANY_PIN)
        row = Row(
            id=None,
            lineage=lineage,
            kind=entry.type,
            action=entry.action,
            normalized=entry.reason_normalized,
            reason=entry.reason,
            food=entry.food,
            times=entry.times,
            created_at=entry.created_at,
            updated_at=entry.updated_at,
            user_id=actor.user_id,
            persona_id=actor.persona_id,
            member_id=actor.member_id,
            actor_name=actor.name,
        )
        key = row.key
        if entry.pinned:
            self.marked.add(key)
        if earlier := self.rows.get(key):
            self._repeats.append(number)
            # An exported row that is there twice is one row, where a typed one is two gestures.
            if entry.lineage is None or earlier != row:
                row = added_up(row, earlier)
        self.rows[key] = row


class _Sources:
    """Where the counts of a file's rows come from: the bins of earlier prunes, or nowhere."""

    def __init__(self, server: Server, rows: dict[RowKey, Row]) -> None:
        """Takes out of `rows` what is not to be imported, and lowers the counts that cannot be in full."""
        self._bins: dict[RowKey, tuple[tuple[int, int], ...]] = defaultdict(tuple)
        """Each bin's change and count."""
        self.cut_short: Counter[str] = Counter()
        reworded = _reworded_with_a_count(server)
        for keys in chunks(list(rows)):
            for key in rows_by_key(server, keys):
                del rows[key]
                self.cut_short["present"] += 1
            by_key = by_stored_key([rows[key] for key in keys if key in rows])
            for name in held_rows.read(refs.ref_of(server), by_key):
                del rows[by_key.pop(name).key]
                self.cut_short["held"] += 1
            for (change_id, name), times in bins(server, by_key).items():
                self._bins[by_key[name].key] += ((change_id, times),)
            for name in reworded & by_key.keys():
                self._only_refill(rows, by_key[name])

    def _only_refill(self, rows: dict[RowKey, Row], row: Row) -> None:
        in_bins = sum(times for _change_id, times in self._bins[row.key])
        if in_bins < row.times:
            self.cut_short["reworded"] += 1
            rows[row.key] = row._replace(times=in_bins)
        if not in_bins:
            del rows[row.key]

    def moves_for(self, row: Row) -> list[Move]:
        """Draws on the bins, the newest first, and creates only the shortfall."""
        moves = []
        so_far = None
        for change_id, in_bin in sorted(self._bins.pop(row.key, ()), reverse=True):
            if times := min(in_bin, row.times - times_of(so_far)):
                total = times_of(so_far) + times
                given = Edit(so_far, row if total == row.times else row._replace(times=total))
                moves.append(Move(change_id, TABLE, times, given=given))
                so_far = given.after
        if times_of(so_far) < row.times:
            moves.append(Move.of(so_far, row))
        return moves


def _reworded_with_a_count(server: Server) -> set[str]:
    """The keys whose count may be under another wording. If none of those has any left, it cannot be."""
    moves = moves_on(server).filter(old_key__isnull=False)
    rewordings = rewordings_among(moves)
    keys = set(chain(*rewordings))
    with_a_count = {key for _change_id, key in bins(server, keys)}
    with_a_count.update(held_rows.read(refs.ref_of(server), keys))
    for actor_ref in set(moves.values_list("actor_ref", flat=True)):
        rows = read_bare_rows(server_rows(server).filter(refs.actor_of(actor_ref).rows))
        with_a_count.update(keys.intersection(key_of(row, actor_ref) for row in rows))
    return related(with_a_count, rewordings)


def _pin(server: Server, new_rows: dict[RowKey, Row], marked: set[RowKey]) -> list[str]:
    """Pins one marked row of each group that has no pin yet, the newest groups first, while slots are free.

    Returns the notes about that.
    """
    if not marked:
        return []
    already_pinned = pinned_keys(server) | with_a_pinned_row(server_rows(server))
    pins_by_section = Counter((key.lineage, key.kind) for key in already_pinned)
    candidates = [row for key, row in new_rows.items() if key in marked and key.group not in already_pinned]
    groups = group_rows(candidates)
    pinned = 0
    for group in groups:
        row = group.first
        if group.has_reason and pins_by_section[row.lineage, row.kind] < settings.RULES.slots:
            new_rows[row.key] = pinning.pinned(row)
            pins_by_section[row.lineage, row.kind] += 1
            pinned += 1

    notes = []
    if pinned:
        text = ngettext("It pins %(count)s group.", "It pins %(count)s groups.", pinned)
        notes.append(text % {"count": intcomma(pinned)})
    if left_unpinned := len(groups) - pinned:
        text = ngettext(
            "%(count)s group is not pinned, since it has no reason or its section is full of pins.",
            "%(count)s groups are not pinned, since they have no reason or their section is full of pins.",
            left_unpinned,
        )
        notes.append(text % {"count": intcomma(left_unpinned)})
    return notes


def _newcomer_notes(newcomers: Newcomers) -> list[str]:
    personas = [persona.name for persona in newcomers.personas]
    members = [newcomers.names.get(member_id, member_id) for member_id in newcomers.members]
    named = [name for member_id, name in newcomers.names.items() if member_id not in newcomers.members]
    switched_off = [one.name for one in newcomers.personas if not (one.reward_on and one.punish_on)]
    of_personas = ngettext(
        "It creates %(count)s persona: %(names)s.", "It creates %(count)s personas: %(names)s.", len(personas)
    )
    of_members = ngettext(
        "It creates %(count)s member: %(names)s.", "It creates %(count)s members: %(names)s.", len(members)
    )
    of_named = ngettext(
        "It names %(count)s member who has no name here: %(names)s.",
        "It names %(count)s members who have no name here: %(names)s.",
        len(named),
    )
    of_switches = _("It turns switches off, as the file has them, for: %(names)s.")
    lists = [(of_personas, personas), (of_members, members), (of_named, named), (of_switches, switched_off)]
    notes = []
    for text, names in lists:
        if names:
            notes.append(Message(text, {"count": intcomma(len(names)), "names": names}).text())
    if notes:
        notes.append(_("An undo removes the imported feedback, and leaves the personas, members and names."))
    return notes
