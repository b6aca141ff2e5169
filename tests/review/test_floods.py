"""Bursts, members who are back, and reasons that are posted again."""

from datetime import timedelta

import pytest
from django.utils import timezone

from conditioning_admin.bot.rows import Actor, group_keys, read_rows, server_rows
from conditioning_admin.feedback import plans
from conditioning_admin.ledger import pins
from conditioning_admin.ledger.models import HeldRow
from conditioning_admin.ledger.undoing import undo
from conditioning_admin.ledger.writing import apply_plan
from conditioning_admin.permissions.authors import Author
from conditioning_admin.review import dismissing
from conditioning_admin.review.queries import review_of
from conditioning_admin.rules import holding
from tests.ledger import curating
from tests.review.test_findings import TRICK, crowd
from tests.support import bot
from tests.support.pages import counting_queries

pytestmark = pytest.mark.attached


def raid(target, count, *, gap=timedelta(seconds=5), ago=timedelta(minutes=1), accounts=None):
    """Lines that end `ago`, each from an account of its own unless `accounts` says how many there are."""
    members = [bot.user() for _ in range(accounts or count)]
    end = timezone.now() - ago
    for number in range(count):
        time = end - gap * (count - 1 - number)
        bot.row(target, members[number % len(members)], f"raid {number}", created_at=time, updated_at=time)
    return members


def give_now(target, member, reason):
    now = timezone.now()
    return bot.row(target, member, reason, created_at=now, updated_at=now)


def serious(server):
    return [finding.concern for finding in review_of(server).open]


def keys(server, start=""):
    return group_keys(server_rows(server).filter(reason_text__startswith=start))


def remove(server, member, author):
    plan = curating.plan_actor_removal(server, Actor(member.pk, None), server_rows(server))
    return apply_plan(plan, author).change


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        ({"count": 6}, ["burst"]),
        ({"count": 12, "accounts": 2}, ["burst"]),
        ({"count": 12, "accounts": 1}, ["hogging"]),
        ({"count": 5}, []),
        ({"count": 10, "gap": timedelta(minutes=30)}, []),
        ({"count": 10, "ago": timedelta(days=8)}, []),
    ],
)
def test_a_burst_takes_most_of_a_section_within_minutes(server, tomori, shape, expected):
    crowd(tomori, 10)
    for member in raid(tomori, **shape):
        bot.row(tomori, member, "")  # Long ago, so that they are no raid.
    assert serious(server) == expected


def test_lines_that_replace_nothing_are_no_burst(server, tomori):
    raid(tomori, 8)
    assert serious(server) == []


def test_a_burst_is_measured_against_the_slots_that_pins_leave(server, tomori, ada, author):
    bot.rows(tomori, ada, [TRICK, *"abcde"])
    apply_plan(pins.plan_pin(bot.lineage(tomori), keys(server)), author)
    assert serious(server) == []
    raid(tomori, 4)
    assert serious(server) == ["burst"]


def test_a_managers_undo_copy_and_approval_are_no_burst(server, tomori, aoi, author):
    raid(tomori, 10)
    undo(apply_plan(plans.plan_prune(server, keys(server)), author).change, author)
    assert serious(server) == []
    catches = [holding.Catch(row, None, "words") for row in read_rows(server_rows(server))]
    apply_plan(holding.plan_hold(server, catches), author)
    apply_plan(holding.plan_approve(server, HeldRow.objects.all()), author)
    assert serious(server) == []
    apply_plan(plans.plan_copy(bot.lineage(tomori), keys(server), bot.lineage(aoi)), author)
    assert serious(server) == []


def test_a_dismissed_burst_does_not_silence_the_same_lines_sent_again(server, tomori):
    members = raid(tomori, 10, ago=timedelta(hours=1))
    dismissing.dismiss(server.server_disc_id, review_of(server).open[0].marks, Author.shell())
    assert serious(server) == []
    for number, member in enumerate(members):
        bot.repeat(tomori, member, f"raid {number}")
    assert serious(server) == ["burst"]


def test_a_removed_member_is_back_until_the_removal_is_undone(server, tomori, aoi, ada, author):
    bot.row(tomori, ada, "rude")
    change = remove(server, ada, author)
    give_now(aoi, ada, "hello again")
    assert serious(server) == ["returned"]
    undo(change, author)
    assert serious(server) == []


def test_a_member_who_was_forgiven_is_back_only_after_another_removal(server, tomori, ada, author):
    bot.row(tomori, ada, "rude")
    remove(server, ada, author)
    give_now(tomori, ada, "sorry")
    dismissing.dismiss(server.server_disc_id, review_of(server).open[0].marks, Author.shell())
    give_now(tomori, ada, "nice song")
    assert serious(server) == []
    remove(server, ada, author)
    give_now(tomori, ada, "boo")
    assert serious(server) == ["returned"]


def test_a_pruned_reason_is_found_whoever_posts_it_until_the_prune_is_undone(server, tomori, ada, bo, author):
    bot.row(tomori, ada, "be rude")
    change = apply_plan(plans.plan_prune(server, keys(server)), author).change
    give_now(tomori, bo, "BE RUDE!")
    assert serious(server) == ["reposted"]
    undo(change, author)
    assert serious(server) == []


def test_a_reason_that_outlived_a_members_removal_is_not_posted_again(server, tomori, ada, bo, author):
    bot.row(tomori, ada, "good joke")
    bot.row(tomori, bo, "good joke")
    remove(server, ada, author)
    bot.repeat(tomori, bo, "good joke")
    assert serious(server) == []


def test_a_removal_on_another_server_counts_for_nothing(server, tomori, ada, author):
    elsewhere = bot.persona(bot.server())
    bot.row(elsewhere, ada, "rude")
    remove(elsewhere.server, ada, author)
    give_now(tomori, ada, "rude")
    assert serious(server) == []


def test_more_personas_take_no_more_statements(server, tomori, ada, author):
    def statements_with(more_personas):
        for number in range(more_personas):
            persona = bot.persona(server, f"Persona {bot.number()}")
            bot.row(persona, ada, f"## old {number}")
            crowd(persona, 30)
            raid(persona, 6)
        with counting_queries() as statements:
            review_of(server)
        return len(statements)

    bot.row(tomori, ada, "rude")
    remove(server, ada, author)
    assert statements_with(1) == statements_with(3)
