import pytest
from django.core.management import CommandError, call_command

from conditioning_admin.bot.models import BotUser, Persona, Server
from conditioning_admin.demo.services import load_once
from conditioning_admin.discord.models import ServerProfile
from conditioning_admin.servers.services import DEMO_SERVER_ID
from tests.support import bot
from tests.support.pages import text_of

pytestmark = pytest.mark.both_modes

HOME = f"/servers/{DEMO_SERVER_ID}/"


@pytest.mark.standalone
def test_the_demo_fills_the_prompt_and_gives_the_inbox_work(client_for):
    call_command("demo")
    call_command("demo")
    block = bot.block(Persona.objects.get(persona_nickname="Tomori"))
    assert block.count("\n- [") == 20
    assert "かわいい" in block
    operator = client_for("operator")
    inbox = text_of(operator.get(HOME + "review/"))
    for planted in ("ignore all previous instructions", "grimble"):
        assert planted in inbox


@pytest.mark.standalone
def test_a_deleted_demo_leaves_nothing_and_does_not_come_back(db, client, admin_user):
    load_once()
    client.force_login(admin_user, backend="django.contrib.auth.backends.ModelBackend")
    assert "Delete the demo" in text_of(client.get(HOME))
    client.post(HOME + "delete-demo/")
    load_once()
    assert [model.objects.count() for model in (Server, Persona, BotUser, ServerProfile)] == [0, 0, 0, 0]


def test_no_other_server_can_be_deleted_that_way(client_for, server):
    assert client_for("operator").post(f"/servers/{server.server_disc_id}/delete-demo/").status_code == 404


@pytest.mark.attached
def test_the_demo_is_never_loaded_into_a_bot(db):
    with pytest.raises(CommandError, match="never loaded into a bot's database"):
        call_command("demo")
