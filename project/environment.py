"""Reads the operator's configuration, and refuses what cannot work."""

import os
import re
import secrets
from collections.abc import Sequence
from pathlib import Path
from zoneinfo import available_timezones

from django.core.exceptions import ImproperlyConfigured
from django.core.files import locks

from conditioning_admin.prompt.bot_rules import KINDS, Action, ActionText
from project import env_file

NAMES = (
    "API_REQUESTS_PER_MINUTE",
    "BASE_URL",
    "BOT_DATABASE_URL",
    "BOT_ENV_FILE",
    "BOT_TIME_ZONE",
    "CONDITIONING_CONTEXT_MAX_GROUPS_PER_TYPE",
    "CONDITIONING_REASON_MAX_LENGTH",
    "DATABASE_URL",
    "DATA_DIR",
    "DISCORD_BOT_TOKEN",
    "DISCORD_CLIENT_ID",
    "DISCORD_CLIENT_SECRET",
    "DISCORD_URL",
    "EXTRA_ACTIONS",
    "LOG_LEVEL",
    "MODEL_API_KEY",
    "MODEL_DAILY_REQUESTS",
    "MODEL_MAX_TOKENS",
    "MODEL_NAME",
    "MODEL_SECONDS",
    "MODEL_URL",
    "PROXY_COUNT",
    "HISTORY_DAYS",
    "READ_ONLY",
    "SECRET_KEY",
    "UNDO_DAYS",
    "WORKERS",
)

_TRUE = ("1", "true", "yes", "on")
_FALSE = ("0", "false", "no", "off")
_USUAL_PORTS = {"http": "80", "https": "443"}
_ORIGIN = re.compile(r"(https?)://([a-z0-9][a-z0-9.-]*|\[[0-9a-f:]+\])(?::(?P<port>[0-9]{1,5}))?/*")


def load(path: Path) -> None:
    """Copies our settings from a `.env` file into the environment, except those that are set already."""
    if path.is_file():
        for name, value in env_file.read(path, NAMES).items():
            if value and name in {"DATA_DIR", "BOT_ENV_FILE"}:
                value = str(path.parent / _home(value))  # A relative path starts at the file's folder.
            os.environ.setdefault(name, value)


def text(name: str, default: str = "") -> str:
    assert name in NAMES
    return os.environ.get(name, "").strip() or default


def path(name: str, default: Path = Path()) -> Path:
    return _home(text(name, str(default))).resolve()


def _home(value: str) -> Path:
    return Path(os.path.expanduser(value))  # noqa: PTH111 (Path's own raises for an unknown ~user)


def flag(name: str) -> bool:
    value = text(name, "false").lower()
    if value not in _TRUE + _FALSE:
        raise ImproperlyConfigured(f"{name} is {value!r}. Set it to true or false.")
    return value in _TRUE


def number(name: str, default: int, least: int = 1, most: int = 1_000_000) -> int:
    value = text(name, str(default))
    if not (re.fullmatch("[0-9]{1,12}", value) and least <= int(value) <= most):
        raise ImproperlyConfigured(f"{name} is {value!r}. Set it to a whole number from {least} to {most}.")
    return int(value)


def choice(name: str, options: Sequence[str], default: str) -> str:
    value = text(name, default).lower()
    if value not in options:
        raise ImproperlyConfigured(f"{name} is {value!r}. Set it to one of: {', '.join(options)}.")
    return value


def origin(name: str, default: str = "") -> str:
    """The setting's address, as a browser would write it in the Origin header. Empty if it is not set."""
    value = text(name, default).lower()
    if not value:
        return ""
    found = _ORIGIN.fullmatch(value)
    if not found or not 0 < int(found["port"] or 1) < 65536:
        raise ImproperlyConfigured(
            f"{name} must be an address with no path, such as https://bot.example.org or http://nas:8000."
        )
    scheme, host, port = found.groups()
    if port in (None, _USUAL_PORTS[scheme]):
        return f"{scheme}://{host}"
    return f"{scheme}://{host}:{port}"


def model_url(name: str) -> str:
    """The address that `/chat/completions` follows. The message leaves it out, in case it holds a key."""
    value = text(name).rstrip("/").removesuffix("/chat/completions")
    if value and not re.fullmatch(_ORIGIN.pattern + r"(/[^\s?#]*)?", value, re.IGNORECASE):
        raise ImproperlyConfigured(
            f"{name} must be an address like http://localhost:11434/v1, with no password or query."
        )
    return value


def header_value(name: str) -> str:
    if not re.fullmatch("[!-~]*", text(name)):
        raise ImproperlyConfigured(f"{name} has a space, or a character that is not ASCII. Copy it again.")
    return text(name)


def time_zone(name: str) -> str:
    value = text(name)
    if not value:
        return ""
    for known in available_timezones():
        if known.lower() == value.lower():
            return known
    raise ImproperlyConfigured(f"{name} is {value!r}. Set it to a zone's name, such as Asia/Tokyo or UTC.")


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


def refuse_contradictions() -> None:
    is_attached = bool(text("BOT_DATABASE_URL") or text("BOT_ENV_FILE"))
    if text("BOT_DATABASE_URL") and text("BOT_ENV_FILE"):
        raise ImproperlyConfigured(
            "BOT_DATABASE_URL and BOT_ENV_FILE are both set. Keep the one that names the bot's database."
        )
    if text("BOT_TIME_ZONE") and not is_attached:
        raise ImproperlyConfigured(
            "BOT_TIME_ZONE is set, but there is no bot. Set BOT_DATABASE_URL or BOT_ENV_FILE, or remove it."
        )
    if text("EXTRA_ACTIONS") and is_attached:
        raise ImproperlyConfigured(
            "EXTRA_ACTIONS is set, but an attached bot has only its own actions. Remove it."
        )
    if bool(text("DISCORD_CLIENT_ID")) != bool(text("DISCORD_CLIENT_SECRET")):
        raise ImproperlyConfigured(
            "Discord sign-in needs both DISCORD_CLIENT_ID and DISCORD_CLIENT_SECRET. Set both, or neither."
        )
    if bool(text("MODEL_URL")) != bool(text("MODEL_NAME")):
        raise ImproperlyConfigured(
            "Asking a model needs both MODEL_URL and MODEL_NAME. Set both, or neither."
        )


def data_folder(default: Path) -> Path:
    folder = path("DATA_DIR", default)
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise unusable(folder, error) from None
    return folder


def kept_secret_key(data_dir: Path) -> str:
    file = data_dir / "secret_key"
    try:
        with os.fdopen(os.open(file, os.O_RDWR | os.O_CREAT, 0o600), "r+", encoding="utf-8") as kept:
            # Two processes that start at once must end up with the same key.
            locks.lock(kept, locks.LOCK_EX)
            key = kept.read().strip()
            if not key:
                key = secrets.token_urlsafe(50)
                kept.write(key)
                kept.flush()
                os.fsync(kept.fileno())
            locks.unlock(kept)
    except OSError as error:
        raise unusable(file, error) from None
    return key


def unusable(place: Path, error: OSError) -> ImproperlyConfigured:
    return ImproperlyConfigured(
        f"DATA_DIR: {place} cannot be used ({error.strerror}). Set it to a folder that you can write to."
    )
