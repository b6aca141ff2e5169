"""Records each lineage as it was before and after each write of ours in the queue, and as it is now.

No request looks for itself, so the earlier states are worked back from the table and what each write saved.
"""

import logging
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import groupby

from django import db
from django.conf import settings
from django.db.models import QuerySet
from django.dispatch import receiver
from django.utils import timezone

from conditioning_admin import signals
from conditioning_admin.bot import refs, sql
from conditioning_admin.bot.models import Persona, Server
from conditioning_admin.bot.personas import Lineage, prompt_personas
from conditioning_admin.bot.rows import group_keys, rows_in_groups, server_rows
from conditioning_admin.bot.slots import leading_groups
from conditioning_admin.errors import Busy, first_line
from conditioning_admin.history.models import History, PastPersona, Version
from conditioning_admin.history.queries import LAST_WATCHED, PastPrompt, history_of, prompt_at, rows_in
from conditioning_admin.history.versions import Snapshot, newest_version, store
from conditioning_admin.installation.models import Checkpoint
from conditioning_admin.ledger import log
from conditioning_admin.ledger import queries as ledger_queries
from conditioning_admin.ledger.models import Change, Kind, Notice, SavedFlag, SavedMove
from conditioning_admin.ledger.moves import TABLE, Edit, net_edits, same
from conditioning_admin.ledger.tables import another_change_is_under_way
from conditioning_admin.prompt.bot_rules import REWARD
from conditioning_admin.prompt.pinning import CHOSEN_FROM, has_pin, is_chosen, unchosen
from conditioning_admin.prompt.rows import Row, RowKey, group_rows, rows_of
from conditioning_admin.prompt.slots import PromptPersona, leading

logger = logging.getLogger(__name__)

_MOST_LINEAGES_IN_A_REQUEST = 10
_ATTEMPTS = 3
_MOST_GESTURES_APART = 100
"""Past this many in the queue, gestures share a version, as those do that the bot makes in one second."""
_JUST = timedelta(microseconds=1)
# Nearly every request asks this, and the ORM takes longer to compile it than the database to run it.
_HAS_HISTORY = "SELECT 1 FROM conditioning_admin_history WHERE server_ref = %s"


@receiver(signals.server_opened)
def start_history(server: Server, **_sent: object) -> None:
    """Begins the server's history, if it has none. The worker takes the first versions that are left."""
    if sql.execute_own(_HAS_HISTORY, [refs.ref_of(server)]):
        return
    with _unless_unavailable():
        Checkpoint.objects.get_or_create(name=LAST_WATCHED)
        History.objects.get_or_create(
            server_ref=refs.ref_of(server), defaults={"server_disc_id": server.server_disc_id}
        )
        lineages = list(dict.fromkeys(persona.lineage for persona in prompt_personas(server)))
        record(server, lineages[:_MOST_LINEAGES_IN_A_REQUEST])
        left = lineages[_MOST_LINEAGES_IN_A_REQUEST:]
        log.note_changes((server.server_disc_id, lineage) for lineage in left)


def prompt_then(lineage: Lineage, moment: datetime) -> PastPrompt:
    """`prompt_at`, true also for the last moments, which the worker may have yet to notice."""
    start_history(lineage.server)
    try_to_record(lineage.server, {lineage.number})
    return prompt_at(lineage, moment)


def catch_up(server: Server) -> None:
    """For a page that shows versions, so that it need not wait for the worker."""
    waiting = Notice.objects.filter(server_disc_id=server.server_disc_id).values_list("lineage", flat=True)
    if lineages := {lineage for lineage in waiting.distinct() if lineage is not None}:
        try_to_record(server, lineages)


def try_to_record(server: Server, lineages: Collection[int], change: Change | None = None) -> None:
    """For a request. `change` is one that saves nothing to work back from, such as a persona's new name."""
    with _unless_unavailable():
        record(server, lineages, change)


@contextmanager
def _unless_unavailable() -> Iterator[None]:
    """A full disk or a busy database must not fail what history only looks at. The worker catches up."""
    try:
        yield
    except (db.OperationalError, Busy) as error:
        logger.warning("A version of a prompt could not be stored: %s", first_line(error))


def record(server: Server, lineages: Collection[int], change: Change | None = None) -> None:
    """`change` is the cause of whatever differs now, beyond the writes that are in the queue."""
    history = history_of(server)
    if history is None:
        return
    # A list, so that each lineage is recorded whatever became of those before it.
    were_renamed = [_record_lineage(server, history, lineage, change) for lineage in sorted(lineages)]
    if any(were_renamed):
        # A persona is named in other personas' prompts too, where it has rewarded or punished them.
        for lineage in {persona.lineage for persona in prompt_personas(server)}.difference(lineages):
            _record_lineage(server, history, lineage, change)


def _record_lineage(server: Server, history: History, lineage: int, change: Change | None) -> bool:
    """Says whether a persona was renamed."""
    was_renamed = False
    for _attempt in range(_ATTEMPTS):
        # Read first, so that a snapshot can never be stored after a newer one.
        previous = newest_version(history, lineage)
        snapshots = Snapshots(server, lineage, previous, history.started_at)
        for snapshot in snapshots:
            is_news = snapshot.digest != previous.digest if previous else bool(snapshot.personas)
            if not is_news:
                continue
            if previous is not None:
                names = {persona.ref: persona.name for persona in snapshot.personas}
                was_renamed |= any(names.get(reader.ref) != reader.name for reader in previous.readers)
            cause = change if snapshot.at == snapshots.now and change else snapshot.change
            previous = store(server, history, snapshot, previous, cause)
            if previous is None:
                break
        else:
            return was_renamed
    raise another_change_is_under_way()


def past_personas(readers: Sequence[PromptPersona]) -> list[PastPersona]:
    persona_refs = refs.current_refs(Persona, [persona.id for persona in readers])
    present = [persona for persona in readers if persona.id in persona_refs]
    return [PastPersona(persona_refs[one.id], one.name, one.reward_on, one.punish_on) for one in present]


@dataclass
class _Write:
    """A gesture, or a change's batches that followed each other."""

    notices: list[Notice]
    change: Change | None
    edits: list[Edit] = field(default_factory=list)
    flags: Sequence[SavedFlag] = ()


@dataclass
class _State:
    rows: dict[RowKey, Row]
    personas: dict[str, PastPersona]
    ours: set[RowKey] = field(default_factory=set)
    """The rows that we have written by now, whatever time that gave them."""

    def go_to_before(self, write: _Write) -> None:
        self._apply([edit.backwards() for edit in reversed(write.edits)], write.flags, flip=True)

    def go_to_after(self, write: _Write) -> None:
        self._apply(write.edits, write.flags, flip=False)
        self.ours.update(edit.key for edit in write.edits)

    def _apply(self, edits: Sequence[Edit], flags: Sequence[SavedFlag], *, flip: bool) -> None:
        for edit in edits:
            self.rows.pop(edit.key, None)
            if edit.after:
                self.rows[edit.key] = edit.after
        for flag in flags:
            if persona := self.personas.get(flag.owner_ref):
                is_on = flag.value != flip
                switch = {"reward_on": is_on} if flag.column.startswith(REWARD) else {"punish_on": is_on}
                self.personas[flag.owner_ref] = persona._replace(**switch)  # type: ignore[arg-type]


class Snapshots:
    def __init__(self, server: Server, lineage: int, previous: Version | None, since: datetime) -> None:
        """`previous` is the newest version, and `since` the start of the server's history."""
        self.server, self.lineage, self.previous = server, lineage, previous
        self.position = previous.position if previous else 0
        self.last_seen: dict[RowKey, Row] = {}
        self.is_unsure = False
        queue = Notice.objects.filter(server_disc_id=server.server_disc_id, lineage=lineage, at__gte=since)
        queue = queue.filter(pk__gt=self.position).exclude(batch=None, rows="")
        self.writes = self._writes_in(queue)
        self.now = timezone.now()

        self.touched = {edit.row.group_key for write in self.writes for edit in write.edits}
        if self.writes:
            since_then = (sql.on_bots_clock(self.writes[0].notices[0].at), CHOSEN_FROM)
            rows = server_rows(server).filter(persona_lineage_id=lineage, updated_at__range=since_then)
            self.touched |= group_keys(rows)
        self.prompt_personas = prompt_personas(server)
        # Twice the slots, in case a write that comes while we read displaces some.
        found = leading_groups(server, [lineage], 2 * settings.RULES.slots, skip=self.touched)[lineage]
        self.rows = {row.key: row for row in rows_of(found) + rows_in_groups(server, self.touched)}
        # The table may show a write that was not in the queue when we read that.
        last = self.writes[-1].notices[-1].pk if self.writes else 0
        self.late = self._writes_in(queue.filter(pk__gt=last))

    def _writes_in(self, queue: QuerySet[Notice]) -> list[_Write]:
        notices = list(queue.select_related("batch__change").order_by("pk"))
        are_folded = len(notices) > _MOST_GESTURES_APART

        def write_of(notice: Notice) -> tuple[Change | None, int]:
            if notice.batch:
                return notice.batch.change, notice.batch.pending
            return None, 0 if are_folded else notice.pk

        writes = []
        for (change, _apart), own in groupby(notices, write_of):
            write = _Write(list(own), change)
            batches = [notice.batch for notice in write.notices]
            if change is None:
                write.edits = [ledger_queries.decoded(one.rows, one.actor_ref)[1] for one in write.notices]
            elif (change.undoes or change).kind == Kind.SWITCH:
                write.flags = list(SavedFlag.objects.filter(batch__in=batches))
            else:
                moves = SavedMove.objects.filter(batch__in=batches).order_by("pk")
                edits = net_edits(TABLE, (saved.move for saved in ledger_queries.read(moves)))
                write.edits = [edit for edit in edits if edit.row.lineage == self.lineage]
            writes.append(write)
        return writes

    def __iter__(self) -> Iterator[Snapshot]:
        """Oldest first. It stops at a write that the bot's database has yet to confirm."""
        readers = [reader for reader in self.prompt_personas if reader.lineage == self.lineage]
        state = _State(self.rows, {persona.ref: persona for persona in past_personas(readers)})
        for write in reversed(self.late):
            state.go_to_before(write)
        present = _State(dict(state.rows), dict(state.personas))
        for write in reversed(self.writes):
            state.go_to_before(write)

        if self.writes and self.previous:
            self._as_last_seen(state, self.previous)

        for write in self.writes:
            if any(notice.batch and notice.batch.pending for notice in write.notices):
                return
            state.go_to_before(write)  # The bot may have repeated its rows since the write before.
            yield self._snapshot(state, write.notices[0].at - _JUST)
            state.go_to_after(write)
            self.position = write.notices[-1].pk
            yield self._snapshot(state, write.notices[-1].at, write)
        self.last_seen = {}
        yield self._snapshot(present, self.now)

    def _as_last_seen(self, state: _State, previous: Version) -> None:
        """A deletion, rename or switch in Discord leaves no time, so it is put after our writes."""
        self.last_seen = rows_in(previous)
        written = {edit.key for write in [*self.writes, *self.late] for edit in write.edits}
        known = written | state.rows.keys()
        deleted = {key: row for key, row in self.last_seen.items() if key not in known}
        personas = {persona.ref: persona for persona in previous.readers}
        self.is_unsure = bool(deleted) or personas != state.personas
        state.rows |= deleted
        state.personas = personas

    def _as_last_chosen(self, row: Row) -> Row:
        """A choice leaves no time either, so it too is put after our writes."""
        seen = self.last_seen.get(row.key)
        if seen and is_chosen(seen.updated_at) and same(seen, row) and not has_pin(row):
            return row._replace(updated_at=seen.updated_at)
        return unchosen(row)

    def _snapshot(self, state: _State, at: datetime, write: _Write | None = None) -> Snapshot:
        names = {persona.id: persona.name for persona in self.prompt_personas}
        names |= {row.persona_id: row.actor_name or "" for row in self.last_seen.values() if row.persona_id}
        then, now = sql.on_bots_clock(at), sql.on_bots_clock(self.now)
        rows = []
        for key, row in state.rows.items():
            if at != self.now:
                row = self._as_last_chosen(row)
            if key not in state.ours and row.updated_at and then < row.updated_at <= now:
                # The bot wrote it later.
                if key not in self.last_seen:
                    continue
                row = self.last_seen[key]
            rows.append(row._replace(actor_name=names.get(row.persona_id)) if row.persona_id else row)
        groups = group_rows(rows) if state.personas and self.lineage >= 0 else []
        change = write.change if write else None
        return Snapshot(
            lineage=self.lineage,
            at=at,
            personas=list(state.personas.values()),
            groups=leading(groups, settings.RULES.slots),
            position=self.position,
            change=change,
            is_unsure=self.is_unsure,
            written={edit.key for edit in write.edits} if write and change else set(),
            existing=dict.fromkeys(self.touched, False) | {group.key: True for group in groups},
        )
