"""In the hour that repeats each autumn, the bot's clock shows an earlier time than rows that it has dated."""

from datetime import UTC, datetime
from unittest.mock import patch

import pytest
from django.db import connections

from conditioning_admin.bot.sql import bot_zone
from conditioning_admin.feedback import plans
from conditioning_admin.ledger.diffs import prompt_diffs
from conditioning_admin.ledger.undoing import undo
from tests.ledger import curating
from tests.support import bot

pytestmark = pytest.mark.attached

SECOND_TEN_PAST_ONE = datetime(2026, 11, 1, 6, 10, tzinfo=UTC)


@pytest.fixture(autouse=True)
def in_new_york(settings, tomori, aoi, ada):
    """Each persona has "newest" from the first ten to two, and it is now the second ten past one."""
    settings.BOT_TIME_ZONE = "America/New_York"
    connections.close_all()  # The zone is read with each new connection.
    bot.row(tomori, ada, "older")
    ten_to_two = datetime(2026, 11, 1, 1, 50, tzinfo=bot_zone())
    for persona in (tomori, aoi):
        bot.row(persona, ada, "newest", updated_at=ten_to_two)
    with patch("conditioning_admin.bot.sql.timezone") as clock:
        clock.now.return_value = SECOND_TEN_PAST_ONE
        yield


def test_a_copy_ends_up_where_its_diff_showed(tomori, aoi):
    plan = plans.plan_copy(bot.lineage(tomori), curating.keys(tomori, "older"), bot.lineage(aoi))
    [shown] = prompt_diffs(plan)
    curating.applied(plan)
    assert bot.block(aoi) == shown.diff.after.text


def test_a_lesson_and_a_prune_are_undone_exactly(tomori, ada, author):
    rows = bot.all_rows()
    changes = [curating.teach(tomori, ada, "newest"), curating.prune(tomori, "newest")]
    for change in reversed(changes):
        undo(change, author)
    assert bot.all_rows() == rows
