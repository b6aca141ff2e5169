import json

import pytest

from conditioning_admin.bot.settings import capabilities
from conditioning_admin.ledger.models import Change
from tests.support import bot
from tests.support.pages import persona_url, server_url, text_of

pytestmark = pytest.mark.attached


@pytest.fixture
def set_capability(client_for, server):
    def post(key, state, who="manager"):
        fields = {"capability": key, "enabled": state}
        return client_for(who).post(server_url(server, "capabilities/set/"), fields, follow=True)

    return post


def test_a_switch_hides_its_section_for_that_persona_alone(manager, server, tomori, ada):
    twin = bot.persona(server, "Twin", lineage=4)
    bot.row(tomori, ada)
    for _ in range(2):
        manager.post(persona_url(tomori, "switches/"), {"kind": "reward", "enabled": "off"})
    assert bot.block(tomori) == ""
    assert "was kind" in bot.block(twin)
    assert Change.objects.get().summary == "Rewards for Tomori switched off"


def test_switching_every_persona_is_one_change_and_its_undo_restores_each(manager, server, tomori):
    nerine = bot.persona(server, "Nerine")
    manager.post(persona_url(tomori, "switches/"), {"kind": "punish", "enabled": "off"})
    manager.post(server_url(server, "switches/"), {"kind": "punish", "enabled": "off"})
    assert not bot.lineage(tomori).persona.punish_on
    assert not bot.lineage(nerine).persona.punish_on
    manager.post(server_url(server, f"activity/{Change.objects.latest('pk').pk}/undo/"))
    assert not bot.lineage(tomori).persona.punish_on
    assert bot.lineage(nerine).persona.punish_on


@pytest.mark.parametrize("key", ["web_search", "self_teaching"])
def test_a_capability_write_creates_the_row_and_touches_only_its_column(set_capability, server, key):
    before = {name: one.enabled for name, one in capabilities(server).items()}
    set_capability(key, "off")
    set_capability("videogen", "on")
    assert {name: one.enabled for name, one in capabilities(server).items()} == before | {
        key: False,
        "videogen": True,
    }


def test_playful_interactions_come_first_and_the_master_switch_overrides_tools(
    set_capability, manager, server
):
    set_capability("tool_use", "off")
    found = capabilities(server)
    assert next(iter(found.values())).label == "Playful Interactions"
    assert found["conditioning_interactions"].overridden
    assert not found["tool_use"].overridden
    assert not found["emoji_usage"].overridden
    assert "Overridden" in text_of(manager.get(server_url(server, "capabilities/")))


@pytest.mark.attached
def test_a_write_tells_the_bot_and_promises_nothing_sooner_than_ten_minutes(cluster, set_capability, server):
    with cluster.connect() as listener:
        listener.execute("LISTEN tomori_cache")
        assert "10 minutes" in text_of(set_capability("web_search", "off"))
        [notice] = listener.notifies(timeout=10, stop_after=1)
    message = json.loads(notice.payload)
    assert len(message.pop("s")) == 36
    assert message == {"v": 1, "k": "tomoriState", "a": [[server.server_disc_id]]}


@pytest.fixture
def another_version(db):
    alter = "ALTER TABLE server_capabilities_configs "
    bot.sql(alter + "DROP danbooru_enabled, ADD time_travel_enabled boolean DEFAULT true")
    yield
    bot.sql(alter + "DROP time_travel_enabled, ADD danbooru_enabled boolean NOT NULL DEFAULT true")


@pytest.mark.attached
def test_another_bot_versions_flags_are_found_and_unknown_ones_are_the_operators(
    another_version, set_capability, manager, server
):
    text = text_of(manager.get(server_url(server, "capabilities/")))
    assert "Time travel" in text
    assert "Danbooru" not in text
    assert set_capability("time_travel", "off").status_code == 403
    assert capabilities(server)["time_travel"].enabled
    set_capability("time_travel", "off", "operator")
    assert bot.sql("SELECT time_travel_enabled FROM server_capabilities_configs") == [(False,)]


def test_only_a_real_flag_can_be_written(set_capability):
    assert set_capability("server_id", "off").status_code == 404


def test_personalization_off_takes_stored_nicknames_out_of_the_prompt(set_capability, tomori, ada):
    bot.row(tomori, ada)
    set_capability("personal_memories", "off")
    assert f"hugged by <@{ada.user_disc_id}>" in bot.block(tomori)


@pytest.fixture
def role_of_the_first_release(db):
    grant = "INSERT (personal_memories_enabled), UPDATE (personal_memories_enabled)"
    bot.sql(f"REVOKE {grant} ON server_member_permissions_configs FROM conditioning_admin")
    yield
    bot.sql(f"GRANT {grant} ON server_member_permissions_configs TO conditioning_admin")


@pytest.mark.attached
def test_a_role_that_may_not_write_personalization_says_so(
    role_of_the_first_release, set_capability, manager, server
):
    assert "running role.sql again" in text_of(manager.get(server_url(server, "capabilities/")))
    assert set_capability("personal_memories", "off").status_code == 409
    assert set_capability("self_teaching", "off").status_code == 200
