"""A manager's correction of a group's wording."""

from collections.abc import Iterable, Mapping

from django.conf import settings
from django.utils.translation import gettext as _

from conditioning_admin.bot.models_bot import Server
from conditioning_admin.bot.personas import Lineage
from conditioning_admin.bot.rows import rows_in_groups
from conditioning_admin.errors import Invalid
from conditioning_admin.feedback.services_placements import changes_by_group
from conditioning_admin.ledger import changes_pin_table
from conditioning_admin.ledger import queries as ledger_queries
from conditioning_admin.ledger.changes_plans import Plan
from conditioning_admin.ledger.log_lines import line
from conditioning_admin.ledger.models import Change, Kind
from conditioning_admin.ledger.queries import still_open
from conditioning_admin.prompt.rows import Group, GroupKey, rows_of
from conditioning_admin.prompt.text import collapse, is_storable, normalize, trim
from conditioning_admin.review.findings_fixes import one_for_each_actor
from conditioning_admin.review.fixes import replacement_moves


def plan_reword(
    lineage: Lineage, key: GroupKey, reason: str, new_foods: Mapping[str, str] | None = None
) -> Plan:
    """Keeps the group's slot, counts and pin, and merges it into one that has that wording already.

    Each row keeps its own food, unless `new_foods` has a correction for that food.
    """
    reason = _checked(collapse(reason), _("Give a reason. To take the group out, prune it."))
    corrections = {}
    for old, new in (new_foods or {}).items():
        corrections[old] = _checked(trim(new), _("Give a food."))
    new_key = key._replace(normalized=normalize(reason))
    rows = changes_pin_table.with_pins(
        rows_in_groups(lineage.server, {key, new_key}), changes_pin_table.dated_keys(lineage.server)
    )
    own_rows = [row for row in rows if row.group_key == key]
    if not own_rows:
        return Plan(lineage.server, Kind.REWORD, line("reworded"), [])

    existing_ids = {}
    for row in rows:
        if row.group_key == new_key:
            existing_ids[row.key] = row.id
    reworded = []
    for row in rows:
        if row.food and row.group_key == key:
            row = row._replace(food=corrections.get(collapse(row.food), row.food))
        row = row._replace(normalized=new_key.normalized, reason=reason)
        reworded.append(row._replace(id=existing_ids.get(row.key, row.id)))
    moves = replacement_moves(rows, one_for_each_actor(reworded))
    return Plan(lineage.server, Kind.REWORD, line("reworded", rows=len(own_rows)), moves)


def _checked(text: str, if_empty: str) -> str:
    if not text:
        raise Invalid(if_empty)
    if len(text) > settings.RULES.max_length:
        message = _("That is %(length)s characters long, and the limit is %(limit)s.")
        raise Invalid(message % {"length": len(text), "limit": settings.RULES.max_length})
    if not is_storable(text):
        raise Invalid(_("This holds a NUL or half of a surrogate pair, which cannot be stored."))
    return text


def rewordings(server: Server, groups: Iterable[Group]) -> dict[GroupKey, Change]:
    """For those of the groups that a manager has reworded, the newest change that did."""
    moves = ledger_queries.search(server).filter(batch__change__kind=Kind.REWORD, is_counted=True)
    if not moves.exists():
        return {}
    written = ledger_queries.arrivals(still_open(moves), rows_of(groups))
    return changes_by_group({row.group_key: change_id for row, _as_written, change_id in written})
