"""Says in one line why a database cannot be used: the setting, the cause and the fix."""

from collections.abc import Iterable

import psycopg
from django import db
from django.apps import apps
from django.conf import settings
from django.db import connections
from django.db.migrations.executor import MigrationExecutor

from conditioning_admin.bot.backend.connection import GuestConnection, is_refused_login
from conditioning_admin.bot.models import ServerCapabilities
from conditioning_admin.errors import BotDatabaseError
from conditioning_admin.installation.command_line import command_line

_SWITCHES = ("reward_conditioning_enabled", "punish_conditioning_enabled")
# What every version of role.sql has granted, on some columns or else on the whole table.
# A feature that needs more says so on its own page.
_WRITES = (
    ("INSERT", "conditioning_history", ()),
    ("UPDATE", "conditioning_history", ()),
    ("DELETE", "conditioning_history", ()),
    ("INSERT", "server_capabilities_configs", ()),
    ("UPDATE", "server_capabilities_configs", ()),
    ("INSERT", "persona_configs", ("persona_id", *_SWITCHES)),
    ("UPDATE", "persona_configs", _SWITCHES),
    ("INSERT", "server_member_permissions_configs", ("server_id", "self_teaching_enabled")),
    ("UPDATE", "server_member_permissions_configs", ("self_teaching_enabled",)),
)
_COLUMNS = """
    SELECT relname, array_agg(attname::text) FROM pg_class JOIN pg_attribute ON attrelid = pg_class.oid
    WHERE relkind IN ('r', 'p') AND pg_table_is_visible(pg_class.oid) AND attnum > 0 AND NOT attisdropped
    GROUP BY relname
"""
_ROLE_FILE = "docs/examples/role.sql"
_OLDEST_POSTGRESQL = 14  # Django's own minimum.
_IN_DOCKER = "BOT_DATABASE_URL=postgres://tomori:PASSWORD@localhost:15432/tomodb"


def explain(error: db.Error) -> str:
    """The message for a command that failed with this database error."""
    cause = _first_line(error)
    if isinstance(error, BotDatabaseError):
        return bot_problem() or f"{settings.BOT_SETTING}: the bot's database failed ({cause}). Try again."

    own = connections["default"]
    setting = "DATABASE_URL" if own.vendor == "postgresql" else "DATA_DIR"
    if isinstance(error, db.NotSupportedError):
        return f"{setting}: {cause}. Upgrade it."
    try:
        executor = MigrationExecutor(own)
        if executor.migration_plan(executor.loader.graph.leaf_nodes()):
            return f"The dashboard's database is not set up ({cause}). Run: {command_line('migrate')}"
    except db.Error:
        if own.vendor == "postgresql":
            return f"{setting}: {_connection_problem('default', error)}"
    return f"{setting}: the dashboard's database failed ({cause}). Check that it can be written to."


def bot_problem() -> str | None:
    """Why the dashboard cannot work with the bot's database, or None if it can."""
    # Not through the pool, which reports every failure as a time-out.
    parameters = connections["bot"].get_connection_params()
    try:
        with GuestConnection.connect(**parameters, autocommit=True) as connection:
            problem = _schema_problem(connection) or _grant_problem(connection)
    except psycopg.Error as error:
        problem = _connection_problem("bot", error)
    return problem and f"{settings.BOT_SETTING}: {problem}"


def _first_line(error: Exception) -> str:
    """The cause in an error's first line, without the address that libpq puts before it."""
    line = str(error).strip().partition("\n")[0]
    cause = line.rpartition("failed: ")[2]
    return cause.removeprefix("FATAL:").strip(" .")


def _connection_problem(alias: str, error: Exception) -> str:
    database = connections[alias].settings_dict
    user, name = database["USER"], database["NAME"]
    server = f"PostgreSQL at {database['HOST'] or 'localhost'}:{database['PORT'] or 5432}"
    said = str(error)
    is_from_bots_file = alias == "bot" and settings.BOT_SETTING == "BOT_ENV_FILE"
    docker_hint = ""
    if is_from_bots_file:
        docker_hint = f" If the bot is in Docker, set {_IN_DOCKER} in place of BOT_ENV_FILE."
    elif alias == "bot":
        docker_hint = " From outside Docker, the bot's Docker set-up is at localhost:15432, as user tomori."

    if is_refused_login(error, user):
        return f"{server} refused the password of {user!r}. Check the user name and password.{docker_hint}"
    if f'database "{name}" does not exist' in said or "no such database" in said:
        return f"{server} has no database {name!r}. Check its name."
    if "permission denied for database" in said:
        return f"{user!r} may not connect to {name!r}. Run: GRANT CONNECT ON DATABASE {name} TO {user}"
    if "pg_hba.conf" in said:
        return f"{server} does not admit {user!r} from this machine. Allow it in pg_hba.conf."
    if "invalid connection option" in said:
        return f"the URL has an {_first_line(error)}. Remove it."
    if "certificate" in said or "does not support SSL" in said:
        failure = f"{server} did not pass the TLS check ({_first_line(error)})."
        if is_from_bots_file:
            return (
                f"{failure} RUN_ENV=production demands a certificate for that host name, from an authority "
                "that the system trusts or that is in the file POSTGRES_CA_CERT_PATH."
            )
        return f"{failure} Check the host name, and the URL's sslmode and sslrootcert."
    return (
        f"cannot reach {server} ({_first_line(error)}). "
        f"Check that it is running, and the host and port.{docker_hint}"
    )


def _schema_problem(connection: GuestConnection) -> str | None:
    major = connection.info.server_version // 10000
    if major < _OLDEST_POSTGRESQL:
        return (
            f"the bot's database is PostgreSQL {major}, and the dashboard needs {_OLDEST_POSTGRESQL} "
            "or later. Upgrade PostgreSQL."
        )
    tables: dict[str, list[str]] = dict(connection.execute(_COLUMNS).fetchall())
    name, user = connection.info.dbname, connection.info.user
    update = "Update the bot to v0.8.1.40 or later, and start it once."
    if "tomoris" in tables and "personas" not in tables:
        return f"{name!r} belongs to a TomoriBot older than v0.7.990. {update}"
    if "personas" not in tables or "conditioning_history" not in tables:
        if _holds(connection, "NOT has_schema_privilege(to_regnamespace('public'), 'USAGE')"):
            return f"the role {user!r} lacks USAGE on the schema public. Run the grants in {_ROLE_FILE}."
        return (
            f"{name!r} is not a TomoriBot database: it lacks the personas or conditioning_history table. "
            "Check the database's name, and that the bot has started once."
        )
    if "actor_persona_id" not in tables["conditioning_history"]:
        return f"{name!r} belongs to a TomoriBot older than v0.8.1.40. {update}"

    missing = []
    for table, columns in _mirrored_columns().items():
        missing += [f"{table}.{column}" for column in columns if column not in tables.get(table, ())]
    if missing:
        return f"{name!r} lacks {_some(missing)}. Update the bot or, if it is the newer one, the dashboard."
    return None


def _mirrored_columns() -> dict[str, tuple[str, ...]]:
    """The columns that our models read, by the bot's table."""
    columns = {}
    for model in apps.get_models():
        if getattr(model, "belongs_to_bot", False):
            columns[model._meta.db_table] = tuple(str(field.column) for field in model._meta.concrete_fields)
    # Capability flags differ between versions of the bot, and are discovered instead.
    columns[ServerCapabilities._meta.db_table] = ("server_id",)
    return columns


def _grant_problem(connection: GuestConnection) -> str | None:
    lacks = f"the role {connection.info.user!r} lacks"
    reads = _mirrored_columns() | {ServerCapabilities._meta.db_table: ()}
    if missing := _not_granted(connection, [("SELECT", table, columns) for table, columns in reads.items()]):
        return f"{lacks} {_some(missing)}. Run the grants in {_ROLE_FILE}."
    if settings.READ_ONLY:
        return None
    missing = _not_granted(connection, _WRITES)
    for table in ("servers", "users", "personas"):
        if not _holds(connection, "has_any_column_privilege(%s, 'UPDATE')", table):
            missing.append(f"UPDATE (updated_at) on {table}")
    sequence = "pg_get_serial_sequence('conditioning_history', 'conditioning_id')"
    if not _holds(connection, f"has_sequence_privilege({sequence}, 'USAGE')"):
        missing.append("USAGE on the id sequence of conditioning_history")
    if missing:
        return f"{lacks} {_some(missing)}. Run the grants in {_ROLE_FILE}, or set READ_ONLY=true."
    if _holds(connection, "current_setting('transaction_read_only')::boolean"):
        return "the database or role is read-only. Use the bot's primary database, or set READ_ONLY=true."
    return None


def _not_granted(connection: GuestConnection, needs: Iterable[tuple[str, str, tuple[str, ...]]]) -> list[str]:
    missing = []
    for privilege, table, columns in needs:
        if columns:
            condition = "has_column_privilege(%s, %s, %s)"
            is_granted = all(_holds(connection, condition, table, column, privilege) for column in columns)
        else:
            is_granted = _holds(connection, "has_table_privilege(%s, %s)", table, privilege)
        if not is_granted:
            missing.append(f"{privilege} on {table}")
    return missing


def _holds(connection: GuestConnection, condition: str, *parameters: str) -> bool:
    [(answer,)] = connection.execute(f"SELECT {condition}", parameters).fetchall()
    return bool(answer)


def _some(items: list[str]) -> str:
    named = ", ".join(items[:3])
    if len(items) > 3:
        return f"{named} and {len(items) - 3} more"
    return named
