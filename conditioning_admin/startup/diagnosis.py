"""Says in one line why a database cannot be used: the setting, the cause and the fix."""

from collections.abc import Iterator
from typing import Any

import psycopg
from django import db
from django.apps import apps
from django.conf import settings
from django.db import connections
from django.db.migrations.executor import MigrationExecutor

from conditioning_admin.errors import BotDatabaseError
from conditioning_admin.models.bot_settings import ServerCapabilities

Connection = psycopg.Connection[Any]

_SWITCHES = ("reward_conditioning_enabled", "punish_conditioning_enabled")
# Privilege, table, and its columns. None stands for the whole table.
_WRITES: list[tuple[str, str, tuple[str, ...] | None]] = [
    *((privilege, "conditioning_history", None) for privilege in ("INSERT", "UPDATE", "DELETE")),
    *((privilege, "server_capabilities_configs", None) for privilege in ("INSERT", "UPDATE")),
    ("INSERT", "persona_configs", ("persona_id", *_SWITCHES)),
    ("UPDATE", "persona_configs", _SWITCHES),
    ("INSERT", "server_member_permissions_configs", ("server_id", "self_teaching_enabled")),
    ("UPDATE", "server_member_permissions_configs", ("self_teaching_enabled",)),
]
_COLUMNS = """
    SELECT relname, array_agg(attname::text) FROM pg_class JOIN pg_attribute ON attrelid = pg_class.oid
    WHERE relkind IN ('r', 'p') AND pg_table_is_visible(pg_class.oid) AND attnum > 0 AND NOT attisdropped
    GROUP BY relname
"""
_ROLE_FILE = "docs/examples/role.sql"


def explain(error: db.Error) -> str:
    """For a command that a database has stopped."""
    cause = _first_line(error)
    if isinstance(error, BotDatabaseError):
        return bot_problem() or f"{settings.BOT_SETTING}: the bot's database failed ({cause}). Try again."
    try:
        executor = MigrationExecutor(connections["default"])
        if executor.migration_plan(executor.loader.graph.leaf_nodes()):
            return f"The dashboard's database is not set up ({cause}). Run the migrate command."
    except db.Error:
        if connections["default"].vendor == "postgresql":
            return f"DATABASE_URL: {_connection_problem('default', error)}"
    setting = "DATABASE_URL" if connections["default"].vendor == "postgresql" else "DATA_DIR"
    return f"{setting}: the dashboard's database failed ({cause}). Check that it can be written to."


def bot_problem() -> str | None:
    # Not through the pool, which reports every failure as a time-out.
    parameters = connections["bot"].get_connection_params()
    try:
        with psycopg.connect(**parameters, autocommit=True) as connection:
            connection.execute("SET statement_timeout = '5s'")
            found = _schema_problem(connection) or _privilege_problem(connection)
    except psycopg.Error as error:
        found = _connection_problem("bot", error)
    return found and f"{settings.BOT_SETTING}: {found}"


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].rpartition("failed: ")[2].removeprefix("FATAL:").strip(" .")


def _connection_problem(alias: str, error: Exception) -> str:
    database, said = connections[alias].settings_dict, str(error)
    user, name = database["USER"], database["NAME"]
    where = f"{database['HOST'] or 'localhost'}:{database['PORT'] or 5432}"
    if "authentication failed" in said or "no password supplied" in said or f'role "{user}"' in said:
        return f"PostgreSQL at {where} refused the password of {user!r}. Check the user name and password."
    if f'database "{name}" does not exist' in said:
        return f"PostgreSQL at {where} has no database {name!r}. Check its name."
    if "permission denied for database" in said:
        return f"{user!r} may not connect to {name!r}. Run: GRANT CONNECT ON DATABASE {name} TO {user}"
    if "pg_hba.conf" in said:
        return f"PostgreSQL at {where} does not admit {user!r} from this machine. Allow it in pg_hba.conf."
    if "invalid connection option" in said:
        return f"the URL has an {_first_line(error)}. Remove it."
    hint = " From outside Docker, the bot's Docker set-up is at localhost:15432." if alias == "bot" else ""
    return (
        f"cannot reach PostgreSQL at {where} ({_first_line(error)}). "
        f"Check that it is running, and the host and port.{hint}"
    )


def _holds(connection: Connection, condition: str, *parameters: str) -> bool:
    return bool(connection.execute(f"SELECT {condition}", parameters).fetchall()[0][0])


def _mirrored_columns() -> dict[str, list[str]]:
    """Capability flags differ between versions of the bot, and are discovered instead."""
    return {
        model._meta.db_table: (
            ["server_id"]
            if model is ServerCapabilities
            else [str(f.column) for f in model._meta.concrete_fields]
        )
        for model in apps.get_models()
        if getattr(model, "belongs_to_bot", False)
    }


def _schema_problem(connection: Connection) -> str | None:
    tables: dict[str, list[str]] = dict(connection.execute(_COLUMNS).fetchall())
    name, user = connection.info.dbname, connection.info.user
    update = "Update the bot to v0.8.1.40 or later, and start it once."
    if "personas" in tables and "conditioning_history" in tables:
        if "actor_persona_id" not in tables["conditioning_history"]:
            return f"{name!r} belongs to a TomoriBot older than v0.8.1.40. {update}"
    elif "tomoris" in tables and "personas" not in tables:
        return f"{name!r} belongs to a TomoriBot older than v0.7.990. {update}"
    elif _holds(connection, "NOT has_schema_privilege(to_regnamespace('public'), 'USAGE')"):
        return f"the role {user!r} lacks USAGE on the schema public. Run the grants in {_ROLE_FILE}."
    else:
        return (
            f"{name!r} is not a TomoriBot database: it lacks the personas or conditioning_history table. "
            "Check the database's name, and that the bot has started once."
        )
    missing = [
        f"{table}.{column}"
        for table, columns in _mirrored_columns().items()
        for column in columns
        if column not in tables.get(table, ())
    ]
    if missing:
        return f"{name!r} lacks {_some(missing)}. Update the bot or, if it is the newer one, the dashboard."
    return None


def _privilege_problem(connection: Connection) -> str | None:
    lacks = f"the role {connection.info.user!r} lacks"
    reads = [
        ("SELECT", table, None if table == ServerCapabilities._meta.db_table else tuple(columns))
        for table, columns in _mirrored_columns().items()
    ]
    if missing := [f"SELECT on {need[1]}" for need in reads if not _is_granted(connection, *need)]:
        return f"{lacks} {_some(missing)}. Run the grants in {_ROLE_FILE}."
    if settings.READ_ONLY:
        return None
    if missing := list(_missing_writes(connection)):
        return f"{lacks} {_some(missing)}. Run the grants in {_ROLE_FILE}, or set READ_ONLY=true."
    if _holds(connection, "current_setting('transaction_read_only')::boolean"):
        return "the database or role is read-only. Use the bot's primary database, or set READ_ONLY=true."
    return None


def _missing_writes(connection: Connection) -> Iterator[str]:
    yield from (f"{need[0]} on {need[1]}" for need in _WRITES if not _is_granted(connection, *need))
    for table in ("servers", "users", "personas"):
        if not _holds(connection, "has_any_column_privilege(%s, 'UPDATE')", table):
            yield f"UPDATE (updated_at) on {table}"
    sequence = "pg_get_serial_sequence('conditioning_history', 'conditioning_id')"
    if not _holds(connection, f"has_sequence_privilege({sequence}, 'USAGE')"):
        yield "USAGE on the id sequence of conditioning_history"


def _is_granted(connection: Connection, privilege: str, table: str, columns: tuple[str, ...] | None) -> bool:
    if columns is None:
        return _holds(connection, "has_table_privilege(%s, %s)", table, privilege)
    return all(_holds(connection, "has_column_privilege(%s, %s, %s)", table, c, privilege) for c in columns)


def _some(items: list[str]) -> str:
    return ", ".join(items[:3]) + (f" and {len(items) - 3} more" if len(items) > 3 else "")
