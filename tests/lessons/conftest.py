from datetime import timedelta

import pytest
from django.utils import timezone

from conditioning_admin.lessons import choosing
from tests.support import bot
from tests.support.guarding import add_rule


@pytest.fixture
def regulars(db):
    return [bot.user(f"Regular {number}") for number in range(8)]


@pytest.fixture
def agree(tomori, regulars):
    """That many regulars, or those members, gave the reason some days ago."""

    def agree(reason, members, action="hug", days=10, to=tomori):
        for member in regulars[:members] if isinstance(members, int) else members:
            time = timezone.now() - timedelta(days=days, seconds=-bot.number() / 1000)
            bot.row(to, member, reason, action, created_at=time, updated_at=time)

    return agree


@pytest.fixture
def turn_on(server):
    def turn_on(**fields):
        rule = add_rule(server, "best", **fields)
        choosing.choose(server)
        return rule

    return turn_on
