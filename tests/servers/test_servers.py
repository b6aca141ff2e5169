import pytest

from tests.review.conftest import listed
from tests.support import bot
from tests.support.pages import persona_url, server_url, text_of


def test_a_manager_sees_their_servers_and_an_operator_all_but_private_chats(client_for, server):
    other, _private = bot.server(is_dm_channel=None), bot.server(is_dm_channel=True)
    assert listed(client_for("manager")) == [server.server_disc_id]
    assert listed(client_for("operator")) == [server.server_disc_id, other.server_disc_id]


def test_a_renamed_server_is_found_by_name_or_id_and_the_log_has_it(client_for, manager, server):
    bot.server()
    manager.post(server_url(server, "name/"), {"display_name": "Quán Trà"})
    operator = client_for("operator")
    assert listed(operator, q="TRÀ") == listed(operator, q=server.server_disc_id) == [server.server_disc_id]
    assert "→ Quán Trà" in text_of(manager.get(server_url(server, "activity/")))


def test_the_overview_shows_slots_and_the_latest_feedback(manager, server, tomori, ada):
    bot.rows(tomori, ada, ["one", "two", "newest"])
    text = text_of(manager.get(server_url(server)))
    assert "Tomori Rewards 3 Punishments 0" in text
    assert text.index("newest Reward") < text.index("two Reward")


def test_only_a_first_visit_gets_the_explanation_opened(manager):
    assert b'"introduction" open' in manager.get("/").content
    assert b'"introduction" open' not in manager.get("/").content


@pytest.mark.parametrize(
    ("query", "expected"),
    [({}, 2), ({"person": "operator"}, 1), ({"persona": "Tomori"}, 1), ({"kind": "prune"}, 0)],
)
def test_the_log_filters_by_person_persona_and_kind(client_for, manager, server, tomori, query, expected):
    manager.post(persona_url(tomori, "switches/"), {"kind": "reward", "enabled": "off"})
    client_for("operator").post(
        server_url(server, "capabilities/set/"), {"capability": "imagegen", "enabled": "off"}
    )
    page = manager.get(server_url(server, "activity/"), query)
    assert len(page.context["log"].items) == expected
    assert "Changes made in Discord are not in this log" in text_of(page)


def test_the_log_says_who_through_what_and_before_and_after(manager, server, tomori):
    manager.post(persona_url(tomori, "switches/"), {"kind": "reward", "enabled": "off"})
    assert "manager, through a page just now on → off" in text_of(
        manager.get(server_url(server, "activity/"))
    )
