"""What a rule would catch among the feedback that is there already."""

from collections import Counter
from dataclasses import dataclass, replace

from django.conf import settings
from django.db.models import QuerySet

from conditioning_admin.bot import queries_clock
from conditioning_admin.bot.filters import Actor
from conditioning_admin.bot.models import PersonalizationBlacklist
from conditioning_admin.bot.models_bot import ConditioningRow, Server
from conditioning_admin.bot.personas import learners
from conditioning_admin.bot.queries_slots import leading_groups
from conditioning_admin.bot.rows import NEWEST_FIRST, read_rows, server_rows
from conditioning_admin.ledger.pins import pinned_keys
from conditioning_admin.prompt.rows import Row
from conditioning_admin.rules.guard_rules import ActiveRule, ActorIds, RuleAction, RuleKind, actor_ids
from conditioning_admin.rules.judging import active_rules, verdicts_by
from conditioning_admin.rules.kinds import Verdict
from conditioning_admin.rules.models import Rule

MOST_ROWS = 5000


@dataclass(frozen=True)
class Preview:
    verdicts: list[Verdict]
    is_complete: bool = True
    """False if only the newest `MOST_ROWS` were looked at."""


def preview(server: Server, rule: Rule) -> Preview:
    """As if the rule had always stood. Pinned groups are a manager's own choice, so they are left out."""
    found = active_rules(server, [rule])
    # By its own terms, an `approval` rule passes whatever was there before it.
    if not found or found[0].kind is RuleKind.APPROVAL:
        return Preview([])
    always = replace(found[0], since=None, until=None, action=RuleAction.HOLD)

    newest = read_rows(_candidates(server, always).order_by(*NEWEST_FIRST)[: MOST_ROWS + 1])
    pinned = pinned_keys(server)
    rows = [row for row in newest[:MOST_ROWS] if row.group_key not in pinned]
    verdicts = verdicts_by(server, [always], rows, queries_clock.bot_now())
    if always.kind is RuleKind.SLOT_LIMIT:
        verdicts = _still_over_limit(server, always, verdicts)
    return Preview(verdicts, is_complete=len(newest) <= MOST_ROWS)


def _candidates(server: Server, rule: ActiveRule) -> QuerySet[ConditioningRow]:
    rows = server_rows(server).exclude(reason_text="")
    if rule.lineages is not None:
        rows = rows.filter(persona_lineage_id__in=rule.lineages)
    if rule.actor is not None:
        return rows.filter(Actor(*rule.actor).rows)
    if rule.kind is RuleKind.BANNED:
        banned = PersonalizationBlacklist.objects.filter(server_id=server.pk).values("user_disc_id")
        return rows.filter(user__user_disc_id__in=banned)
    return rows


def _still_over_limit(server: Server, rule: ActiveRule, verdicts: list[Verdict]) -> list[Verdict]:
    """The verdicts on those who are alone in too many slots now. A burst that has passed does no harm."""
    pinned = pinned_keys(server)
    lineages = [learner.lineage for learner in learners(server)]
    slots_alone: Counter[tuple[int, str, ActorIds]] = Counter()
    for groups in leading_groups(server, lineages, settings.RULES.slots).values():
        for group in groups:
            if group.row_count == 1 and group.key not in pinned:
                slots_alone[_section_and_actor(group.first)] += 1

    standing = []
    for verdict in verdicts:
        if slots_alone[_section_and_actor(verdict.row)] > rule.limit:
            standing.append(verdict)
    return standing


def _section_and_actor(row: Row) -> tuple[int, str, ActorIds]:
    return row.lineage, row.kind, actor_ids(row)
