import pytest
from playwright.sync_api import expect

from tests.review.conftest import INJECTION, work
from tests.support import bot


@pytest.mark.standalone
def test_searching_keeps_the_order_and_sorting_keeps_the_search(page_for, tomori, elsewhere, ada):
    bot.persona(bot.server(), "Nerine")
    bot.row(elsewhere, ada, INJECTION)
    work()
    page = page_for("operator", viewport={"width": 360, "height": 800})
    page.goto("/?sort=-name")
    page.get_by_role("searchbox").fill("nerine")
    expect(page.get_by_text("2 of 3 servers")).to_be_visible()
    expect(page.get_by_role("rowheader").last).to_contain_text(elsewhere.server.server_disc_id)

    page.get_by_role("link", name="Put the most urgent first").click()
    expect(page.get_by_role("rowheader").first).to_contain_text(elsewhere.server.server_disc_id)
    expect(page.get_by_role("rowheader")).to_have_count(2)
    page.get_by_label("Show", exact=True).select_option("serious")
    expect(page.get_by_text("1 of 3 servers")).to_be_visible()
