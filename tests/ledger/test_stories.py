"""No order of changes loses or doubles a count.

For a long run: STORIES=2000 pytest tests/ledger/test_stories.py -k exact,
and again with TEST_MODE=attached.
"""

import os

import pytest

from conditioning_admin.ledger.moves import Move
from tests.ledger.stories import Story

pytestmark = [pytest.mark.both_modes, pytest.mark.commits]

FIRST = int(os.environ.get("FIRST_STORY", "0"))
SEEDS = range(FIRST, FIRST + int(os.environ.get("STORIES", "6")))
STEPS = 25
NEEDS_EVERY_RULE = 5
"""It is among the stories below that must pass with the rules on."""


@pytest.fixture
def tell(tomori, aoi, ada, bo, tmp_path):
    return lambda seed, erasures=0: Story(seed, tomori, aoi, [ada, bo], tmp_path).tell(STEPS, erasures)


@pytest.mark.parametrize("seed", SEEDS)
def test_every_count_is_exact_after_every_step(tell, seed):
    tell(seed, erasures=1)


@pytest.mark.attached
@pytest.mark.parametrize("seed", [NEEDS_EVERY_RULE, 71, 166, 235])
def test_stories_that_once_went_wrong(tell, seed):
    tell(seed)


@pytest.mark.attached
@pytest.mark.parametrize(
    ("rule", "switched_off"),
    [
        ("transfer.importing._Sources.moves_for", lambda self, row: [Move.of(None, row)]),
        ("transfer.importing._reworded_with_a_count", lambda server: set()),
        ("ledger.settling._duplicates", lambda *arguments: []),
    ],
    ids=["refill before creating", "no count for a reworded key", "the table wins after a restore"],
)
def test_a_story_fails_without_each_rule_for_counts_from_outside(tell, monkeypatch, rule, switched_off):
    monkeypatch.setattr(f"conditioning_admin.{rule}", switched_off)
    with pytest.raises(AssertionError):
        tell(NEEDS_EVERY_RULE)
