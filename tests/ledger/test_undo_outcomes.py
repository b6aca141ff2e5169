"""What is said of an undo that could not take everything back, and what a large one costs."""

from unittest.mock import patch

import pytest
from django.db import connection

from conditioning_admin.feedback import plans
from conditioning_admin.ledger import writing
from conditioning_admin.ledger.log import State, progress_of
from conditioning_admin.ledger.models import Change
from conditioning_admin.ledger.undoing import plan_undo, undo
from conditioning_admin.permissions.authors import Author
from tests.api.calls import Api
from tests.ledger import curating
from tests.support import bot
from tests.support.pages import server_url, text_of

pytestmark = pytest.mark.both_modes


def state_of(change):
    [progress] = progress_of([change])
    return progress.state


@pytest.fixture
def reworded(tomori, ada, bo):
    """A change with a row for Ada and one for Bo."""
    for member in (ada, bo):
        bot.row(tomori, member, "old")
    return curating.reword(tomori, "old", "new")


def test_a_change_whose_rows_are_all_elsewhere_is_never_called_undone(manager, server, tomori, reworded):
    curating.hold(tomori, author=Author.rule())
    url = server_url(server, f"activity/{reworded.pk}/undo/")
    text = text_of(manager.post(url, follow=True))
    assert "Nothing was changed. Some feedback (2) is no longer all where" in text
    assert state_of(reworded) is State.DONE


def test_a_change_with_part_of_one_count_taken_back_is_partly_undone(server, tomori, ada, author):
    bot.row(tomori, ada, "old", count=3)
    change = curating.reword(tomori, "old", "new")
    bot.sql("UPDATE conditioning_history SET count = 1")
    assert undo(change, author).message.startswith("Partly undone. Some feedback (1) is no longer all where")
    assert (state_of(change), curating.counts()) == (State.PARTLY_UNDONE, {"old": 1})


@pytest.mark.parametrize("kind", ["merge", "teach"])
def test_the_confirmation_of_an_undo_blames_nobody_else(manager, server, tomori, ada, kind):
    bot.rows(tomori, ada, ["was kind", "was kind!"])
    if kind == "merge":
        change = curating.merge(tomori, "was kind", "was kind!")
    else:
        change = curating.teach(tomori, ada, "was kind")
    text = text_of(manager.post(server_url(server, f"activity/{change.pk}/undo/confirm/")))
    assert "by Ada" in text
    assert "Something else changed" not in text


def test_a_change_with_some_rows_left_alone_is_partly_undone(manager, server, bo, author, reworded):
    bot.sql("DELETE FROM conditioning_history WHERE user_id = %s", [bo.pk])
    message = undo(reworded, author).message
    assert message.startswith("Partly undone. Some feedback (1) is no longer all where")
    assert "Partly undone: 1 of 2" in text_of(manager.get(server_url(server, "activity/")))


def test_the_api_counts_the_rows_that_were_left_alone(server, bo, reworded):
    bot.sql("DELETE FROM conditioning_history WHERE user_id = %s", [bo.pk])
    answer = Api.on(server).call("POST", f"changes/{reworded.pk}/undo").json()
    assert answer["restored"] == 1
    assert answer["left_alone"] == 1


def test_an_undo_from_a_second_tab_says_that_the_change_is_still_running(tomori, ada, author):
    bot.rows(tomori, ada, "abcd")
    messages = []

    def undo_between_batches(seconds):
        messages.append(undo(Change.objects.get(), author).message)

    with patch.object(writing, "BATCH_SIZE", 2), patch.object(writing.time, "sleep", undo_between_batches):
        pruned = curating.prune(tomori, *"abcd")
    assert messages[0].startswith("Partly undone. That change had not finished.")
    assert undo(pruned, author).message == "Undone."
    assert bot.reasons() == list("abcd")


@pytest.mark.standalone
def test_four_times_the_rows_take_an_undo_about_four_times_the_work(server, ada, author, monkeypatch):
    monkeypatch.setattr(writing, "BATCH_SIZE", 20)
    monkeypatch.setattr(writing, "_PAUSE_SECONDS", 0)

    def database_steps(size):
        persona = bot.persona(server, f"With {size}")
        reasons = [f"reason {number}" for number in range(size)]
        bot.rows(persona, ada, reasons)
        plan = plans.plan_prune(server, {row.group_key for row in curating.rows(persona)})
        pruned, steps = curating.applied(plan), []
        connection.connection.set_progress_handler(lambda: steps.append(1), 100)
        undo(pruned, author, reviewed=plan_undo(pruned).fingerprint)
        connection.connection.set_progress_handler(None, 0)
        return len(steps)

    few = database_steps(100)
    assert database_steps(400) < 5 * few
