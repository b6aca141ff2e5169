"""The figures behind the charts. The bot stores totals, not days, so none is a figure over time."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from django.db.models import Sum

from conditioning_admin.bot.filters import Actor
from conditioning_admin.bot.models_bot import Server
from conditioning_admin.bot.queries_slots import slots_of_all
from conditioning_admin.bot.rows import server_rows
from conditioning_admin.feedback.queries import slots_held
from conditioning_admin.prompt.rows import Row, rows_of
from conditioning_admin.prompt.slots import Learner


@dataclass(frozen=True)
class SlotShares:
    filled: int
    holders: list[tuple[Row, int]]
    """One of each actor's rows, to name them by, and the slots that they appear in. Most first."""


def slot_shares(server: Server, learners: Sequence[Learner]) -> SlotShares:
    """Who fills the slots of these personas, all together."""
    prompts = slots_of_all(server, learners)
    held: Counter[Actor] = Counter()
    rows: dict[Actor, Row] = {}
    for slots in prompts:
        held.update(slots_held(slots))
        for row in rows_of(slots.groups):
            rows[Actor.of(row)] = row
    filled = sum(len(slots.numbers) for slots in prompts)
    holders = [(rows[actor], count) for actor, count in held.most_common()]
    return SlotShares(filled, holders)


def gesture_totals(server: Server, learners: Sequence[Learner] | None) -> list[tuple[str, str, int]]:
    """Kind, action and summed count, most first. A lineage that personas share counts once.

    With None for `learners`, it is the whole server's, with the feedback of removed personas.
    """
    rows = server_rows(server)
    if learners is not None:
        lineages = {learner.lineage for learner in learners}
        rows = rows.filter(persona_lineage_id__in=lineages)
    totals = rows.values_list("conditioning_type", "action_key").annotate(times=Sum("count"))
    return list(totals.order_by("-times", "action_key"))
