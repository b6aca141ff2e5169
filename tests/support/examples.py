"""How many examples a property test tries. For a deep run with ten times as many: EXAMPLES_TIMES=10."""

import os

from hypothesis import settings


def scaled(count):
    return count * int(os.environ.get("EXAMPLES_TIMES", "1"))


def examples(count):
    """A decorator for a property test that needs more or fewer examples than the usual."""
    return settings(max_examples=scaled(count))
