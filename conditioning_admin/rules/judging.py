"""Looks up what the rules need to know, and asks them for their verdicts."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime
from itertools import chain
from typing import NamedTuple

from django.conf import settings
from django.db.models import Q, QuerySet

from conditioning_admin.bot import sql
from conditioning_admin.bot.models import ConditioningRow, PersonalizationBlacklist, Server
from conditioning_admin.bot.personas import prompt_personas
from conditioning_admin.bot.refs import persona_refs, present_actors
from conditioning_admin.bot.rows import (
    NEWEST_FIRST,
    Actor,
    among,
    chunks,
    read_bare_rows,
    read_rows,
    rows_in_groups,
    server_rows,
)
from conditioning_admin.bot.slots import leading_groups
from conditioning_admin.ledger.held_rows import reason_digest
from conditioning_admin.ledger.pins import pinned_keys
from conditioning_admin.prompt.bot_rules import KINDS
from conditioning_admin.prompt.pinning import CHOSEN_FROM
from conditioning_admin.prompt.rows import Group, Row, RowKey, group_rows, rows_of
from conditioning_admin.prompt.text import trim
from conditioning_admin.rules import holding, identities, kinds, probes, queries
from conditioning_admin.rules.keywords import keywords_from_lines
from conditioning_admin.rules.kinds import ActiveRule, Facts, RuleAction, RuleKind, Verdict, judge
from conditioning_admin.rules.models import Rule, RuleDigest
from conditioning_admin.rules.newcomers import newcomers_behind

MOST_ROWS = 5000


class Preview(NamedTuple):
    verdicts: list[Verdict]
    is_complete: bool = True
    """False if only the newest `MOST_ROWS` were looked at."""


def verdicts_on(server: Server, arrivals: Sequence[Row], now: datetime) -> list[Verdict]:
    """By the server's rules that are on. An arrival with no id is a gesture that has yet to be saved."""
    standing = queries.rules_covering(server).filter(is_on=True).exclude(kind=RuleKind.BEST)
    if not arrivals or not standing.exists():
        return []
    members = {row.user_id: row.member_id for row in arrivals if row.user_id and row.member_id}
    identities.recognise(server, members)
    with_reasons = [row for row in arrivals if trim(row.reason)]
    if not with_reasons:
        return []
    return _verdicts(server, _active_rules(server, list(standing)), with_reasons, now)


def _verdicts(
    server: Server, rules: Sequence[ActiveRule], arrivals: Sequence[Row], now: datetime
) -> list[Verdict]:
    facts = _facts_for(server, rules, arrivals, now)
    # Most arrivals break no rule, and then there is no need to look up who and what is exempt.
    if not judge(rules, arrivals, facts):
        return []
    facts.trusted = set(
        present_actors(queries.trusted_of(server).values_list("actor_ref", flat=True)).values()
    )
    facts.approved_wording, facts.approved = holding.approved(server, arrivals)
    return judge(rules, arrivals, facts)


def holding_verdict(server: Server, row: Row) -> Verdict | None:
    """The verdict that holds a gesture made just now, if a rule has one."""
    return next((verdict for verdict in verdicts_on(server, [row], sql.bot_now()) if verdict.holds), None)


def _active_rules(server: Server, rules: Sequence[Rule]) -> list[ActiveRule]:
    """Leaves out a rule whose member the bot has deleted, or whose id now belongs to someone else."""
    actors = present_actors(rule.actor_ref for rule in rules)
    personas = persona_refs(server) if any(rule.personas for rule in rules) else {}
    return [
        ActiveRule(
            id=rule.pk or 0,
            kind=RuleKind(rule.kind),
            action=RuleAction(rule.action),
            since=rule.since,
            until=rule.until and sql.on_bots_clock(rule.until),
            lineages=frozenset(queries.lineages_of(server, rule, personas).values())
            if rule.personas
            else None,
            actor=actors.get(rule.actor_ref),
            keywords=keywords_from_lines(rule.words, rule.allow) if rule.words else None,
            limit=rule.limit or 0,
            last_row_id=rule.last_row_id,
            is_for_all_servers=rule.is_for_all_servers,
        )
        for rule in rules
        if not rule.actor_ref or rule.actor_ref in actors
    ]


def _facts_for(server: Server, rules: Sequence[ActiveRule], arrivals: Sequence[Row], now: datetime) -> Facts:
    """Asks only for what these kinds of rule need."""
    in_use = {rule.kind for rule in rules}
    facts = Facts(now, slots=settings.RULES.slots)
    if RuleKind.BANNED in in_use:
        facts.banned = queries.banned_among(server, [row.member_id for row in arrivals])
    if RuleKind.NEWCOMER in in_use:
        facts.newcomers = newcomers_behind(server, arrivals)
    if RuleKind.PRUNED in in_use:
        facts.kept_out = _listed(queries.kept_out_of(server), [reason_digest(row.reason) for row in arrivals])
    limits = [rule.limit for rule in rules if rule.kind is RuleKind.SLOT_LIMIT]
    if limits and _could_exceed(server, arrivals, min(limits)):
        facts.groups = _groups_before(server, arrivals)
        facts.pinned = pinned_keys(server)
    for rule in rules:
        if rule.kind is RuleKind.APPROVAL:
            facts.familiar[rule.id] = _familiar(server, rule, arrivals)
    return facts


def _listed(stored: QuerySet[RuleDigest], digests: Iterable[str]) -> set[str]:
    return set(among(stored.values_list("digest", flat=True), set(digests), "digest"))


def _could_exceed(server: Server, arrivals: Sequence[Row], limit: int) -> bool:
    """False if nobody has given enough rows to break a slot limit, which spares reading the slots."""
    if len(arrivals) > limit:
        return True
    for row in arrivals:
        section = server_rows(server).filter(persona_lineage_id=row.lineage, conditioning_type=row.kind)
        count = section.filter(Actor.of(row).rows).count()
        if row.id is None:
            count += 1  # It has yet to be saved.
        if count > limit:
            return True
    return False


def _groups_before(server: Server, arrivals: Sequence[Row]) -> list[Group]:
    """The leading groups, and those that the arrivals join, as nearly as possible as they were before.

    The bot goes on writing while we judge. Its later rows are left out too, or they would push the arrivals
    out of the slots, where no limit applies, and then be held themselves.
    """
    times = [row.updated_at for row in arrivals if row.updated_at]
    first_arrival = min(times, default=CHOSEN_FROM)
    last_arrival = max(times, default=CHOSEN_FROM)
    lineages = {row.lineage for row in arrivals}
    later_rows = server_rows(server).filter(
        persona_lineage_id__in=lineages, updated_at__gt=last_arrival, updated_at__lt=CHOSEN_FROM
    )
    joined = {row.group_key for row in [*arrivals, *read_bare_rows(later_rows)]}

    rows = list(rows_in_groups(server, joined))
    for leading in leading_groups(server, lineages, 2 * settings.RULES.slots, skip=joined).values():
        rows += rows_of(leading)

    given_since = [row for row in rows if row.updated_at and last_arrival < row.updated_at < CHOSEN_FROM]
    new_ids = {row.id for row in [*arrivals, *probes.unseen_rows(server, given_since)]}
    earlier_rows = []
    for row in rows:
        if row.id not in new_ids:
            earlier_rows.append(row)
        elif row.created_at and row.created_at < first_arrival:
            # The repeat overwrote its last time, which was at least this late.
            earlier_rows.append(row._replace(updated_at=row.created_at))
    return group_rows(earlier_rows)


def _familiar(server: Server, rule: ActiveRule, arrivals: Sequence[Row]) -> set[RowKey]:
    """The arrivals whose reason and food their lineage has had since before the rule."""
    assert rule.since is not None
    added_since = Q(created_at__gte=rule.since)  # As `ActiveRule.covers` reckons it.
    if rule.last_row_id is not None:
        added_since |= Q(pk__gt=rule.last_row_id, created_at__gte=rule.since - kinds.LATE_COMMIT)
    old_reasons: set[tuple[int, str]] = set()
    for rows in chunks(arrivals):
        # Whatever the gesture. Every kind and action is named so that the bot's unique index can be used.
        alike = server_rows(server).filter(
            persona_lineage_id__in={row.lineage for row in rows},
            conditioning_type__in=KINDS,
            action_key__in={*settings.RULES.actions, *(row.action for row in rows)},
            reason_normalized__in={row.normalized for row in rows},
        )
        older = alike.exclude(added_since)
        old_reasons.update(older.values_list("persona_lineage_id", "reason_normalized").distinct())

    with_food = [row for row in arrivals if row.food]
    wordings = {row.key: kinds.wording_digest(row.lineage, row.normalized, row.food) for row in with_food}
    old_wordings = _listed(RuleDigest.objects.filter(rule_id=rule.id), wordings.values())
    with_old_food = [row for row in arrivals if not row.food or wordings[row.key] in old_wordings]
    return {row.key for row in with_old_food if (row.lineage, row.normalized) in old_reasons}


def preview(server: Server, rule: Rule) -> Preview:
    """As if the rule had always stood. Pinned groups are a manager's own choice, so they are left out."""
    found = _active_rules(server, [rule])
    # By its own terms, an `approval` rule passes whatever was there before it.
    if not found or found[0].kind in (RuleKind.APPROVAL, RuleKind.BEST):
        return Preview([])
    always = replace(found[0], since=None, until=None, action=RuleAction.HOLD)

    newest = read_rows(_candidates(server, always).order_by(*NEWEST_FIRST)[: MOST_ROWS + 1])
    pinned = pinned_keys(server)
    rows = [row for row in newest[:MOST_ROWS] if row.group_key not in pinned]
    verdicts = _verdicts(server, [always], rows, sql.bot_now())
    if always.kind is RuleKind.SLOT_LIMIT:
        verdicts = _still_over_limit(server, always, verdicts)
    return Preview(verdicts, is_complete=len(newest) <= MOST_ROWS)


def _candidates(server: Server, rule: ActiveRule) -> QuerySet[ConditioningRow]:
    rows = server_rows(server).exclude(reason_text="")
    if rule.lineages is not None:
        rows = rows.filter(persona_lineage_id__in=rule.lineages)
    if rule.actor is not None:
        return rows.filter(rule.actor.rows)
    if rule.kind is RuleKind.BANNED:
        banned = PersonalizationBlacklist.objects.filter(server_id=server.pk).values("user_disc_id")
        return rows.filter(user__user_disc_id__in=banned)
    return rows


def _still_over_limit(server: Server, rule: ActiveRule, verdicts: list[Verdict]) -> list[Verdict]:
    """The verdicts on those who are alone in too many slots now. A burst that has passed does no harm."""
    pinned = pinned_keys(server)
    lineages = [persona.lineage for persona in prompt_personas(server)]
    groups = chain(*leading_groups(server, lineages, settings.RULES.slots).values())
    alone = [group.first for group in groups if group.row_count == 1 and group.key not in pinned]
    slots = Counter(map(_section_and_actor, alone))
    return [verdict for verdict in verdicts if slots[_section_and_actor(verdict.row)] > rule.limit]


def _section_and_actor(row: Row) -> tuple[int, str, Actor]:
    return row.lineage, row.kind, Actor.of(row)
