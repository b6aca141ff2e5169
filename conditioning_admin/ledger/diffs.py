"""What a plan would do to each persona's prompt. Nothing here writes."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import cast

from django.conf import settings

from conditioning_admin import signals
from conditioning_admin.bot.models import Server
from conditioning_admin.bot.personas import prompt_personas
from conditioning_admin.bot.rows import chunks, rows_in_groups
from conditioning_admin.bot.slots import leading_groups, slots_of_all
from conditioning_admin.discord.names import ServerNames, with_names
from conditioning_admin.installation.secrets import digest
from conditioning_admin.ledger.book import Plan
from conditioning_admin.ledger.moves import Edit
from conditioning_admin.prompt.block import Block, BlockDiff, build_block, diff_blocks
from conditioning_admin.prompt.rows import Group, GroupKey, Row, group_rows, grouped
from conditioning_admin.prompt.slots import PromptPersona, Slots, leading

# Up to this many touched groups, one longer read serves for both before and after.
_FEW_GROUPS = 5
_FIRST_UNSAVED_ID = 2**62

GroupsByLineage = dict[int, list[Group]]


@dataclass(frozen=True)
class PersonaDiff:
    persona: PromptPersona
    diff: BlockDiff
    promise: str = ""
    """Stands for the prompt that the diff ends with. `broken_promises` checks it after the change."""


def prompt_diffs(
    plan: Plan, server_names: ServerNames | None = None, rule: object = None
) -> list[PersonaDiff]:
    """A diff for each persona on a lineage that the plan, or the unsaved `rule`, would change.

    Rows that the plan adds must carry their actors' ids and names, since the prompt shows them.
    """
    server_names = server_names or ServerNames(plan.server)
    edits = list(plan.edits)
    for _receiver, following in signals.plan_shown.send(None, plan=plan, rule=rule):
        edits += cast(list[Edit], following)
    touched = {edit.row.group_key for edit in edits}
    changed = plan.lineages | {key.lineage for key in touched}
    personas = prompt_personas(plan.server, persona_lineage_id__in=changed)
    lineages = {persona.lineage for persona in personas}
    before, untouched = _leading_before_and_untouched(plan.server, lineages, touched)
    edited = _leading_edited(plan.server, edits, [key for key in touched if key.lineage in lineages])

    diffs = []
    for persona in personas:
        after = untouched[persona.lineage] + edited[persona.lineage]
        old = build_block(Slots.fill(persona, before[persona.lineage], settings.RULES))
        new = build_block(Slots.fill(persona, after, settings.RULES))
        diffs.append(_diff(persona, old, new, server_names))
    return diffs


def switch_diffs(
    server_names: ServerNames, switched: Sequence[tuple[PromptPersona, PromptPersona]]
) -> list[PersonaDiff]:
    """A diff for each pair of a persona as it is, and as it would be with its switches set otherwise."""
    lineages = [persona.lineage for persona, _changed in switched]
    groups = leading_groups(server_names.server, lineages)
    diffs = []
    for persona, changed in switched:
        old = build_block(Slots.fill(persona, groups[persona.lineage], settings.RULES))
        new = build_block(Slots.fill(changed, groups[persona.lineage], settings.RULES))
        diffs.append(_diff(persona, old, new, server_names))
    return diffs


def broken_promises(server: Server, promises: Collection[str]) -> list[PromptPersona]:
    """The personas whose prompt is now not the one that their `PersonaDiff` ended with."""
    promised_ids = {promise.partition(":")[0] for promise in promises}
    personas = [persona for persona in prompt_personas(server) if str(persona.id) in promised_ids]
    now = zip(personas, slots_of_all(server, personas), strict=True)
    return [persona for persona, slots in now if _promise(persona, build_block(slots)) not in promises]


def groups_after(server: Server, edits: Sequence[Edit], keys: Iterable[GroupKey]) -> Iterator[Group]:
    """Those groups as the edits would leave them, with the rows that they do not touch. In no order."""
    positions = grouped((edit.row.group_key, position) for position, edit in enumerate(edits))

    for some_keys in chunks(keys):
        rows = {row.key: row for row in rows_in_groups(server, some_keys)}
        for key in some_keys:
            for position in positions[key]:
                edit = edits[position]
                rows.pop(edit.key, None)
                if edit.after:
                    rows[edit.key] = as_saved(edit.after, position)
        yield from group_rows(rows.values())


def as_saved(row: Row, position: int) -> Row:
    """Gives a new row an id that sorts as its real one will: in the plan's order. Ids break ties in time."""
    return row._replace(id=_FIRST_UNSAVED_ID + position) if row.id is None else row


def _diff(persona: PromptPersona, old: Block, new: Block, server_names: ServerNames) -> PersonaDiff:
    diff = diff_blocks(with_names(old, server_names), with_names(new, server_names))
    return PersonaDiff(persona, diff, _promise(persona, new))


def _promise(persona: PromptPersona, raw_block: Block) -> str:
    # Before names are filled in, so that a name which arrives from Discord meanwhile is no difference.
    return f"{persona.id}:{digest(raw_block.text)}"


def _leading_before_and_untouched(
    server: Server, lineages: set[int], touched: set[GroupKey]
) -> tuple[GroupsByLineage, GroupsByLineage]:
    """The groups that lead now, and those that would lead if the touched ones were not there."""
    if len(touched) > _FEW_GROUPS:
        return leading_groups(server, lineages), leading_groups(server, lineages, skip=touched)

    before = leading_groups(server, lineages, settings.RULES.slots + len(touched))
    untouched = {}
    for lineage, groups in before.items():
        untouched[lineage] = [group for group in groups if group.key not in touched]
    return before, untouched


def _leading_edited(server: Server, edits: Sequence[Edit], keys: list[GroupKey]) -> GroupsByLineage:
    """Of these groups, those that could have a slot after the edits."""
    best: GroupsByLineage = defaultdict(list)
    # A piece at a time, so that a large import's groups are never all in memory.
    for groups in chunks(groups_after(server, edits, keys)):
        for group in groups:
            best[group.key.lineage].append(group)
        for lineage, candidates in best.items():
            best[lineage] = leading(candidates, settings.RULES.slots)
    return best
