"""With a bot token, names can also come from Discord."""

import pytest

from conditioning_admin.discord.models import DiscordAnswer
from tests.api.calls import text_in
from tests.discord.conftest import (
    MODERATOR,
    bot_token,  # noqa: F401
    discord,  # noqa: F401
)
from tests.support import bot

pytestmark = pytest.mark.usefixtures("bot_token")

CHANNEL = "600000000000000001"


def test_a_reaction_names_channels_and_discord_is_not_asked_about_strangers(
    request, api, server, tomori, ada
):
    fake = request.getfixturevalue("discord")
    fake.add_channel(server.server_disc_id, CHANNEL, "general", 0)
    reaction = api.gesture(ada, tomori, "bonk", f"<@{MODERATOR}> in <#{CHANNEL}>").json()["reaction"]
    assert text_in(reaction["item"]).endswith(f": <@{MODERATOR}> in the channel named `general`.]")
    assert fake.calls
    assert MODERATOR not in str(fake.calls)


@pytest.mark.standalone
def test_erasing_a_member_forgets_their_name_from_discord(operator_api, tomori):
    bot.row(tomori, bot.user(discord_id=MODERATOR))
    assert "by moderator." in text_in(operator_api.get(f"personas/{tomori.pk}/context")["item"])
    operator_api.call("DELETE", f"members/{MODERATOR}")
    assert MODERATOR not in str(list(DiscordAnswer.objects.values()))
