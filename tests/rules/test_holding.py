import pytest

from conditioning_admin.errors import Refused
from conditioning_admin.ledger.models import HeldRow
from conditioning_admin.ledger.undoing import last_undoable, undo
from conditioning_admin.ledger.writing import apply_plan
from conditioning_admin.permissions.authors import Author
from conditioning_admin.rules import holding
from tests.ledger import curating
from tests.support import bot

pytestmark = pytest.mark.both_modes


@pytest.fixture
def caught(tomori, ada):
    bot.row(tomori, ada, "a scam", count=3)
    return curating.hold(tomori, "a scam", Author.rule())


def test_repeats_add_up_in_the_held_row(caught, tomori, ada):
    bot.repeat(tomori, ada, "A Scam")
    curating.hold(tomori, "a scam", Author.rule())
    assert curating.counts() == {}
    assert curating.held_counts() == {"A Scam": 4}


def test_a_repeat_while_the_row_is_being_held_goes_with_it(tomori, ada):
    bot.row(tomori, ada, "a scam", count=3)
    plan = curating.plan_hold(tomori)
    bot.repeat(tomori, ada, "a scam")
    apply_plan(plan, Author.rule())
    assert curating.held_counts() == {"a scam": 4}


@pytest.mark.commits
def test_two_instances_that_catch_the_same_row_hold_it_once(tomori, ada):
    bot.rows(tomori, ada, "abc", count=3)
    plan = curating.plan_hold(tomori)
    outcomes = bot.in_threads(*[lambda: apply_plan(plan, Author.rule())] * 2)
    assert sum(outcome.written for outcome in outcomes) == 3
    assert curating.held_counts() == {"a": 3, "b": 3, "c": 3}


def test_approving_adds_to_the_count_there_as_a_new_arrival_that_passes(caught, tomori, ada, bo):
    bot.repeat(tomori, ada, "a scam")
    bot.repeat(tomori, bo, "newer")
    assert curating.approve(tomori).summary == "Approved feedback in 1 group (1 row)"
    assert curating.held_counts() == {}
    assert bot.block(tomori).splitlines()[2].endswith("`a scam`] (4 times)")
    assert curating.hold(tomori, "a scam", Author.rule()) is None


def test_an_approval_does_not_cover_another_food(caught, tomori):
    curating.approve(tomori)
    [row] = curating.rows(tomori)
    server = bot.lineage(tomori).server
    assert holding.approved(server, [row]) == ({row.key}, {row.key})
    assert holding.approved(server, [row._replace(food="a link")]) == (set(), set())


def test_text_that_changed_since_the_confirmation_is_not_approved(caught, tomori, ada, author):
    plan = holding.plan_approve(bot.lineage(tomori).server, HeldRow.objects.all())
    HeldRow.objects.update(food="a link")
    assert apply_plan(plan, author).skipped == 1
    assert curating.counts() == {}


@pytest.mark.parametrize("decide", [curating.approve, curating.discard])
def test_undoing_a_decision_holds_the_row_again(caught, tomori, author, decide):
    [before] = HeldRow.objects.all()
    assert undo(decide(tomori), author).message == "Undone."
    [after] = HeldRow.objects.all()
    assert after.row == before.row
    assert after.rule_kind == "words"
    assert curating.counts() == {}
    assert holding.approved(bot.lineage(tomori).server, [after.row]) == (set(), set())


def test_a_managers_hold_is_undone_to_the_very_rows(tomori, ada, author):
    bot.rows(tomori, ada, "abc", count=2)
    rows = bot.all_rows()
    assert undo(curating.hold(tomori), author).restored == 3
    assert bot.all_rows() == rows
    assert curating.held_counts() == {}


def test_a_rules_work_is_approved_and_not_undone(caught, server, author):
    assert last_undoable(server.server_disc_id) is None
    with pytest.raises(Refused, match="approve it in the Inbox"):
        undo(caught, author)


def test_another_servers_held_rows_are_out_of_reach(caught):
    stranger = bot.persona(bot.server())
    assert curating.approve(stranger) is None
    assert curating.discard(stranger) is None
    assert curating.held_counts() == {"a scam": 3}
