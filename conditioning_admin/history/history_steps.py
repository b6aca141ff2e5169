"""What happened between two versions of a lineage's slots, and when."""

from collections import Counter
from collections.abc import Collection, Container, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from django.conf import settings

from conditioning_admin.history.models import Step
from conditioning_admin.ledger.moves import instant, same
from conditioning_admin.prompt.pinning import is_pinned_group, real_time
from conditioning_admin.prompt.rows import UNDATED, Group, GroupKey, Row, RowKey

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
class Story:
    steps: list[tuple[Step, Row]] = field(default_factory=list)
    gestures: Counter[str] = field(default_factory=Counter)
    """By kind."""
    gesture_times: list[datetime] = field(default_factory=list)
    has_undated_gestures: bool = False
    """Someone repeated more than once between our looks, and the bot keeps only the last time."""
    is_only_gestures: bool = True


def story_of(comparison: Comparison) -> Story:
    story = Story()
    before = {group.key: group for group in comparison.before}
    for group in comparison.after:
        _follow_group(story, comparison, before.pop(group.key, None), group)
    for key, group in before.items():
        if key in comparison.still_there:
            story.steps.append((Step.PUSHED_OUT, group.first))
        else:
            story.steps.append((Step.REMOVED, group.first))
            story.is_only_gestures = False
    return story


def _follow_group(story: Story, comparison: Comparison, earlier: Group | None, group: Group) -> None:
    given = [row for row in group.rows if _is_gesture(comparison, row)]
    for row in given:
        _count(story, comparison, row)
        seen = comparison.last_seen.get(row.key)
        if (
            earlier
            and seen
            and (row.times <= seen.times or instant(row.created_at) != instant(seen.created_at))
        ):
            story.is_only_gestures = False  # It was deleted, at a time that we cannot tell, and given anew.
        if earlier is None:
            story.steps.append((Step.GIVEN, row))
        else:
            story.steps.append((Step.REPEATED, row))

    if earlier is None and not given:
        story.steps.append((Step.ENTERED, group.first))
        story.is_only_gestures = False
    elif earlier is not None and _differs(earlier, group, given):
        story.steps.append((Step.CHANGED, group.first))
        story.is_only_gestures = False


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


def _count(story: Story, comparison: Comparison, row: Row) -> None:
    last_seen = comparison.last_seen.get(row.key)
    if row.created_at and row.created_at > comparison.before_at:
        count = row.times
        story.gesture_times.append(row.created_at)
    elif last_seen is not None:
        count = max(1, row.times - last_seen.times)
        if count > 1:
            story.has_undated_gestures = True
    else:
        count = 1
    story.gestures[row.kind] += count
    story.gesture_times.append(real_time(row.updated_at) or comparison.before_at)


def flooded_kinds(story: Story, after: Sequence[Group]) -> list[str]:
    """The sections in which every free slot was just given, so that more may have come and gone unseen."""
    given = set()
    for step, row in story.steps:
        if step in (Step.GIVEN, Step.REPEATED):
            given.add(row.group_key)

    kinds = []
    for kind in story.gestures:
        section = [group for group in after if group.first.kind == kind]
        is_all_new = all(group.key in given or is_pinned_group(group) for group in section)
        if is_all_new and len(section) == settings.RULES.slots:
            kinds.append(kind)
    return kinds
