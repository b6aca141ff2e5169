"""What a line of the timeline says, and what its button does."""

import re

import pytest
from django.db import connections

from conditioning_admin.errors import BotDatabaseError
from tests.history.looking import prune, work
from tests.support import bot
from tests.support.guarding import add_rule, gives
from tests.support.pages import confirm, server_url, text_of

pytestmark = [pytest.mark.both_modes, pytest.mark.usefixtures("opened")]


@pytest.fixture
def history(manager, server):
    return lambda: manager.get(server_url(server, "history/"))


def line_with(page, words):
    """The markup of the newest line that has those words."""
    return next(line for line in page.text.split('<li class="entry')[1:] if words in line)


def press(client, line, label):
    [button] = re.findall(rf"<button([^>]*)>{label}</button>", line)
    attributes = dict(re.findall(r'(\w+)="([^"]*)"', button))
    fields = {attributes["name"]: attributes["value"]} if "name" in attributes else {}
    return client.post(attributes["formaction"], fields)


def test_going_back_on_a_bursts_line_restores_the_prompt_before_it(manager, history, tomori, ada, bo):
    for reason in ("was kind", "a typo"):
        gives(tomori, ada, reason)
    prune(tomori, "a typo")
    before = bot.block(tomori)
    for number in range(12):
        gives(tomori, bo, f"flood {number}")
        work()
    assert "was kind" not in bot.block(tomori)

    confirm(manager, press(manager, line_with(history(), "12 entered"), "Go back"))

    assert bot.block(tomori) == before


def test_undo_on_a_changes_line_takes_back_that_change_alone(manager, history, tomori, ada):
    for reason in ("first", "second"):
        gives(tomori, ada, reason)
    earlier, _later = prune(tomori, "first"), prune(tomori, "second")

    confirm(manager, press(manager, line_with(history(), f'id="change-{earlier.pk}"'), "Undo"))

    assert bot.reasons() == ["first"]
    line = line_with(history(), f'id="change-{earlier.pk}"')
    assert "Undone" in line
    assert "<button" not in line


def test_a_held_line_names_the_rule_even_once_that_is_gone(history, server, tomori, ada):
    rule = add_rule(server, "words", words=("scam",))
    gives(tomori, ada, "a scam")
    work()
    assert "Held a scam hug Ada Keywords: scam" in text_of(history())
    rule.delete()
    assert "Held a scam hug Ada Keywords: scam" in text_of(history())


@pytest.mark.attached
def test_with_the_bots_database_down_changes_are_listed_without_saved_text(manager, server, tomori, ada):
    gives(tomori, ada, "a secret")
    change = prune(tomori, "a secret")

    def refuse(*_statement):
        raise BotDatabaseError("the connection is lost")

    with connections["bot"].execute_wrapper(refuse):
        pages = [manager.get(server_url(server, path)) for path in ("activity/", f"activity/{change.pk}/")]
        of_a_member = manager.get(server_url(server, "activity/"), {"member": f"u{ada.pk}"})

    for page in pages:
        assert page.status_code == 200
        assert "Pruned 1 group Command line" in text_of(page)
        assert "Saved text is hidden until it is back." in text_of(page)
        assert "a secret" not in page.text
        assert "Ada" not in page.text
    assert of_a_member.status_code == 503


@pytest.mark.attached
def test_a_group_that_is_pushed_out_and_let_back_in_is_counted_once(history, server, tomori, ada, bo):
    for number in range(10):
        gives(tomori, bot.user(), f"older {number}")
    add_rule(server, "slot_limit", limit=3)
    work()
    for member in (ada, bo):
        for number in range(9):
            gives(tomori, member, f"flood {member.pk} {number}")
        work()
    assert "18 entered · 18 left" in text_of(history())
