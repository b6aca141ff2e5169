import pytest
from playwright.sync_api import expect

from conditioning_admin.asking.services import answer_questions
from tests.support import bot
from tests.support.accessibility import PHONE, faults_in_light_and_dark
from tests.support.browser import A_MOMENT_MS
from tests.support.pages import persona_url


@pytest.mark.attached
def test_from_a_ticked_group_to_both_columns_on_a_phone(page_for, model, tomori, ada):
    bot.rows(tomori, ada, ["was kind", "said that she likes melon bread"])
    page = page_for("manager", viewport=PHONE)
    page.goto(persona_url(tomori))
    page.get_by_role("checkbox", name="melon bread").check()
    page.get_by_role("button", name="Ask the bot").click()
    expect(page.get_by_role("checkbox", name="melon bread")).to_be_checked()
    page.get_by_role("textbox", name="Message").fill("What is your favourite food?")
    page.wait_for_timeout(A_MOMENT_MS)
    page.get_by_role("button", name="Ask", exact=True).dblclick()
    expect(page.get_by_role("button", name="Cancel")).to_be_visible()

    answer_questions()
    now = page.get_by_role("region", name="As it is now").get_by_text("Melon bread!")
    changed = page.get_by_role("region", name="Without the ticked groups").get_by_text("Pizza.")
    expect(now).to_have_count(3)
    expect(changed).to_have_count(3)
    left, right = now.first.bounding_box(), changed.first.bounding_box()
    assert (left["y"], left["x"] + left["width"] < right["x"]) == (right["y"], True)
    assert len(model.bodies) == 6
    page.get_by_text("What is sent · As it is now").click()
    assert page.locator("details[open] pre").first.text_content() == model.systems()[0]
    assert faults_in_light_and_dark(page) == []


def test_a_confirmation_stays_open_while_the_bot_is_asked(page_for, model, tomori, ada):
    bot.row(tomori, ada, "said that she likes melon bread")
    page = page_for("manager")
    page.goto(persona_url(tomori))
    page.get_by_role("checkbox", name="melon bread").check()
    page.get_by_role("button", name="Prune selected").click()
    page.wait_for_timeout(A_MOMENT_MS)
    with page.context.expect_page() as opened:
        page.get_by_role("button", name="Ask the bot first").click()
    expect(opened.value.get_by_label("Compare")).to_have_value("confirmed")
    expect(page.get_by_role("button", name="Prune 1 group")).to_be_visible()
    assert len(bot.reasons()) == 1
