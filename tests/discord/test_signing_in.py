import sqlite3
from urllib.parse import parse_qsl, urlsplit

import pytest
from django.contrib.auth.models import User
from django.db import connection

from conditioning_admin.discord.models import DiscordSignIn
from conditioning_admin.permissions.models import Identity
from tests.discord.conftest import MODERATOR
from tests.support import bot
from tests.support.fake_discord import MANAGE_SERVER, OUTAGES, RATE_LIMITED, UNAUTHORIZED
from tests.support.pages import server_url, text_of


def is_signed_in(client):
    return "_auth_user_id" in client.session


def test_with_no_discord_settings_there_is_no_discord_sign_in(db, client):
    assert "Discord" not in text_of(client.get("/auth/sign-in/"))
    assert client.get("/auth/discord/").status_code == 404


def test_it_asks_for_identify_and_guilds_and_returns_to_base_url(discord, client, settings):
    settings.BASE_URL = "https://dashboard.example"
    asked = dict(parse_qsl(urlsplit(client.get("/auth/discord/").url).query))
    assert asked["scope"] == "identify guilds"
    assert asked["redirect_uri"] == "https://dashboard.example/auth/discord/callback/"


@pytest.mark.parametrize(
    ("permissions", "owner", "status"),
    [(32, False, 200), (8, False, 200), (0, True, 200), (2**70 + 32, False, 200), (2**70 + 16, False, 404)],
)
def test_owners_administrators_and_manage_server_manage(discord, sign_in, server, permissions, owner, status):
    discord.join(server.server_disc_id, MODERATOR, permissions, owner)
    assert sign_in().get(server_url(server)).status_code == status


@pytest.mark.parametrize("digits", [17, 18, 19, 20])
def test_ids_of_any_length_work(discord, sign_in, digits):
    user_id, guild_id = (str(10 ** (digits - 1) + last) for last in (1, 3))
    discord.add_user(user_id, "someone")
    discord.add_guild(guild_id, "Theirs")
    discord.join(guild_id, user_id, MANAGE_SERVER)
    theirs = bot.server(guild_id)
    assert sign_in(user_id).get(server_url(theirs)).status_code == 200


def test_only_servers_that_the_bot_is_in_are_listed_with_name_and_icon(discord, sign_in, server):
    discord.add_guild("700000000000000007", "No Bot Here")
    discord.join("700000000000000007", MODERATOR, owner=True)
    client = sign_in()
    assert "Tea House" in text_of(client.arrival)
    assert "No Bot" not in text_of(client.arrival)
    assert f"/icons/{server.server_disc_id}/abc123.png".encode() in client.arrival.content
    assert client.get("/servers/700000000000000007/activity/").status_code == 404


def test_someone_with_no_server_gets_an_explanation(discord, sign_in, server):
    discord.leave(server.server_disc_id, MODERATOR)
    assert "Manage Server" in text_of(sign_in().arrival)


def test_discord_never_joins_an_account_by_name_or_by_an_operators_link(sign_in):
    operator = User.objects.create_superuser("moderator")
    Identity.objects.create(account=operator, user_disc_id=MODERATOR)
    accounts = {sign_in().arrival.wsgi_request.user for _ in range(2)}
    assert [(one.pk == operator.pk, one.is_superuser, one.is_staff) for one in accounts] == [(False,) * 3]


def test_a_disabled_account_stays_out(sign_in):
    sign_in()
    User.objects.update(is_active=False)
    assert "disabled" in text_of(sign_in().arrival)


def test_a_cancel_says_so(discord, client):
    page = client.get(discord.cancel(client.get("/auth/discord/").url), follow=True)
    assert "cancelled" in text_of(page)
    assert is_signed_in(client) is False
    assert discord.calls == []


@pytest.mark.parametrize("state", ["", "wrong", "é"])
def test_a_wrong_state_never_reaches_discord(discord, client, state):
    back = discord.approve(client.get("/auth/discord/").url, MODERATOR)
    client.get(f"{back.partition('&state=')[0]}&state={state}")
    assert is_signed_in(client) is False
    assert discord.calls == []


def test_a_state_works_once(discord, client):
    at_discord = client.get("/auth/discord/").url
    for _ in range(2):
        page = client.get(discord.approve(at_discord, MODERATOR), follow=True)
    assert "used already" in text_of(page)
    assert discord.count("token") == 1


def test_a_scope_without_guilds_is_refused_and_the_next_try_asks_again(discord, sign_in):
    discord.granted_scope = "identify"
    client = sign_in()
    assert "list of servers" in text_of(client.arrival)
    assert is_signed_in(client) is False
    assert "prompt=consent" in client.get("/auth/discord/").url


@pytest.mark.standalone
@pytest.mark.parametrize("route", ["token", "me", "my_guilds"])
@pytest.mark.parametrize("failure", [*OUTAGES, "401"])
def test_a_failed_call_signs_nobody_in_and_says_why(fail, sign_in, route, failure):
    fail(route, OUTAGES.get(failure, UNAUTHORIZED))
    client = sign_in()
    assert ("Discord is unavailable" in text_of(client.arrival)) == (failure != "401")
    assert is_signed_in(client) is False
    assert User.objects.count() == 0


def test_a_rate_limit_on_the_token_call_is_honoured_for_everyone(discord, fail, sign_in):
    fail("token", RATE_LIMITED)
    assert "in 65 seconds" in text_of(sign_in().arrival)
    assert "Discord is unavailable" in text_of(sign_in().arrival)
    assert discord.count("token") == 1


@pytest.mark.parametrize(
    "target", ["https://example.org/", "//example.org/", "/\\example.org", "javascript:1", "servers"]
)
def test_next_cannot_lead_off_the_site(sign_in, server, target):
    assert sign_in(next=target).arrival.redirect_chain == [("/?start", 302), (server_url(server), 302)]


def test_next_leads_to_the_page_that_was_asked_for(sign_in, server):
    assert sign_in(next=server_url(server, "members/")).arrival.request["PATH_INFO"].endswith("/members/")


def test_a_sign_in_ends_before_its_token(discord, sign_in):
    discord.token_lifetime = 1000
    assert 800 < sign_in().session.get_expiry_age() <= 900


@pytest.mark.commits
def test_the_token_is_in_no_table_page_or_log_and_goes_at_sign_out(discord, sign_in, caplog):
    caplog.set_level("INFO")
    client = sign_in()
    [token] = discord.tokens
    database = "".join(sqlite3.connect(connection.settings_dict["NAME"]).iterdump())
    assert token not in database + str(dict(client.session)) + client.arrival.content.decode() + caplog.text
    assert client.get("/auth/sign-out/").status_code == 405
    client.post("/auth/sign-out/")
    assert not DiscordSignIn.objects.exists()
