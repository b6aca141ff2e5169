"""Signing in with Discord from an address other than BASE_URL."""

from urllib.parse import urlsplit

import pytest
from django.test import Client

from tests.discord.conftest import MODERATOR
from tests.support.pages import server_url


@pytest.fixture(autouse=True)
def base_url(settings):
    settings.BASE_URL = "http://127.0.0.1:8000"


def test_a_sign_in_from_localhost_moves_to_base_url_and_works(discord, server):
    # A browser keeps the cookies of the two hosts apart.
    at_localhost = Client(headers={"Host": "localhost:8000"})
    at_base_url = Client(headers={"Host": "127.0.0.1:8000"})
    moved = at_localhost.get("/auth/discord/", {"next": server_url(server)}).url
    assert urlsplit(moved).netloc == "127.0.0.1:8000"
    arrival = at_base_url.get(discord.approve(at_base_url.get(moved).url, MODERATOR))
    assert arrival.url == server_url(server)
    assert at_base_url.get(server_url(server)).status_code == 200


def test_a_proxy_that_replaces_the_host_causes_no_loop(discord):
    proxied = Client(headers={"Host": "localhost:8000"})
    assert proxied.get(proxied.get("/auth/discord/").url).url.startswith(discord.url)
