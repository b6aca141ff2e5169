"""A member's page, the feed, rewording and copying reach nothing on another server."""

import pytest

from tests.support import bot
from tests.support.held import hold
from tests.support.pages import persona_url, server_url, text_of

pytestmark = pytest.mark.both_modes


@pytest.fixture
def elsewhere(tomori):
    """A persona of another server, with the same lineage number."""
    return bot.persona(bot.server(), "Stranger", lineage=tomori.persona_lineage_id)


def test_a_member_of_both_servers_shows_only_what_they_gave_here(manager, server, tomori, elsewhere, ada):
    bot.row(tomori, ada, "given here")
    bot.row(elsewhere, ada, "secret")
    hold(elsewhere, ada, ["held secret"])
    for rest in (f"members/u{ada.pk}/", "", "?q=Ada"):
        text = text_of(manager.get(server_url(server, rest)))
        assert "given here" in text
        assert "secret" not in text


@pytest.mark.parametrize("action", ["reword/", "copy/"])
def test_another_servers_group_is_neither_shown_nor_changed(manager, tomori, aoi, elsewhere, ada, action):
    fields = {"group": bot.row(elsewhere, ada, "secret").pk, "to": aoi.pk, "reason": "changed"}
    reply = manager.post(persona_url(tomori, action), fields, follow=True)
    assert "secret" not in text_of(reply)
    assert reply.redirect_chain
    assert bot.reasons() == ["secret"]
