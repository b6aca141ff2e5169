"""Reads the operator's configuration, and refuses what cannot work."""

import os
import secrets
from pathlib import Path
from typing import Any

import environ
from django.core.exceptions import ImproperlyConfigured

from conditioning_admin.prompt.rules import KINDS, Action, ActionText

env = environ.Env()


def text(name: str, default: str = "") -> str:
    return os.environ.get(name, "").strip() or default


def flag(name: str) -> bool:
    value = text(name, "false").lower()
    if value not in {"1", "true", "yes", "on", "0", "false", "no", "off"}:
        raise ImproperlyConfigured(f"{name} is {value!r}. Set it to true or false.")
    return value in {"1", "true", "yes", "on"}


def positive_number(name: str, default: int) -> int:
    value = text(name, str(default))
    if not (value.isascii() and value.isdigit() and int(value) > 0):
        raise ImproperlyConfigured(f"{name} is {value!r}. Set it to a whole number above zero.")
    return int(value)


def extra_actions(name: str) -> dict[str, Action]:
    actions = {}
    for entry in filter(None, map(str.strip, text(name).split(","))):
        parts = [part.strip() for part in entry.split(":")]
        if len(parts) != 3 or not all(parts) or parts[0] not in KINDS:
            raise ImproperlyConfigured(
                f"{name} has {entry!r}. Write each action like reward:cheer:cheered, with commas between."
            )
        kind, key, participle = parts
        actions[key] = Action(key, kind, participle, ActionText.OPTIONAL)
    return actions


def kept_secret_key(data_dir: Path) -> str:
    path = data_dir / "secret_key"
    if not path.exists():
        path.touch(mode=0o600)
        path.write_text(secrets.token_urlsafe(50), encoding="ascii")
    return path.read_text(encoding="ascii")


def own_database(data_dir: Path) -> dict[str, Any]:
    if url := text("DATABASE_URL"):
        return {**env.db_url_config(url), "CONN_MAX_AGE": 60, "CONN_HEALTH_CHECKS": True}
    return {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": data_dir / "conditioning_admin.sqlite3",
        "CONN_MAX_AGE": 60,
        "OPTIONS": {
            # A deferred transaction that starts to write fails at once if another is writing.
            "transaction_mode": "IMMEDIATE",
            "timeout": 30,
            "init_command": "PRAGMA journal_mode=WAL",
        },
    }


def bot_database(connections: int) -> dict[str, Any] | None:
    if not (url := text("BOT_DATABASE_URL")):
        return None
    database: dict[str, Any] = env.db_url_config(url)
    return {
        **database,
        "ENGINE": "conditioning_admin.bot_backend",
        # A held cursor would keep a transaction open, and stall the bot's start-up.
        "DISABLE_SERVER_SIDE_CURSORS": True,
        "OPTIONS": {
            "application_name": "conditioning-admin",
            "connect_timeout": 3,
            "tcp_user_timeout": 5000,
            **database.get("OPTIONS", {}),
            "pool": {"min_size": 1, "max_size": connections, "timeout": 3, "reconnect_timeout": 2},
        },
    }
