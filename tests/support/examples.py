"""How many examples a property test tries. For a deep run with ten times as many: EXAMPLES_TIMES=10."""

import os

from django.conf import settings as django_settings
from hypothesis import seed, settings

MODE_SEED = int(django_settings.ATTACHED)
"""With it, a test that runs in both modes does not try the same examples twice."""


def scaled(count):
    return count * int(os.environ.get("EXAMPLES_TIMES", "1"))


def examples(count):
    """A decorator for a property test that needs more or fewer examples than the usual, in each mode."""

    def decorate(test):
        return seed(MODE_SEED)(settings(max_examples=scaled(count))(test))

    return decorate
