"""Finds the newest groups without reading a lineage's whole history.

A walk down the bot's `updated_at` index usually meets them within a few rows. When it cannot, because
thousands of rows share one millisecond or a few groups, the database adds the groups up instead.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import chain, product
from typing import Any, NamedTuple

from django.conf import settings
from django.db.models import Count, Expression, F, Func, Max, Q, QuerySet, Sum, Value
from django.db.models.functions import Coalesce

from conditioning_admin.bot import sql
from conditioning_admin.bot.models import BotTimeField, ConditioningRow, Server, in_zone
from conditioning_admin.bot.personas import Lineage
from conditioning_admin.bot.rows import KEY_COLUMNS, NEWEST_FIRST, Rows, chunks, in_groups, load_groups
from conditioning_admin.prompt.bot_rules import KINDS
from conditioning_admin.prompt.rows import UNDATED, Group, GroupKey, Rank, grouped, millisecond, rank
from conditioning_admin.prompt.slots import PromptPersona, Slots, leading

Totals = QuerySet[ConditioningRow, dict[str, Any]]

ROWS_PER_GROUP = 4
"""How many rows a walk reads at a time for each group that it wants."""
_WALKS = 3
_MOST_KEYS_TO_STEP_OVER = 500
_HAS_REASON = ~Q(reason_text="")


class Section(NamedTuple):
    """One lineage's rewards, or its punishments."""

    lineage: int
    kind: str


class Step(NamedTuple):
    """A row that a walk meets."""

    millisecond: datetime
    key: GroupKey


@dataclass(frozen=True)
class Candidates:
    """The groups to read, among which the newest will be."""

    keys: list[GroupKey]
    floor: Rank | None = None
    """Every other group ranks below this. None when there is no other."""


class _Millisecond(Func):
    template = "date_trunc('milliseconds', %(expressions)s)"

    def as_sqlite(self, compiler: Any, connection: Any, **extra: Any) -> Any:
        # Django stores a time as text, and leaves out a fraction of zero.
        return self.as_sql(compiler, connection, template="substr(%(expressions)s || '.000', 1, 23)")


def totals(rows: Rows, time: Expression | None = None) -> Totals:
    """One result for each group, newest first, by the stored time unless another `time` is given.

    Groups equal in both time and count go by their highest id. The bot uses their first row's id, which
    is never higher, and differs only when an older row has the higher id.
    """
    dated = Coalesce(time or F("updated_at"), Value(UNDATED, BotTimeField()))
    groups: Totals = rows.values(*KEY_COLUMNS).annotate(
        times=Sum("count"), newest=Max(dated), highest_id=Max("pk")
    )
    return groups.order_by(_Millisecond("newest").desc(), "-times", "-newest", "-highest_id")


# Every block is read with one of these, which the ORM would take longer to compile than the database to run.
_STEPS_ON_SQLITE = """
    SELECT section.column1, section.column2, action_key, reason_normalized, updated_at
    FROM (VALUES {sections}) AS section CROSS JOIN conditioning_history
    WHERE conditioning_id IN (
        SELECT conditioning_id FROM conditioning_history
        WHERE server_id = %s AND persona_lineage_id = section.column1
          AND conditioning_type = section.column2 AND reason_text <> ''
        ORDER BY updated_at DESC NULLS FIRST LIMIT %s)
"""
# PostgreSQL plans once for all sections, and cannot tell a long one from a short or empty one. So this asks
# for an order that only the right index has, which an = on the type would not, and hides the limit, which
# makes the planner prefer an early start to sorting a section that it takes to be short.
_STEPS_ON_POSTGRESQL = """
    SELECT section.column1, section.column2, action_key, reason_normalized, updated_at
    FROM (VALUES {sections}) AS section CROSS JOIN LATERAL (
        SELECT action_key, reason_normalized, updated_at FROM conditioning_history
        WHERE server_id = %s AND persona_lineage_id = section.column1
          AND conditioning_type BETWEEN section.column2 AND section.column2 AND reason_text <> ''
        ORDER BY conditioning_type, updated_at DESC NULLS FIRST LIMIT (SELECT %s)) AS newest
"""


def first_steps_by_section(
    server: Server, sections: Iterable[Section], length: int
) -> dict[Section, list[Step]]:
    """Each section's `length` newest rows with a reason, newest first, in one statement for them all."""
    template = _STEPS_ON_SQLITE if sql.is_sqlite() else _STEPS_ON_POSTGRESQL
    steps: dict[Section, list[Step]] = defaultdict(list)
    for chunk in chunks(sections):
        placeholders, parameters = sql.values_list(chunk)
        results = sql.execute(template.format(sections=placeholders), [*parameters, server.pk, length])
        zone = sql.bot_zone()
        for lineage, kind, action, normalized, time in results:
            key = GroupKey(lineage, kind, action, normalized)
            steps[Section(lineage, kind)].append(Step(millisecond(in_zone(time, zone)), key))
    for found in steps.values():
        found.sort(reverse=True)
    return steps


def walk(
    rows: Rows, wanted: int, skip: Collection[GroupKey] = (), steps: list[Step] | None = None
) -> Candidates | None:
    """The `wanted` newest groups outside `skip`, and any that tie with the last. None if it gives up.

    `steps` are the first `wanted * ROWS_PER_GROUP` of `rows`, if the caller has them already.
    """
    length = wanted * ROWS_PER_GROUP
    walked: list[Step] = []
    unmet = rows
    for _ in range(_WALKS):
        if steps is None:
            newest = unmet.order_by(*NEWEST_FIRST).values_list("updated_at", *KEY_COLUMNS)[:length]
            steps = sorted((Step(millisecond(time), GroupKey(*key)) for time, *key in newest), reverse=True)
        walked += steps
        if found := _candidates_among(walked, wanted, skip, is_all=len(steps) < length):
            return found
        met = {step.key for step in walked}
        if len(met) > _MOST_KEYS_TO_STEP_OVER:
            break
        # Go on past the groups met so far, each of which may have thousands of rows more.
        unmet = rows.exclude(in_groups(met))
        steps = None
    return None


def _candidates_among(
    steps: Iterable[Step], wanted: int, skip: Collection[GroupKey], *, is_all: bool
) -> Candidates | None:
    """What `walk` returns, if these steps are enough to tell. `is_all` says that no row comes after them."""
    found: dict[GroupKey, None] = {}  # A set that keeps its order.
    last_time = UNDATED
    for time, key in steps:
        if len(found) >= wanted and time < last_time:
            return Candidates(list(found), floor=rank(last_time, 0, 0))
        if key not in skip and key not in found:
            found[key] = None
            last_time = time
    return Candidates(list(found)) if is_all else None


def leading_groups(
    server: Server, lineages: Iterable[int], limit: int | None = None, skip: Collection[GroupKey] = ()
) -> dict[int, list[Group]]:
    """For each lineage, its first `limit` groups with a reason of each kind, leaving out `skip`.

    The groups are whole, and in the bot's order. It usually takes two statements, however many lineages.
    """
    limit = limit or settings.RULES.slots
    result: dict[int, list[Group]] = {lineage: [] for lineage in lineages}
    unsettled = [Section(*pair) for pair in product(result, KINDS)]
    wanted = limit
    while unsettled:
        candidates = _candidates(server, unsettled, wanted, skip)
        loaded = load_groups(server, chain.from_iterable(found.keys for found in candidates.values()))
        groups = grouped((Section(group.first.lineage, group.first.kind), group) for group in loaded)
        unsettled = []
        for section, found in candidates.items():
            best = leading(groups[section], limit)
            no_other_can_beat = found.floor is None or (len(best) == limit and best[-1].rank >= found.floor)
            if no_other_can_beat:
                result[section.lineage] += best
            else:
                # A candidate fell out: its newest row is blank, or it has just been pruned.
                unsettled.append(section)
        wanted *= 4
    return result


def _candidates(
    server: Server, sections: list[Section], wanted: int, skip: Collection[GroupKey]
) -> dict[Section, Candidates]:
    """Tries the quickest way for all sections together, and slower ones for a section that needs them."""
    length = wanted * ROWS_PER_GROUP
    first_steps = first_steps_by_section(server, sections, length)
    candidates = {}
    for section in sections:
        steps = first_steps[section]
        found = _candidates_among(steps, wanted, skip, is_all=len(steps) < length)
        if found is None:
            rows = Lineage(server, section.lineage).rows.filter(conditioning_type=section.kind)
            found = walk(rows.filter(_HAS_REASON), wanted, skip, steps) or _added_up(rows, wanted, skip)
        candidates[section] = found
    return candidates


def _added_up(rows: Rows, wanted: int, skip: Collection[GroupKey]) -> Candidates:
    """Has the database add up every group of a section, which always works but reads all its rows."""
    with_reasons = totals(rows).alias(reasons=Count("pk", filter=_HAS_REASON)).filter(reasons__gt=0)
    ordered = with_reasons.values_list(*KEY_COLUMNS, "newest", "times", "highest_id")
    keys = []
    for *columns, newest, times, highest_id in ordered[: wanted + len(skip)]:
        key = GroupKey(*columns)
        if key not in skip:
            keys.append(key)
        if len(keys) == wanted:
            return Candidates(keys, floor=rank(newest, times, highest_id))
    return Candidates(keys)


def slots_of(lineage: Lineage) -> Slots:
    groups = leading_groups(lineage.server, [lineage.number])[lineage.number]
    return Slots.fill(lineage.persona, groups, settings.RULES)


def slots_of_all(server: Server, prompt_personas: Sequence[PromptPersona]) -> list[Slots]:
    """Each persona's slots, in the order of `prompt_personas`, and in as few queries as for one of them."""
    groups = leading_groups(server, [persona.lineage for persona in prompt_personas])
    return [Slots.fill(persona, groups[persona.lineage], settings.RULES) for persona in prompt_personas]
