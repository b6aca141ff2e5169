"""What a change did to each prompt, for that change's page."""

from dataclasses import dataclass, field

from django.conf import settings

from conditioning_admin.bot.models_bot import Server
from conditioning_admin.bot.queries_slots import with_names
from conditioning_admin.discord.names import Directory
from conditioning_admin.history.history_recording import catch_up
from conditioning_admin.history.models import Version
from conditioning_admin.history.queries import groups_in, learners_in, version_before, versions_of
from conditioning_admin.ledger.models import Change
from conditioning_admin.prompt.block import Block, build_block
from conditioning_admin.prompt.diff import BlockDiff, diff_blocks
from conditioning_admin.prompt.slots import Slots

_MOST_LINEAGES = 10


@dataclass
class ChangeDiffs:
    """What `history/_change_diffs.html` shows."""

    diffs: list[tuple[str, BlockDiff]] = field(default_factory=list)
    """Each with its persona's name."""
    is_complete: bool = True
    has_gestures: bool = False
    """Members gave feedback while it was being written."""
    has_more: bool = False


def diffs_of_change(server: Server | None, change: Change) -> ChangeDiffs:
    """Each prompt before and after the change. Empty if it changed none, or its versions have expired."""
    found = ChangeDiffs()
    if server is None:
        return found
    catch_up(server)
    # A large change has several versions of a lineage, and they come newest first.
    first: dict[int, Version] = {}
    last: dict[int, Version] = {}
    for version in versions_of(server).filter(change=change):
        first[version.lineage] = version
        last.setdefault(version.lineage, version)
        if version.rewards or version.punishments:
            found.has_gestures = True

    found.has_more = len(first) > _MOST_LINEAGES
    directory = Directory(server)
    for lineage in sorted(first)[:_MOST_LINEAGES]:
        if earlier := version_before(first[lineage]):
            before = _blocks(earlier, directory, found)
            for ref, after in _blocks(last[lineage], directory, found).items():
                diff = diff_blocks(before.get(ref, after), after)
                if not diff.is_empty:
                    found.diffs.append((after.persona_name, diff))
    return found


def _blocks(version: Version, directory: Directory, found: ChangeDiffs) -> dict[str, Block]:
    """Each persona's block in a version, by its reference. Notes in `found` if any of it has been erased."""
    groups, is_complete = groups_in(directory.server, version)
    if not is_complete:
        found.is_complete = False
    blocks = {}
    for ref, learner in learners_in(version).items():
        blocks[ref] = with_names(build_block(Slots(learner, groups, settings.RULES)), directory)
    return blocks
