"""Stores a version of a lineage's slots, sharing every row that has not changed."""

from collections import Counter
from collections.abc import Collection, Container, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property

from django.conf import settings
from django.db import transaction
from django.db.models import Count, F, Min

from conditioning_admin.bot import refs
from conditioning_admin.bot.models import Server
from conditioning_admin.bot.rows import Actor, chunks, group_keys, in_groups, server_rows
from conditioning_admin.bot.sql import bot_zone, on_bots_clock, on_our_clock
from conditioning_admin.history.models import Cause, History, PastPersona, PastRow, Step, Version
from conditioning_admin.history.queries import gaps_between, row_of
from conditioning_admin.installation.secrets import digest
from conditioning_admin.ledger.models import Change
from conditioning_admin.ledger.moves import instant, same
from conditioning_admin.permissions.models import Source
from conditioning_admin.prompt.bot_rules import KINDS, PUNISH, REWARD
from conditioning_admin.prompt.pinning import is_pinned_group, real_time
from conditioning_admin.prompt.rows import UNDATED, Group, GroupKey, Row, RowKey, group_rows, rows_of

# A row is dated when its transaction begins, so it can appear after a version that is dated later.
_USUAL_COMMIT_DELAY = timedelta(seconds=10)


@dataclass(frozen=True)
class Comparison:
    before: Sequence[Group]
    after: Sequence[Group]
    before_at: datetime
    last_seen: Mapping[RowKey, Row]
    """Each row of those groups, as it was when its group last had a slot."""
    still_there: Collection[GroupKey]
    """Which of the groups that left the slots are still in the bot's table."""
    written_by_us: Container[RowKey]


@dataclass
class Happenings:
    steps: list[tuple[Step, Row]] = field(default_factory=list)
    gestures: Counter[str] = field(default_factory=Counter)
    """By kind."""
    gesture_times: list[datetime] = field(default_factory=list)
    has_undated_gestures: bool = False
    """Someone repeated more than once between our snapshots, and the bot keeps only the last time."""
    is_only_gestures: bool = True


def what_happened(comparison: Comparison) -> Happenings:
    happenings = Happenings()
    before = {group.key: group for group in comparison.before}
    for group in comparison.after:
        _follow_group(happenings, comparison, before.pop(group.key, None), group)
    for key, group in before.items():
        if key in comparison.still_there:
            happenings.steps.append((Step.PUSHED_OUT, group.first))
        else:
            happenings.steps.append((Step.REMOVED, group.first))
            happenings.is_only_gestures = False
    return happenings


def _follow_group(
    happenings: Happenings, comparison: Comparison, earlier: Group | None, group: Group
) -> None:
    given = [row for row in group.rows if _is_gesture(comparison, row)]
    for row in given:
        _count(happenings, comparison, row)
        seen = comparison.last_seen.get(row.key)
        if (
            earlier
            and seen
            and (row.times <= seen.times or instant(row.created_at) != instant(seen.created_at))
        ):
            happenings.is_only_gestures = (
                False  # It was deleted, at a time that we cannot tell, and given anew.
            )
        if earlier is None:
            happenings.steps.append((Step.GIVEN, row))
        else:
            happenings.steps.append((Step.REPEATED, row))

    if earlier is None and not given:
        happenings.steps.append((Step.ENTERED, group.first))
        happenings.is_only_gestures = False
    elif earlier is not None and _differs(earlier, group, given):
        happenings.steps.append((Step.CHANGED, group.first))
        happenings.is_only_gestures = False


def _differs(earlier: Group, group: Group, given: list[Row]) -> bool:
    """Whether anything but these gestures has changed its rows."""
    old_rows = {row.key: row for row in earlier.rows}
    new_rows = {row.key: row for row in group.rows}
    given_keys = {row.key for row in given}
    for key in old_rows.keys() | new_rows.keys():
        if key not in given_keys and not same(old_rows.get(key), new_rows.get(key)):
            return True
    return False


def _is_gesture(comparison: Comparison, row: Row) -> bool:
    """Whether its actor has given or repeated the row since the version before."""
    given_at = real_time(row.updated_at)
    if given_at is None or given_at < comparison.before_at - _USUAL_COMMIT_DELAY:
        return False
    last_seen = comparison.last_seen.get(row.key)
    if last_seen is not None and given_at <= (real_time(last_seen.updated_at) or given_at):
        return False
    if given_at <= comparison.before_at and _was_behind(comparison.before, row):
        return False
    return row.key not in comparison.written_by_us


def _was_behind(before: Sequence[Group], row: Row) -> bool:
    """Whether the row could have been there already, older than every slot of a full section."""
    section = [group for group in before if group.first.kind == row.kind]
    if len(section) < settings.RULES.slots:
        return False
    given_at = real_time(row.updated_at) or UNDATED
    last_slot_at = section[-1].first.updated_at or UNDATED
    return given_at <= last_slot_at


def _count(happenings: Happenings, comparison: Comparison, row: Row) -> None:
    last_seen = comparison.last_seen.get(row.key)
    if row.created_at and row.created_at > comparison.before_at:
        count = row.times
        happenings.gesture_times.append(row.created_at)
    elif last_seen is not None:
        count = max(1, row.times - last_seen.times)
        if count > 1:
            happenings.has_undated_gestures = True
    else:
        count = 1
    happenings.gestures[row.kind] += count
    happenings.gesture_times.append(real_time(row.updated_at) or comparison.before_at)


def flooded_kinds(happenings: Happenings, after: Sequence[Group]) -> list[str]:
    """The sections in which every free slot was just given, so that more may have come and gone unseen."""
    given = set()
    for step, row in happenings.steps:
        if step in (Step.GIVEN, Step.REPEATED):
            given.add(row.group_key)

    kinds = []
    for kind in happenings.gestures:
        section = [group for group in after if group.first.kind == kind]
        is_all_new = all(group.key in given or is_pinned_group(group) for group in section)
        if is_all_new and len(section) == settings.RULES.slots:
            kinds.append(kind)
    return kinds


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
        states = []
        for row in self.rows:
            states.append((row.key, _state(row), _persona_name(row)))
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
    actors = refs.actor_refs(snapshot.rows)
    stored = _open_rows(history, snapshot, previous)
    last_seen = {}
    past_rows: dict[RowKey, PastRow] = {}
    for past_row in stored:
        row = row_of(past_row, zone)
        last_seen[row.key] = row
        past_rows[row.key] = past_row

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
    in_snapshot = {group.key for group in snapshot.groups}
    happenings = Happenings()
    if previous is not None:
        before = _groups_in_slots(previous, past_rows, last_seen)
        left = {group.key for group in before if group.key not in in_snapshot}
        comparison = Comparison(
            before=before,
            after=snapshot.groups,
            before_at=on_bots_clock(previous.at),
            last_seen=last_seen,
            still_there=_existing(server, snapshot, left),
            written_by_us=snapshot.written,
        )
        happenings = what_happened(comparison)
        _count_floods(server, happenings, snapshot, previous)
        _explain(version, previous, happenings, change)
        if snapshot.is_unsure:
            version.unsure_from = max(_last_sure(version.at), previous.at)

    kept, added = _kept_and_added(history, snapshot, actors, past_rows, last_seen)
    ended = []
    numbers = {}
    for key, past_row in past_rows.items():
        numbers[key.group] = past_row.group_number
        if key.group in in_snapshot and key not in kept:
            ended.append(past_row.pk)
    with transaction.atomic():
        _number_groups(history, snapshot, numbers)
        if newest_version(history, snapshot.lineage) != previous:
            return None
        version.slots = _slots(snapshot, numbers)
        version.save()
        for ids in chunks(ended):
            PastRow.objects.filter(pk__in=ids).update(ended_by_version=version.pk)
        for key, past_row in added.items():
            past_row.group_number = numbers[key.group]
            past_row.first_version = version.pk
        PastRow.objects.bulk_create(added.values(), batch_size=1000)
        if steps := _stored_steps(happenings, past_rows | added):
            Version.objects.filter(pk=version.pk).update(steps=steps)
    return version


def _open_rows(history: History, snapshot: Snapshot, previous: Version | None) -> list[PastRow]:
    """The last stored state of the groups that had a slot, and of those that have one now."""
    if previous is None:
        return []
    open_rows = PastRow.objects.filter(history=history, ended_by_version=None)
    found = list(open_rows.filter(group_number__in=previous.group_numbers))
    missing = {_group_digest(group.key) for group in snapshot.groups}
    for past_row in found:
        missing.discard(past_row.group_digest)
    return found + list(open_rows.filter(group_digest__in=missing))


def _groups_in_slots(
    version: Version, past_rows: dict[RowKey, PastRow], last_seen: dict[RowKey, Row]
) -> list[Group]:
    in_slots = set(version.group_numbers)
    rows = []
    for key, past_row in past_rows.items():
        if past_row.group_number in in_slots:
            rows.append(last_seen[key])
    return group_rows(rows)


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


def _kept_and_added(
    history: History,
    snapshot: Snapshot,
    actors: dict[Actor, str],
    past_rows: dict[RowKey, PastRow],
    last_seen: dict[RowKey, Row],
) -> tuple[set[RowKey], dict[RowKey, PastRow]]:
    """The rows whose stored state still holds, and a new state for each of the others."""
    kept = set()
    added = {}
    for row in snapshot.rows:
        actor_ref = actors.get(Actor.of(row))
        if actor_ref is None:
            continue  # Erased a moment ago.
        past_row = past_rows.get(row.key)
        is_same_actor = (
            past_row and past_row.actor_ref == actor_ref and past_row.persona_name == _persona_name(row)
        )
        if is_same_actor and _state(last_seen[row.key]) == _state(row):
            kept.add(row.key)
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
    return kept, added


def _number_groups(history: History, snapshot: Snapshot, numbers: dict[GroupKey, int]) -> None:
    """Adds the new groups to `numbers`. Its update is also the lock that lets one writer in at a time."""
    new_keys = [group.key for group in snapshot.groups if group.key not in numbers]
    own = History.objects.filter(pk=history.pk)
    own.update(groups_numbered=F("groups_numbered") + len(new_keys))
    if new_keys:
        last = own.values_list("groups_numbered", flat=True).get()
        for offset, key in enumerate(new_keys):
            numbers[key] = last - offset


def _slots(snapshot: Snapshot, numbers: dict[GroupKey, int]) -> dict[str, list[int]]:
    slots: dict[str, list[int]] = {kind: [] for kind in KINDS}
    for group in snapshot.groups:
        slots[group.first.kind].append(numbers[group.key])
    return slots


def _stored_steps(happenings: Happenings, past_rows: dict[RowKey, PastRow]) -> list[tuple[str, str, int]]:
    """The story's steps as a version stores them: the step, the row's kind, and its `PastRow`'s id.

    Past the limit, a group keeps only its first step, so that a crowd cannot hide the other groups.
    """
    steps: list[tuple[str, str, int]] = []
    shown: set[GroupKey] = set()
    for step, row in happenings.steps:
        if row.key not in past_rows:
            continue
        if len(steps) < _MOST_STEPS or row.group_key not in shown:
            steps.append((step.value, row.kind, past_rows[row.key].pk))
            shown.add(row.group_key)
    return steps


def _existing(server: Server, snapshot: Snapshot, keys: set[GroupKey]) -> set[GroupKey]:
    existing = {key for key in keys if snapshot.existing.get(key)}
    if others := keys - snapshot.existing.keys():
        existing |= group_keys(server_rows(server).filter(in_groups(others)).distinct())
    return existing


def _count_floods(server: Server, happenings: Happenings, snapshot: Snapshot, previous: Version) -> None:
    """Adds the gestures that were pushed out again before we looked."""
    for kind in flooded_kinds(happenings, snapshot.groups):
        since = server_rows(server).filter(
            persona_lineage_id=snapshot.lineage,
            conditioning_type=kind,
            updated_at__gt=on_bots_clock(previous.at),
            updated_at__lte=on_bots_clock(snapshot.at),
        )
        found = since.exclude(reason_text="").aggregate(rows=Count("pk"), first=Min("updated_at"))
        if found["rows"]:
            happenings.gestures[kind] = max(happenings.gestures[kind], found["rows"])
            happenings.gesture_times.append(found["first"])


def _explain(version: Version, previous: Version, happenings: Happenings, change: Change | None) -> None:
    """Gives the version its cause and its time. A lineage's versions never go back in time."""
    version.at = max(version.at, previous.at)
    version.rewards = min(happenings.gestures[REWARD], _MOST_GESTURES)
    version.punishments = min(happenings.gestures[PUNISH], _MOST_GESTURES)
    if version.personas != previous.personas:
        version.earlier_personas = previous.personas
    if change is not None:
        if change.source == Source.RULE:
            version.cause = Cause.RULE
        else:
            version.cause = Cause.CHANGE
        version.change = change
        return

    looked_at = on_bots_clock(version.at)
    gesture_times = [on_our_clock(min(time, looked_at)) for time in happenings.gesture_times]
    earliest = min(gesture_times, default=version.at)
    if gesture_times and happenings.is_only_gestures and version.earlier_personas is None:
        version.cause = Cause.MEMBER
        # Dated by its last gesture, but no later than our snapshot and no earlier than the version before.
        version.at = max(*gesture_times, previous.at)
    else:
        version.cause = Cause.OUTSIDE
    if version.cause == Cause.OUTSIDE or happenings.has_undated_gestures:
        earliest = min(earliest, _last_sure(version.at))
    earliest = max(earliest, previous.at)
    if earliest < version.at:
        version.unsure_from = earliest


def _last_sure(now: datetime) -> datetime:
    """The latest moment at which something that we only notice now cannot have happened yet."""
    sure = now - _NOTICED_WITHIN
    for gap in gaps_between(sure, now):
        sure = min(sure, gap.start)
    return sure
