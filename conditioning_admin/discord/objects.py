"""The parts of Discord's objects that we use. Parsing raises on anything of another shape."""

import re
from dataclasses import dataclass
from typing import Any, Self

CDN_URL = "https://cdn.discordapp.com"
ADMINISTRATOR = 1 << 3
MANAGE_GUILD = 1 << 5

_THREAD_TYPES = (10, 11, 12)
# Text, voice, announcement and stage channels hold messages. Categories and forums do not.
_TEXT_TYPES = (0, 2, 5, 13, *_THREAD_TYPES)


def is_discord_id(text: str) -> bool:
    return re.fullmatch("[1-9][0-9]{16,19}", text) is not None and int(text) < 2**64


def _id(value: str) -> str:
    if not is_discord_id(value):
        raise ValueError("not a Discord id")
    return value


def _text(value: str) -> str:
    # PostgreSQL can store neither NUL nor half of a surrogate pair.
    return value.replace("\0", "").encode(errors="replace").decode()


def _image_hash(value: str | None) -> str:
    """It becomes part of a URL, so anything odd counts as no image."""
    if value and re.fullmatch(r"\w{1,64}", value, re.ASCII):
        return value
    return ""


def avatar_url(user_id: str, avatar: str) -> str:
    if avatar:
        return f"{CDN_URL}/avatars/{user_id}/{avatar}.png"
    default_avatar = (int(user_id) >> 22) % 6  # Discord's own formula.
    return f"{CDN_URL}/embed/avatars/{default_avatar}.png"


def icon_url(guild_id: str, icon: str) -> str:
    if not icon:
        return ""
    return f"{CDN_URL}/icons/{guild_id}/{icon}.png"


@dataclass(frozen=True)
class User:
    id: str
    username: str
    display_name: str
    avatar_url: str

    @classmethod
    def parse(cls, body: Any) -> Self:
        user_id = _id(body["id"])
        username = _text(body["username"])
        display_name = _text(body.get("global_name") or username)
        return cls(user_id, username, display_name, avatar_url(user_id, _image_hash(body.get("avatar"))))


@dataclass(frozen=True)
class Member:
    user: User
    nickname: str

    @classmethod
    def parse(cls, body: Any) -> Self:
        return cls(User.parse(body["user"]), _text(body.get("nick") or ""))


@dataclass(frozen=True)
class Guild:
    id: str
    name: str
    icon_url: str

    @classmethod
    def parse(cls, body: Any) -> Self:
        guild_id = _id(body["id"])
        return cls(guild_id, _text(body["name"]), icon_url(guild_id, _image_hash(body.get("icon"))))


def manages(entry: Any) -> bool:
    """Whether a role, or an entry of someone's server list, makes them a manager."""
    digits = entry["permissions"]
    if not re.fullmatch("[0-9]+", digits):
        raise ValueError("not a permissions value")
    # The value has any length and int() refuses very long ones. 10**6 is a multiple of 2**6, so
    # the last six digits decide the lowest six bits.
    permissions = int(digits[-6:])
    has_permission = bool(permissions & (ADMINISTRATOR | MANAGE_GUILD))
    return has_permission or entry.get("owner") is True


@dataclass(frozen=True)
class Channel:
    id: str
    guild_id: str
    name: str
    holds_text: bool
    is_thread: bool

    @classmethod
    def parse(cls, body: Any) -> Self:
        return cls(
            id=_id(body["id"]),
            guild_id=_text(body.get("guild_id") or ""),
            name=_text(body.get("name") or ""),
            holds_text=body["type"] in _TEXT_TYPES,
            is_thread=body["type"] in _THREAD_TYPES,
        )
