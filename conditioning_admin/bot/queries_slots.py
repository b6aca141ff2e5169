"""The groups that hold a slot, and the block that they make."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from django.conf import settings
from django.db.models import Count, Q

from conditioning_admin.bot import slots
from conditioning_admin.bot.models_bot import Server
from conditioning_admin.bot.personas import Lineage
from conditioning_admin.bot.rows import KEY_COLUMNS, load_groups, server_rows
from conditioning_admin.bot.slots import Candidates, Rows, Section
from conditioning_admin.discord.names import Directory
from conditioning_admin.prompt.block import Block, build_block
from conditioning_admin.prompt.bot_rules import KINDS
from conditioning_admin.prompt.rows import Group, GroupKey, Row, rank
from conditioning_admin.prompt.slots import Learner, Slots, leading

_HAS_REASON = ~Q(reason_text="")


def leading_groups(
    server: Server, lineages: Iterable[int], limit: int | None = None, skip: Collection[GroupKey] = ()
) -> dict[int, list[Group]]:
    """For each lineage, its first `limit` groups with a reason of each kind, leaving out `skip`.

    The groups are whole, and in the bot's order. It usually takes two statements, however many lineages.
    """
    limit = limit or settings.RULES.slots
    result: dict[int, list[Group]] = {}
    unsettled = []
    for lineage in set(lineages):
        result[lineage] = []
        unsettled += [Section(lineage, kind) for kind in KINDS]

    wanted = limit
    while unsettled:
        candidates = _candidates(server, unsettled, wanted, skip)
        groups = _load(server, candidates.values())
        unsettled = []
        for section, found in candidates.items():
            best = leading(groups[section], limit)
            if _no_other_can_beat(best, found, limit):
                result[section.lineage] += best
            else:
                # A candidate fell out: its newest row is blank, or it has just been pruned.
                unsettled.append(section)
        wanted *= 4
    return result


def _no_other_can_beat(best: list[Group], candidates: Candidates, limit: int) -> bool:
    """Whether `best` are certainly the section's first groups, although only the candidates were read."""
    if candidates.floor is None:
        return True
    return len(best) == limit and best[-1].rank >= candidates.floor


def _candidates(
    server: Server, sections: list[Section], wanted: int, skip: Collection[GroupKey]
) -> dict[Section, Candidates]:
    """Tries the quickest way for all sections together, and slower ones for a section that needs them."""
    length = wanted * slots.ROWS_PER_GROUP
    first_steps = slots.first_steps_by_section(server, sections, length)
    candidates = {}
    for section in sections:
        steps = first_steps[section]
        found = slots.candidates_among(steps, wanted, skip, is_all=len(steps) < length)
        if found is None:
            rows = server_rows(server).filter(
                persona_lineage_id=section.lineage, conditioning_type=section.kind
            )
            found = slots.walk(rows.filter(_HAS_REASON), wanted, skip, steps)
            if found is None:
                found = _added_up(rows, wanted, skip)
        candidates[section] = found
    return candidates


def _added_up(rows: Rows, wanted: int, skip: Collection[GroupKey]) -> Candidates:
    """Has the database add up every group of a section, which always works but reads all its rows."""
    with_reasons = slots.totals(rows).alias(reasons=Count("pk", filter=_HAS_REASON)).filter(reasons__gt=0)
    ordered = with_reasons.values_list(*KEY_COLUMNS, "newest", "times", "highest_id")
    keys = []
    for *columns, newest, times, highest_id in ordered[: wanted + len(skip)]:
        key = GroupKey(*columns)
        if key not in skip:
            keys.append(key)
        if len(keys) == wanted:
            return Candidates(keys, floor=rank(newest, times, highest_id))
    return Candidates(keys)


def _load(server: Server, candidates: Iterable[Candidates]) -> dict[Section, list[Group]]:
    keys = []
    for found in candidates:
        keys += found.keys
    groups = defaultdict(list)
    for group in load_groups(server, keys):
        groups[Section(group.first.lineage, group.first.kind)].append(group)
    return groups


def slots_of(lineage: Lineage) -> Slots:
    groups = leading_groups(lineage.server, [lineage.number])[lineage.number]
    return Slots.fill(lineage.learner, groups, settings.RULES)


def slots_of_all(server: Server, learners: Sequence[Learner]) -> list[Slots]:
    """Each persona's slots, in the order of `learners`, and in as few queries as for one of them."""
    lineages = [learner.lineage for learner in learners]
    groups = leading_groups(server, lineages)
    prompts = []
    for learner in learners:
        prompts.append(Slots.fill(learner, groups[learner.lineage], settings.RULES))
    return prompts


def with_names(block: Block, directory: Directory) -> Block:
    """The block after the bot's mention conversion."""
    rows: list[Row] = []
    for line in block.lines:
        if line.group:
            rows += line.group.rows
    return block.converted(directory.names(block.text, rows))


def current_block(lineage: Lineage, *, raw: bool = False, wait: bool = False) -> Block:
    """What the bot would send on its next turn. `raw` leaves mentions alone; `Directory` explains `wait`."""
    block = build_block(slots_of(lineage))
    if raw:
        return block
    return with_names(block, Directory(lineage.server, wait=wait))
