import pytest
from playwright.sync_api import expect

from tests.support import bot
from tests.support.pages import persona_url

pytestmark = [pytest.mark.usefixtures("bot_token"), pytest.mark.standalone]


@pytest.fixture
def actor(discord, server, tomori):
    made = bot.user()
    discord.add_user(made.user_disc_id, "mio")
    discord.join(server.server_disc_id, made.user_disc_id, nick="Mio")
    bot.row(tomori, made)
    return made


def test_the_preview_copies_the_names_that_arrive_later(page_for, tomori, actor):
    page = page_for("viewer")
    page.goto(persona_url(tomori, "preview/"))
    expect(page.get_by_role("link", name="hugged by Mio")).to_be_visible()
    assert page.get_by_role("button", name="Copy", exact=True).get_attribute("data-copy") == bot.block(tomori)


def test_the_playground_asks_discord_about_its_own_actors_alone(page_for, discord, tomori, actor):
    stranger, channel = "700000000000000007", "600000000000000006"
    discord.add_user(stranger, "stranger")
    page = page_for("viewer")
    page.goto(persona_url(tomori, f"playground/?actor=u{actor.pk}&reason=<@{stranger}> <%23{channel}>"))
    later = page.get_by_role("region", name="In later history")
    expect(later).to_contain_text(f"Mio just hugged Tomori: *<@{stranger}> <#{channel}>*")
    asked = str(discord.calls)
    assert actor.user_disc_id in asked
    assert stranger not in asked
    assert "channels" not in asked
