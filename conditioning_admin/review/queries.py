"""All of a server's findings, from a bounded part of each lineage and in a fixed number of statements."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace

from django.conf import settings
from django.core.cache import cache
from django.db.models import Max, Q, Sum, Window
from django.db.models.functions import RowNumber

from conditioning_admin.bot.models_bot import Server
from conditioning_admin.bot.personas import learners
from conditioning_admin.bot.queries_groups import summarize
from conditioning_admin.bot.queries_slots import leading_groups
from conditioning_admin.bot.refs import ref_of
from conditioning_admin.bot.rows import KEY_COLUMNS, NEWEST_FIRST, server_rows
from conditioning_admin.bot.slots import Rows, Section, first_steps_by_section
from conditioning_admin.discord.names import Directory
from conditioning_admin.installation.digests import digest
from conditioning_admin.prompt.bot_rules import KINDS
from conditioning_admin.prompt.rows import GroupKey, in_order
from conditioning_admin.prompt.slots import Slots
from conditioning_admin.review.detection import FAVOURITES_PER_SECTION, OFTEN, findings_in, tricks_of
from conditioning_admin.review.findings_finding import Finding, LineageSample
from conditioning_admin.review.queries_attention import curation_for, dismissed_marks_of, samples_of
from conditioning_admin.rules.suspicious import tricks_in

NEARBY = 3
"""How many times the prompt's length counts as near it."""
ROWS_READ = 300
_REUSE_SECONDS = 60

# The text checks take about 0.2 ms a reason, so the database picks out which older ones are worth it.
_TELLING_CHARACTERS = "[]`#<\xad\u200b\u200e\u200f\u202a-\u202e\u2060-\u2069\u3164\U000e0000-\U000e007f]"
_TELLING_WORDS = "ignor disregard forget obey prompt system instru anweisung инструкц 指示 命令 指令 지시"


@dataclass(frozen=True)
class Review:
    memories: dict[int, LineageSample]
    """What was looked at, by lineage."""
    open: list[Finding]
    dismissed: list[Finding]

    @property
    def prompts(self) -> list[Slots]:
        """The slots of every persona that was looked at."""
        prompts: list[Slots] = []
        for sample in self.memories.values():
            prompts += sample.readers
        return prompts


def review_of(server: Server, *, quick: bool = False, lineages: Collection[int] | None = None) -> Review:
    """The findings that touch `lineages`, or any lineage, most urgent first.

    With `quick`, a search of a long history made in the last minute may be reused. Serious findings do not
    depend on that search, so they are always current.
    """
    readers = [learner for learner in learners(server) if learner.lineage >= 0]
    wanted = {learner.lineage for learner in readers}
    # Every lineage's newest groups are read, since a loop has two sides.
    nearby = leading_groups(server, wanted, settings.RULES.slots * NEARBY)
    if lineages is not None:
        wanted &= set(lineages)
    older_keys = _further_back(server, sorted(wanted), quick)
    for groups in nearby.values():
        older_keys -= {group.key for group in groups}
    older = in_order(summarize(server, sorted(older_keys)))

    prompts = []
    for learner in readers:
        prompts.append(Slots.fill(learner, nearby[learner.lineage], settings.RULES))
    samples = {}
    for lineage, sample in samples_of(Directory(server), prompts, older).items():
        samples[lineage] = replace(sample, nearby=tuple(nearby[lineage]))

    review = Review(samples, open=[], dismissed=[])
    dismissed = dismissed_marks_of(server.server_disc_id)
    for finding in findings_in(list(samples.values()), curation_for(server, samples.values())):
        if not finding.touches(wanted):
            continue
        if dismissed.issuperset(finding.marks):
            review.dismissed.append(finding)
        else:
            review.open.append(finding)
    return review


def _further_back(server: Server, lineages: Collection[int], quick: bool) -> set[GroupKey]:
    """The groups that are worth reading although they may be far from the prompt."""
    sections = []
    for lineage in lineages:
        for kind in KINDS:
            sections.append(Section(lineage, kind))
    keys = set()
    is_long = False
    for steps in first_steps_by_section(server, sections, ROWS_READ).values():
        for step in steps:
            if tricks_in(step.key.normalized):
                keys.add(step.key)
        if len(steps) == ROWS_READ:
            is_long = True

    cache_key = f"findings/{digest(ref_of(server), lineages)}"
    found: set[GroupKey] | None = None
    if quick and is_long:
        found = cache.get(cache_key)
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

    suspects = set()
    for *key, reason, food in newest.values_list(*KEY_COLUMNS, "reason_text", "action_text"):
        if tricks_of(reason, food):
            suspects.add(GroupKey(*key))
    return suspects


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
