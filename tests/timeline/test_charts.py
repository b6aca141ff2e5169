import html
import re

import pytest

from tests.support import bot
from tests.support.pages import persona_url, server_url, text_of

pytestmark = pytest.mark.both_modes


def descriptions(client, url):
    page = client.get(url).content.decode()
    return [
        html.unescape(label) for label in re.findall(r'<svg [^>]*role="img"[^>]*aria-label="([^"]*)"', page)
    ]


def test_a_personas_charts_count_slots_and_repeats(manager, tomori, ada, bo):
    bot.rows(tomori, ada, ["one", "two", ""], count=2)
    bot.row(tomori, bo, "one")
    bot.row(tomori, ada, "three", "bonk", count=3)
    bot.row(bot.persona(tomori.server, "Aoi"), bo, "not hers", "kiss")
    assert descriptions(manager, persona_url(tomori, "charts/")) == [
        "Who fills the slots. Ada: 3 of 3; Bo: 1 of 3",
        "Reward. hug: 7",
        "Punishment. bonk: 3",
    ]


def test_a_servers_charts_count_each_prompt_but_a_shared_lineages_gestures_once(manager, server, tomori, ada):
    bot.persona(server, "Twin", tomori.persona_lineage_id)
    bot.row(tomori, ada)
    bot.row(bot.persona(bot.server(), lineage=tomori.persona_lineage_id), ada)
    assert descriptions(manager, server_url(server, "charts/")) == [
        "Who fills the slots. Ada: 2 of 2",
        "Reward. hug: 1",
    ]


def test_a_name_in_a_chart_stays_text_and_hides_nothing(manager, tomori):
    bot.row(tomori, bot.user("</text>\u202e"))
    assert "&lt;/text&gt;[U+202E]</text>" in manager.get(persona_url(tomori, "charts/")).content.decode()


def test_without_feedback_there_is_nothing_to_chart(manager, tomori):
    assert descriptions(manager, persona_url(tomori, "charts/")) == []
    assert "There is nothing to chart." in text_of(manager.get(persona_url(tomori, "charts/")))
