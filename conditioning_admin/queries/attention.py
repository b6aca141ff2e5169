"""What is wrong in the prompts that a page has read anyway."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from conditioning_admin.findings.detect import findings_in
from conditioning_admin.findings.finding import Concern, Finding, Memory
from conditioning_admin.models.findings import Dismissal
from conditioning_admin.prompt.rows import Group, GroupKey
from conditioning_admin.prompt.slots import Slots
from conditioning_admin.queries.names import Directory

_SERIOUS = {Concern.TRICK, Concern.HOGGING, Concern.LOOP}


def serious_findings(
    directory: Directory, prompts: Sequence[Slots], shown: Iterable[Group] = ()
) -> list[Finding]:
    """Those that nobody has dismissed, most urgent first, in these prompts and in the groups `shown`."""
    readers: dict[int, list[Slots]] = defaultdict(list)
    for slots in prompts:
        if slots.learner and slots.is_read:
            readers[slots.learner.lineage].append(slots)
    others = {group.key: group for group in shown if group.has_reason}
    directory.learn(row for slots in prompts for group in slots.groups for row in group.rows)

    memories = []
    for lineage, sharers in readers.items():
        holders = sharers[0].groups
        names = {}
        for group in holders:
            names[group.key] = [directory.person(row.member_id, row.actor_name).name for row in group.rows]
        older = [group for key, group in others.items() if key.lineage == lineage and key not in names]
        memories.append(Memory(tuple(sharers), holders, tuple(older), names))

    found = [finding for finding in findings_in(memories) if finding.concern in _SERIOUS]
    dismissals = Dismissal.objects.filter(server_disc_id=directory.server.server_disc_id)
    dismissed = set(dismissals.values_list("mark", flat=True))
    return [finding for finding in found if not finding.marks <= dismissed]


def flagged_groups(findings: Iterable[Finding]) -> dict[GroupKey, Concern]:
    """Each group's most urgent concern."""
    flagged: dict[GroupKey, Concern] = {}
    for finding in findings:
        for group in finding.groups:
            flagged.setdefault(group.key, finding.concern)
    return flagged
