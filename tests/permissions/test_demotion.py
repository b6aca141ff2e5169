"""What a manager in Discord set up, once they are demoted, or only away."""

from datetime import timedelta

import pytest
from django.contrib.auth.models import User
from django.db.models import F

from conditioning_admin.discord.models import DiscordStanding
from conditioning_admin.permissions.models import Grant
from conditioning_admin.worker.jobs import JOBS
from tests.accounts.test_suspension import ALL, SetUp, adopt_on
from tests.discord.conftest import MODERATOR
from tests.support import bot
from tests.support.fake_discord import MANAGE_SERVER, OUTAGES, UNAUTHORIZED, Reply
from tests.support.pages import server_url, text_of

UNCONFIRMED = "cannot confirm that whoever set it up is a manager"


@pytest.fixture
def moderator(sign_in):
    return sign_in()


@pytest.fixture
def theirs(moderator, tomori, discord):
    return SetUp.by(User.objects.get(identity__user_disc_id=MODERATOR), tomori, discord)


@pytest.fixture
def later(wait):
    """Some minutes pass, in which the worker runs."""

    def later():
        wait(120)
        [job] = [job for job in JOBS if job.name == "check sponsors"]
        job.run()

    return later


def test_a_demotion_is_noticed_though_they_never_visit_again(theirs, discord, server, later):
    later()
    assert theirs.working() == ALL
    discord.join(server.server_disc_id, MODERATOR, 0)
    later()
    assert theirs.working() == set()


def test_a_demotion_outlasts_the_sign_in_and_ends_with_their_promotion(
    theirs, moderator, discord, server, wait, sign_in
):
    discord.join(server.server_disc_id, MODERATOR, 0)
    wait(61)
    assert moderator.get(server_url(server)).status_code == 404
    moderator.post("/auth/sign-out/")
    assert theirs.working() == set()
    discord.join(server.server_disc_id, MODERATOR, MANAGE_SERVER)
    sign_in()
    assert theirs.working() == ALL


def test_after_signing_out_the_bots_token_follows_their_roles(
    theirs, moderator, discord, bot_token, server, later
):
    moderator.post("/auth/sign-out/")
    guild = server.server_disc_id
    for step, working in [
        (lambda: discord.join(guild, MODERATOR, 1 << 40), set()),
        (lambda: discord.join(guild, MODERATOR, 8), ALL),
        (lambda: discord.leave(guild, MODERATOR), set()),
        (lambda: discord.join(guild, MODERATOR, 0, owner=True), ALL),
        (lambda: discord.join(guild, MODERATOR, 0), set()),
        (lambda: discord.everyones_permissions.update({guild: MANAGE_SERVER}), ALL),
    ]:
        step()
        later()
        assert theirs.working() == working


@pytest.mark.parametrize("ending", ["sign-out", "expiry", "rejection"])
def test_with_no_way_to_ask_it_keeps_working_and_after_a_week_the_others_are_told(
    theirs, moderator, manager, server, wait, later, fail, ending
):
    if ending == "sign-out":
        moderator.post("/auth/sign-out/")
    elif ending == "expiry":
        wait(7 * 86400)
    else:
        fail("my_guilds", UNAUTHORIZED)
    later()
    assert UNCONFIRMED not in text_of(manager.get(server_url(server)))
    DiscordStanding.objects.update(answered_at=F("answered_at") - timedelta(days=8))
    later()
    assert theirs.working() == ALL
    assert text_of(manager.get(server_url(server))).count(UNCONFIRMED) == 3
    adopt_on(manager, server_url(server, "alerts/"))
    assert text_of(manager.get(server_url(server))).count(UNCONFIRMED) == 2


@pytest.mark.parametrize("route", ["my_guilds", "guild", "member"])
@pytest.mark.parametrize("reply", [OUTAGES["502"], Reply(200, {})])
def test_an_outage_suspends_nothing(theirs, moderator, discord, bot_token, later, fail, route, reply):
    if route != "my_guilds":
        moderator.post("/auth/sign-out/")
    calls = discord.count(route)
    fail(route, reply)
    later()
    assert discord.count(route) == calls + 1
    assert theirs.working() == ALL


def test_a_bot_that_cannot_see_the_server_accuses_nobody(theirs, moderator, discord, bot_token, later):
    moderator.post("/auth/sign-out/")
    discord.guilds.clear()
    later()
    assert theirs.working() == ALL


def test_a_server_that_the_bot_lacks_for_a_moment_is_no_demotion(theirs, server, later):
    servers = bot.table(type(server))
    servers.update(server_disc_id="restoring")
    later()
    servers.update(server_disc_id=server.server_disc_id)
    assert theirs.working() == ALL


def test_a_managers_grant_to_their_discord_id_keeps_it_working(theirs, discord, server, later):
    Grant.objects.create(server_disc_id=server.server_disc_id, user_disc_id=MODERATOR, role="manager")
    discord.leave(server.server_disc_id, MODERATOR)
    later()
    assert theirs.working() == ALL


def test_only_sponsors_are_asked_about_and_each_gets_a_turn(discord, sign_in, server, later, monkeypatch):
    monkeypatch.setattr("conditioning_admin.accounts.sharing._SPONSORS_PER_TURN", 1)
    for digit in "345":
        discord.add_user(digit * 18, f"user{digit}")
        discord.join(server.server_disc_id, digit * 18, MANAGE_SERVER)
        client = sign_in(digit * 18)
        if digit != "3":
            client.post(server_url(server, "api-keys/"))
        discord.leave(server.server_disc_id, digit * 18)
    for _turn in range(2):
        later()
    assert DiscordStanding.objects.get(manages=True).account.first_name == "@user3"
