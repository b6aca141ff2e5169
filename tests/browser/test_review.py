import pytest
from playwright.sync_api import expect

from tests.review.test_findings import TRICK, crowd
from tests.review.test_floods import raid
from tests.support import bot
from tests.support.accessibility import PHONE, faults_in_light_and_dark
from tests.support.pages import persona_url, server_url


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


@pytest.mark.parametrize("script", [True, False])
def test_a_manager_merges_duplicates_and_undoes_it(page_for, server, tomori, ada, bo, script):
    crowd(tomori, 9)
    bot.row(tomori, ada, "good joke", count=2)
    bot.row(tomori, bo, "Good joke!", "kiss")
    page = page_for("manager", java_script_enabled=script)
    page.goto(server_url(server, "review/"))
    page.get_by_label("Wording to keep").select_option(label="Good joke! (kiss)")
    page.get_by_role("button", name="Merge").click()
    page.get_by_role("button", name="Merge these groups").click()
    expect(page.get_by_text("Nothing needs your attention.")).to_be_visible()
    assert bot.reasons().count("Good joke!") == 2
    page.get_by_role("button", name="Undo").click()
    expect(page.get_by_role("article", name="Duplicates")).to_be_visible()


def test_a_manager_works_through_every_kind_of_finding(page_for, server, every_finding):
    page = page_for("manager")
    page.goto(server_url(server, "review/"))
    expect(page.get_by_role("link", name="Review 4 findings")).to_be_visible()
    page.locator("summary", has_text="4 minor findings").click()
    for title, fix, confirmation in [
        ("A favourite was pushed out", "Pin", "Pin 1 group"),
        ("Both rewarded and punished", "Dismiss", None),
        ("A burst of feedback", "Remove the burst", "Remove 14 pieces of feedback"),
        ("Two personas in a loop", "Remove what Aoi gave Tomori", "Remove 1 piece of feedback"),
        ("One voice fills the section", "Remove and hold", "Remove 6 pieces of feedback"),
    ]:
        finding = page.get_by_role("article", name=title)
        finding.get_by_role("button", name=fix).press("Enter")
        if confirmation:
            page.get_by_role("dialog").get_by_role("button", name=confirmation).press("Enter")
        expect(page.locator(f'article[aria-label="{title}"]')).to_have_count(0)
    expect(page.get_by_role("link", name="Review 1 finding")).to_be_visible()

    page.get_by_role("checkbox", name=TRICK).press("Space")
    page.get_by_role("button", name="Dismiss selected").press("Enter")
    expect(page.get_by_role("link", name="Review", exact=True)).to_be_visible()


def test_findings_and_charts_are_accessible_on_a_phone(page_for, server, tomori, every_finding):
    page = page_for("manager", viewport=PHONE)
    for url, role, name in [
        (server_url(server, "review/?minor=open"), "article", "Duplicates"),
        (persona_url(tomori), "img", "Slots in the prompt, by actor"),
    ]:
        page.goto(url, wait_until="networkidle")
        expect(page.get_by_role(role, name=name)).to_be_visible()
        assert faults_in_light_and_dark(page) == []
