from datetime import UTC, datetime

import pytest

from conditioning_admin.bot.models import ConditioningRow, Persona, Server
from conditioning_admin.ledger.undoing import undo
from tests.support import bot
from tests.transfer.moving import exported, imported, planned

pytestmark = pytest.mark.parametrize("file_format", ["json", "csv"])


def rows_without_ids():
    rows = sorted(bot.all_rows(), key=lambda row: (row["server_id"], row["persona_lineage_id"]))
    return [row | {"conditioning_id": None} for row in rows]


def test_every_case_has_the_same_block_and_rows_after_a_round_trip(db, file_format):
    bot.load_cases()
    before = rows_without_ids()
    files = {server: exported(server, file_format) for server in Server.objects.all()}
    bot.wipe()
    bot.load_cases(without=["conditioning_history"])

    for server, data in files.items():
        imported(server, data)

    assert rows_without_ids() == before
    for case in bot.CASES["expected"]:
        persona = Persona.objects.get(server__server_disc_id=case["server"], persona_nickname=case["persona"])
        assert (bot.block(persona, raw=True) or None) == case["raw"]
        assert (bot.block(persona) or None) == case["text"]
    assert [imported(server, data).change for server, data in files.items()] == [None] * len(files)


def test_rows_that_only_the_schema_would_allow_come_back_exactly(server, tomori, ada, file_format):
    bot.row(tomori, ada, "undated", created_at=None, updated_at=None)
    bot.row(tomori, ada, "empty food", action_text="", count=2**31 - 1)
    bot.row(tomori, ada, reason_text=" two\r\nlines ", reason_normalized="")
    bot.row(tomori, ada, "long " * 200, "Wave", persona_lineage_id=-(2**63))
    bot.row(tomori, tomori, "itself", updated_at=datetime(9999, 1, 1, microsecond=1, tzinfo=UTC))
    before, data = rows_without_ids(), exported(server, file_format)
    bot.table(ConditioningRow).all().delete()

    imported(server, data)

    assert rows_without_ids() == before


def test_one_undo_takes_back_a_whole_import(server, tomori, ada, author, file_format):
    bot.rows(tomori, ada, ["one", "two", "three"])
    data = exported(server, file_format)
    bot.table(ConditioningRow).exclude(reason_text="two").delete()
    before = bot.all_rows()

    outcome = imported(server, data)
    undo(outcome.change, author)

    assert outcome.written == 2
    assert bot.all_rows() == before


def test_on_another_server_rows_follow_the_personas_name_not_its_lineage(server, tomori, ada, file_format):
    bot.row(tomori, ada)
    elsewhere = bot.server()
    stranger, namesake = bot.persona(elsewhere, "Locke", lineage=4), bot.persona(elsewhere, "TOMORI")

    imported(elsewhere, exported(server, file_format))

    assert "was kind" in bot.block(namesake)
    assert bot.block(stranger) == ""


def test_another_servers_orphans_reach_no_prompt_now_or_later(server, tomori, ada, file_format):
    bot.row(tomori, ada, "first", persona_lineage_id=1)
    bot.row(tomori, ada, "second", persona_lineage_id=2)
    data = exported(server, file_format)
    elsewhere = bot.server()
    stranger = bot.persona(elsewhere, "Locke", lineage=1)

    assert imported(elsewhere, data).written == 2
    later = bot.persona(elsewhere, "Later", lineage=2)

    assert bot.block(stranger) == ""
    assert bot.block(later) == ""
    assert imported(elsewhere, data).written == 0


@pytest.mark.standalone
def test_orphans_stay_out_of_the_prompt_of_a_server_set_up_again(server, tomori, ada, file_format):
    row = bot.row(tomori, ada, persona_lineage_id=1)
    data = exported(server, file_format)
    bot.delete(row)
    stranger = bot.persona(server, "Locke", lineage=1)

    assert imported(server, data).written == 1
    assert bot.block(stranger) == ""


def test_on_its_own_server_a_renamed_personas_rows_follow_the_lineage(server, tomori, ada, file_format):
    row = bot.row(tomori, ada)
    data = exported(server, file_format)
    bot.delete(row)
    bot.table(Persona).update(persona_nickname="Renamed")

    imported(server, data)

    assert "Renamed was hugged" in bot.block(tomori)


def test_the_export_of_an_empty_server_is_read_as_having_no_rows(server, tomori, file_format):
    found = planned(server, exported(server, file_format))
    assert found.plan.is_empty
    assert found.nothing == "The file has no rows."
