import pytest
from playwright.sync_api import expect

from conditioning_admin.ledger.models import HeldRow
from tests.review.test_findings import TRICK, crowd
from tests.review.test_floods import raid
from tests.support import bot
from tests.support.accessibility import PHONE, faults_in_light_and_dark
from tests.support.browser import A_MOMENT_MS
from tests.support.held import hold
from tests.support.pages import server_url


@pytest.fixture
def every_finding(server, tomori, aoi, ada, bo):
    bot.row(tomori, bo, "sang a lullaby", count=12)
    bot.row(tomori, bo, "## " + "w" * 240 + "\u202e")
    crowd(tomori, 6)
    bot.rows(tomori, ada, [f"said thing {number}" for number in range(6)], "bonk")
    bot.row(tomori, bo, "good joke", "pinch")
    bot.rows(tomori, bot.user("N" * 100), ["good joke", "Good joke!", TRICK])
    bot.row(tomori, aoi, "hugged me", count=4)
    bot.row(aoi, tomori, "hugged me back", "bonk", count=3)
    raid(aoi, 14)


def item(page, text):
    return page.locator("#inbox > ul > li").filter(has_text=text)


def test_a_manager_works_through_every_kind_of_item(page_for, server, tomori, every_finding):
    hold(tomori, bot.user("Held one"), ["free nitro"])
    page = page_for("manager")
    page.goto(server_url(server, "review/"))
    expect(page.get_by_role("link", name="Inbox 5")).to_be_visible()
    for text, fix, confirmation in [
        ("A burst took", "Prune and hold these accounts", "Prune feedback in 14 groups"),
        ("keep teaching each other", "Prune what Aoi gave Tomori", "Prune feedback in 1 group"),
        ("fills 6 of", "Prune all and hold", "Prune feedback in 6 groups"),
        ("Held one", "Discard", "Discard feedback in 1 group"),
        ("Suspicious text from Bo", "Dismiss", None),
        ("Suspicious text from", "Dismiss", None),
    ]:
        item(page, text).get_by_role("button", name=fix).press("Enter")
        if confirmation:
            page.get_by_role("dialog").get_by_role("button", name=confirmation).press("Enter")
        expect(item(page, text)).to_have_count(0)
        page.wait_for_timeout(A_MOMENT_MS)
    expect(page.get_by_role("link", name="Inbox", exact=True)).to_be_visible()


def test_news_comes_last_and_moves_no_button(page_for, server, tomori, aoi, ada, bo):
    hold(tomori, ada, ["ends elsewhere"], rule_kind="approval")
    hold(tomori, bo, ["stays"], rule_kind="words")
    page = page_for("manager", viewport=PHONE)
    page.clock.install()
    page.goto(server_url(server, "review/"))
    button = item(page, "Bo").get_by_role("button", name="Discard")
    before = button.bounding_box()
    HeldRow.objects.filter(reason="ends elsewhere").delete()
    bot.rows(aoi, bot.user("Troll"), "abcdefgh")
    hold(tomori, bo, ["one more"], rule_kind="words")
    page.clock.fast_forward(6000)
    expect(page.locator("#inbox > ul > li").last).to_contain_text("Troll")
    expect(item(page, "Bo")).to_contain_text("See what is held (2)")
    expect(item(page, "Ada")).to_have_attribute("inert", "")
    expect(page.get_by_text("2 to decide")).to_be_visible()
    assert button.bounding_box() == before


def test_every_kind_of_item_is_accessible_on_a_phone(page_for, server, tomori, every_finding):
    for name in ("One", "Other"):
        hold(tomori, bot.user(name), ["too many"], rule_kind="slot_limit")
    page = page_for("manager", viewport=PHONE)
    page.goto(server_url(server, "review/"))
    expect(item(page, "Feedback from 2 members")).to_be_visible()
    assert faults_in_light_and_dark(page) == []
