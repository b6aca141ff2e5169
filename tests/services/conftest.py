import pytest

from conditioning_admin.queries.filters import GroupFilter
from conditioning_admin.services.changes.applying import apply_plan
from conditioning_admin.services.pruning import plan_prune_matching
from tests.support import bot


@pytest.fixture
def prune(author):
    """Prunes a persona's groups whose reason has some text, and returns the change."""

    def prune(persona, search=""):
        return apply_plan(
            plan_prune_matching(bot.lineage(persona), GroupFilter(search=search)), author
        ).change

    return prune
