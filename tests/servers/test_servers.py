from tests.review.conftest import listed
from tests.support import bot
from tests.support.pages import server_url, text_of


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


def test_only_a_first_visit_gets_the_explanation_opened(manager):
    assert b'"introduction" open' in manager.get("/").content
    assert b'"introduction" open' not in manager.get("/").content
