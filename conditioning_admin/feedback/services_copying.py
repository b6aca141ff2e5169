"""Copies groups to another persona of the same server."""

from collections.abc import Collection
from datetime import timedelta

from django.utils.translation import gettext as _

from conditioning_admin.bot.personas import Lineage, learners
from conditioning_admin.bot.queries_clock import new_row_time
from conditioning_admin.bot.rows import load_groups, rows_by_key
from conditioning_admin.errors import Invalid
from conditioning_admin.ledger.changes_plans import IfChanged, Plan
from conditioning_admin.ledger.log_lines import line
from conditioning_admin.ledger.models import Kind
from conditioning_admin.ledger.moves import Move
from conditioning_admin.prompt.rows import GroupKey


def plan_copy(source: Lineage, keys: Collection[GroupKey], target: Lineage) -> Plan:
    """The copies arrive as the target's newest groups, in their present order, and without pins.

    A row that the target has already is left as it is, so copying twice doubles nothing.
    """
    if target.learner is None or target.server.pk != source.server.pk:
        raise Invalid(_("Choose a persona of this server to copy to."))
    if target.number == source.number:
        raise Invalid(_("These personas share their feedback, so there is nothing to copy."))
    # A persona cannot reward or punish itself.
    readers = learners(target.server, persona_lineage_id=target.number)
    reader_ids = {reader.id for reader in readers}
    now = new_row_time()

    copies = []
    source_keys = [key for key in keys if key.lineage == source.number]
    groups = load_groups(source.server, source_keys)
    for place, group in enumerate(groups):
        time = now - timedelta(milliseconds=place)
        for row in group.rows:
            if row.persona_id not in reader_ids:
                copies.append(row._replace(id=None, lineage=target.number, created_at=now, updated_at=time))
    # Ids break ties in time, so the row that gives a group its wording is added last.
    copies.reverse()
    existing = rows_by_key(target.server, [row.key for row in copies])
    moves = [Move.of(None, row) for row in copies if row.key not in existing]
    return Plan(target.server, Kind.COPY, line("copied", persona=target.learner.name), moves, IfChanged.LEAVE)
