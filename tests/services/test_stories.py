"""No order of changes loses or doubles a count.

For a long run: STORIES=2000 pytest tests/services/test_stories.py -k exact,
and again with TEST_MODE=attached.
"""

import os

import pytest

from tests.services.stories import Story

FIRST = int(os.environ.get("FIRST_STORY", "0"))
SEEDS = range(FIRST, FIRST + int(os.environ.get("STORIES", "6")))
STEPS = 25


@pytest.fixture
def tell(tomori, aoi, ada, bo, tmp_path):
    return lambda seed: Story(seed, tomori, aoi, [ada, bo], tmp_path).tell(STEPS)


@pytest.mark.parametrize("seed", SEEDS)
def test_every_count_is_exact_after_every_step(tell, seed):
    tell(seed)
