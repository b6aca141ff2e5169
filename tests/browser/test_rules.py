import re

import pytest
from playwright.sync_api import expect

from conditioning_admin.rules.models import Rule
from tests.support import bot
from tests.support.guarding import gives, held_reasons
from tests.support.pages import server_url


def test_a_manager_on_a_phone_tries_keywords_and_holds_what_they_catch(page_for, server, tomori, ada):
    bot.rows(tomori, ada, ["shared a scam link", "was kind"])
    page = page_for("manager", viewport={"width": 360, "height": 740})
    page.goto(server_url(server, "rules/"))
    page.get_by_role("link", name="Keywords").click()
    page.get_by_label("Keywords, one on each line").fill("*scam*")
    expect(page.get_by_role("heading", name="It would catch 1 group")).to_be_visible()

    page.get_by_role("button", name="Save, and hold these too").click()
    page.get_by_role("dialog").get_by_role("button", name="Save and hold").click()
    expect(page.get_by_role("link", name="1 held now")).to_be_visible()
    expect(page).to_have_url(f"{page.url.split('/servers/')[0]}{server_url(server, 'rules/')}")
    assert held_reasons() == ["shared a scam link"]

    page.get_by_role("switch").click()
    expect(page.get_by_role("switch")).not_to_be_checked()
    assert not Rule.objects.get().is_on
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_a_preview_that_arrives_during_a_press_does_not_swallow_it(page_for, server, tomori, ada):
    bot.rows(tomori, ada, ["shared a scam link", "was rude"])
    page = page_for("manager")
    page.goto(server_url(server, "rules/?kind=words"))
    button = page.get_by_role("button", name="Save, and hold these too")
    expect(button).to_be_hidden()
    page.get_by_label("Keywords, one on each line").fill("scam")
    button.hover()
    page.mouse.down()
    page.get_by_label("Keywords, one on each line").fill("scam, rude")
    expect(page.get_by_role("heading", name="It would catch 2 groups")).to_be_visible()
    page.mouse.up()
    expect(page.get_by_role("dialog")).to_contain_text("was rude")


@pytest.mark.parametrize("voices", [1, 5])
def test_a_floods_link_opens_one_tap_from_ending_it(page_for, server, tomori, voices):
    members = [bot.user() for _ in range(voices)]
    for number in range(25):
        gives(tomori, members[number % voices], f"spam {number}")
    page = page_for("manager", viewport={"width": 360, "height": 740})
    page.goto(server_url(server, f"review/?persona={tomori.pk}&fix=on"))
    page.get_by_role("dialog").get_by_role("button", name=re.compile("^Prune")).click()
    expect(page.get_by_role("button", name="Undo")).to_be_visible()
    assert bot.reasons() == []
