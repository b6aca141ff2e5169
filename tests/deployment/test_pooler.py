"""The dashboard and the bot share one role, and so one connection, behind PgBouncer in transaction mode."""

from datetime import UTC, datetime, timedelta

import psycopg
import pytest
from django.db import connections, transaction

from conditioning_admin.bot.backend import connection as guest
from conditioning_admin.bot.models import ConditioningRow
from conditioning_admin.errors import BotDatabaseError
from conditioning_admin.management.diagnosis import bot_problem
from tests.api.calls import Api
from tests.support import bot
from tests.support.pages import persona_url, server_url
from tests.support.proxies import pgbouncer

pytestmark = pytest.mark.attached

SESSION = """
    SELECT name, setting FROM pg_settings
    UNION ALL SELECT 'prepared statements', count(*)::text FROM pg_prepared_statements
    UNION ALL SELECT 'cursors', count(*)::text FROM pg_cursors
    UNION ALL SELECT 'advisory locks', count(*)::text FROM pg_locks WHERE locktype = 'advisory'
    UNION ALL SELECT 'process', pg_backend_pid()::text
"""


@pytest.fixture
def the_bot(cluster, monkeypatch):
    """The bot's connection to the pooler. The dashboard's go there too."""
    ours = connections["bot"]
    ours.close()
    ours.close_pool()
    with pgbouncer(cluster) as port, monkeypatch.context() as patch:
        for name, value in {"PORT": port, "USER": "tomori", "PASSWORD": "bot-secret"}.items():
            patch.setitem(ours.settings_dict, name, value)
        with psycopg.connect(cluster.url(), port=port, autocommit=True, prepare_threshold=None) as connection:
            yield connection
        ours.close()
        ours.close_pool()


def session_of(connection):
    return dict(connection.execute(SESSION).fetchall())


def ask(statement):
    with connections["bot"].cursor() as cursor:
        cursor.execute(statement)
        return cursor.fetchone()[0]


def test_the_bot_can_write_after_a_read_only_page(the_bot, settings, manager, tomori, ada):
    settings.READ_ONLY = True
    assert manager.get(persona_url(tomori)).status_code == 200
    the_bot.execute(bot.UPSERT, bot.upsert_values(tomori, ada))
    assert bot.reasons() == ["was kind"]


def test_the_start_up_check_pages_and_changes_leave_the_session_as_it_was(
    the_bot, settings, manager, tomori, ada
):
    settings.BOT_TIME_ZONE = "America/New_York"
    bot.row(tomori, ada)
    before = session_of(the_bot)
    assert bot_problem() is None
    for _ in range(7):  # By default, psycopg prepares a statement after its fifth use.
        assert b"was kind" in manager.get(persona_url(tomori)).content
    manager.post(server_url(tomori.server, "switches/"), {"kind": "reward", "enabled": "off"})
    assert not bot.block(tomori)
    assert session_of(the_bot) == before


@pytest.mark.parametrize("zone", ["", "America/New_York"])
def test_a_gesture_and_its_repeat_are_dated_as_the_bot_would(the_bot, settings, tomori, ada, zone):
    settings.BOT_TIME_ZONE = zone
    api = Api.on(tomori.server)
    for _ in range(2):
        assert api.gesture(ada, tomori).status_code == 200
        age = "SELECT (now() AT TIME ZONE %s) - updated_at FROM conditioning_history"
        [(age_for_the_bot,)] = the_bot.execute(age, [zone or "Asia/Tokyo"]).fetchall()
        assert abs(age_for_the_bot) < timedelta(minutes=5)
    row = ConditioningRow.objects.get()
    assert row.count == 2
    assert abs(datetime.now(UTC) - row.updated_at) < timedelta(minutes=5)


def test_the_limits_hold_for_a_lone_statement_and_throughout_a_transaction(the_bot):
    assert ask("SHOW statement_timeout") == "5s"
    with transaction.atomic("bot"):
        with transaction.atomic("bot"):
            assert ask("SHOW lock_timeout") == "800ms"
            transaction.set_rollback(True, "bot")
        assert ask("SHOW idle_in_transaction_session_timeout") == "5s"


def test_postgresql_itself_refuses_a_write_when_read_only(the_bot, settings):
    settings.READ_ONLY = True
    with pytest.raises(BotDatabaseError, match="read-only transaction"):
        ask("DELETE FROM conditioning_history")
    with pytest.raises(BotDatabaseError, match="read-only transaction"), transaction.atomic("bot"):
        ask("DELETE FROM conditioning_history")


def test_a_page_gives_way_to_a_lock(the_bot, cluster, manager, tomori):
    with cluster.connect(autocommit=False) as upgrade:
        upgrade.execute("LOCK servers")
        assert manager.get(persona_url(tomori)).status_code == 503
    assert manager.get(persona_url(tomori)).status_code == 200


def test_we_stop_waiting_for_a_pooler_that_has_no_connection_free(the_bot, monkeypatch):
    with monkeypatch.context() as patch, the_bot.transaction():
        patch.setattr(guest, "SILENCE_SECONDS", 0.2)
        with pytest.raises(BotDatabaseError, match="no answer"):
            ask("SELECT 1")
    assert ask("SELECT 1") == 1
