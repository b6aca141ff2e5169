"""Searches as people type them, and what is pressed before they are answered."""

import pytest
from playwright.sync_api import expect

from conditioning_admin.permissions.models import Identity
from tests.support import bot
from tests.support.browser import A_MOMENT_MS
from tests.support.held import held_reasons, hold
from tests.support.pages import persona_url, server_url


def test_a_search_typed_with_pauses_chooses_no_member(page_for, tomori, ada, bo):
    bot.rows(tomori, ada, ["good lesson 1", "good lesson 10", "good joke"])
    bot.rows(tomori, bo, ["good lesson 2", "good lesson 12"])
    page = page_for("manager")
    page.goto(persona_url(tomori))
    for typed, found in [("good", "5 groups"), (" lesson", "4 groups"), (" 1", "3 groups")]:
        page.get_by_role("searchbox").press_sequentially(typed)
        expect(page.get_by_text(found, exact=True)).to_be_visible()
    assert page.url.endswith("/?q=good%20lesson%201")


def test_discarding_all_straight_after_typing_covers_what_was_typed(page_for, server, tomori, ada):
    hold(tomori, ada, ["spam one", "spam two", "a fair point"])
    page = page_for("manager")
    page.goto(server_url(server, "held/"))
    page.get_by_role("searchbox").focus()
    # In one go, so that the press comes before the answer however slow the machine is.
    page.get_by_role("button", name="Discard all").evaluate(
        "button => (document.execCommand('insertText', false, 'spam'), button.click())"
    )
    page.wait_for_timeout(A_MOMENT_MS)
    page.get_by_role("dialog").get_by_role("button", name="Discard feedback in 2 groups").click()
    expect(page.get_by_text("No held feedback matches.")).to_be_visible()
    assert held_reasons() == ["a fair point"]


def test_back_shows_the_filters_that_the_list_was_loaded_with(page_for, server, tomori, ada):
    bot.row(tomori, ada)
    page = page_for("manager")
    page.goto(persona_url(tomori, "?show=all"))
    page.route("**/?*q=*", lambda route: route.abort())
    page.get_by_role("searchbox").fill("never answered")
    page.goto(server_url(server))
    page.go_back()
    expect(page.get_by_role("searchbox")).to_have_value("")


@pytest.mark.parametrize("is_written", [False, True])
def test_add_feedback_keeps_its_text_when_the_network_fails(page_for, account_for, tomori, ada, is_written):
    def lose_the_network(route):
        if is_written:
            route.fetch(max_redirects=0)
        route.abort()

    Identity.objects.create(account=account_for("manager"), user_disc_id=ada.user_disc_id)
    page = page_for("manager")
    page.goto(persona_url(tomori))
    page.get_by_role("link", name="Add feedback").first.click()
    dialog = page.get_by_role("dialog")
    dialog.get_by_role("textbox", name="Reason").fill("explained it well")
    page.route("**/add/", lose_the_network, times=1)
    dialog.get_by_role("button", name="Add").click()
    expect(dialog.get_by_role("alert")).to_contain_text("No clear answer came", timeout=5000)
    expect(dialog.get_by_role("textbox", name="Reason")).to_have_value("explained it well")
    page.wait_for_timeout(A_MOMENT_MS)
    dialog.get_by_role("button", name="Add").click()
    expect(page.locator("#block")).to_contain_text("explained it well")
    assert [row["count"] for row in bot.all_rows()] == [1]
