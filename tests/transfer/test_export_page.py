import json

import pytest

from conditioning_admin.bot.sql import execute
from tests.support import bot
from tests.support.pages import counting_queries, server_url, text_of

pytestmark = pytest.mark.attached


@pytest.fixture
def export(manager, server):
    return lambda **query: manager.get(server_url(server, "data/export/"), query)


def listed(response, field="reason"):
    return [row[field] for row in json.loads(response.getvalue())["rows"]]


def test_a_server_export_has_a_shared_lineage_once_and_the_orphans(export, server, tomori, ada):
    bot.persona(server, "Twin", lineage=4)
    bot.row(tomori, ada, "orphaned", persona_lineage_id=777)
    bot.row(tomori, ada, "shared")
    bot.row(bot.persona(bot.server(), lineage=4), ada, "another server's")
    assert listed(export()) == ["shared", "orphaned"]
    assert listed(export(), "persona") == ["Tomori", None]
    assert listed(export(lineage=777)) == ["orphaned"]


def test_a_persona_export_is_a_download_under_that_personas_name(export, server, tomori, ada):
    twin = bot.persona(server, 'Twin "2"\n', lineage=4)
    bot.row(tomori, ada, "shared")
    bot.row(bot.persona(server, "Nerine"), ada, "another persona's")
    response = export(persona=twin.pk)
    assert response["Content-Disposition"].startswith(
        f'attachment; filename="conditioning-{server.server_disc_id}-twin-2-'
    )
    assert listed(response, "persona") == [twin.persona_nickname]


def test_a_filtered_export_has_whole_groups_as_the_list_does(export, tomori, ada, bo):
    bot.rows(tomori, ada, ["good joke", "bad joke"])
    bot.rows(tomori, bo, ["Good joke", "was kind"])
    assert listed(export(persona=tomori.pk, q="joke", actor=f"u{bo.pk}")) == ["good joke", "Good joke"]
    assert listed(export(q="kind", status="in_prompt")) == ["was kind"]
    assert listed(export(type="punish")) == []


@pytest.mark.parametrize("query", [{"format": "xml"}, {"persona": "x"}, {"lineage": 2**63}, {"age": "old"}])
def test_a_bad_parameter_is_refused_rather_than_widening_the_export(export, query):
    assert export(**query).status_code == 400


def test_the_page_says_what_a_file_leaves_out(manager, server):
    text = text_of(manager.get(server_url(server, "data/")))
    assert "It leaves out switches" in text
    assert "Both leave out rules, held feedback" in text


def test_another_servers_persona_is_not_found(export):
    assert export(persona=bot.persona(bot.server()).pk).status_code == 404


def test_a_download_streams_without_touching_a_database(export, tomori, ada):
    bot.rows(tomori, ada, map(str, range(2500)))
    response = export(format="csv")
    with counting_queries() as statements:
        pieces = list(response.streaming_content)
    assert len(pieces) > 1
    assert b"".join(pieces).count(b"\n") == 2501
    assert statements == []


@pytest.mark.attached
def test_an_unread_download_holds_nothing_on_the_bots_database(export, tomori, ada):
    bot.rows(tomori, ada, map(str, range(2500)))
    response = export()
    next(iter(response.streaming_content))
    assert execute("SELECT name FROM pg_cursors") == []
    assert bot.sql("SELECT pid FROM pg_locks WHERE relation = 'conditioning_history'::regclass") == []
    response.close()
