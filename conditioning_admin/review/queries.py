"""Reads a server's findings, from a bounded part of each lineage and in a fixed number of statements."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import chain, product

from django.conf import settings
from django.core.cache import cache
from django.db import connection
from django.db.models import Max, Q, Sum, Window
from django.db.models.functions import RowNumber
from django.utils import timezone

from conditioning_admin.bot import refs, sql
from conditioning_admin.bot.filters import summarize
from conditioning_admin.bot.models import Server
from conditioning_admin.bot.personas import prompt_personas
from conditioning_admin.bot.rows import KEY_COLUMNS, NEWEST_FIRST, Actor, Rows, server_rows
from conditioning_admin.bot.slots import Section, first_steps_by_section, leading_groups, slots_of_all
from conditioning_admin.discord.names import ServerNames
from conditioning_admin.installation.secrets import digest
from conditioning_admin.ledger.models import Kind
from conditioning_admin.ledger.moves import OWN_BIN, instant
from conditioning_admin.ledger.queries import arrivals, moves_on, reason_in, search, still_open
from conditioning_admin.permissions.models import Source
from conditioning_admin.prompt.bot_rules import KINDS
from conditioning_admin.prompt.rows import Group, GroupKey, Row, RowKey, in_order, rows_of
from conditioning_admin.prompt.slots import Slots
from conditioning_admin.review import detection
from conditioning_admin.review.detection import FAVOURITES_PER_SECTION, OFTEN, ROWS_JUDGED
from conditioning_admin.review.findings import Concern, Curation, Finding, LineageSample, comparable
from conditioning_admin.review.models import Dismissal
from conditioning_admin.rules.suspicious import tricks_in, tricks_of

NEARBY = 3
"""How many times the prompt's length counts as near it."""
ROWS_READ = 300
REMOVALS_READ = 2000
_REUSE_SECONDS = 60
_REMOVING_KINDS = {Kind.PRUNE, Kind.REMOVE_ACTOR}
_KINDS_WITHOUT_ROWS = {Kind.SWITCH, Kind.CAPABILITY, Kind.RECONCILE}

# The text checks take about 0.2 ms a reason, so the database picks out which older ones are worth it.
_TELLING_CHARACTERS = "[]`#<\xad\u200b\u200e\u200f\u202a-\u202e\u2060-\u2069\u3164\U000e0000-\U000e007f]"
_TELLING_WORDS = "ignor disregard forget obey prompt system instru anweisung инструкц 指示 命令 指令 지시"

# The main pages and every summary ask this, which the ORM takes longer to compile than the database to run.
_KINDS = f"""
    SELECT DISTINCT kind FROM conditioning_admin_change
    WHERE server_disc_id = %s AND server_ref = %s AND created_at > %s AND planned > 0
      AND source <> '{Source.RULE}'
"""


@dataclass(frozen=True)
class Review:
    prompts: list[Slots]
    """The slots of every persona that was looked at."""
    open: list[Finding]
    dismissed: list[Finding]


def review_of(server: Server, *, quick: bool = False, lineages: Collection[int] | None = None) -> Review:
    """The findings that touch `lineages`, or any lineage, most urgent first.

    With `quick`, a search of a long history made in the last minute may be reused. Serious findings do not
    depend on that search, so they are always current.
    """
    readers = [persona for persona in prompt_personas(server) if persona.lineage >= 0]
    wanted = {persona.lineage for persona in readers}
    # Every lineage's newest groups are read, since a loop has two sides.
    nearby = leading_groups(server, wanted, settings.RULES.slots * NEARBY)
    if lineages is not None:
        wanted &= set(lineages)
    older_keys = _further_back(server, sorted(wanted), quick)
    for groups in nearby.values():
        older_keys -= {group.key for group in groups}
    older = in_order(summarize(server, sorted(older_keys)))

    prompts = [Slots.fill(persona, nearby[persona.lineage], settings.RULES) for persona in readers]
    review = Review(prompts=[], open=[], dismissed=[])
    samples = []
    for lineage, sample in samples_of(ServerNames(server), prompts, older).items():
        samples.append(replace(sample, nearby=tuple(nearby[lineage])))
        review.prompts.extend(sample.readers)

    dismissed = dismissed_marks_of(server.server_disc_id)
    for finding in detection.findings_in(samples, curation_for(server, samples)):
        if not finding.touches(wanted):
            continue
        if dismissed.issuperset(finding.marks):
            review.dismissed.append(finding)
        else:
            review.open.append(finding)
    return review


def _further_back(server: Server, lineages: Collection[int], quick: bool) -> set[GroupKey]:
    """The groups that are worth reading although they may be far from the prompt."""
    sections = [Section(lineage, kind) for lineage, kind in product(lineages, KINDS)]
    newest = first_steps_by_section(server, sections, ROWS_READ).values()
    keys = {step.key for step in chain.from_iterable(newest) if tricks_in(step.key.normalized)}
    is_long = any(len(steps) == ROWS_READ for steps in newest)

    cache_key = f"findings/{digest(refs.ref_of(server), lineages)}"
    found: set[GroupKey] | None = cache.get(cache_key) if quick and is_long else None
    if found is None:
        rows = server_rows(server).filter(persona_lineage_id__in=lineages).exclude(reason_text="")
        found = _suspects(rows) | _favourites(rows)
        if is_long:
            cache.set(cache_key, found, _REUSE_SECONDS)
    return keys | found


def _suspects(rows: Rows) -> set[GroupKey]:
    """The groups with suspicious text, among each lineage's newest rows with a telling character or word."""
    is_telling = Q(reason_normalized__regex=_TELLING_CHARACTERS) | Q(action_text__regex=_TELLING_CHARACTERS)
    # Words go through LIKE: as one regular expression, PostgreSQL takes several times as long over them.
    for word in _TELLING_WORDS.split():
        is_telling |= Q(reason_normalized__contains=word) | Q(action_text__icontains=word)
    place = Window(RowNumber(), partition_by="persona_lineage_id", order_by=NEWEST_FIRST)
    newest = rows.filter(is_telling).annotate(place=place).filter(place__lte=ROWS_READ)
    texts = newest.values_list(*KEY_COLUMNS, "reason_text", "action_text")
    return {GroupKey(*key) for *key, reason, food in texts if tricks_of(reason, food)}


def _favourites(rows: Rows) -> set[GroupKey]:
    """The most repeated groups of each section."""
    totals = rows.values(*KEY_COLUMNS).annotate(times=Sum("count"), highest_id=Max("pk"))
    most_first = totals.filter(times__gte=OFTEN).order_by("-times", "-highest_id")
    # The most repeated of all may be the ones in the prompt.
    wanted = settings.RULES.slots + FAVOURITES_PER_SECTION
    taken: Counter[Section] = Counter()
    favourites = set()
    for columns in most_first.values_list(*KEY_COLUMNS):
        key = GroupKey(*columns)
        section = Section(key.lineage, key.kind)
        taken[section] += 1
        if taken[section] <= wanted:
            favourites.add(key)
    return favourites


def serious_findings_of(server: Server, lineages: Collection[int] | None = None) -> list[Finding]:
    """The open serious findings that touch these lineages, or any lineage, most urgent first.

    It takes as many statements for fifty personas as for one.
    """
    # Every prompt is read, since a loop has two sides.
    findings = serious_findings(ServerNames(server), slots_of_all(server, prompt_personas(server)))
    return [finding for finding in findings if lineages is None or finding.touches(lineages)]


def serious_findings(
    server_names: ServerNames, prompts: Sequence[Slots], shown: Iterable[Group] = ()
) -> list[Finding]:
    """The open serious findings in `prompts`, for a page that has read those anyway.

    Suspicious text among the groups `shown` comes last, though outside a prompt it is not serious.
    """
    samples = samples_of(server_names, prompts, others=shown).values()
    found = detection.abuses_in(samples, curation_for(server_names.server, samples))
    if not found:
        return []
    dismissed = dismissed_marks_of(server_names.server.server_disc_id)
    return [finding for finding in found if not dismissed.issuperset(finding.marks)]


def serious_findings_in(server: Server, lineages: Collection[int]) -> list[Finding]:
    """The serious findings that touch these lineages, dismissed or not.

    Of the other lineages, it reads only those that could be the far side of a loop.
    """
    personas = prompt_personas(server)
    prompts = slots_of_all(server, [persona for persona in personas if persona.lineage in lineages])
    giver_ids: set[int | None] = set()
    for slots in prompts:
        giver_ids.update(row.persona_id for row in rows_of(slots.groups))
    far_lineages = {persona.lineage for persona in personas if persona.id in giver_ids}.difference(lineages)
    prompts += slots_of_all(server, [persona for persona in personas if persona.lineage in far_lineages])

    samples = samples_of(ServerNames(server), prompts).values()
    found = detection.abuses_in(samples, curation_for(server, samples))
    return [finding for finding in found if finding.is_serious and finding.touches(lineages)]


def samples_of(
    server_names: ServerNames, prompts: Sequence[Slots], others: Iterable[Group] = ()
) -> dict[int, LineageSample]:
    """By lineage: the groups that hold a slot, their actors' names, and its groups among `others`."""
    readers: dict[int, list[Slots]] = defaultdict(list)
    for slots in prompts:
        if slots.persona and slots.is_read:
            readers[slots.persona.lineage].append(slots)
            server_names.learn(rows_of(slots.groups))
    older: dict[int, dict[GroupKey, Group]] = defaultdict(dict)
    for group in others:
        if group.has_reason:
            older[group.first.lineage][group.key] = group

    samples = {}
    for lineage, sharers in readers.items():
        holders = sharers[0].groups
        names = {}
        for group in holders:
            names[group.key] = [server_names.person(row.member_id, row.actor_name).name for row in group.rows]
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
            if row.updated_at and instant(row.updated_at) == instant(as_written.updated_at):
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


def flagged_groups(findings: Iterable[Finding]) -> dict[GroupKey, Concern]:
    """Each group's concern. Suspicious text wins, so that it still stands out in the middle of a flood."""
    flagged: dict[GroupKey, Concern] = {}
    for finding in findings:
        for group in finding.groups:
            if group.key not in flagged or finding.concern is Concern.TRICK:
                flagged[group.key] = finding.concern
    return flagged
