from datetime import timedelta

import pytest
from django.db.models import F

from conditioning_admin.alerts.models import Webhook
from conditioning_admin.alerts.services import set_webhook
from conditioning_admin.bot.rows import read_rows, server_rows
from conditioning_admin.discord.models import DiscordPace
from tests.discord.conftest import (
    bot_token,  # noqa: F401
    discord,  # noqa: F401
    fail,  # noqa: F401
)
from tests.support import bot

SITE = "https://dashboard.example"


@pytest.fixture
def webhook_url(discord):  # noqa: F811
    return discord.add_webhook()


@pytest.fixture
def webhook(server, webhook_url, author):
    return set_webhook(server.server_disc_id, webhook_url, author, SITE)


def give(persona, actor, *reasons, **values):
    """Saves feedback as the bot would, and returns it as the worker reads it."""
    made = [bot.row(persona, actor, reason, **values).pk for reason in reasons]
    return read_rows(server_rows(persona.server).filter(pk__in=made).order_by("pk"))


def time_passes(seconds):
    Webhook.objects.update(next_send_at=F("next_send_at") - timedelta(seconds=seconds))
    DiscordPace.objects.update(next_call_at=F("next_call_at") - timedelta(seconds=seconds))


def texts(fake):
    return [message["content"] for message in fake.messages]
