"""The dashboard, as the benchmark's sections reach it."""

from django.conf import settings
from django.contrib.auth.models import User
from django.test import Client

from conditioning_admin.bot.models import Server
from conditioning_admin.bot.personas import Lineage, prompt_personas
from tests.benchmarks import baselines
from tests.benchmarks.report import discord_id


def operator_client():
    settings.ROOT_URLCONF = baselines.__name__
    account, _ = User.objects.get_or_create(username="benchmark", is_superuser=True, is_staff=True)
    client = Client(SERVER_NAME="localhost", headers={"Accept-Encoding": "gzip"})
    client.force_login(account, backend="django.contrib.auth.backends.ModelBackend")
    return client


def lineage_of(server_id):
    server = Server.objects.get(pk=server_id)
    return Lineage.of(server, prompt_personas(server)[0])


def server_url(server_id):
    return f"/servers/{discord_id(server_id)}/"


def persona_url(server_id):
    """Each server has one persona, with the server's own serial id."""
    return f"{server_url(server_id)}personas/{server_id}/"


def check(response):
    assert response.status_code == 200, (response.status_code, response.request["PATH_INFO"])


def getting(client, url):
    """A job that loads the page."""
    return lambda: check(client.get(url))
