"""What a plan would do to each persona's block."""

from collections import defaultdict
from dataclasses import dataclass

from django.conf import settings

from conditioning_admin.prompt.block import build_block
from conditioning_admin.prompt.diff import BlockDiff, diff_blocks
from conditioning_admin.prompt.rows import Group, GroupKey, Row, group_rows
from conditioning_admin.prompt.slots import Learner, Slots, leading
from conditioning_admin.queries.names import Directory
from conditioning_admin.queries.personas import learners
from conditioning_admin.queries.rows import chunks, rows_in_groups
from conditioning_admin.queries.slots import leading_groups, with_names
from conditioning_admin.services.changes.plans import Edit, Plan

# Up to this many touched groups, one longer read serves for both before and after.
_FEW_GROUPS = 5
_UNSAVED_IDS = 2**62


@dataclass(frozen=True)
class PersonaDiff:
    learner: Learner
    diff: BlockDiff


def prompt_diffs(plan: Plan, directory: Directory | None = None) -> list[PersonaDiff]:
    """For each persona on a lineage that the plan touches. Rows to be added need their actors' names."""
    directory = directory or Directory(plan.server)
    affected = learners(plan.server, persona_lineage_id__in=plan.lineages)
    lineages = {learner.lineage for learner in affected}
    touched = plan.group_keys
    if len(touched) <= _FEW_GROUPS:
        before = leading_groups(plan.server, lineages, settings.RULES.slots + len(touched))
        untouched = {
            n: [group for group in groups if group.key not in touched] for n, groups in before.items()
        }
    else:
        before = leading_groups(plan.server, lineages)
        untouched = leading_groups(plan.server, lineages, skip=touched)
    edited = _leading_edited_groups(plan, lineages)

    diffs = []
    for learner in affected:
        old, new = (
            with_names(build_block(Slots.fill(learner, groups, settings.RULES)), directory)
            for groups in (before[learner.lineage], untouched[learner.lineage] + edited[learner.lineage])
        )
        diffs.append(PersonaDiff(learner, diff_blocks(old, new)))
    return diffs


def _leading_edited_groups(plan: Plan, lineages: set[int]) -> dict[int, list[Group]]:
    edits: dict[GroupKey, list[tuple[int, Edit]]] = defaultdict(list)
    for position, edit in enumerate(plan.edits):
        if edit.row.lineage in lineages:
            edits[edit.row.group_key].append((position, edit))
    best: dict[int, list[Group]] = defaultdict(list)
    for keys in chunks(edits):
        rows = {row.key: row for row in rows_in_groups(plan.server, keys)}
        for position, edit in (pair for key in keys for pair in edits[key]):
            rows.pop(edit.key, None)
            if edit.after:
                rows[edit.key] = _as_saved(edit.after, position)
        for group in group_rows(rows.values()):
            best[group.first.lineage].append(group)
        for lineage, groups in best.items():
            best[lineage] = leading(groups, settings.RULES.slots)
    return best


def _as_saved(row: Row, position: int) -> Row:
    """New rows get their ids in the plan's order, and ids break ties in time."""
    return row._replace(id=_UNSAVED_IDS + position) if row.id is None else row
