"""What needs a manager's decision: findings and held feedback, with one item for each cause."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from conditioning_admin.bot.models import Server
from conditioning_admin.bot.personas import prompt_personas
from conditioning_admin.bot.rows import Actor
from conditioning_admin.bot.slots import slots_of_all
from conditioning_admin.discord.names import ServerNames
from conditioning_admin.pages.live import digest_of
from conditioning_admin.prompt.rows import Group
from conditioning_admin.review.findings import Finding, raiders_in
from conditioning_admin.review.models import Dismissal
from conditioning_admin.review.queries import Review, review_of_prompts
from conditioning_admin.rules.queries import HeldFeedback


@dataclass
class Item:
    """One member, one finding that has several members behind it, or one kind of rule that held several."""

    findings: list[Finding] = field(default_factory=list)
    """The most urgent first."""
    actor: Actor | None = None
    held: Counter[Actor] = field(default_factory=Counter)
    rule_kinds: list[str] = field(default_factory=list)
    without: tuple[Actor, ...] = ()
    """Those whom its rule has held too, but who have an item of their own."""

    @property
    def groups(self) -> list[Group]:
        return list({group.key: group for finding in self.findings for group in finding.groups}.values())

    def covers(self, finding: Finding) -> bool:
        if raiders := raiders_in(self.findings):
            return finding.is_part_of_raid(raiders)
        if self.actor and self.actor == finding.sole_actor:
            return True
        return {group.key for group in finding.groups} <= {group.key for group in self.groups}


def items_for(findings: Iterable[Finding], undecided: Mapping[str, Counter[Actor]]) -> list[Item]:
    """Takes the findings most urgent first. What is in a prompt comes before what is held."""
    items: list[Item] = []
    for finding in findings:
        if earlier := next((item for item in items if item.covers(finding)), None):
            earlier.findings.append(finding)
        else:
            items.append(Item([finding], finding.sole_actor))

    by_actor = {item.actor: item for item in items if item.actor}
    for counts in sorted(undecided.values(), key=len):
        if len(others := counts.keys() - by_actor.keys()) == 1:
            [actor] = others
            by_actor[actor] = Item(actor=actor)
            items.append(by_actor[actor])
    for kind, counts in undecided.items():
        own = tuple(actor for actor in counts if actor in by_actor)
        for actor in own:
            by_actor[actor].held[actor] += counts[actor]
            by_actor[actor].rule_kinds.append(kind)
        if rest := Counter({actor: count for actor, count in counts.items() if actor not in own}):
            items.append(Item(held=rest, rule_kinds=[kind], without=own))
    return items


class Inbox:
    """It reads the prompts at once, and looks for findings only when asked."""

    def __init__(self, server: Server) -> None:
        self.server_names = ServerNames(server)
        self.personas = prompt_personas(server)
        self.prompts = slots_of_all(server, self.personas)
        self.in_slots = [group for slots in self.prompts for group in slots.groups]
        self.held = HeldFeedback(server)
        self.undecided = self.held.undecided()

    @property
    def decided_count(self) -> int:
        return self.held.by_actor.total() - sum(counts.total() for counts in self.undecided.values())

    @cached_property
    def digest(self) -> str:
        server = self.server_names.server
        dismissals = Dismissal.objects.filter(server_disc_id=server.server_disc_id).count()
        return digest_of(server, self.in_slots, self.personas, self.undecided, self.decided_count, dismissals)

    @cached_property
    def review(self) -> Review:
        return review_of_prompts(self.server_names, self.prompts)

    @cached_property
    def items(self) -> list[Item]:
        return items_for(self.review.open, self.undecided)
