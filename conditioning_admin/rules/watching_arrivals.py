"""Applies one server's rules to the rows that a probe has found there."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime

from django.conf import settings

from conditioning_admin.alerts import events
from conditioning_admin.bot import queries_clock, refs
from conditioning_admin.bot.models_bot import Server
from conditioning_admin.ledger import queries as ledger_queries
from conditioning_admin.ledger.changes_applying import apply_plan
from conditioning_admin.ledger.models import SavedMove
from conditioning_admin.ledger.moves import same
from conditioning_admin.permissions.authors import Author
from conditioning_admin.prompt.rows import Row, RowKey
from conditioning_admin.rules import holding
from conditioning_admin.rules.guard_rules import LATE_COMMIT
from conditioning_admin.rules.judging import verdicts_on
from conditioning_admin.rules.kinds import Verdict
from conditioning_admin.rules.services import add_catches, remember_alerted_rows


def enforce_rules(server: Server, rows: Sequence[Row], now: datetime) -> list[Verdict]:
    """Holds what the rules catch. Returns the verdicts of rules that only alert, for the caller to report."""
    verdicts = verdicts_on(server, rows, now)
    # Most rows break no rule, and then it does not matter who wrote them.
    if verdicts and (ours := _written_here(server, rows, now)):
        verdicts = verdicts_on(server, [row for row in rows if row.key not in ours], now)
    if not settings.READ_ONLY:
        _hold(server, [verdict for verdict in verdicts if verdict.holds])
    return [verdict for verdict in verdicts if not verdict.holds]


def report_catches(server: Server, verdicts: Sequence[Verdict]) -> None:
    """Adds to each rule's tally, and alerts the managers."""
    _tally(verdicts)
    events.held(server, [verdict.row for verdict in verdicts if verdict.holds])
    events.caught(server, [verdict.row for verdict in verdicts if not verdict.holds])


def _tally(verdicts: Sequence[Verdict]) -> None:
    by_rule: dict[int, list[Verdict]] = defaultdict(list)
    for verdict in verdicts:
        by_rule[verdict.rule.id].append(verdict)
    for rule_id, own in by_rule.items():
        add_catches(rule_id, len(own))
        remember_alerted_rows(rule_id, [verdict.row for verdict in own if not verdict.holds])


def _hold(server: Server, verdicts: Sequence[Verdict]) -> None:
    """The change queues its own alerts, as it is written."""
    if not verdicts:
        return
    outcome = apply_plan(holding.plan_hold(server, catches_of(verdicts)), Author.rule())
    removed = {row.key for row in outcome.removed}
    _tally([verdict for verdict in verdicts if verdict.row.key in removed])


def catches_of(verdicts: Iterable[Verdict]) -> list[holding.Catch]:
    catches = []
    for verdict in verdicts:
        catches.append(holding.Catch(verdict.row, verdict.rule.id, verdict.rule.kind.value, verdict.keyword))
    return catches


def _written_here(server: Server, rows: Sequence[Row], now: datetime) -> set[RowKey]:
    """The rows that are just as a manager's change left them. Those are not arrivals."""
    oldest = queries_clock.on_our_clock(min(now, *(row.updated_at or now for row in rows)))
    # Pending ones too: a change's moves are saved before its rows are committed, so none can be missing.
    moves = SavedMove.objects.filter(
        batch__change__server_ref=refs.ref_of(server), batch__created_at__gte=oldest - LATE_COMMIT
    )
    return {
        row.key
        for row, as_written, _change_id in ledger_queries.arrivals(moves, rows)
        if same(row, as_written)
    }
