"""Stores versions of a lineage's slots, which share every unchanged row, and drops those that are too old."""

from collections import Counter
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property

from django.conf import settings
from django.db import transaction
from django.db.models import Count, F, Min

from conditioning_admin.bot import refs
from conditioning_admin.bot.models import Server
from conditioning_admin.bot.rows import (
    Actor,
    chunks,
    delete_among,
    erase_in_pieces,
    group_keys,
    in_groups,
    server_rows,
)
from conditioning_admin.bot.sql import bot_zone, on_bots_clock, on_our_clock
from conditioning_admin.history.models import Cause, Gap, History, PastPersona, PastRow, Step, Version
from conditioning_admin.history.queries import gaps_between, kept_since, row_of
from conditioning_admin.installation.secrets import digest
from conditioning_admin.ledger.models import Change
from conditioning_admin.ledger.moves import instant, same
from conditioning_admin.permissions.models import Source
from conditioning_admin.prompt.bot_rules import KINDS, PUNISH, REWARD
from conditioning_admin.prompt.pinning import is_chosen_group, is_placed_group, real_time
from conditioning_admin.prompt.rows import Group, GroupKey, Row, RowKey, group_rows, last_given, rows_of

# A row is dated when its transaction begins, so it can appear after a version that is dated later.
_USUAL_COMMIT_DELAY = timedelta(seconds=10)
# What leaves no time behind is found by the comparison each minute, which may itself run late.
_NOTICED_WITHIN = timedelta(minutes=2)
_MOST_GESTURES = 1_000_000_000
_MOST_STEPS = 60


@dataclass(frozen=True)
class Snapshot:
    """A lineage as we found it at one moment."""

    lineage: int
    at: datetime
    personas: list[PastPersona]
    groups: Sequence[Group]
    position: int = 0
    change: Change | None = None
    is_unsure: bool = False
    """Something was done in Discord, and we cannot tell whether before this or after."""
    written: Container[RowKey] = ()
    """The rows that `change` wrote."""
    existing: Mapping[GroupKey, bool] = field(default_factory=dict)
    """Whether these groups had rows then. The others are as they are now."""

    @cached_property
    def rows(self) -> list[Row]:
        return rows_of(self.groups)

    @cached_property
    def digest(self) -> str:
        states = [(row.key, _state(row), _persona_name(row)) for row in self.rows]
        return digest(self.personas, states)[:16]


def newest_version(history: History, lineage: int) -> Version | None:
    return history.versions.filter(lineage=lineage).order_by("-at", "-id").first()


def store(
    server: Server,
    history: History,
    snapshot: Snapshot,
    previous: Version | None,
    change: Change | None = None,
) -> Version | None:
    """Stores the snapshot as the version that follows `previous`.

    Returns None, with nothing stored, if `previous` is no longer the newest. The caller should look again.
    """
    zone = bot_zone()
    last_seen: dict[RowKey, Row] = {}
    past_rows: dict[RowKey, PastRow] = {}
    for past_row in _open_rows(history, snapshot, previous):
        row = row_of(past_row, zone)
        last_seen[row.key] = row
        past_rows[row.key] = past_row
    numbers = {key.group: past_row.group_number for key, past_row in past_rows.items()}

    version = Version(
        history=history,
        lineage=snapshot.lineage,
        at=snapshot.at,
        cause=Cause.START,
        position=snapshot.position,
        digest=snapshot.digest,
        personas=[list(persona) for persona in snapshot.personas],
        row_count=len(snapshot.rows),
    )
    steps = []
    if previous is not None:
        in_slots = set(previous.group_numbers)
        before = group_rows(row for key, row in last_seen.items() if past_rows[key].group_number in in_slots)
        comparison = _Comparison(server, previous, snapshot, before, last_seen)
        comparison.explain(version, change)
        steps = comparison.steps
        if snapshot.is_unsure:
            version.unsure_from = max(_last_sure(version.at), previous.at)

    ended, added = _ended_and_added(history, snapshot, past_rows, last_seen)
    with transaction.atomic():
        _number_groups(history, snapshot, numbers)
        if newest_version(history, snapshot.lineage) != previous:
            return None
        version.slots = {kind: [] for kind in KINDS}
        for group in snapshot.groups:
            version.slots[group.first.kind].append(numbers[group.key])
        version.save()
        for ids in chunks(ended):
            PastRow.objects.filter(pk__in=ids).update(ended_by_version=version.pk)
        for key, past_row in added.items():
            past_row.group_number = numbers[key.group]
            past_row.first_version = version.pk
        PastRow.objects.bulk_create(added.values(), batch_size=1000)
        if stored_steps := _stored_steps(steps, past_rows | added):
            Version.objects.filter(pk=version.pk).update(steps=stored_steps)
    return version


def _open_rows(history: History, snapshot: Snapshot, previous: Version | None) -> list[PastRow]:
    """The last stored state of the groups that had a slot, and of those that have one now."""
    if previous is None:
        return []
    open_rows = PastRow.objects.filter(history=history, ended_by_version=None)
    found = list(open_rows.filter(group_number__in=previous.group_numbers))
    missing = {_group_digest(group.key) for group in snapshot.groups} - {row.group_digest for row in found}
    return found + list(open_rows.filter(group_digest__in=missing))


def _ended_and_added(
    history: History, snapshot: Snapshot, past_rows: dict[RowKey, PastRow], last_seen: dict[RowKey, Row]
) -> tuple[Iterable[int], dict[RowKey, PastRow]]:
    """The ids of the stored states that no longer hold, and a new state for each row that needs one."""
    actor_refs = refs.actor_refs(snapshot.rows)
    in_slots = {group.key for group in snapshot.groups}
    ended = {key: past_row.pk for key, past_row in past_rows.items() if key.group in in_slots}
    added = {}
    for row in snapshot.rows:
        actor_ref = actor_refs.get(Actor.of(row))
        if actor_ref is None:
            continue  # Erased a moment ago.
        stored = past_rows.get(row.key)
        is_same_actor = stored and stored.actor_ref == actor_ref and stored.persona_name == _persona_name(row)
        if is_same_actor and _state(last_seen[row.key]) == _state(row):
            ended.pop(row.key, None)
            continue
        added[row.key] = PastRow(
            history=history,
            group_digest=_group_digest(row.group_key),
            actor_ref=actor_ref,
            persona_name=_persona_name(row),
            row_id=row.id or 0,
            reason=row.reason,
            food=row.food,
            times=row.times,
            created_at=_wall_clock(row.created_at),
            updated_at=_wall_clock(row.updated_at),
            **row.group_key._asdict(),
        )
    return ended.values(), added


def _group_digest(key: GroupKey) -> str:
    return digest(*key)[:16]


def _state(row: Row) -> tuple[object, ...]:
    return row.id, row.reason, row.food, row.times, _wall_clock(row.created_at), _wall_clock(row.updated_at)


def _wall_clock(time: datetime | None) -> str:
    return time.replace(tzinfo=None).isoformat() if time else ""


def _persona_name(row: Row) -> str:
    if row.persona_id is None:
        return ""
    return row.actor_name or ""


def _number_groups(history: History, snapshot: Snapshot, numbers: dict[GroupKey, int]) -> None:
    """Adds the new groups to `numbers`. Its update is also the lock that lets one writer in at a time."""
    new_keys = [group.key for group in snapshot.groups if group.key not in numbers]
    own = History.objects.filter(pk=history.pk)
    own.update(groups_numbered=F("groups_numbered") + len(new_keys))
    if new_keys:
        last = own.values_list("groups_numbered", flat=True).get()
        for offset, key in enumerate(new_keys):
            numbers[key] = last - offset


def _stored_steps(
    found: list[tuple[Step, Row]], past_rows: dict[RowKey, PastRow]
) -> list[tuple[str, str, int]]:
    """Past the limit, a group keeps only its first step, so that a crowd cannot hide the other groups."""
    steps: list[tuple[str, str, int]] = []
    shown: set[GroupKey] = set()
    for step, row in found:
        if row.key not in past_rows:
            continue
        if len(steps) < _MOST_STEPS or row.group_key not in shown:
            steps.append((step.value, row.kind, past_rows[row.key].pk))
            shown.add(row.group_key)
    return steps


class _Comparison:
    """What happened between a version and the snapshot that follows it."""

    def __init__(
        self, server: Server, previous: Version, after: Snapshot, before: list[Group], seen: dict[RowKey, Row]
    ) -> None:
        """`before` has the version's groups, and `seen` each row as it was when its group last had a slot."""
        self.previous, self.after, self.before, self.seen = previous, after, before, seen
        self.before_at = on_bots_clock(previous.at)
        self.table = server_rows(server)
        self.steps: list[tuple[Step, Row]] = []
        self.gestures_by_kind: Counter[str] = Counter()
        self.gesture_times: list[datetime] = []
        self.has_undated_gestures = False
        self.is_only_gestures = True

        left = {group.key: group for group in before}
        for group in after.groups:
            self._follow(left.pop(group.key, None), group)
        self._follow_out(left)
        self._count_floods()

    def _follow(self, earlier: Group | None, group: Group) -> None:
        given = [row for row in group.rows if self._is_gesture(row)]
        for row in given:
            self._count(row)
            self.steps.append((Step.REPEATED if earlier else Step.GIVEN, row))
            if earlier and self._was_given_anew(row):
                self.is_only_gestures = False
        if earlier is None and is_chosen_group(group):
            self.steps.append((Step.CHOSEN, group.first))
        elif (
            earlier
            and is_chosen_group(earlier) != is_chosen_group(group)
            and not _differs(earlier, group, [])
        ):
            self.steps.append((Step.MOVED, group.first))
        elif earlier is None and not given:
            self.steps.append((Step.ENTERED, group.first))
            self.is_only_gestures = False
        elif earlier is not None and _differs(earlier, group, given):
            self.steps.append((Step.CHANGED, group.first))
            self.is_only_gestures = False

    def _follow_out(self, left: dict[GroupKey, Group]) -> None:
        """A group that has left the slots was pushed out if it is still in the bot's table."""
        still_there = {key for key in left if self.after.existing.get(key)}
        if others := left.keys() - self.after.existing.keys():
            still_there |= group_keys(self.table.filter(in_groups(others)).distinct())
        for key, group in left.items():
            if key in still_there:
                self.steps.append((Step.UNCHOSEN if is_chosen_group(group) else Step.PUSHED_OUT, group.first))
            else:
                self.steps.append((Step.REMOVED, group.first))
                self.is_only_gestures = False

    def _is_gesture(self, row: Row) -> bool:
        """Whether its actor has given or repeated the row since the version before."""
        given_at = real_time(row.updated_at)
        if given_at is None or given_at < self.before_at - _USUAL_COMMIT_DELAY:
            return False
        seen = self.seen.get(row.key)
        if seen is not None and given_at <= (real_time(seen.updated_at) or given_at):
            return False
        if given_at <= self.before_at:
            section = [group for group in self.before if group.first.kind == row.kind]
            if len(section) >= settings.RULES.slots and given_at <= last_given(section[-1].first):
                return False  # It could have been there already, older than every slot of a full section.
        return row.key not in self.after.written

    def _was_given_anew(self, row: Row) -> bool:
        """Whether the row was deleted before this gesture, at a time that we cannot tell."""
        seen = self.seen.get(row.key)
        if seen is None:
            return False
        return row.times <= seen.times or instant(row.created_at) != instant(seen.created_at)

    def _count(self, row: Row) -> None:
        count = 1
        if row.created_at and row.created_at > self.before_at:
            count = row.times
            self.gesture_times.append(row.created_at)
        elif (seen := self.seen.get(row.key)) and row.times > seen.times + 1:
            count = row.times - seen.times
            self.has_undated_gestures = True  # The bot keeps only the time of the last repeat.
        self.gestures_by_kind[row.kind] += count
        self.gesture_times.append(real_time(row.updated_at) or self.before_at)

    def _count_floods(self) -> None:
        """Where every free slot was just given, adds the gestures that were pushed out before we looked."""
        given = {row.group_key for step, row in self.steps if step in (Step.GIVEN, Step.REPEATED)}
        for kind, count in self.gestures_by_kind.items():
            section = [group for group in self.after.groups if group.first.kind == kind]
            is_all_new = all(group.key in given or is_placed_group(group) for group in section)
            if not is_all_new or len(section) != settings.RULES.slots:
                continue
            rows = self.table.filter(persona_lineage_id=self.after.lineage, conditioning_type=kind)
            since = rows.filter(updated_at__gt=self.before_at, updated_at__lte=on_bots_clock(self.after.at))
            found = since.exclude(reason_text="").aggregate(rows=Count("pk"), first=Min("updated_at"))
            if found["rows"]:
                self.gestures_by_kind[kind] = max(count, found["rows"])
                self.gesture_times.append(found["first"])

    def explain(self, version: Version, change: Change | None) -> None:
        """Gives the version its cause and its time. A lineage's versions never go back in time."""
        previous = self.previous
        version.at = max(version.at, previous.at)
        version.rewards = min(self.gestures_by_kind[REWARD], _MOST_GESTURES)
        version.punishments = min(self.gestures_by_kind[PUNISH], _MOST_GESTURES)
        if version.personas != previous.personas:
            version.earlier_personas = previous.personas
        if change is not None:
            version.cause = Cause.RULE if change.source == Source.RULE else Cause.CHANGE
            version.change = change
            return

        steps = {step for step, _row in self.steps}
        is_explained = steps.isdisjoint([Step.REMOVED, Step.CHANGED]) and version.earlier_personas is None
        if is_explained and steps & {Step.CHOSEN, Step.UNCHOSEN, Step.MOVED}:
            version.cause = Cause.CHOICE
            return

        looked_at = on_bots_clock(version.at)
        gesture_times = [on_our_clock(min(time, looked_at)) for time in self.gesture_times]
        earliest = min(gesture_times, default=version.at)
        if gesture_times and self.is_only_gestures and version.earlier_personas is None:
            version.cause = Cause.MEMBER
            # Dated by its last gesture, but no later than our snapshot or earlier than the version before.
            version.at = max(*gesture_times, previous.at)
        else:
            version.cause = Cause.OUTSIDE
        if version.cause == Cause.OUTSIDE or self.has_undated_gestures:
            earliest = min(earliest, _last_sure(version.at))
        earliest = max(earliest, previous.at)
        if earliest < version.at:
            version.unsure_from = earliest


def _differs(earlier: Group, group: Group, given: list[Row]) -> bool:
    """Whether anything but these gestures has changed its rows."""
    old_rows = {row.key: row for row in earlier.rows}
    new_rows = {row.key: row for row in group.rows}
    others = (old_rows.keys() | new_rows.keys()) - {row.key for row in given}
    return any(not same(old_rows.get(key), new_rows.get(key)) for key in others)


def _last_sure(now: datetime) -> datetime:
    """The latest moment at which something that we only notice now cannot have happened yet."""
    sure = now - _NOTICED_WITHIN
    return min([sure, *(gap.start for gap in gaps_between(sure, now))])


def expire() -> None:
    """Keeps each lineage's version that was in force `HISTORY_DAYS` ago, and drops all before it."""
    cut = kept_since()
    Gap.objects.filter(end__lt=cut).delete()
    for history in History.objects.filter(started_at__lt=cut):
        overdue = history.versions.filter(at__lte=cut).exclude(cause=Cause.START)
        for lineage in set(overdue.values_list("lineage", flat=True)):
            _expire_lineage(history, lineage, cut)
    # A history begins at the cut, and the gestures in its first version were given before that. The cut moves
    # each hour, which is too often to write every lineage's version again.
    first_versions = Version.objects.filter(
        history__started_at__lt=cut, at__lt=cut - timedelta(days=1), cause=Cause.START
    )
    first_versions.update(at=cut, rewards=0, punishments=0)


def _expire_lineage(history: History, lineage: int, cut: datetime) -> None:
    versions = history.versions.filter(lineage=lineage)
    in_force = versions.filter(at__lte=cut).latest("at", "id")
    rows = PastRow.objects.filter(history=history, lineage=lineage)
    erase_in_pieces(versions.filter(pk__lt=in_force.pk))
    erase_in_pieces(rows.filter(ended_by_version__lte=in_force.pk))

    with transaction.atomic():
        # The lock that a new version takes, since one could bring back a group that is being dropped.
        History.objects.filter(pk=history.pk).update(groups_numbered=F("groups_numbered"))
        unused = set(rows.filter(first_version__lt=in_force.pk).values_list("group_number", flat=True))
        for slots in versions.values_list("slots", flat=True).iterator():
            unused.difference_update(*slots.values())
        delete_among(rows, unused, "group_number")
        versions.filter(pk=in_force.pk).update(
            cause=Cause.START,
            change=None,
            steps=[],
            earlier_personas=None,
            unsure_from=None,
            at=cut,
            rewards=0,
            punishments=0,
        )
