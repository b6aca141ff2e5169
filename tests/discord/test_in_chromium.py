import pytest
from playwright.sync_api import expect

from tests.discord.conftest import MODERATOR
from tests.support import bot
from tests.support.browser import A_MOMENT_MS


@pytest.mark.attached
def test_the_whole_sign_in_then_names_fill_in_then_it_ends_mid_request(
    discord, bot_token, page_for, server, tomori, wait
):
    member = bot.user()
    discord.add_user(member.user_disc_id, "username")
    discord.join(server.server_disc_id, member.user_disc_id, nick="Server Nick")
    discord.at_the_keyboard = MODERATOR

    page = page_for("visitor")
    page.goto("/")
    for choice in ("Cancel", "Authorize"):
        # Any sooner, the second press of this link would be taken for half of a double click.
        page.wait_for_timeout(A_MOMENT_MS)
        page.get_by_role("link", name="Sign in with Discord").click()
        page.get_by_role("link", name=choice).click()
    expect(page.get_by_role("link", name="Tea House")).to_be_visible()

    discord.answering.clear()
    bot.row(tomori, member)
    page.get_by_role("link", name="Tomori").click()
    expect(page.get_by_text("name unknown")).to_be_visible()
    page.get_by_role("checkbox", name="Select: was kind").check()
    discord.answering.set()
    expect(page.locator("#block")).to_contain_text("hugged by Server Nick.")
    expect(page.locator("#groups")).to_contain_text("Server Nick")
    expect(page.get_by_role("checkbox", name="Select: was kind")).to_be_checked()

    wait(7 * 86400)
    page.get_by_role("switch", name="Rewards").click()
    expect(page.get_by_role("heading", name="Sign in", level=1)).to_be_visible()
    expect(page.get_by_role("navigation", name="This server")).to_have_count(0)
    assert bot.lineage(tomori).persona.reward_on
