"""A JSON export carries the personas, who shares feedback with whom, and their switches."""

import json

import pytest
from django.core.management import call_command

from conditioning_admin.bot.models import Persona, PersonaConfig, Server
from conditioning_admin.bot.personas import prompt_personas
from conditioning_admin.transfer.importing import BadImport
from conditioning_admin.transfer.matching import CreateFor
from tests.support import bot
from tests.support.pages import confirm, text_of
from tests.transfer.moving import exported, imported, planned

CREATE = {"create_for": CreateFor.ALL_ROWS}


@pytest.fixture
def twin(server, tomori, ada):
    """Shares Tomori's feedback, and has its punishments off."""
    made = bot.persona(server, "Twin", lineage=4)
    bot.create(PersonaConfig, persona=made, punish_conditioning_enabled=False)
    bot.row(tomori, ada)
    bot.row(tomori, ada, "was rude", "bonk")
    return made


def personas_of(server_id):
    server = Server.objects.get(server_disc_id=server_id)
    found = prompt_personas(server)
    return [
        {
            "name": one.name,
            "switches": (one.reward_on, one.punish_on),
            "shares with": [other.name for other in found if other.lineage == one.lineage],
            "prompt": bot.block(Persona.objects.get(pk=one.id)),
        }
        for one in found
    ]


@pytest.mark.standalone
@pytest.mark.parametrize("same_id", [True, False])
def test_an_empty_installation_gets_the_same_personas_switches_and_prompts(
    server, twin, ada, tmp_path, same_id
):
    bot.create(PersonaConfig, persona=bot.persona(server, "Quiet"), reward_conditioning_enabled=False)
    bot.row(bot.persona(server, "Unread", lineage=-5), ada)
    before = personas_of(server.server_disc_id)
    (tmp_path / "file").write_bytes(exported(server))
    bot.wipe()

    server_id = server.server_disc_id if same_id else "other"
    for _twice in range(2):
        call_command("import_conditioning", tmp_path / "file", server=server_id, create_missing=True)
        assert personas_of(server_id) == before


@pytest.mark.standalone
def test_the_page_creates_a_missing_persona_though_no_row_is_new(server, twin, upload, operator):
    before, data = personas_of(server.server_disc_id), exported(server)
    bot.delete(twin)
    dry_run = upload(data, create_missing="on")
    assert "It turns switches off, as the file has them, for: Twin." in text_of(dry_run)
    assert "You can undo this" not in text_of(dry_run)
    assert "Created the personas" in text_of(confirm(operator, dry_run))
    assert personas_of(server.server_disc_id) == before


@pytest.mark.standalone
def test_the_command_restores_a_server_that_has_only_personas(server, tomori, aoi, tmp_path):
    (tmp_path / "file").write_bytes(exported(server))
    bot.wipe()
    call_command("import_conditioning", tmp_path / "file", server=server.server_disc_id, dry_run=True)
    assert not Persona.objects.exists()
    call_command("import_conditioning", tmp_path / "file", server=server.server_disc_id)
    assert [one["name"] for one in personas_of(server.server_disc_id)] == ["Tomori", "Aoi"]


@pytest.mark.standalone
@pytest.mark.parametrize("name", ["Tomori", "Twin"])
def test_a_persona_renamed_since_its_export_is_not_created_again(server, twin, name):
    data = exported(server)
    Persona.objects.filter(persona_nickname=name).update(persona_nickname="Renamed")
    assert planned(server, data, **CREATE).is_empty


def test_a_persona_that_exists_keeps_its_switches_and_the_dry_run_says_so(server, twin):
    data = exported(server)
    bot.table(PersonaConfig).update(punish_conditioning_enabled=True)
    assert "other switches, and are left so: Twin." in planned(server, data, **CREATE).notes[-1]
    imported(server, data, **CREATE)
    assert "was rude" in bot.block(twin)


@pytest.mark.parametrize(
    "persona", ["Emi", {"name": "Emi"}, {"name": "Emi", "lineage": 1, "reward": "maybe"}]
)
def test_a_bad_persona_in_the_list_is_refused(server, persona):
    with pytest.raises(BadImport) as refusal:
        planned(server, json.dumps({"version": 1, "personas": [persona], "rows": []}).encode())
    assert [problem.field for problem in refusal.value.problems] == ["personas"]
