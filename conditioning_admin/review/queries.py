"""Reads a server's findings, in a fixed number of statements."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property

from django.conf import settings
from django.db import connection
from django.utils import timezone

from conditioning_admin.bot import refs, sql
from conditioning_admin.bot.models import Server
from conditioning_admin.bot.personas import prompt_personas
from conditioning_admin.bot.rows import Actor
from conditioning_admin.bot.slots import slots_of_all
from conditioning_admin.discord.names import ServerNames
from conditioning_admin.ledger.models import Kind
from conditioning_admin.ledger.moves import OWN_BIN, instant
from conditioning_admin.ledger.queries import arrivals, moves_on, reason_in, search, still_open
from conditioning_admin.permissions.models import ALL_SERVERS, Source
from conditioning_admin.prompt.folding import comparable
from conditioning_admin.prompt.pinning import unchosen
from conditioning_admin.prompt.rows import Group, GroupKey, Row, RowKey, rows_of
from conditioning_admin.prompt.slots import Slots
from conditioning_admin.review import raids
from conditioning_admin.review.detection import ROWS_JUDGED, findings_in, signs_in
from conditioning_admin.review.findings import Concern, Curation, Finding, LineageSample
from conditioning_admin.review.models import Dismissal
from conditioning_admin.rules.keywords import keywords_from_lines
from conditioning_admin.rules.kinds import RuleKind
from conditioning_admin.rules.queries import rules_covering

REMOVALS_READ = 2000
_REMOVING_KINDS = {Kind.PRUNE, Kind.REMOVE_ACTOR}
_KINDS_WITHOUT_ROWS = {Kind.SWITCH, Kind.CAPABILITY, Kind.RECONCILE}

# The main pages and every summary ask this, which the ORM takes longer to compile than the database to run.
_KINDS = f"""
    SELECT DISTINCT kind FROM conditioning_admin_change
    WHERE server_disc_id = %s AND server_ref = %s AND created_at > %s AND planned > 0
      AND source <> '{Source.RULE}'
"""


@dataclass(frozen=True)
class Review:
    """The findings in some of a server's prompts."""

    server_disc_id: str
    prompts: Sequence[Slots]
    findings: list[Finding]
    """Open and dismissed, most urgent first."""

    @property
    def open(self) -> list[Finding]:
        return [finding for finding in self.findings if not self.is_dismissed(finding)]

    @property
    def dismissed(self) -> list[Finding]:
        return [finding for finding in self.findings if self.is_dismissed(finding)]

    def is_dismissed(self, finding: Finding) -> bool:
        return finding.marks <= self._dismissed_marks

    @cached_property
    def _dismissed_marks(self) -> set[str]:
        return dismissed_marks_of(self.server_disc_id)


def review_of(server: Server, lineages: Collection[int] | None = None) -> Review:
    """The findings that touch these lineages, or any lineage.

    Of the other lineages, it reads only those that could be the far side of a loop.
    """
    personas = prompt_personas(server)
    if lineages is None:
        return review_of_prompts(ServerNames(server), slots_of_all(server, personas))

    prompts = slots_of_all(server, [persona for persona in personas if persona.lineage in lineages])
    giver_ids: set[int | None] = set()
    for slots in prompts:
        giver_ids.update(row.persona_id for row in rows_of(slots.groups))
    far_lineages = {persona.lineage for persona in personas if persona.id in giver_ids}.difference(lineages)
    prompts += slots_of_all(server, [persona for persona in personas if persona.lineage in far_lineages])

    review = review_of_prompts(ServerNames(server), prompts)
    return replace(review, findings=[finding for finding in review.findings if finding.touches(lineages)])


def review_of_prompts(server_names: ServerNames, prompts: Sequence[Slots]) -> Review:
    """For a page that has read the prompts anyway. It takes as many statements for fifty as for one."""
    server = server_names.server
    samples = _samples_of(server_names, prompts)
    rows, newcomers = raids.recent_rows(server)
    in_slots = [row for one in samples.values() for group in one.groups for row in group.rows[:ROWS_JUDGED]]
    curation = curation_of(server, [*in_slots, *rows])
    operators = rules_covering(server).filter(server_disc_id=ALL_SERVERS, kind=RuleKind.WORDS, is_on=True)
    keywords = [keywords_from_lines(*lines) for lines in operators.values_list("words", "allow")]
    found = findings_in(samples.values(), curation, keywords)
    if unplaced := [row for row in rows if row.key not in curation.placed]:
        found = [*raids.raids_in(server, unplaced, newcomers), *found]
    return Review(server.server_disc_id, prompts, found)


def _samples_of(server_names: ServerNames, prompts: Sequence[Slots]) -> dict[int, LineageSample]:
    """By lineage: the groups that hold a slot, and their actors' names."""
    readers: dict[int, list[Slots]] = defaultdict(list)
    for slots in prompts:
        if slots.persona and slots.is_read:
            readers[slots.persona.lineage].append(slots)
            server_names.learn(rows_of(slots.groups))

    samples = {}
    for lineage, sharers in readers.items():
        names = {}
        for group in sharers[0].groups:
            names[group.key] = [server_names.person(row.member_id, row.actor_name).name for row in group.rows]
        samples[lineage] = LineageSample(tuple(sharers), names)
    return samples


def curation_of(server: Server, rows: Sequence[Row]) -> Curation:
    """Which of these rows managers have placed lately, and which actors and reasons they have removed.

    Where no manager has changed a row lately, it takes one statement.
    """
    since = timezone.now() - timedelta(days=settings.UNDO_DAYS)
    scope = [server.server_disc_id, refs.ref_of(server), connection.ops.adapt_datetimefield_value(since)]
    kinds = {kind for (kind,) in sql.execute_own(_KINDS, scope)} - _KINDS_WITHOUT_ROWS
    placed: set[RowKey] = set()
    if kinds - _REMOVING_KINDS:
        by_managers = moves_on(server).exclude(batch__change__source=Source.RULE)
        recent = by_managers.filter(batch__change__created_at__gt=since)
        for row, as_written, _change_id in arrivals(recent, rows):
            if row.updated_at and instant(unchosen(row).updated_at) == instant(as_written.updated_at):
                placed.add(row.key)
    if kinds.isdisjoint(_REMOVING_KINDS):
        return Curation(sql.bot_now(), placed)

    actors = {ref: actor for actor, ref in refs.actor_refs(rows).items()}
    removed_at: dict[Actor, datetime] = {}
    pruned_at: dict[str, datetime] = {}
    removals = search(server).filter(
        target=OWN_BIN, batch__change__kind__in=_REMOVING_KINDS, batch__change__created_at__gt=since
    )
    latest = still_open(removals).order_by("-batch")[:REMOVALS_READ]
    for kind, our_time, actor_ref, stored in latest.values_list(
        "batch__change__kind", "batch__created_at", "actor_ref", "rows"
    ):
        time = sql.on_bots_clock(our_time)
        pruned_at.setdefault(comparable(reason_in(stored)), time)
        if kind == Kind.REMOVE_ACTOR and actor_ref in actors:
            removed_at.setdefault(actors[actor_ref], time)
    return Curation(sql.bot_now(), placed, removed_at, pruned_at)


def dismissed_marks_of(server_disc_id: str) -> set[str]:
    return set(Dismissal.objects.filter(server_disc_id=server_disc_id).values_list("mark", flat=True))


def flagged_groups(review: Review, listed: Iterable[Group]) -> dict[GroupKey, Concern]:
    """Each group's concern. Suspicious text wins, so that it still stands out in the middle of a flood."""
    flagged: dict[GroupKey, Concern] = {}
    for finding in review.open:
        for group in finding.groups:
            if group.key not in flagged or finding.concern is Concern.TRICK:
                flagged[group.key] = finding.concern

    # Outside a prompt, suspicious text is no finding, but a list still marks it.
    in_prompts = {key for slots in review.prompts for key in slots.numbers}
    for group in listed:
        is_suspicious = group.key not in in_prompts and group.has_reason and signs_in(group)
        if is_suspicious and not review.is_dismissed(Finding(Concern.TRICK, (group,))):
            flagged[group.key] = Concern.TRICK
    return flagged
