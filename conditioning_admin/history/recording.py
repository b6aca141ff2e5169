"""A lineage as it was before and after each write of ours that is still in the queue, and as it is now.

No request looks for itself, so the earlier states are worked back from the table and what each write saved.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import groupby

from django.conf import settings
from django.db.models import QuerySet
from django.utils import timezone

from conditioning_admin.bot import refs
from conditioning_admin.bot.models_bot import Persona, Server
from conditioning_admin.bot.personas import learners
from conditioning_admin.bot.queries_clock import on_bots_clock
from conditioning_admin.bot.queries_slots import leading_groups
from conditioning_admin.bot.rows import group_keys, rows_in_groups, server_rows
from conditioning_admin.history.models import PastPersona, Version
from conditioning_admin.history.queries import rows_in
from conditioning_admin.history.versions import Look
from conditioning_admin.ledger import queries as ledger_queries
from conditioning_admin.ledger.models import Change, Kind, SavedFlag, SavedMove
from conditioning_admin.ledger.moves import TABLE, Edit, net_edits
from conditioning_admin.prompt.bot_rules import REWARD
from conditioning_admin.prompt.pinning import PINNED_FROM
from conditioning_admin.prompt.rows import Row, RowKey, group_rows, rows_of
from conditioning_admin.prompt.slots import Learner, leading
from conditioning_admin.rules.models_watching import Notice

_MOST_GESTURES_APART = 100
"""Past this many in the queue, gestures share a version, as those do that the bot makes in one second."""
_JUST = timedelta(microseconds=1)


@dataclass
class _Write:
    """A gesture, or a change's batches that followed each other."""

    notices: list[Notice]
    change: Change | None
    edits: list[Edit] = field(default_factory=list)
    flags: Sequence[SavedFlag] = ()

    @property
    def is_pending(self) -> bool:
        return any(notice.batch and notice.batch.pending for notice in self.notices)


def past_personas(readers: Sequence[Learner]) -> list[PastPersona]:
    persona_refs = refs.current_refs(Persona, [learner.id for learner in readers])
    return [
        PastPersona(persona_refs[learner.id], learner.name, learner.reward_on, learner.punish_on)
        for learner in readers
        if learner.id in persona_refs
    ]


class Looks:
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
            since_then = (on_bots_clock(self.writes[0].notices[0].at), PINNED_FROM)
            rows = server_rows(server).filter(persona_lineage_id=lineage, updated_at__range=since_then)
            self.touched |= group_keys(rows)
        self.learners = learners(server)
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
            if change is None:
                write.edits = [
                    ledger_queries.decoded(notice.rows, notice.subject)[1] for notice in write.notices
                ]
            elif (change.undoes or change).kind == Kind.SWITCH:
                write.flags = list(SavedFlag.objects.filter(batch__in=[one.batch for one in write.notices]))
            else:
                moves = SavedMove.objects.filter(batch__in=[one.batch for one in write.notices]).order_by(
                    "pk"
                )
                edits = net_edits(TABLE, (saved.move for saved in ledger_queries.read(moves)))
                write.edits = [edit for edit in edits if edit.row.lineage == self.lineage]
            writes.append(write)
        return writes

    def __iter__(self) -> Iterator[Look]:
        """Oldest first. It stops at a write that the bot's database has yet to confirm."""
        personas = past_personas([learner for learner in self.learners if learner.lineage == self.lineage])
        state = _State(self.rows, {persona.ref: persona for persona in personas})
        for write in reversed(self.late):
            state.go_to_before(write)
        present = _State(dict(state.rows), dict(state.personas))
        for write in reversed(self.writes):
            state.go_to_before(write)

        if self.writes and self.previous:
            self._as_last_seen(state, self.previous)

        for write in self.writes:
            if write.is_pending:
                return
            state.go_to_before(write)  # The bot may have repeated its rows since the write before.
            yield self._look(state, write.notices[0].at - _JUST)
            state.go_to_after(write)
            self.position = write.notices[-1].pk
            yield self._look(state, write.notices[-1].at, write)
        self.last_seen = {}
        yield self._look(present, self.now)

    def _as_last_seen(self, state: "_State", previous: Version) -> None:
        """A deletion, rename or switch in Discord leaves no time, so it is put after our writes."""
        self.last_seen = rows_in(previous)
        written = {edit.key for write in [*self.writes, *self.late] for edit in write.edits}
        deleted = {
            key: row for key, row in self.last_seen.items() if key not in state.rows and key not in written
        }
        personas = {persona.ref: persona for persona in previous.readers}
        self.is_unsure = bool(deleted) or personas != state.personas
        state.rows |= deleted
        state.personas = personas

    def _look(self, state: "_State", at: datetime, write: _Write | None = None) -> Look:
        names = {learner.id: learner.name for learner in self.learners}
        names |= {row.persona_id: row.actor_name or "" for row in self.last_seen.values() if row.persona_id}
        then, now = on_bots_clock(at), on_bots_clock(self.now)
        rows = []
        for key, row in state.rows.items():
            if key not in state.ours and row.updated_at and then < row.updated_at <= now:
                # The bot wrote it later.
                if key not in self.last_seen:
                    continue
                row = self.last_seen[key]
            rows.append(row._replace(actor_name=names.get(row.persona_id)) if row.persona_id else row)
        groups = group_rows(rows) if state.personas and self.lineage >= 0 else []
        change = write.change if write else None
        return Look(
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
            if persona := self.personas.get(flag.subject):
                is_on = flag.value != flip
                switch = {"reward_on": is_on} if flag.column.startswith(REWARD) else {"punish_on": is_on}
                self.personas[flag.subject] = persona._replace(**switch)  # type: ignore[arg-type]
