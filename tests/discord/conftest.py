from datetime import timedelta

import pytest
from django.db.models import F
from django.test import Client

from conditioning_admin.discord import lookups
from conditioning_admin.discord.models import DiscordSignIn
from tests.support.fake_discord import BOT_TOKEN, CLIENT_ID, CLIENT_SECRET, MANAGE_SERVER, FakeDiscord

MODERATOR = "80351110224678912"


@pytest.fixture
def discord(server, settings, monkeypatch):
    """Knows `server`, and one person who manages it."""
    monkeypatch.setattr(lookups, "SECONDS_BETWEEN_CALLS", 0)
    with FakeDiscord() as fake:
        settings.DISCORD_URL = fake.url
        settings.DISCORD_CLIENT_ID, settings.DISCORD_CLIENT_SECRET = CLIENT_ID, CLIENT_SECRET
        fake.add_guild(server.server_disc_id, "Tea House", icon="abc123")
        fake.add_user(MODERATOR, "moderator")
        fake.join(server.server_disc_id, MODERATOR, MANAGE_SERVER)
        yield fake


@pytest.fixture
def bot_token(discord, settings):
    settings.DISCORD_BOT_TOKEN = BOT_TOKEN


@pytest.fixture
def fail(discord, monkeypatch):
    def fail(route, reply):
        discord.replies[route] = reply
        if not reply.status:
            monkeypatch.setattr(lookups, "TIMEOUT_SECONDS", 0.5)

    return fail


@pytest.fixture
def sign_in(discord):
    """Returns a client, whose `arrival` is the page that the sign-in ended on."""

    def sign_in(user_id=MODERATOR, **query):
        client = Client()
        at_discord = client.get("/auth/discord/", query).url
        client.arrival = client.get(discord.approve(at_discord, user_id), follow=True)
        return client

    return sign_in


@pytest.fixture
def wait():
    def wait(seconds):
        moments = ("checked_at", "next_call_at", "calling_until", "expires_at")
        DiscordSignIn.objects.update(**{name: F(name) - timedelta(seconds=seconds) for name in moments})

    return wait
