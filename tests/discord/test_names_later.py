"""Names that arrive after the answer that needed them."""

from datetime import timedelta

import pytest
from django.core.management import call_command
from django.utils import timezone
from playwright.sync_api import expect

from conditioning_admin.discord.lookups import refresh_names
from conditioning_admin.discord.models import DiscordAnswer
from tests.api.calls import Api, text_in
from tests.discord.test_names import names_link
from tests.support import bot
from tests.support.pages import persona_url, server_url

pytestmark = [pytest.mark.usefixtures("bot_token"), pytest.mark.standalone]


@pytest.fixture
def mio(discord, server, tomori):
    member = bot.user()
    discord.add_user(member.user_disc_id, "mio")
    discord.join(server.server_disc_id, member.user_disc_id, nick="Mio")
    bot.row(tomori, member)
    return member


@pytest.fixture
def context(server, tomori):
    api = Api.on(server)
    return lambda: text_in(api.get(f"personas/{tomori.pk}/context")["item"])


@pytest.fixture
def renamed_days_ago(discord, server, mio, context):
    assert "by Mio." in context()
    long_ago = timezone.now() - timedelta(days=2)
    DiscordAnswer.objects.update(asked_at=long_ago, needed_at=long_ago)
    discord.join(server.server_disc_id, mio.user_disc_id, nick="Renamed")
    discord.calls.clear()


def test_the_api_uses_an_old_name_without_waiting_and_the_worker_renews_it(
    renamed_days_ago, discord, context
):
    assert "by Mio." in context()
    assert discord.calls == []
    call_command("worker", once=True)
    assert "by Renamed." in context()


def test_a_name_that_nobody_needs_is_not_renewed(renamed_days_ago, discord):
    refresh_names()
    assert discord.calls == []


def test_the_charts_link_to_the_names_that_they_lack(mio, manager, server):
    manager.get(names_link(manager.get(server_url(server, "charts/"))))
    assert b"Mio" in manager.get(server_url(server, "charts/")).content


def test_a_confirmation_links_to_its_names_and_back_to_the_page_before_it(mio, manager, server, tomori):
    fields = {"actor": f"u{mio.pk}", "next": persona_url(tomori)}
    confirmation = manager.post(server_url(server, "members/remove/"), fields)
    assert manager.get(names_link(confirmation)).url == persona_url(tomori)
    assert b"by Mio." in manager.post(server_url(server, "members/remove/"), fields).content


def test_an_open_confirmation_gains_the_name_of_someone_who_moves_in(page_for, mio, tomori, ada):
    bot.rows(tomori, ada, [f"newer {number}" for number in range(10)])
    page = page_for("manager")
    page.goto(persona_url(tomori, "?q=newer+9"))
    line = page.get_by_role("listitem").filter(has_text="newer 9")
    # The page's own prompt and charts do not show Mio, so only the confirmation can have asked.
    line.locator(".menu-button").click()
    line.get_by_role("button", name="Prune").click()
    expect(page.get_by_role("dialog")).to_contain_text("by Mio.")
    assert len(bot.reasons()) == 11
