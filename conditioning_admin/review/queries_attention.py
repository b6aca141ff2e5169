"""What is seriously wrong in the prompts. It reads only the groups that hold a slot."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from conditioning_admin.bot.models_bot import Server
from conditioning_admin.bot.personas import learners
from conditioning_admin.bot.queries_slots import slots_of_all
from conditioning_admin.discord.names import Directory
from conditioning_admin.prompt.rows import Group, GroupKey, Row
from conditioning_admin.prompt.slots import Slots
from conditioning_admin.review.detection import abuses_in
from conditioning_admin.review.findings import ROWS_JUDGED
from conditioning_admin.review.findings_finding import Concern, Curation, Finding, LineageSample
from conditioning_admin.review.models_findings import Dismissal
from conditioning_admin.review.queries_curation import curation_of


def serious_findings_of(server: Server, lineages: Collection[int] | None = None) -> list[Finding]:
    """The open serious findings that touch these lineages, or any lineage, most urgent first.

    It takes as many statements for fifty personas as for one.
    """
    # Every prompt is read, since a loop has two sides.
    findings = serious_findings(Directory(server), slots_of_all(server, learners(server)))
    if lineages is None:
        return findings
    return [finding for finding in findings if finding.touches(lineages)]


def serious_findings(
    directory: Directory, prompts: Sequence[Slots], shown: Iterable[Group] = ()
) -> list[Finding]:
    """The open serious findings in `prompts`, for a page that has read those anyway.

    Suspicious text among the groups `shown` comes last, though outside a prompt it is not serious.
    """
    samples = list(samples_of(directory, prompts, others=shown).values())
    found = abuses_in(samples, curation_for(directory.server, samples))
    if not found:
        return []
    dismissed = dismissed_marks_of(directory.server.server_disc_id)
    return [finding for finding in found if not dismissed.issuperset(finding.marks)]


def samples_of(
    directory: Directory, prompts: Sequence[Slots], others: Iterable[Group] = ()
) -> dict[int, LineageSample]:
    """By lineage: the groups that hold a slot, their actors' names, and its groups among `others`."""
    readers: dict[int, list[Slots]] = defaultdict(list)
    for slots in prompts:
        if slots.learner and slots.is_read:
            readers[slots.learner.lineage].append(slots)
            for group in slots.groups:
                directory.learn(group.rows)
    older: dict[int, dict[GroupKey, Group]] = defaultdict(dict)
    for group in others:
        if group.has_reason:
            older[group.first.lineage][group.key] = group

    samples = {}
    for lineage, sharers in readers.items():
        holders = sharers[0].groups
        names = {}
        for group in holders:
            names[group.key] = [directory.person(row.member_id, row.actor_name).name for row in group.rows]
            older[lineage].pop(group.key, None)
        samples[lineage] = LineageSample(tuple(sharers), holders, tuple(older[lineage].values()), names)
    return samples


def curation_for(server: Server, samples: Iterable[LineageSample]) -> Curation:
    """What managers have done lately that bears on the rows in the samples' slots."""
    rows: list[Row] = []
    for sample in samples:
        for group in sample.readers[0].groups:
            rows += group.rows[:ROWS_JUDGED]
    return curation_of(server, rows)


def dismissed_marks_of(server_disc_id: str) -> set[str]:
    return set(Dismissal.objects.filter(server_disc_id=server_disc_id).values_list("mark", flat=True))


def flagged_groups(findings: Iterable[Finding]) -> dict[GroupKey, Concern]:
    """Each group's concern. Suspicious text wins, so that it still stands out in the middle of a flood."""
    flagged: dict[GroupKey, Concern] = {}
    for finding in findings:
        for group in finding.groups:
            if group.key not in flagged or finding.concern is Concern.TRICK:
                flagged[group.key] = finding.concern
    return flagged
