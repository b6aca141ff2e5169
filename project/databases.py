"""Django's settings for our own database and the bot's. No error here repeats a URL or a password."""

from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import environ
from django.core.exceptions import ImproperlyConfigured

from project import bot_env, environment

Database = dict[str, Any]

_NETWORK = {"connect_timeout": 3, "tcp_user_timeout": 5000}


def configured(data_dir: Path, bot_connections: int) -> dict[str, Database]:
    """The alias `default` is our own database. The alias `bot` is there only when attached."""
    own = _own(data_dir)
    if environment.text("BOT_ENV_FILE"):
        bot = bot_env.database(environment.path("BOT_ENV_FILE"))
    elif environment.text("BOT_DATABASE_URL"):
        bot = _from_url("BOT_DATABASE_URL")
    else:
        return {"default": own}
    if _location(own) == _location(bot):
        raise ImproperlyConfigured(
            "DATABASE_URL is the bot's database, where the dashboard must create nothing. "
            "Give it a database of its own, or remove it to use SQLite."
        )
    pool = {"min_size": 1, "max_size": bot_connections, "timeout": 3, "reconnect_timeout": 2}
    return {
        "default": own,
        "bot": {
            **bot,
            "ENGINE": "conditioning_admin.bot.backend",
            # A held cursor would keep a transaction open, and stall the bot's start-up.
            "DISABLE_SERVER_SIDE_CURSORS": True,
            "OPTIONS": {**_NETWORK, **bot.get("OPTIONS", {}), "pool": pool},
        },
    }


def _own(data_dir: Path) -> Database:
    if environment.text("DATABASE_URL"):
        database = _from_url("DATABASE_URL")
        options = {"application_name": "conditioning-admin", **_NETWORK, **database.get("OPTIONS", {})}
        return {**database, "CONN_MAX_AGE": 60, "CONN_HEALTH_CHECKS": True, "OPTIONS": options}
    return {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": data_dir / "conditioning_admin.sqlite3",
        "CONN_MAX_AGE": 60,
        "OPTIONS": {
            # A deferred transaction that starts to write fails at once if another is writing.
            "transaction_mode": "IMMEDIATE",
            "timeout": 30,
            # Erased words are overwritten, and do not stay in the file's free pages.
            "init_command": "PRAGMA journal_mode=WAL; PRAGMA secure_delete=ON",
        },
    }


def _from_url(name: str) -> Database:
    url = environment.text(name)
    try:
        parts = urlsplit(url)
        # An unescaped / ? or # in the password moves the rest of it out of its place.
        is_whole = parts.port != 0 and "@" not in parts.path + parts.query and "#" not in url
        if parts.scheme in {"postgres", "postgresql"} and parts.path.strip("/") and is_whole:
            return dict(environ.Env.db_url_config(url))
    except ValueError:
        pass
    raise ImproperlyConfigured(
        f"{name} must look like postgres://user:password@host:5432/database. "
        "In the password, write / as %2F, ? as %3F, # as %23, [ as %5B and % as %25."
    )


def _location(database: Database) -> tuple[str, ...]:
    """The host, port and name, in a form that is equal for two settings of the same database."""
    host = database.get("HOST", "").replace("localhost", "127.0.0.1")
    return host, str(database.get("PORT") or 5432), str(database["NAME"])
