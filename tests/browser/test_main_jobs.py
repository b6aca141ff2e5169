"""How many taps and keys the main jobs take."""

import pytest
from django.utils import translation
from playwright.sync_api import expect

from conditioning_admin.bot.settings import capabilities
from conditioning_admin.rules import watching
from conditioning_admin.rules.queries import standings
from tests.support import bot
from tests.support.accessibility import DESKTOP, PHONE
from tests.support.browser import A_MOMENT_MS
from tests.support.guarding import as_actor, gives
from tests.support.pages import persona_url, server_url

every_screen = pytest.mark.parametrize(
    ("language", "options"),
    [
        ("en", {"viewport": PHONE, "color_scheme": "dark"}),
        ("ja", {"viewport": PHONE, "java_script_enabled": False}),
        ("ja", {"viewport": DESKTOP}),
    ],
)


@pytest.fixture
def signed_in(page_for, account_for, tomori, language, options):
    def sign_in():
        account = account_for("manager")
        account.set_password("a long password")
        account.save()
        page = page_for("visitor", locale=language, has_touch=True, **options)
        page.goto("/")
        page.locator("[name=username]").fill("manager")
        page.locator("[name=password]").fill("a long password")
        page.keyboard.press("Enter")
        return page

    with translation.override(language):
        yield sign_in


def tap(control):
    control.page.wait_for_timeout(A_MOMENT_MS)
    control.tap()


@every_screen
def test_three_taps_end_a_flood(signed_in, server, tomori, ada, bo):
    bot.row(tomori, ada, "was patient")
    bot.rows(tomori, bo, "abcdefghij")
    page = signed_in()
    tap(page.locator("a.inbox-line"))
    tap(page.get_by_role("button", name=translation.gettext("Prune all and hold")))
    tap(page.locator(".confirmation-foot button"))
    expect(page.get_by_text(translation.gettext("Nothing needs your decision."))).to_be_visible()
    assert standings(server, [as_actor(bo)])[as_actor(bo)].hold is not None
    assert bot.reasons() == ["was patient"]


@pytest.mark.parametrize(
    ("language", "options"),
    [("en", {"viewport": PHONE}), ("ja", {"viewport": PHONE, "java_script_enabled": False})],
)
def test_four_taps_end_a_raid_of_twelve_and_spare_the_bystanders(signed_in, server, tomori, ada, bo):
    bot.row(tomori, ada, "was patient")
    bot.row(tomori, bo, "told a story")
    raiders = [bot.user(f"Raider {number}") for number in range(12)]
    for number, raider in enumerate(raiders):
        gives(tomori, raider, f"mocked Robin {number}")
        if number in (3, 9):
            gives(tomori, ada if number == 3 else bo, f"spoke during the raid {number}")
    bystanders = [row for row in bot.all_rows() if row["user_id"] in (ada.pk, bo.pk)]

    page = signed_in()
    assert page.viewport_size["width"] == 360
    tap(page.locator("a.inbox-line"))
    tap(page.get_by_role("button", name=translation.gettext("Hold newcomers for 24 hours")))
    expect(page.get_by_text(translation.gettext("A rule holds newcomers"), exact=True)).to_be_visible()
    tap(page.get_by_role("button", name=translation.gettext("Prune and hold these accounts")))
    tap(page.locator(".confirmation-foot button"))
    expect(page.get_by_text(translation.gettext("Nothing needs your decision."))).to_be_visible()

    held = {
        actor
        for actor, one in standings(server, list(map(as_actor, [*raiders, ada, bo]))).items()
        if one.hold
    }
    assert held == set(map(as_actor, raiders))
    gives(tomori, bot.user(), "the thirteenth")
    watching.watch()
    assert bot.all_rows() == bystanders


@every_screen
def test_two_taps_switch_a_capability_off(signed_in, server):
    page = signed_in()
    tap(page.get_by_role("link", name=translation.gettext("Capabilities")))
    switch = page.get_by_role("switch").first
    tap(switch)
    expect(switch).not_to_be_checked()
    assert not capabilities(server)["conditioning_interactions"].enabled


def press(page, keys):
    for key in keys.split():
        page.keyboard.press(key)
    return len(keys.split())


def test_fifteen_keys_prune_a_group_that_a_search_finds(page_for, tomori, aoi, ada, bo):
    bot.rows(tomori, ada, ["a pun", "a worse pun", "the worst pun", *map(str, range(8))])
    page = page_for("manager")
    page.goto(persona_url(tomori))
    keys = press(page, "Tab Tab Enter")
    page.keyboard.type("pun", delay=60)
    expect(page.locator("#groups li")).to_have_count(3)
    keys += press(page, "Tab Tab Tab Tab Enter")
    expect(page.get_by_role("button", name="Prune", exact=True)).to_be_focused()
    keys += press(page, "Enter")
    expect(page.locator("#dialog-title")).to_be_focused()
    keys += press(page, "Tab Tab Tab Tab Enter")
    expect(page.get_by_role("button", name="Undo")).to_be_visible()
    assert "the worst pun" not in bot.reasons()
    assert len(bot.reasons()) == 10
    assert keys <= 15
    expect(page.get_by_role("button", name="Actions: a worse pun")).to_be_focused()
    page.wait_for_timeout(A_MOMENT_MS)
    press(page, "Control+z")
    expect(page.get_by_role("button", name="Actions: the worst pun")).to_be_visible()


def test_a_list_is_one_stop_and_arrows_reach_all_of_it(page_for, tomori, ada):
    bot.rows(tomori, ada, ["third", "second", "first"])
    page = page_for("manager")
    page.goto(persona_url(tomori))
    page.get_by_role("switch", name="Rewards").focus()
    press(page, "Tab ArrowDown")
    expect(page.get_by_role("button", name="Actions: second")).to_be_focused()
    press(page, "ArrowLeft ArrowLeft ArrowLeft End")
    expect(page.get_by_role("checkbox", name="Select: third")).to_be_focused()
    press(page, "Tab")
    expect(page.get_by_role("switch", name="Punishments")).to_be_focused()
    press(page, "Shift+Tab")
    expect(page.get_by_role("checkbox", name="Select: third")).to_be_focused()


def test_the_switch_for_all_personas_shows_mixed_and_keeps_the_focus(page_for, server, tomori, aoi):
    page = page_for("manager")
    page.goto(server_url(server))
    for_all = page.get_by_role("checkbox", name="All personas Rewards")
    page.get_by_role("switch", name="Aoi Rewards").press("Space")
    expect(for_all).to_have_attribute("aria-checked", "mixed")
    expect(page.get_by_role("switch", name="Aoi Rewards")).to_be_focused()
    for state in ("false", "true"):
        page.wait_for_timeout(A_MOMENT_MS)
        for_all.press("Space")
        expect(page.get_by_role("switch", name="Tomori Rewards")).to_have_attribute("aria-checked", state)
        expect(for_all).to_have_attribute("aria-checked", state)
