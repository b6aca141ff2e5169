"""A moderator's day, on a phone."""

import pytest
from playwright.sync_api import expect

from tests.support import bot
from tests.support.browser import A_MOMENT_MS
from tests.support.pages import persona_url, server_url

PHONE = {"viewport": {"width": 390, "height": 844}, "has_touch": True}
SMALL_PHONE = {"viewport": {"width": 360, "height": 640}, "has_touch": True}


@pytest.fixture
def troll(tomori, ada):
    troll = bot.user()
    bot.row(tomori, ada, "was patient")
    bot.rows(tomori, troll, [f"flood {letter}" for letter in "abcdefghij"])
    return troll


def tap(page, role, name):
    page.wait_for_timeout(A_MOMENT_MS)
    page.get_by_role(role, name=name, exact=True).tap()


def test_from_a_flood_to_a_held_member_and_a_pinned_group(page_for, server, tomori, bo, troll):
    page = page_for("manager", **SMALL_PHONE)
    page.goto(persona_url(tomori))
    page.get_by_role("link", name=troll.user_disc_id[-5:]).first.tap()
    tap(page, "button", "Prune all and hold")
    tap(page, "button", "Prune feedback in 10 groups")
    expect(page.get_by_role("button", name="Lift the hold")).to_be_visible()

    page.goto(persona_url(tomori))
    tap(page, "button", "Actions: was patient")
    tap(page, "button", "Pin")
    tap(page, "button", "Pin 1 group")
    expect(page.get_by_text("1 pinned, 9 slots left for members")).to_be_visible()
    bot.rows(tomori, bo, map(str, range(12)))
    assert "was patient" in bot.block(tomori)


def test_twenty_long_reasons_fit_in_two_and_a_half_screens(page_for, tomori, aoi):
    members = [bot.user() for _ in range(3)]
    for member in members:
        for action in ("feed", "bonk"):
            bot.rows(
                tomori,
                member,
                [f"{n} " + "long words " * 22 for n in range(10)],
                action,
                action_text="cake " * 9,
            )
    page = page_for("manager", **PHONE)
    page.goto(persona_url(tomori))
    reasons = page.locator(".reason")
    expect(reasons).to_have_count(20)
    assert reasons.first.bounding_box()["y"] < 450
    assert reasons.last.bounding_box()["y"] + reasons.last.bounding_box()["height"] < 2100


def test_an_open_page_picks_up_new_feedback_and_keeps_focus_and_ticks(page_for, tomori, ada, bo):
    bot.rows(tomori, ada, ["older", "ticked"])
    page = page_for("manager")
    page.clock.install()
    page.goto(persona_url(tomori))
    box = page.get_by_role("checkbox", name="Select: ticked")
    box.check()
    bot.row(tomori, bo, "ticked")
    bot.row(tomori, bo, "just arrived")
    page.clock.fast_forward(6000)
    expect(page.get_by_role("link", name="just arrived", exact=True)).to_be_visible()
    expect(page.locator("#block")).to_contain_text("just arrived")
    expect(box).to_be_checked()
    expect(box).to_be_focused()
    expect(page.get_by_role("checkbox", checked=True)).to_have_count(1)


@pytest.mark.parametrize(
    ("role", "name"),
    [("button", "Pin"), ("button", "Pin: older"), ("link", "hugged by Ada. Reason: `older`")],
)
def test_new_feedback_leaves_the_focus_on_a_control_that_has_no_id(page_for, tomori, ada, bo, role, name):
    bot.rows(tomori, ada, ["older", "ticked"])
    page = page_for("manager")
    page.clock.install()
    page.goto(persona_url(tomori))
    page.get_by_role("checkbox", name="Select: ticked").check()
    control = page.get_by_role(role, name=name, exact=role == "button")
    control.focus()
    bot.row(tomori, bo, "just arrived")
    page.clock.fast_forward(6000)
    expect(page.locator("#block")).to_contain_text("just arrived")
    expect(control).to_be_focused()


def test_a_forgotten_page_stops_asking_until_it_is_used_again(page_for, tomori, ada):
    page = page_for("manager")
    page.clock.install()
    page.goto(persona_url(tomori))
    page.clock.fast_forward("31:00")
    checks = []
    page.on("request", lambda request: "x-shown" in request.headers and checks.append(request))
    bot.row(tomori, ada, "just arrived")
    page.clock.run_for(20_000)
    assert checks == []

    page.keyboard.press("Tab")
    page.clock.run_for(6000)
    expect(page.locator("#block")).to_contain_text("just arrived")


def test_ticks_survive_the_next_page_and_are_used_up_by_their_change(page_for, tomori, ada):
    bot.rows(tomori, ada, [f"reason {number:02}" for number in range(30)])
    page = page_for("manager")
    page.goto(persona_url(tomori, "?show=all"))
    page.get_by_role("checkbox", name="Select: reason 29").check()
    page.get_by_role("link", name="Next").click()
    page.get_by_role("checkbox", name="Select: reason 00").check()
    expect(page.get_by_text("Selected: 2")).to_be_visible()
    page.get_by_role("button", name="Prune selected").click()
    page.wait_for_timeout(A_MOMENT_MS)
    page.get_by_role("button", name="Prune 2 groups").click()
    expect(page.get_by_role("button", name="Undo")).to_be_visible()
    expect(page.get_by_role("button", name="Prune selected")).to_be_hidden()
    assert bot.reasons() == [f"reason {number:02}" for number in range(1, 29)]


def test_a_groups_page_confirms_in_the_dialog_and_returns_to_the_filter(page_for, tomori, ada):
    bot.rows(tomori, ada, ["a pun", "a worse pun", "was kind"])
    page = page_for("manager")
    page.goto(persona_url(tomori, "?q=pun"))
    page.get_by_role("link", name="a worse pun", exact=True).click()
    page.wait_for_timeout(A_MOMENT_MS)
    page.get_by_role("button", name="Prune", exact=True).click()
    page.get_by_role("dialog").get_by_role("button", name="Prune 1 group").click()
    expect(page.get_by_role("searchbox")).to_have_value("pun")
    assert page.url.endswith(persona_url(tomori, "?q=pun"))


def test_a_line_of_the_exact_text_can_be_pinned(page_for, tomori, ada):
    bot.row(tomori, ada, "was kind")
    page = page_for("manager")
    page.goto(persona_url(tomori))
    page.locator("#block").get_by_role("button", name="Pin: was kind").click()
    page.get_by_role("button", name="Pin 1 group").click()
    expect(page.locator("#block").get_by_role("button", name="Unpin: was kind")).to_be_visible()


def test_a_count_that_arrives_late_moves_no_tab(page_for, server, troll):
    page = page_for("manager", **SMALL_PHONE)
    page.goto(server_url(server))
    expect(page.locator(".tab-count .badge").first).to_be_visible()
    rules = page.get_by_role("link", name="History", exact=True)
    with_count = rules.bounding_box()
    page.evaluate("document.querySelector('.tab-count .badge').remove()")
    assert rules.bounding_box() == with_count
