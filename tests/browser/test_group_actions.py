"""Rewording, copying and adding feedback: with a double click, a second tab, or no JavaScript."""

from playwright.sync_api import expect

from tests.support import bot
from tests.support.browser import A_MOMENT_MS
from tests.support.pages import persona_url


def button(page, name):
    page.wait_for_timeout(A_MOMENT_MS)
    return page.get_by_role("button", name=name, exact=True)


def ask_to_reword(page, old, new):
    button(page, f"Actions: {old}").click()
    button(page, "Reword").click()
    page.get_by_role("textbox", name="Reason").fill(new)
    button(page, "Continue").click()


def test_of_two_tabs_that_reword_one_group_the_second_is_asked_again(page_for, tomori, ada):
    bot.row(tomori, ada, "godo joke", count=3)
    first, second = page_for("manager"), page_for("manager")
    for page, wording in ((first, "good joke"), (second, "great joke")):
        page.goto(persona_url(tomori))
        ask_to_reword(page, "godo joke", wording)
    button(first, "Reword this group").dblclick(delay=60)
    expect(first.get_by_text("reworded by manager")).to_be_visible()
    button(second, "Reword this group").click()
    expect(second.get_by_text("This is how it stands now.")).to_be_visible()
    assert [(row["reason_text"], row["count"]) for row in bot.all_rows()] == [("good joke", 3)]


def test_a_group_is_reworded_and_copied_without_javascript(page_for, tomori, aoi, ada):
    bot.row(tomori, ada, "godo joke")
    page = page_for("manager", java_script_enabled=False)
    page.goto(persona_url(tomori))
    ask_to_reword(page, "godo joke", "good joke")
    button(page, "Reword this group").click()
    button(page, "Actions: good joke").click()
    button(page, "Copy to another persona").click()
    button(page, "Continue").click()
    button(page, "Copy 1 group to Aoi").click()
    expect(page.get_by_text("Copied 1 group to Aoi")).to_be_visible()
    assert page.url.endswith(persona_url(tomori))
    assert "good joke" in bot.block(aoi)
