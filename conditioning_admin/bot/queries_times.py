"""Reads `guard.pins` in SQL: a row's real time, and which groups are pinned."""

from typing import Any

from django.db.models import Case, F, Func, Q, Value, When

from conditioning_admin.bot.models_fields import BotTimeField
from conditioning_admin.bot.rows import group_keys
from conditioning_admin.bot.slots import Rows
from conditioning_admin.prompt.pinning import PINNED_FROM, PINNED_UNTIL, pinned_time
from conditioning_admin.prompt.rows import GroupKey

IS_PINNED = Q(updated_at__gte=PINNED_FROM, updated_at__lt=PINNED_UNTIL)


class _WithoutShift(Func):
    template = "(%(expressions)s - interval '4000 years')"

    def as_sqlite(self, compiler: Any, connection: Any, **extra: Any) -> Any:
        # Django stores a time as text that starts with the year. SQLite's date functions drop microseconds.
        year = "substr('000' || (substr(%(expressions)s, 1, 4) - 4000), -4)"
        return self.as_sql(compiler, connection, template=f"({year} || substr(%(expressions)s, 5))")


def real_updated_at() -> Case:
    """An expression for a row's `updated_at` as it would be without a pin. Show, compare and sort by this."""
    return Case(
        When(updated_at__lt=PINNED_FROM, then=F("updated_at")),
        When(updated_at=pinned_time(None), then=Value(None)),
        When(IS_PINNED, then=_WithoutShift("updated_at")),
        default=F("updated_at"),
        output_field=BotTimeField(),
    )


def with_a_pinned_row(rows: Rows) -> set[GroupKey]:
    """The groups in which a pin has moved a row's time."""
    return group_keys(rows.filter(IS_PINNED))


def pinned_groups_in(rows: Rows) -> set[GroupKey]:
    """The groups for which `is_pinned_group` holds: no row comes before their pinned one."""
    pinned = with_a_pinned_row(rows)
    if not pinned:
        return pinned
    return pinned - group_keys(rows.filter(Q(updated_at=None) | Q(updated_at__gte=PINNED_UNTIL)))
