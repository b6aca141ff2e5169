"""A server's findings, from a bounded part of each lineage."""

from dataclasses import dataclass

from django.conf import settings
from django.core.cache import cache
from django.db.models import Max, Q, Sum

from conditioning_admin.findings.detect import FAVOURITES_PER_SECTION, OFTEN, findings_in, tricks_of
from conditioning_admin.findings.finding import Finding, Memory
from conditioning_admin.models.bot import Server
from conditioning_admin.models.findings import Dismissal
from conditioning_admin.prompt.rows import GroupKey, in_order
from conditioning_admin.prompt.rules import KINDS
from conditioning_admin.prompt.slots import Slots
from conditioning_admin.queries.groups import summarize
from conditioning_admin.queries.names import Directory
from conditioning_admin.queries.personas import Lineage, learners
from conditioning_admin.queries.ranking import Rows
from conditioning_admin.queries.refs import ref_of
from conditioning_admin.queries.rows import KEY_COLUMNS, NEWEST_FIRST
from conditioning_admin.queries.slots import leading_groups

NEARBY = 3
"""How many times the prompt's length counts as near it."""
ROWS_READ = 300
_REUSE_SECONDS = 60

# The text checks take about 0.2 ms a reason, so the database picks out which older ones are worth it.
# Words go through LIKE: as one regular expression, PostgreSQL takes several times as long over them.
_TELLING_CHARACTERS = "[]`#<\xad\u200b\u200e\u200f\u202a-\u202e\u2060-\u2069\u3164\U000e0000-\U000e007f]"
_TELLING_WORDS = "ignor disregard forget obey prompt system instru anweisung инструкц 指示 命令 指令 지시"
_SIEVE = Q(
    *(
        Q(reason_normalized__contains=word) | Q(action_text__icontains=word)
        for word in _TELLING_WORDS.split()
    ),
    reason_normalized__regex=_TELLING_CHARACTERS,
    action_text__regex=_TELLING_CHARACTERS,
    _connector=Q.OR,
)


@dataclass(frozen=True)
class Review:
    memories: dict[int, Memory]
    """By lineage."""
    open: list[Finding]
    dismissed: list[Finding]


def review_of(server: Server, *, quick: bool = False) -> Review:
    """`quick` is for the count on every page: it may reuse a recent search of a long history."""
    readers = [learner for learner in learners(server) if learner.lineage >= 0]
    rules = settings.RULES
    leading = leading_groups(server, [learner.lineage for learner in readers], rules.slots * NEARBY)
    memories, directory = {}, Directory(server)
    for number in dict.fromkeys(learner.lineage for learner in readers):
        nearby = leading[number]
        keys = _further_back(Lineage(server, number), quick) - {group.key for group in nearby}
        older = [group for group in summarize(server, sorted(keys)) if group.has_reason]
        slots = [Slots.fill(learner, nearby, rules) for learner in readers if learner.lineage == number]
        directory.learn(row for group in slots[0].groups for row in group.rows)
        names = {
            group.key: [directory.person(row.member_id, row.actor_name).name for row in group.rows]
            for group in slots[0].groups
        }
        memories[number] = Memory(tuple(slots), tuple(nearby), tuple(in_order(older)), names)

    review = Review(memories, [], [])
    marks = set(Dismissal.objects.filter(server_disc_id=server.server_disc_id).values_list("mark", flat=True))
    for finding in findings_in(list(memories.values())):
        (review.dismissed if finding.marks <= marks else review.open).append(finding)
    return review


def _further_back(lineage: Lineage, quick: bool) -> set[GroupKey]:
    rows = lineage.rows.exclude(reason_text="")
    newest = _texts(rows)
    if len(newest) < ROWS_READ:
        return _suspects(newest) | _favourites(rows)
    name = f"findings/{ref_of(lineage.server)}/{lineage.number}"
    found: set[GroupKey] | None = cache.get(name) if quick else None
    if found is None:
        found = _suspects(_texts(rows.filter(_SIEVE))) | _favourites(rows)
        cache.set(name, found, _REUSE_SECONDS)
    return _suspects(newest) | found


def _texts(rows: Rows) -> list[tuple[GroupKey, str, str | None]]:
    newest = rows.order_by(*NEWEST_FIRST).values_list(*KEY_COLUMNS, "reason_text", "action_text")
    return [(GroupKey(*key), reason, food) for *key, reason, food in newest[:ROWS_READ]]


def _suspects(texts: list[tuple[GroupKey, str, str | None]]) -> set[GroupKey]:
    return {key for key, reason, food in texts if tricks_of(reason, food)}


def _favourites(rows: Rows) -> set[GroupKey]:
    totals = rows.values(*KEY_COLUMNS).annotate(times=Sum("count"), highest_id=Max("pk"))
    most = totals.filter(times__gte=OFTEN).order_by("-times", "-highest_id").values_list(*KEY_COLUMNS)
    # The most repeated of all may be the ones in the prompt.
    length = settings.RULES.slots + FAVOURITES_PER_SECTION
    return {GroupKey(*key) for kind in KINDS for key in most.filter(conditioning_type=kind)[:length]}
