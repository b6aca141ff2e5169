import psycopg
import pytest
from django.core.management import CommandError, call_command
from django.db import connections

from conditioning_admin.management.diagnosis import bot_problem
from tests.support.cluster import role_sql
from tests.support.processes import free_port, manage

pytestmark = pytest.mark.attached


@pytest.fixture
def problem_with(cluster, monkeypatch):
    def diagnose(**differences):
        for name, value in differences.items():
            monkeypatch.setitem(connections["bot"].settings_dict, name, value)
        try:
            return bot_problem()
        finally:
            monkeypatch.undo()

    return diagnose


@pytest.fixture
def other_bot(cluster):
    """Makes a database named `other`, with the documented grants, and then runs the statement in it."""

    def make(statement="SELECT 1", writing=True):
        cluster.create_bot_database("other")
        with cluster.connect("other") as connection:
            connection.execute(role_sql(writing=writing))
            connection.execute(statement)

    return make


def test_the_documented_role_is_enough(problem_with):
    assert problem_with() is None


def test_a_connection_that_fails_says_why(problem_with):
    assert "cannot reach PostgreSQL at 127.0.0.1" in problem_with(PORT=free_port())
    assert "refused the password of 'conditioning_admin'" in problem_with(PASSWORD="wrong")
    assert "has no database 'typo'" in problem_with(NAME="typo")
    assert "'postgres' is not a TomoriBot database" in problem_with(NAME="postgres")


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("ALTER TABLE conditioning_history DROP actor_persona_id; CREATE TABLE tomoris ()", "than v0.8.1.40"),
        ("ALTER TABLE personas RENAME TO tomoris", "older than v0.7.990"),
        ("DROP TABLE persona_user_blocks", "lacks persona_user_blocks.server_id"),
        ("REVOKE ALL ON users FROM conditioning_admin", "lacks SELECT on users."),
        ("REVOKE ALL ON SCHEMA public FROM conditioning_admin, public", "lacks USAGE on the schema"),
        ("REVOKE ALL ON conditioning_history_conditioning_id_seq FROM conditioning_admin", "id sequence"),
    ],
)
def test_an_old_bot_or_a_missing_grant_is_named(problem_with, other_bot, statement, cause):
    other_bot(statement)
    assert cause in problem_with(NAME="other")


def test_a_role_that_only_selects_needs_read_only(problem_with, other_bot, settings):
    other_bot("ALTER TABLE server_capabilities_configs DROP danbooru_enabled", writing=False)
    assert problem_with(NAME="other").endswith("or set READ_ONLY=true.")
    settings.READ_ONLY = True
    assert problem_with(NAME="other") is None


def test_serve_stops_with_one_line_that_names_the_setting_and_not_the_password(cluster, tmp_path):
    file = tmp_path / "bot.env"
    file.write_text(f"POSTGRES_HOST=127.0.0.1\nPOSTGRES_PORT={cluster.port}\nPOSTGRES_PASSWORD=hunter2\n")
    result = manage("serve", "--port", free_port(), BOT_DATABASE_URL=None, BOT_ENV_FILE=file)
    assert result.returncode == 1
    assert result.stderr == (
        f"BOT_ENV_FILE: PostgreSQL at 127.0.0.1:{cluster.port} refused the password of 'postgres'. "
        "Check the user name and password. If the bot is in Docker, set "
        "BOT_DATABASE_URL=postgres://tomori:PASSWORD@localhost:15432/tomodb in place of BOT_ENV_FILE.\n"
    )


def test_postgresql_13_is_refused_with_the_minimum(problem_with, monkeypatch):
    monkeypatch.setattr(psycopg.ConnectionInfo, "server_version", 130020)
    assert "is PostgreSQL 13, and the dashboard needs 14 or later" in problem_with()


def test_the_role_file_can_be_run_again_and_lets_personalization_be_switched(cluster):
    privilege = """
        SELECT has_column_privilege(
            'conditioning_admin', 'server_member_permissions_configs', 'personal_memories_enabled', 'UPDATE'
        )
    """
    with cluster.connect() as connection:
        connection.execute(role_sql())
        assert connection.execute(privilege).fetchone() == (True,)


def test_a_role_without_the_grant_for_personalization_still_starts(problem_with, other_bot):
    other_bot(
        "REVOKE INSERT (personal_memories_enabled), UPDATE (personal_memories_enabled) "
        "ON server_member_permissions_configs FROM conditioning_admin"
    )
    assert problem_with(NAME="other") is None


def test_migrate_creates_nothing_in_a_bots_database(cluster):
    with pytest.raises(CommandError, match="never migrated"):
        call_command("migrate", database="bot")
    result = manage("migrate", DATABASE_URL=cluster.url(), BOT_DATABASE_URL=None)
    assert "Put that address in BOT_DATABASE_URL" in result.stderr
    with cluster.connect() as connection:
        assert connection.execute("SELECT to_regclass('django_migrations')").fetchone() == (None,)
