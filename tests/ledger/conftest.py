import pytest

from conditioning_admin.bot.filters import GroupFilter
from conditioning_admin.feedback.plans import plan_prune_matching
from conditioning_admin.ledger.writing import apply_plan
from tests.support import bot


@pytest.fixture
def prune(author):
    """Prunes a persona's groups whose reason has some text, and returns the change."""

    def prune(persona, search=""):
        return apply_plan(
            plan_prune_matching(bot.lineage(persona), GroupFilter(search=search)), author
        ).change

    return prune
