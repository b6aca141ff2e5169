from io import StringIO

import pytest
from django.core.management import call_command
from playwright.sync_api import expect

from conditioning_admin.bot.settings import capabilities
from tests.support import bot
from tests.support.serving import link_in


@pytest.mark.attached
def test_from_the_printed_link_to_a_changed_block_without_a_reload(page_for, server, tomori, ada):
    bot.rows(tomori, ada, ["was kind", "told a pun"])
    bot.row(tomori, ada, "was rude", "bonk")
    printed = StringIO()
    call_command("login_link", stdout=printed)
    page = page_for("visitor")
    page.goto(link_in(printed.getvalue()))
    page.get_by_role("button", name="Sign in").click()
    page.get_by_role("link", name="Tomori").click()
    block = page.locator("#block")
    expect(block).to_contain_text("was rude")
    page.evaluate("window.isTheSamePage = true")

    page.get_by_role("switch", name="Punishments").click()
    expect(block).not_to_contain_text("was rude")
    page.get_by_role("button", name="Actions: told a pun").click()
    page.get_by_role("button", name="Prune", exact=True).click()
    page.get_by_role("button", name="Prune 1 group").click()
    expect(block).not_to_contain_text("told a pun")
    expect(block).to_contain_text("was kind")
    assert page.evaluate("window.isTheSamePage")

    page.get_by_role("link", name="Capabilities").click()
    page.get_by_role("switch", name="Playful Interactions").click()
    expect(page.get_by_role("status")).to_contain_text("10 minutes")
    assert not capabilities(server)["conditioning_interactions"].enabled
