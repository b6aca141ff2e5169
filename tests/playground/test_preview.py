import html
import json
import re

import pytest

from conditioning_admin.bot.models import Persona, PersonaConfig
from tests.playground.bot_commands import PRIVATE_TEXT, use_model, use_preset
from tests.support import bot
from tests.support.pages import counting_queries, persona_url, server_url, text_of


@pytest.fixture
def preview(client_for, tomori, ada):
    bot.row(tomori, ada, "was kind")
    bot.row(tomori, ada, "was loud", "bonk")
    viewer = client_for("viewer")
    return lambda **what_if: viewer.get(persona_url(tomori, "preview/"), what_if)


@pytest.fixture
def preset(server):
    use_preset(server, ("main", {}), ("chatHistory", {"is_marker": True}), ("ending", {}))


def copied(response):
    found = re.search(r'data-copy="([^"]*)"', response.content.decode())
    return found and html.unescape(found[1])


def test_the_copied_text_is_the_bots_in_every_recorded_case(client_for):
    operator = client_for("operator")
    bot.wipe()
    bot.load_cases()
    for case in bot.CASES["expected"]:
        persona = Persona.objects.get(server__server_disc_id=case["server"], persona_nickname=case["persona"])
        url = persona_url(persona, "preview/")
        assert copied(operator.get(url)) == case["text"]
        assert copied(operator.get(url, {"mentions": "raw"})) == case["raw"]


def test_it_shows_the_role_the_tag_and_the_blocks_size(preview, tomori):
    response, block = preview(), bot.block(tomori)
    text = text_of(response)
    assert "Role system · Tag KNOWLEDGE_SERVER_CONDITIONING" in text
    assert f"Characters {len(block)} Tokens (estimate) ≈" in text
    assert "Rewards 1 of 10 slots Punishments 1 of 10 slots" in text
    assert json.loads(response.context["item_json"])["parts"] == [{"type": "text", "text": block}]


def test_marks_are_explained_only_when_there_are_some(preview, tomori):
    assert "<mark" not in preview().content.decode()
    bot.row(tomori, bot.user(), "greeted {user_term}")
    response = preview()
    assert '<mark class="varies">{user_term}</mark>' in response.content.decode()
    assert "different value on each turn" in text_of(response)
    assert "could not be resolved" in text_of(response)


def test_without_a_preset_the_block_follows_the_lorebook(preview):
    assert "Lorebook entries The feedback People in the conversation" in text_of(preview())


def test_a_preset_is_outlined_without_its_text(preview, preset):
    text = text_of(preview())
    assert "Main The feedback Chathistory marker Ending" in text
    assert PRIVATE_TEXT not in text
    assert "Lorebook entries The feedback" in text_of(preview(preset="off"))


@pytest.mark.parametrize(
    ("what_if", "why"),
    [
        ({"turn": "impersonation"}, "no conditioning while it impersonates"),
        ({"model": "novelai"}, "NovelAI is sent no feedback"),
        ({"reward": "off", "punish": "off"}, "both switched off"),
    ],
)
def test_a_what_if_says_why_there_is_no_block_and_writes_nothing(preview, preset, what_if, why):
    preview()  # The first visit begins the server's history.
    with counting_queries() as statements:
        response = preview(**what_if)
    assert why in text_of(response)
    assert copied(response) is None
    assert not [sql for sql, _ in statements if sql.lstrip().startswith(("INSERT", "UPDATE", "DELETE"))]


def test_a_what_if_can_turn_either_switch_either_way(preview, tomori):
    bot.create(PersonaConfig, pk=tomori.pk, reward_conditioning_enabled=False)
    assert "was kind" not in copied(preview())
    flipped = copied(preview(reward="on", punish="off"))
    assert "was kind" in flipped
    assert "was loud" not in flipped


def test_the_servers_real_novelai_model_drops_the_block(preview, server, tomori):
    use_model(server, "novelai", "kayra")
    assert "NovelAI is sent no feedback" in text_of(preview())
    assert copied(preview(model="chat")) == bot.block(tomori)


def test_an_unknown_what_if_is_refused_by_name(preview):
    response = preview(model="gpt")
    assert response.status_code == 400
    assert "“model”" in text_of(response)


@pytest.mark.parametrize("page", ["overview", "persona"])
def test_a_manager_is_told_when_nothing_reaches_a_persona(manager, server, tomori, page):
    url = server_url(server) if page == "overview" else persona_url(tomori)
    assert "None of this feedback reaches" not in text_of(manager.get(url))
    use_model(server, "novelai", "kayra")
    use_model(bot.persona(server, "Aoi"))
    text = text_of(manager.get(url))
    assert "None of this feedback reaches Tomori" in text
    assert "reaches Aoi" not in text


def test_the_overview_reads_every_personas_model_in_one_query(manager, server):
    for number in range(4):
        bot.persona(server, f"Alter {number}")
    with counting_queries() as statements:
        manager.get(server_url(server))
    assert sum("llm_provider" in sql for sql, _ in statements) == 1
