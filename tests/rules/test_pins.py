"""A pin ends with its group, and not with a repeat that a rule holds."""

import pytest

from conditioning_admin.ledger import log
from conditioning_admin.ledger.models import HeldRow, Pin
from conditioning_admin.prompt.pinning import is_pinned
from tests.history.looking import work
from tests.ledger import curating
from tests.support import bot
from tests.support.guarding import add_rule, as_actor, gives, hold_member


@pytest.fixture(params=["new", "from 1.1.0"])
def pinned(request, server, tomori, ada):
    for _ in range(3):
        gives(tomori, ada, "Hungry", "feed", "cake")
    curating.pin(tomori, "hungry")
    if request.param == "from 1.1.0":
        Pin.objects.update(given_at="", reason="", food=None, times=0)
        log.note_changes([(server.server_disc_id, tomori.persona_lineage_id)])  # As the migration does.
    work()
    return bot.block(tomori)


@pytest.mark.parametrize("by_its_member", [True, False])
def test_a_group_that_is_deleted_in_discord_passes_its_pin_to_nobody(pinned, tomori, ada, bo, by_its_member):
    bot.sql("DELETE FROM conditioning_history")
    gives(tomori, ada if by_its_member else bo, "hungry", "feed")
    work()
    assert not Pin.objects.exists()
    assert not is_pinned(curating.rows(tomori)[0].updated_at)


def test_only_the_repeat_of_a_pinned_row_is_held(pinned, server, tomori, ada):
    add_rule(server, "words", words=["scam"])
    for held in (2, 4):
        gives(tomori, ada, "HUNGRY", "feed", "a scam")
        gives(tomori, ada, "HUNGRY", "feed", "a scam")
        work()
        assert bot.block(tomori) == pinned
        assert is_pinned(curating.rows(tomori)[0].updated_at)
        assert list(HeldRow.objects.values_list("times", "food", "keyword")) == [(held, "a scam", "scam")]
    curating.approve(tomori)
    assert (curating.total(), Pin.objects.count()) == (7, 1)


def test_a_repeat_between_the_plan_and_the_hold_is_held_too(pinned, server, tomori, ada, author):
    hold_member(server, as_actor(ada), None, author)
    gives(tomori, ada, "hungry", "feed", "mud")
    plan = curating.plan_hold(tomori)
    gives(tomori, ada, "hungry", "feed", "sand")
    curating.applied(plan)
    assert bot.block(tomori) == pinned
    assert list(HeldRow.objects.values_list("times", "food")) == [(2, "sand")]


@pytest.mark.parametrize("joined_before", [True, False])
def test_a_deleted_members_pin_goes_only_to_someone_who_was_in_the_group(
    pinned, tomori, ada, bo, joined_before
):
    if joined_before:
        gives(tomori, bo, "hungry", "feed", "tea")
        work()
    bot.delete(ada)
    gives(tomori, bot.user(), "hungry", "feed", "poison")
    work()
    dated = [row.food for row in curating.rows(tomori) if is_pinned(row.updated_at)]
    assert dated == (["tea"] if joined_before else [])
