"""What is kept for a server ends with it."""

import pytest
from django.db.models import F

from conditioning_admin.accounts import sharing
from conditioning_admin.alerts.models import Webhook
from conditioning_admin.demo import services as demo_services
from conditioning_admin.discord.models import ServerProfile
from conditioning_admin.ledger.models import Change, HeldRow
from conditioning_admin.permissions.authors import Author
from conditioning_admin.permissions.models import ApiKey, Grant, Invitation, MissingServer, Role
from conditioning_admin.rules.models import Rule, TrustedMember
from conditioning_admin.rules.services import set_trusted
from conditioning_admin.servers.erasure import GRACE, end_missing_servers
from conditioning_admin.servers.services import DEMO_SERVER_ID, rename
from conditioning_admin.worker.jobs import JOBS
from tests.admin.urls import admin_url
from tests.support import bot, guarding
from tests.support.held import hold
from tests.support.pages import server_url, text_of

TABLES = [Grant, Invitation, ApiKey, Rule, TrustedMember, Webhook, HeldRow, ServerProfile]


@pytest.fixture
def set_up(account_for, ada):
    """Gives a server one of everything."""

    def set_up(server):
        server_id, operator = server.server_disc_id, Author.of(account_for("operator"))
        persona = bot.persona(server, "Kept")
        Grant.objects.create(server_disc_id=server_id, user_disc_id="1" * 18, role="manager")
        sharing.invite(server_id, Role.MANAGER, operator)
        sharing.make_key(server_id, "the bot", True, operator)
        rename(server_id, "Tea House", operator)
        bot.row(persona, ada)
        hold(persona, ada, ["held"])
        guarding.add_rule(server, "suspicious")
        set_trusted(server, guarding.as_actor(ada), True, operator)
        Webhook.objects.create(server_disc_id=server_id)

    return set_up


def tables_with(server_id):
    return [table for table in TABLES if table.objects.filter(server_disc_id=server_id).exists()]


def a_day_passes():
    MissingServer.objects.update(since=F("since") - GRACE)


@pytest.mark.standalone
def test_a_server_deleted_in_the_admin_leaves_nothing_for_a_new_one(set_up, client_for, manager, server):
    other = bot.server()
    set_up(server)
    set_up(other)
    operator, url = client_for("operator"), admin_url("server", server.pk, "delete")
    assert "API keys, invitations, rules" in text_of(operator.get(url))
    operator.post(url, {"post": "yes"})

    new = bot.server(server.server_disc_id)
    assert tables_with(new.server_disc_id) == []
    assert manager.get(server_url(new)).status_code == 404
    assert Change.objects.get(server_disc_id=new.server_disc_id).summary == "Deleted a server (1 row)"
    assert tables_with(other.server_disc_id) == TABLES


@pytest.mark.standalone
def test_a_deleted_demo_leaves_nothing_for_a_new_one(set_up):
    set_up(bot.server(DEMO_SERVER_ID))
    demo_services.delete()
    assert tables_with(DEMO_SERVER_ID) == []


@pytest.mark.both_modes
def test_a_server_that_is_missing_for_a_day_loses_everything_but_its_log_rules_and_webhook(set_up, server):
    other = bot.server()
    set_up(server)
    set_up(other)
    Webhook.objects.create(server_disc_id="")
    bot.delete(server)
    end_missing_servers()
    end_missing_servers()
    assert tables_with(server.server_disc_id) == TABLES

    a_day_passes()
    end_missing_servers()
    end_missing_servers()
    log = Change.objects.filter(server_disc_id=server.server_disc_id)
    assert set(tables_with(server.server_disc_id)) == {Rule, TrustedMember, Webhook}
    assert log.filter(summary__startswith="Ended all access").count() == 1
    assert log.filter(summary="Renamed the server").exists()
    assert tables_with(other.server_disc_id) == TABLES
    assert tables_with("") == [Webhook]
    assert not MissingServer.objects.exists()


@pytest.mark.both_modes
def test_a_server_that_returns_after_a_reset_keeps_its_access(set_up, manager, server):
    set_up(server)
    bot.delete(server)
    end_missing_servers()
    a_day_passes()
    returned = bot.server(server.server_disc_id)
    end_missing_servers()
    assert tables_with(returned.server_disc_id) == TABLES
    assert manager.get(server_url(returned)).status_code == 200
    assert not MissingServer.objects.exists()


def test_the_worker_looks_for_missing_servers():
    assert end_missing_servers in [job.run for job in JOBS]
