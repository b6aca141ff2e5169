import pytest
from django.db import connections

from conditioning_admin.alerts import outages
from conditioning_admin.alerts.services import set_webhook
from conditioning_admin.permissions.models import ALL_SERVERS
from tests.alerts.conftest import SITE, texts, time_passes

pytestmark = [pytest.mark.attached, pytest.mark.commits]


def turns(count):
    for _turn in range(count):
        outages.tell_of_outage()
        connections.close_all()
        time_passes(60)


def test_the_operator_alone_hears_once_when_it_begins_and_once_when_it_ends(
    cluster, webhook, discord, author, monkeypatch
):
    monkeypatch.setattr(outages, "_SECONDS_BEFORE_LOOKING_AGAIN", 0)
    set_webhook(ALL_SERVERS, discord.add_webhook(), author, SITE)
    turns(2)
    assert texts(discord) == []
    cluster.stop()
    try:
        turns(2)
        assert texts(discord) == ["**The bot's database cannot be read, so every rule has stopped.**"]
    finally:
        cluster.start()
    turns(2)
    assert texts(discord)[1:] == ["**The bot's database is back.** Rules now judge what arrived meanwhile."]
