"""Turns the bot's own `.env` into the connection that the bot would make from it."""

import ipaddress
import re
import ssl
from pathlib import Path
from typing import Any

import certifi
from django.core.exceptions import ImproperlyConfigured

from project import env_file

_DEFAULTS = {
    "POSTGRES_HOST": "localhost",
    "POSTGRES_PORT": "5432",
    "POSTGRES_USER": "postgres",
    "POSTGRES_PASSWORD": "",
    "POSTGRES_DB": "tomodb",
}
_TLS_NAMES = ("RUN_ENV", "TEST_PRODUCTION", "POSTGRES_CA_CERT_PATH")
_DOCKER_USER = "tomori"


def database(path: Path) -> dict[str, Any]:
    """Django's settings for the bot's database. `path` is the file, or the folder that it is in."""
    if path.is_dir():
        path = path / ".env"
    try:
        written = env_file.read_utf8(path, checked=[*_DEFAULTS, "RUN_ENV"])
        names = (*_DEFAULTS, *_TLS_NAMES)
        values = {name: env_file.expand(name, written) or _DEFAULTS.get(name, "") for name in names}
    except ImproperlyConfigured as error:
        raise ImproperlyConfigured(f"BOT_ENV_FILE: {error} It should be the bot's own .env file.") from None

    if not any(written.get(name) for name in _DEFAULTS):
        raise ImproperlyConfigured(
            f"BOT_ENV_FILE: {path} has no POSTGRES_ settings. "
            "Point it at the bot's own .env file, saved as UTF-8."
        )
    port = values["POSTGRES_PORT"]
    if not (re.fullmatch("[0-9]{1,5}", port) and 0 < int(port) < 65536):
        raise ImproperlyConfigured(f"BOT_ENV_FILE: POSTGRES_PORT in {path} must be a number, such as 5432.")

    options: dict[str, Any] = {}
    if _demands_tls(values):
        options["sslmode"] = "verify-full"
        options["sslrootcert"] = _trusted_certificates(values["POSTGRES_CA_CERT_PATH"], path)
    # In Docker, Compose reads the file instead of Bun. It has another default user, and can pass the
    # password on as it is written.
    docker_user = values["POSTGRES_USER"] if written.get("POSTGRES_USER") else _DOCKER_USER
    second_login = {"user": docker_user, "password": written.get("POSTGRES_PASSWORD", "")}
    if second_login != {"user": values["POSTGRES_USER"], "password": values["POSTGRES_PASSWORD"]}:
        options["second_login"] = second_login

    return {
        "HOST": values["POSTGRES_HOST"],
        "PORT": int(port),
        "USER": values["POSTGRES_USER"],
        "PASSWORD": values["POSTGRES_PASSWORD"],
        "NAME": values["POSTGRES_DB"],
        "OPTIONS": options,
    }


def _demands_tls(values: dict[str, str]) -> bool:
    host = values["POSTGRES_HOST"]
    is_unix_socket = host.startswith("/")
    is_local_trial = values["TEST_PRODUCTION"] == "true" and _is_loopback(host)
    return values["RUN_ENV"] == "production" and not is_unix_socket and not is_local_trial


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _trusted_certificates(named: str, env_path: Path) -> str:
    if not named:
        # Not libpq's "system": the one in psycopg's wheel looks where it was built. Windows has no file.
        return ssl.get_default_verify_paths().cafile or certifi.where()
    file = env_path.parent / named
    if not file.is_file():
        raise ImproperlyConfigured(
            f"BOT_ENV_FILE: POSTGRES_CA_CERT_PATH in {env_path} names {file}, which is not a file here. "
            "Correct it, or use BOT_DATABASE_URL with ?sslmode=verify-full&sslrootcert=PATH."
        )
    return str(file)
