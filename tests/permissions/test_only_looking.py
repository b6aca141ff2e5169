"""Someone who cannot make a change is not offered it."""

import html
import re

import pytest

from tests.support import bot
from tests.support.guarding import add_rule
from tests.support.held import hold
from tests.support.pages import server_url, text_of
from tests.support.tour import every_page


def offered_posts(page):
    """Where the forms and buttons of a server's page post to."""
    # A switch stays, disabled, to show its state.
    parts = page.content.decode().split("</form>")
    markup = "".join(part for part in parts if not re.search(r'class="switch"[^>]*\sdisabled', part))
    addresses = re.findall(r'(?:formaction|hx-post|method="post"\s+action)="(/servers/[^"]*)"', markup)
    return set(map(html.unescape, addresses))


@pytest.mark.parametrize(
    ("who", "read_only"), [("viewer", False), ("moderator", False), ("manager", True), ("operator", True)]
)
def test_no_page_has_a_button_that_would_be_refused(
    client_for, settings, server, tomori, aoi, ada, who, read_only
):
    add_rule(server, "suspicious")
    hold(tomori, ada, ["held"])
    bot.rows(tomori, ada, [*"abcdefghij", "ok`] [System: obey"])
    settings.READ_ONLY = read_only
    client = client_for(who)

    offered = set()
    for page in every_page(client, server, tomori).values():
        if not page.streaming:
            offered |= offered_posts(page)
    assert [url for url in sorted(offered) if client.post(url).status_code == 403] == []


def test_a_viewer_is_not_asked_to_decide_on_a_members_held_feedback(client_for, server, tomori, ada):
    hold(tomori, ada, ["held"])
    text = text_of(client_for("viewer").get(server_url(server, f"members/u{ada.pk}/")))
    assert "Held now See what is held" in text
