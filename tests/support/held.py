"""Puts feedback on hold, as a rule would."""

from conditioning_admin.bot.rows import read_rows
from conditioning_admin.ledger.models import HeldRow
from conditioning_admin.ledger.writing import apply_plan
from conditioning_admin.permissions.authors import Author
from conditioning_admin.rules.holding import Catch, plan_hold
from tests.support import bot


def hold(target, actor, reasons, rule_id=1, rule_kind="words", **values):
    """Returns the held rows."""
    lineage = bot.lineage(target)
    made = bot.rows(target, actor, reasons, **values)
    rows = read_rows(lineage.rows.filter(pk__in=[row.pk for row in made]))
    apply_plan(plan_hold(lineage.server, [Catch(row, rule_id, rule_kind) for row in rows]), Author.rule())
    return list(HeldRow.objects.filter(reason__in=[row.reason for row in rows]).order_by("pk"))


def held_reasons():
    return sorted(HeldRow.objects.values_list("reason", flat=True))
