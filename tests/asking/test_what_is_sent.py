import re

import pytest

from conditioning_admin.bot.own_prompts import obstacle_to_reading
from conditioning_admin.ledger.models import Change
from conditioning_admin.prompt.conversation import OwnPrompt, conversation
from conditioning_admin.prompt.mentions import Names
from tests.support import bot
from tests.support.pages import persona_url, text_of
from tests.support.processes import ROOT

GRANTS = (ROOT / "docs" / "examples" / "role-prompts.sql").read_text(encoding="utf-8")


def sent(block="", **own):
    names = Names({"1" * 18: "Ada"})
    return [tuple(one.values()) for one in conversation(OwnPrompt(**own), "Tomori", names, block, "Hi {bot}")]


def test_the_parts_come_in_the_bots_order_and_the_block_is_left_as_it_is():
    assert sent(
        "- {bot} {{random:a,b}}",
        servers="Be kind to {user}.",
        personas=f"{{{{char}}}} adores <@{'1' * 18}>.",
        attributes=["Shy", "Small"],
        sample_inputs=["Hello {bot}", "__UNPAIRED_SAMPLE_DIALOGUE__"],
        sample_answers=["Hm.", "{bot}: Well?"],
    ) == [
        ("system", "Be kind to User.\n\nTomori adores Ada.\n\nShy\nSmall\n\n- {bot} {{random:a,b}}"),
        ("user", "Hello Tomori"),
        ("assistant", "Tomori: Hm."),
        ("assistant", "Tomori: Well?"),
        ("user", "User: Hi {bot}"),
    ]


def test_samples_of_unequal_length_are_all_dropped_and_nothing_empty_is_sent():
    assert sent(servers=" ", sample_inputs=["a", "b"], sample_answers=["c"]) == [("user", "User: Hi {bot}")]


@pytest.mark.parametrize(
    ("written", "filled"),
    [
        ("{{random:a,b}} {random::c,d::e}", "a c,d"),
        ("{{user_formatted}} {user_formatted}", "User User"),
        ("a{{if tool:x}}b{{/if}}c", "ac"),
        ("{{if tool:x}}a{{if tool:y}}b{{else}}c{{/if}}{{else}}d\n{{if !tool:z}}e{{/if}}{{/if}}", "d\ne"),
        ("{{if tool:x}}never closed", "{{if tool:x}}never closed"),
    ],
)
def test_macros_get_one_value_and_there_are_no_tools(written, filled):
    assert sent(personas=written)[0] == ("system", filled)


@pytest.mark.standalone
def test_standalone_a_persona_has_a_prompt_that_only_managers_see(
    ask, manager, client_for, model, tomori, lesson
):
    for _press in range(2):
        manager.post(persona_url(tomori, "playground/ask/prompt/"), {"prompt": "{bot} is shy.\r\nVery."})
    page = ask()
    assert model.systems()[:2] == [f"Tomori is shy.\nVery.\n\n{bot.block(tomori)}", "Tomori is shy.\nVery."]
    assert "Tomori is shy." in text_of(page)
    assert [change.text for change in Change.objects.all()] == ["Changed Tomori's own prompt"]
    viewer = client_for("viewer")
    assert "is shy" not in viewer.get(persona_url(tomori, "playground/")).text
    assert viewer.get(page.request["PATH_INFO"]).status_code == 403


@pytest.fixture
def revoking(db):
    yield
    bot.sql(GRANTS.replace("GRANT", "REVOKE").replace(" TO ", " FROM "))
    bot.sql("DELETE FROM persona_presets")


@pytest.fixture
def described(server, tomori, revoking):
    bot.sql("INSERT INTO server_chat_configs VALUES (%s, 'Server.')", [server.pk])
    bot.sql("INSERT INTO persona_configs (persona_id, persona_prompt) VALUES (%s, 'Own.')", [tomori.pk])
    bot.sql(
        "UPDATE personas SET attribute_list = '{old}', sample_dialogues_in = '{in}', "
        "sample_dialogues_out = '{out}', preset_lineage_id = 4, preset_language = 'ja'"
    )
    bot.sql("INSERT INTO persona_presets VALUES (DEFAULT, 'One', 'Preset.', 4, 'ja', '{p}', '{pi}', '{po}')")


@pytest.mark.attached
@pytest.mark.parametrize(
    ("statement", "contents"),
    [
        ("SELECT 1", ["Server.\n\nOwn.\n\nold", "in", "Tomori: out"]),
        (
            "INSERT INTO persona_attributes (persona_id, attribute_order, attribute_text) "
            "SELECT persona_id, 3 - n, n::text FROM personas, generate_series(1, 2) AS n",
            ["Server.\n\nOwn.\n\n2\n1", "in", "Tomori: out"],
        ),
        ("UPDATE personas SET is_pointer = true", ["Server.\n\nPreset.\n\np", "pi", "Tomori: po"]),
        (
            "UPDATE personas SET is_pointer = true, preset_language = 'en', sample_dialogues_in = NULL",
            ["Server.\n\nOwn.\n\nold"],
        ),
    ],
    ids=["its columns", "its attributes", "a pointer", "a pointer to nothing"],
)
def test_attached_the_own_prompt_is_read_as_the_bot_reads_it(ask, model, described, statement, contents):
    bot.sql(GRANTS)
    bot.sql(statement)
    assert "are left out" not in text_of(ask())
    assert [one["content"] for one in model.bodies[0]["messages"]] == [*contents, "User: Favourite food?"]


@pytest.mark.attached
def test_the_released_role_asks_with_the_block_alone_and_is_told_the_grant(
    ask, model, described, tomori, lesson
):
    page = text_of(ask())
    assert model.systems()[0] == bot.block(tomori)
    assert "the database role needs a grant" in page
    statements = re.findall("GRANT [^;]*;", page)
    assert statements == re.findall("GRANT [^;]*;", " ".join(GRANTS.split()))


@pytest.mark.attached
def test_an_older_bot_is_not_offered_a_grant_that_would_fail(ask, model, tomori, lesson):
    bot.sql("ALTER TABLE persona_attributes RENAME TO elsewhere")
    try:
        assert obstacle_to_reading().grants == ""
        assert "this version of the bot" in text_of(ask())
    finally:
        bot.sql("ALTER TABLE elsewhere RENAME TO persona_attributes")
    assert model.systems()[0] == bot.block(tomori)
