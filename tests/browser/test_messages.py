"""The messages that follow a write, and what the page does meanwhile."""

import pytest
from playwright.sync_api import expect

from conditioning_admin.ledger.models import Change
from tests.support.pages import server_url

IS_COVERED = """() => {
    const focused = document.activeElement.getBoundingClientRect();
    const toast = document.querySelector(".toast").getBoundingClientRect();
    return document.activeElement.matches("main *") && focused.bottom > toast.top;
}"""


@pytest.fixture
def page(page_for, server):
    page = page_for("manager", viewport={"width": 360, "height": 640})
    page.clock.install()
    page.goto(server_url(server, "capabilities/"))
    return page


def test_a_message_leaves_by_itself_but_not_while_it_is_hovered_or_focused(page):
    page.get_by_role("switch", name="Stickers").click()
    undo = page.get_by_role("button", name="Undo")
    undo.hover()
    page.clock.run_for(30_000)
    expect(undo).to_be_visible()
    page.mouse.move(0, 0)
    undo.focus()
    page.clock.run_for(30_000)
    expect(undo).to_be_visible()
    undo.blur()
    page.clock.run_for(30_000)
    expect(undo).to_be_hidden()


def test_on_a_phone_a_message_covers_no_tab_stop(page):
    page.get_by_role("switch").first.click()
    page.get_by_role("button", name="Undo").wait_for()
    page.clock.pause_at(page.evaluate("Date.now() / 1000 + 1"))
    for _ in range(page.get_by_role("switch").count()):
        page.keyboard.press("Tab")
        assert not page.evaluate(IS_COVERED)


def test_a_switch_on_a_scrolled_page_stays_where_it_is(page):
    switch = page.get_by_role("switch", name="Stickers")
    switch.evaluate("element => element.scrollIntoView({block: 'center'})")
    before = switch.bounding_box()
    assert page.evaluate("scrollY") > 0
    switch.click()
    expect(switch).not_to_be_checked()
    assert switch.bounding_box() == before


def test_the_second_of_two_quick_switches_gets_its_message(page):
    stickers = page.get_by_role("switch", name="Stickers")
    search = page.get_by_role("switch", name="Web search")
    page.evaluate(
        "both => both.forEach(one => one.click())", [search.element_handle(), stickers.element_handle()]
    )
    expect(page.get_by_role("status")).to_contain_text("Stickers switched off")
    expect(stickers).not_to_be_checked()
    expect(search).not_to_be_checked()


@pytest.mark.parametrize("fate", ["dropped", "replaced by a proxy's error"])
def test_a_lost_reply_says_that_the_outcome_is_unknown_and_where_to_look(page, fate):
    def lose(route):
        route.fetch()
        if fate == "dropped":
            route.abort()
        else:
            route.fulfill(status=502, body="Bad Gateway", content_type="text/plain")

    page.route("**/capabilities/set/", lose)
    page.get_by_role("switch", name="Stickers").click()
    expect(page.get_by_role("alert")).to_contain_text("may or may not have been done")
    expect(page.get_by_role("alert").get_by_role("link", name="History")).to_be_visible()
    assert Change.objects.count() == 1
