import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.review.test_findings import TRICK, crowd
from tests.support import bot
from tests.support.pages import persona_url, server_url

pytestmark = pytest.mark.standalone


@pytest.fixture
def every_finding(server, tomori, ada, bo):
    aoi = bot.persona(server, "Aoi")
    bot.row(tomori, bo, "sang a lullaby", count=12)
    bot.row(tomori, bo, "## " + "w" * 240 + "\u202e")
    crowd(tomori, 6)
    bot.rows(tomori, ada, [f"said thing {number}" for number in range(6)], "bonk")
    bot.row(tomori, bo, "good joke", "pinch")
    bot.rows(tomori, bot.user("N" * 100), ["good joke", "Good joke!", TRICK])
    bot.row(tomori, aoi, "hugged me", count=4)
    bot.row(aoi, tomori, "hugged me back", count=3)


@pytest.mark.parametrize("script", [True, False])
def test_a_manager_merges_duplicates_and_undoes_it(page_for, server, tomori, ada, bo, script):
    bot.row(tomori, ada, "good joke", count=2)
    bot.row(tomori, bo, "Good joke!", "kiss")
    page = page_for("manager", java_script_enabled=script)
    page.goto(server_url(server, "review/"))
    expect(page.get_by_role("link", name="Review 1 finding")).to_be_visible()
    page.get_by_label("Wording to keep").select_option(label="Good joke! (kiss)")
    page.get_by_role("button", name="Merge").click()
    page.get_by_role("button", name="Merge these groups").click()
    expect(page.get_by_text("Nothing needs your attention.")).to_be_visible()
    expect(page.get_by_role("link", name="Review", exact=True)).to_be_visible()
    assert bot.reasons() == ["Good joke!", "Good joke!"]
    page.get_by_role("button", name="Undo").click()
    expect(page.get_by_role("link", name="Review 1 finding")).to_be_visible()


def test_a_manager_works_through_every_kind_of_finding(page_for, server, every_finding):
    page = page_for("manager")
    page.goto(server_url(server, "review/"))
    for title, fix, confirmation in [
        ("A favourite was pushed out", "Bring to the front", "Bring this group to the front"),
        ("Two personas in a loop", "Remove what Aoi gave Tomori", "Remove 1 row"),
        ("One voice fills the section", "Prune these 6 groups", "Prune 6 groups"),
        ("Both rewarded and punished", "Dismiss", None),
    ]:
        finding = page.get_by_role("article").filter(has_text=title)
        finding.get_by_role("button", name=fix).press("Enter")
        if confirmation:
            page.get_by_role("dialog").get_by_role("button", name=confirmation).press("Enter")
        expect(finding).to_have_count(0)
    expect(page.get_by_role("link", name="Review 3 findings")).to_be_visible()


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_findings_and_charts_are_accessible_on_a_phone(page_for, server, tomori, every_finding, scheme):
    page = page_for("manager", color_scheme=scheme, viewport={"width": 360, "height": 740})
    for url, role, name in [
        (server_url(server, "review/"), "heading", "Near-duplicates"),
        (persona_url(tomori), "img", "Slots in the prompt, by actor"),
    ]:
        page.goto(url, wait_until="networkidle")
        expect(page.get_by_role(role, name=name)).to_be_visible()
        expect(page.get_by_role("link", name="Review 7 findings")).to_be_visible()
        assert Axe().run(page).response["violations"] == []
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
