"""Generated histories, crowded with ties, blank reasons and mixed groups."""

from datetime import UTC, datetime, timedelta

from hypothesis import strategies as st

from conditioning_admin.bot.models import ConditioningRow
from tests.support import bot

_MOMENT = datetime(2026, 3, 1, tzinfo=UTC)
_REASONS = ["", "Kind", "kind", "{bot} won", *(f"reason {number}" for number in range(9))]

_row = st.fixed_dictionaries(
    {
        "actor": st.integers(0, 4),
        "reason": st.sampled_from(_REASONS),
        "action": st.sampled_from(["hug", "feed", "bonk"]),
        "action_text": st.sampled_from([None, "", "tea"]),
        "count": st.integers(1, 3),
        "microseconds": st.sampled_from([0, 300, 999, 1000]) | st.integers(0, 10**8),
        "is_blanked": st.sampled_from([False] * 9 + [True]),
    }
)
history = st.lists(_row, max_size=8) | st.lists(_row, min_size=30, max_size=70)


class Cast:
    """A persona, another on its lineage, and five actors."""

    def __init__(self, target):
        self.target = target
        self.twin = bot.persona(target.server, "Twin", target.persona_lineage_id)
        self.actors = [
            bot.user("Ada"),
            bot.user(),
            bot.user("Mia", "@mia:example.org"),
            bot.user("Bo"),
            self.twin,
        ]

    def load(self, history):
        """Replaces all rows."""
        rows = {}
        for one in history:
            time = _MOMENT + timedelta(microseconds=one["microseconds"])
            values = {"action_text": one["action_text"], "count": one["count"], "updated_at": time}
            # The bot judges a group by its newest row's text, whatever the stored key says.
            values |= {"reason_text": " "} if one["is_blanked"] else {}
            row = bot.unsaved_row(
                self.target, self.actors[one["actor"]], one["reason"], one["action"], **values
            )
            rows[one["actor"], one["action"], row.reason_normalized] = row
        bot.table(ConditioningRow).all().delete()
        bot.table(ConditioningRow).bulk_create(rows.values())
