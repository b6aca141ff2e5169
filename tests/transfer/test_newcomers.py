import json

import pytest

from conditioning_admin.bot.models import (
    BotUser,
    MemberPermissions,
    Persona,
    PersonalizationBlacklist,
    SentName,
)
from conditioning_admin.errors import Forbidden
from conditioning_admin.permissions.authors import Author
from conditioning_admin.servers.setup import ensure_persona
from conditioning_admin.transfer.importing import BadImport, new_prompts
from conditioning_admin.transfer.matching import CreateFor, admit
from tests.support import bot
from tests.support.held import hold
from tests.transfer.moving import exported, imported, planned

pytestmark = pytest.mark.both_modes

CREATE = {"create_for": CreateFor.ALL_ROWS}
HEADER = b"persona,action,reason,actor_id\n"


def exported_names(server):
    return [row.get("actor_name") for row in json.loads(exported(server))["rows"]]


def test_an_export_leaves_out_the_name_of_a_member_who_opted_out(server, tomori, ada, bo):
    bot.row(tomori, ada)
    bot.row(tomori, bo)
    bot.create(PersonalizationBlacklist, server=server, user_disc_id=ada.user_disc_id)
    assert exported_names(server) == [None, "Bo"]


def test_an_export_has_no_names_where_the_server_hides_them_all(server, tomori, ada):
    bot.row(tomori, ada)
    bot.create(MemberPermissions, server=server, personal_memories_enabled=False)
    assert exported_names(server) == [None]


@pytest.mark.attached
def test_attached_an_import_creates_nobody(server, tomori):
    with pytest.raises(BadImport):
        planned(server, HEADER + b"Emi,hug,kind,910000000000000777", **CREATE)


@pytest.mark.standalone
@pytest.mark.parametrize("file_format", ["json", "csv"])
def test_a_move_to_a_fresh_install_keeps_every_block(server, tomori, aoi, ada, file_format):
    bot.row(tomori, ada)
    bot.row(tomori, aoi, "from a persona")
    bot.row(aoi, bot.user("Kit", "ext:42"), "from another bot")
    bot.row(aoi, bot.user("Zero", "1497549923779108100"), "an id that ends in zeros")
    bot.row(tomori, ada, "orphaned", persona_lineage_id=1)
    blocks = [bot.block(tomori), bot.block(aoi)]
    data = exported(server, file_format)
    bot.wipe()
    fresh = bot.server()

    promised = [one.diff.after.text for one in new_prompts(planned(fresh, data, **CREATE))]
    outcome = imported(fresh, data, **CREATE)

    assert outcome.written == 5
    assert promised == blocks
    assert [bot.block(persona) for persona in Persona.objects.order_by("is_alter")] == blocks
    assert imported(fresh, data, **CREATE).written == 0


@pytest.mark.standalone
def test_a_move_keeps_a_name_that_only_its_server_had(server, tomori):
    kit = bot.user(None, "ext:42")
    SentName.objects.create(server=server, user=kit, name="Kit")
    bot.row(tomori, kit)
    namesake = bot.persona(bot.server(), "Tomori")
    imported(namesake.server, exported(server))
    assert "hugged by Kit" in bot.block(namesake)


@pytest.mark.standalone
def test_a_file_never_replaces_a_name(server, tomori, ada):
    imported(
        server, f"persona,action,reason,actor_id,actor_name\nTomori,hug,a,{ada.user_disc_id},Eve".encode()
    )
    assert "hugged by Ada" in bot.block(tomori)


@pytest.mark.standalone
def test_personas_added_in_another_order_get_their_own_feedback(server, ada):
    bot.row(bot.persona(server, "Tomori", lineage=1), ada, "for Tomori")
    bot.row(bot.persona(server, "Aoi", lineage=2), ada, "for Aoi")
    data = exported(server)
    bot.wipe()
    aoi = bot.persona(bot.server(server.server_disc_id), "Aoi", lineage=1)

    imported(aoi.server, data, **CREATE)

    assert "for Tomori" not in bot.block(aoi)
    assert "for Tomori" in bot.block(Persona.objects.get(persona_nickname="Tomori"))


@pytest.mark.standalone
def test_two_spellings_of_a_new_persona_are_one(server):
    imported(server, HEADER + b"Emi,hug,a,42\nEMI,hug,b,ext:42", **CREATE)
    assert Persona.objects.get().persona_nickname == "Emi"
    assert BotUser.objects.get().user_disc_id == "ext:42"


@pytest.mark.standalone
@pytest.mark.parametrize(
    "row", [b"Emi,hug,a,1497549923779100000", b"Emi,hug,a,Ada L", b"E" * 101 + b",hug,a,42"]
)
def test_a_rounded_id_or_an_unfit_name_creates_nobody(server, row):
    with pytest.raises(BadImport):
        planned(server, HEADER + row, **CREATE)


@pytest.mark.standalone
def test_a_persona_whose_rows_are_all_skipped_is_not_created(server):
    found = planned(server, HEADER + b"Emi,hug,a,42", skip_unknown_actors=True, **CREATE)
    assert not found.newcomers


@pytest.mark.standalone
def test_only_an_operator_creates_anyone(server, account_for):
    found = planned(server, HEADER + b"Emi,hug,a,42", **CREATE)
    with pytest.raises(Forbidden):
        admit(found.newcomers, found.plan, Author.of(account_for("manager")))
    assert not Persona.objects.exists()


@pytest.mark.standalone
def test_a_backup_stays_out_of_a_later_persona_that_was_given_the_same_lineage(server, ada):
    bot.row(bot.persona(server, "Tomori", lineage=1), ada, "for Tomori")
    data = exported(server)
    bot.wipe()
    server = bot.server(server.server_disc_id)
    ensure_persona(server, "Trial", None, Author.shell())

    imported(server, data, **CREATE)

    assert not bot.block(Persona.objects.get(persona_nickname="Trial"))
    assert "for Tomori" in bot.block(Persona.objects.get(persona_nickname="Tomori"))


@pytest.mark.standalone
def test_a_new_persona_does_not_inherit_what_is_held_for_a_deleted_one(server, ada):
    deleted = bot.persona(server, "Tomori", lineage=1)
    hold(deleted, ada, ["for Tomori"])
    deleted.delete()

    imported(server, HEADER + b"Emi,hug,a,42", **CREATE)

    assert Persona.objects.get().persona_lineage_id != 1
