"""The groups that hold a slot, and the block that they make."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from django.conf import settings
from django.db.models import Count, Q

from conditioning_admin.models.bot import ConditioningRow, Server
from conditioning_admin.prompt.block import Block, build_block
from conditioning_admin.prompt.rows import Group, GroupKey, rank
from conditioning_admin.prompt.rules import KINDS
from conditioning_admin.prompt.slots import Learner, Slots, leading
from conditioning_admin.queries import ranking
from conditioning_admin.queries.names import Directory
from conditioning_admin.queries.personas import Lineage
from conditioning_admin.queries.ranking import Candidates, Rows, Step
from conditioning_admin.queries.rows import KEY_COLUMNS, groups_to_show

_HAS_REASON = ~Q(reason_text="")


def leading_groups(
    server: Server, lineages: Iterable[int], limit: int | None = None, skip: Collection[GroupKey] = ()
) -> dict[int, list[Group]]:
    """For each lineage, its first `limit` groups with a reason of each kind, leaving out `skip`."""
    limit = limit or settings.RULES.slots
    sections = {
        (number, kind): Q(server_id=server.pk, persona_lineage_id=number, conditioning_type=kind)
        for number in set(lineages)
        for kind in KINDS
    }
    result: dict[int, list[Group]] = {number: [] for number, _ in sections}
    wanted = limit
    while sections:
        steps: dict[tuple[int, str], list[Step]] = defaultdict(list)
        scopes = {name: ConditioningRow.objects.filter(rows, _HAS_REASON) for name, rows in sections.items()}
        for step in ranking.first_steps(list(scopes.values()), wanted * ranking.ROWS_PER_GROUP):
            steps[step[1][:2]].append(step)
        candidates = {
            section: ranking.walk(scopes[section], wanted, skip, steps[section])
            or _added_up(ConditioningRow.objects.filter(rows), wanted, skip)
            for section, rows in sections.items()
        }
        groups: dict[tuple[int, str], list[Group]] = defaultdict(list)
        for group in groups_to_show(server, [key for found in candidates.values() for key in found.keys]):
            groups[group.key[:2]].append(group)
        for section, found in candidates.items():
            best = leading(groups[section], limit)
            # A candidate can disappoint: its newest row is blank, or it has just been pruned.
            if found.floor is None or (len(best) == limit and best[-1].rank >= found.floor):
                result[section[0]] += best
                del sections[section]
        wanted *= 4
    return result


def _added_up(rows: Rows, wanted: int, skip: Collection[GroupKey]) -> Candidates:
    with_reasons = ranking.totals(rows).alias(reasons=Count("pk", filter=_HAS_REASON)).filter(reasons__gt=0)
    length = wanted + len(skip)
    keys = []
    for *key, newest, times, highest_id in with_reasons.values_list(
        *KEY_COLUMNS, "newest", "times", "highest_id"
    )[:length]:
        if (group_key := GroupKey(*key)) not in skip:
            keys.append(group_key)
        if len(keys) == wanted:
            return Candidates(keys, rank(newest, times, highest_id))
    return Candidates(keys)


def slots_of(lineage: Lineage) -> Slots:
    groups = leading_groups(lineage.server, [lineage.number])[lineage.number]
    return Slots.fill(lineage.learner, groups, settings.RULES)


def slots_of_all(server: Server, learners: Sequence[Learner]) -> list[Slots]:
    """In the order of `learners`, and in as few queries as for one of them."""
    groups = leading_groups(server, [learner.lineage for learner in learners])
    return [Slots.fill(learner, groups[learner.lineage], settings.RULES) for learner in learners]


def with_names(block: Block, directory: Directory) -> Block:
    rows = [row for line in block.lines if line.group for row in line.group.rows]
    return block.converted(directory.names(block.text, rows))


def current_block(lineage: Lineage, *, raw: bool = False, wait: bool = False) -> Block:
    """What the bot would send on its next turn. `wait` is `Directory`'s."""
    block = build_block(slots_of(lineage))
    return block if raw else with_names(block, Directory(lineage.server, wait=wait))
