"""A manager presses the same button again, after a failure between the two databases' commits."""

import pytest
from django.db import connections

from conditioning_admin.errors import BotDatabaseError
from conditioning_admin.permissions.models import Identity
from tests.ledger import curating
from tests.support import bot
from tests.support.faults import fault_at
from tests.support.pages import confirm, persona_url, press_undo, text_of

pytestmark = pytest.mark.attached


def lose_the_bots_database():
    connections["bot"].connection.rollback()
    raise BotDatabaseError("the connection is lost")


@pytest.fixture
def confirmation(manager, tomori, ada):
    """For a prune of two groups."""
    bot.rows(tomori, ada, "ab")
    return manager.post(persona_url(tomori, "prune/"), {"next": persona_url(tomori), "matching": "all"})


@pytest.mark.parametrize("step", ["recorded", "committed"])
def test_confirming_again_ends_with_the_prune_and_its_undo(manager, confirmation, step):
    with fault_at(step, 1, lose_the_bots_database):
        assert "History shows whether" in text_of(confirm(manager, confirmation))
    result = confirm(manager, confirmation)
    assert "Pruned 2 groups." in text_of(result)
    assert bot.reasons() == []
    press_undo(manager, result)
    assert bot.reasons() == ["a", "b"]


def test_confirming_again_after_a_part_was_written_does_not_say_that_nothing_was(manager, tomori, ada):
    bot.rows(tomori, ada, "abc")
    page = manager.post(persona_url(tomori, "prune/"), {"next": persona_url(tomori), "matching": "all"})
    with fault_at("recorded", 2, lose_the_bots_database):
        confirm(manager, page)
    result = confirm(manager, page)
    assert "Only part of it was done: 2 of 3." in text_of(result)
    press_undo(manager, result)
    assert bot.reasons() == ["a", "b", "c"]


@pytest.mark.parametrize("step", ["recorded", "committed"])
def test_adding_feedback_again_adds_it_once(manager, account_for, tomori, ada, step):
    Identity.objects.create(account=account_for("manager"), user_disc_id=ada.user_disc_id)
    url, typed = persona_url(tomori, "add/"), {"action": "hug", "reason": "was kind", "press": "one"}
    with fault_at(step, 1, lose_the_bots_database):
        assert manager.post(url, typed).status_code == 503
    assert "Added in your name." in text_of(manager.post(url, typed, follow=True))
    assert curating.counts() == {"was kind": 1}
