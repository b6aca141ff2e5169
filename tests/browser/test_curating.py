import pytest
from django.conf import settings
from playwright.sync_api import expect

from tests.support import bot
from tests.support.browser import A_MOMENT_MS
from tests.support.pages import persona_url, server_url


@pytest.fixture
def eleven(tomori, ada):
    bot.rows(tomori, ada, [f"reason {letter}" for letter in "abcdefghijk"])
    return bot.all_rows()


def tab_to(page, target):
    for _ in range(120):
        if target.evaluate("element => element === document.activeElement"):
            return
        page.keyboard.press("Tab")
    pytest.fail(f"The keyboard cannot reach {target}")


@pytest.mark.attached
def test_confirm_prune_and_undo_by_keyboard_alone(page_for, tomori, eleven):
    page = page_for("manager")
    page.goto(persona_url(tomori))
    tab_to(page, page.get_by_role("button", name="Actions: reason k"))
    for _ in range(3):
        page.keyboard.press("ArrowLeft")
    page.keyboard.press("Space")
    tab_to(page, page.get_by_role("button", name="Prune selected"))
    page.keyboard.press("Enter")
    dialog = page.get_by_role("dialog", name="Prune 1 group?")
    expect(dialog).to_contain_text("Moves in - [Tomori was hugged by Ada. Reason: `reason a`]")
    tab_to(page, dialog.get_by_role("button", name="Prune 1 group"))
    page.keyboard.press("Enter")
    expect(page.locator("#messages")).to_be_focused()
    expect(page.locator("#block")).not_to_contain_text("reason k")
    page.keyboard.press("Tab")
    expect(page.get_by_role("button", name="Undo")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator("#block")).to_contain_text("reason k")
    assert bot.all_rows() == eleven


@pytest.mark.attached
def test_switch_search_confirm_prune_and_undo_without_javascript(page_for, tomori, eleven):
    page = page_for("manager", java_script_enabled=False)
    page.goto(persona_url(tomori))
    page.get_by_role("switch", name="Punishments").click()
    expect(page.get_by_role("switch", name="Punishments")).not_to_be_checked()
    page.get_by_role("searchbox").fill("reason k")
    page.get_by_role("button", name="Apply").click()
    page.get_by_role("button", name="Prune all matching").click()
    page.get_by_role("button", name="Prune 1 group").click()
    expect(page.get_by_text("No groups match")).to_be_visible()
    page.get_by_role("button", name="Undo").click()
    expect(page.locator("#block")).to_contain_text("reason k")
    assert bot.all_rows() == eleven


@pytest.mark.standalone
def test_search_as_you_type_keeps_its_place_through_a_change(page_for, tomori, eleven):
    page = page_for("manager")
    page.goto(persona_url(tomori))
    page.get_by_role("searchbox").press_sequentially("son c")
    expect(page.get_by_text("1 group", exact=True)).to_be_visible()
    page.get_by_role("button", name="Prune all matching").click()
    page.get_by_role("button", name="Prune 1 group").click()
    expect(page.locator("#block")).not_to_contain_text("reason c")
    expect(page.get_by_role("searchbox")).to_have_value("son c")
    assert page.url.endswith("/?q=son%20c")


@pytest.mark.standalone
def test_a_switch_keeps_the_focus(page_for, tomori, eleven):
    page = page_for("manager")
    page.goto(persona_url(tomori))
    page.get_by_role("switch", name="Rewards").click()
    expect(page.locator("#block")).to_contain_text("The bot sends no feedback")
    expect(page.get_by_role("switch", name="Rewards")).to_be_focused()


@pytest.mark.standalone
def test_a_stale_confirmation_is_replaced_in_its_dialog(page_for, tomori, ada, eleven):
    page = page_for("manager")
    page.goto(persona_url(tomori))
    page.get_by_role("button", name="Actions: reason k").click()
    page.get_by_role("button", name="Prune", exact=True).click()
    confirm = page.get_by_role("button", name="Prune 1 group")
    confirm.wait_for()
    bot.repeat(tomori, ada, "reason k")
    confirm.click()
    expect(page.get_by_role("dialog")).to_contain_text("changed after the confirmation")
    # Any sooner, it would be the second half of a double click.
    page.wait_for_timeout(A_MOMENT_MS)
    confirm.dblclick()
    expect(page.locator("#messages")).to_contain_text("Pruned 1 group")


@pytest.mark.standalone
def test_a_failed_request_says_so_and_offers_a_reload(page_for, server):
    page = page_for("manager")
    page.goto(server_url(server, "capabilities/"))
    page.context.clear_cookies(name=settings.CSRF_COOKIE_NAME)
    page.get_by_role("switch", name="Stickers").click()
    expect(page.get_by_role("alert")).to_contain_text("This page is out of date")
    page.context.set_offline(True)
    page.get_by_role("switch", name="Stickers").click()
    expect(page.get_by_role("alert")).to_contain_text("Check your connection")
    expect(page.get_by_role("button", name="Reload")).to_be_visible()


@pytest.mark.standalone
def test_a_long_prune_shows_how_far_it_has_come(page_for, tomori, ada, monkeypatch):
    monkeypatch.setattr("conditioning_admin.ledger.writing.BATCH_SIZE", 1)
    monkeypatch.setattr("conditioning_admin.ledger.writing._PAUSE_SECONDS", 0.1)
    bot.rows(tomori, ada, map(str, range(30)))
    page = page_for("manager")
    page.goto(persona_url(tomori, "?show=all"))
    page.get_by_role("button", name="Prune all").click()
    page.get_by_role("button", name="Prune 30 groups").click()
    page.locator("progress.working[max='30']").wait_for()
    expect(page.locator("#messages")).to_contain_text("Pruned 30 groups")


@pytest.mark.standalone
def test_going_back_never_moves_a_tick_to_another_group(page_for, tomori, ada, eleven):
    page = page_for("manager")
    page.goto(persona_url(tomori))
    page.get_by_role("checkbox", name="Select: reason j").check()
    page.get_by_role("link", name="reason b", exact=True).click()
    bot.row(tomori, ada, "newest")
    page.go_back()
    expect(page.get_by_role("link", name="newest", exact=True)).to_be_visible()
    expect(page.get_by_role("checkbox", name="Select: reason k")).not_to_be_checked()


@pytest.mark.standalone
def test_on_a_phone_the_other_tabs_and_the_account_are_behind_buttons(page_for, server):
    page = page_for("manager", viewport={"width": 360, "height": 640}, java_script_enabled=False)
    page.goto(server_url(server))
    for button, link in (("More", "Members"), ("Account", "Password")):
        expect(page.get_by_role("link", name=link)).to_be_hidden()
        page.get_by_role("button", name=button).click()
        expect(page.get_by_role("link", name=link)).to_be_in_viewport()
