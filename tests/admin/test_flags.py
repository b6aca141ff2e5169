import pytest

from conditioning_admin.bot.models import PersonaConfig, ServerCapabilities
from conditioning_admin.bot.settings import capabilities
from conditioning_admin.ledger.models import Change
from tests.admin.urls import admin_url
from tests.support import bot
from tests.support.pages import text_of


def ticked(server):
    return {one.column: "on" for one in capabilities(server).values() if one.enabled}


def test_switches_are_changes(operator, tomori):
    add = admin_url("personaconfig", "add")
    fields = {"persona": tomori.pk, "reward_conditioning_enabled": "on"}
    assert "are the defaults" in text_of(operator.post(add, fields | {"punish_conditioning_enabled": "on"}))
    operator.post(add, fields)
    operator.post(admin_url("personaconfig", tomori.pk, "change"), {})
    assert list(Change.objects.order_by("pk").values_list("summary", "source")) == [
        ("Punishments for Tomori switched off", "admin"),
        ("Rewards for Tomori switched off", "admin"),
    ]


def test_an_old_page_leaves_a_switch_that_changed_meanwhile(operator, tomori):
    bot.create(PersonaConfig, persona=tomori, reward_conditioning_enabled=False)
    shown = {f"initial-{kind}_conditioning_enabled": "True" for kind in ("reward", "punish")}
    operator.post(
        admin_url("personaconfig", tomori.pk, "change"), shown | {"reward_conditioning_enabled": "on"}
    )
    config = PersonaConfig.objects.get()
    assert config.reward_conditioning_enabled is False
    assert config.punish_conditioning_enabled is False


def test_only_the_capability_that_was_changed_is_written(operator, server):
    wanted = ticked(server) | {"videogen_enabled": "on"}
    operator.post(admin_url("servercapabilities", "add"), wanted | {"server": server.pk})
    assert ticked(server) == wanted
    assert Change.objects.get().summary == "Video generation switched on"


@pytest.mark.attached
def test_capabilities_are_the_ones_that_this_bot_has(operator, server):
    bot.create(ServerCapabilities, server=server)
    url = admin_url("servercapabilities", server.pk, "change")
    bot.sql("ALTER TABLE server_capabilities_configs RENAME videogen_enabled TO karaoke_enabled")
    try:
        page = text_of(operator.get(url))
        operator.post(url, ticked(server) | {"karaoke_enabled": "on"})
        assert "Karaoke" in page
        assert "Video generation" not in page
        assert capabilities(server)["karaoke"].enabled
    finally:
        bot.sql("ALTER TABLE server_capabilities_configs RENAME karaoke_enabled TO videogen_enabled")
