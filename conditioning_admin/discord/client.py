"""Discord's REST API, for a person's token or the bot's."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self, TypeVar

import requests
from requests import Response

from conditioning_admin import __version__

DEFAULT_WAIT_SECONDS = 15.0
UNSTATED_RATE_LIMIT_SECONDS = 60.0
LONGEST_WAIT_SECONDS = 24 * 3600.0
# Discord's error codes for an unknown channel, server, member and user, and for missing access.
_UNKNOWN_CODES = (10003, 10004, 10007, 10013, 50001)

API_PATH = "/api/v10"
_MEMBER = "/guilds/{}/members/{}"
CDN_URL = "https://cdn.discordapp.com"
ADMINISTRATOR = 1 << 3
MANAGE_GUILD = 1 << 5
_THREAD_TYPES = (10, 11, 12)
# Text, voice, announcement and stage channels hold messages. Categories and forums do not.
_TEXT_TYPES = (0, 2, 5, 13, *_THREAD_TYPES)

T = TypeVar("T")


class DiscordError(Exception):
    pass


class Unavailable(DiscordError):
    """Discord gave no usable answer, which says nothing about anyone's access."""

    def __init__(self, cause: str, wait: float = DEFAULT_WAIT_SECONDS, *, is_global: bool = False) -> None:
        super().__init__(cause)
        self.wait = wait
        self.is_rate_limit = cause == "HTTP 429"
        self.is_global = is_global
        """For a rate limit: it covers every call from this host, not only this route."""


class TokenRejected(DiscordError):
    """Never send this token again: refused calls get the host, and the bot on it, banned."""


class Unknown(DiscordError):
    """Discord itself says that the thing does not exist, or that this token may not see it."""


def _seconds(value: object) -> float | None:
    try:
        seconds = float(str(value))
    except ValueError:
        return None
    return min(seconds, LONGEST_WAIT_SECONDS) if 0 <= seconds < math.inf else None


def json_object(response: Response) -> dict[str, Any]:
    """The reply's body, or an empty object if it is anything else, such as an HTML page."""
    try:
        body = response.json()
    except ValueError:
        return {}
    return body if isinstance(body, dict) else {}


def pause_after(response: Response) -> float:
    """How long to hold off because this reply used the last call of its bucket."""
    if response.headers.get("X-RateLimit-Remaining") != "0":
        return 0.0
    return _seconds(response.headers.get("X-RateLimit-Reset-After")) or 0.0


def unavailable(response: Response) -> Unavailable:
    body = json_object(response)
    cause = "an unreadable reply" if response.status_code == 200 else f"HTTP {response.status_code}"
    wait = _seconds(body.get("retry_after"))
    if wait is None:
        wait = _seconds(response.headers.get("Retry-After"))
    if wait is None:
        wait = UNSTATED_RATE_LIMIT_SECONDS if response.status_code == 429 else DEFAULT_WAIT_SECONDS
    wait = max(wait, pause_after(response), 1.0)
    # A limit that is not JSON comes from in front of Discord, where the whole host is counted.
    return Unavailable(cause, wait, is_global=not body or body.get("global") is True)


def is_discord_id(text: str) -> bool:
    return re.fullmatch("[1-9][0-9]{16,19}", text) is not None and int(text) < 2**64


def _id(value: str) -> str:
    if not is_discord_id(value):
        raise ValueError("not a Discord id")
    return value


def _text(value: str) -> str:
    # PostgreSQL can store neither NUL nor half of a surrogate pair.
    return value.replace("\0", "").encode(errors="replace").decode()


def _image_url(folder: str, owner_id: str, image_hash: str | None) -> str:
    """The hash becomes part of a URL, so anything odd counts as no image."""
    if image_hash and re.fullmatch(r"\w{1,64}", image_hash, re.ASCII):
        return f"{CDN_URL}/{folder}/{owner_id}/{image_hash}.png"
    return ""


@dataclass(frozen=True)
class User:
    id: str
    username: str
    display_name: str
    avatar_url: str
    nickname: str
    """On one server, if they were asked about as its member."""

    @classmethod
    def parse(cls, body: Any, nickname: str | None = None) -> Self:
        user_id, username = _id(body["id"]), _text(body["username"])
        default_avatar = f"{CDN_URL}/embed/avatars/{(int(user_id) >> 22) % 6}.png"  # Discord's own formula.
        avatar = _image_url("avatars", user_id, body.get("avatar")) or default_avatar
        display_name = _text(body.get("global_name") or username)
        return cls(user_id, username, display_name, avatar, _text(nickname or ""))


@dataclass(frozen=True)
class Guild:
    id: str
    name: str
    icon_url: str

    @classmethod
    def parse(cls, body: Any) -> Self:
        guild_id = _id(body["id"])
        return cls(guild_id, _text(body["name"]), _image_url("icons", guild_id, body.get("icon")))


def manages(entry: Any) -> bool:
    """Whether a role, or an entry of someone's server list, makes them a manager."""
    digits = entry["permissions"]
    if not re.fullmatch("[0-9]+", digits):
        raise ValueError("not a permissions value")
    # The value has any length and int() refuses very long ones. 10**6 is a multiple of 2**6, so
    # the last six digits decide the lowest six bits.
    return bool(int(digits[-6:]) & (ADMINISTRATOR | MANAGE_GUILD)) or entry.get("owner") is True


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


def user_agent(site_url: str) -> str:
    return f"DiscordBot ({site_url}, {__version__})"


def unreachable(error: Exception) -> Unavailable:
    # The error's own text is left out, because it can quote a header or a webhook's URL.
    return Unavailable("a time-out" if isinstance(error, requests.Timeout) else "no connection")


def _entries(body: Any) -> list[Any]:
    if not isinstance(body, list):
        raise TypeError("not a list")
    return body


def _parse_managed_guilds(body: Any) -> list[Guild]:
    return [Guild.parse(entry) for entry in _entries(body) if manages(entry)]


def _parse_channels(body: Any) -> list[Channel]:
    return [Channel.parse(entry) for entry in _entries(body)]


def _parse_managing_ids(guild: Any) -> set[str]:
    role_ids = {role["id"] for role in _entries(guild["roles"]) if manages(role)}
    return {guild["owner_id"], *role_ids}


@dataclass(repr=False)
class Client:
    """Each method makes one call, never retries, and fails only with a `DiscordError`."""

    discord_url: str
    authorization: str
    site_url: str
    timeout: float
    pause: float = 0.0
    """Seconds that the last reply asked us to leave before the next call."""

    def me(self) -> User:
        return self._get("/users/@me", User.parse)

    def managed_guilds(self) -> list[Guild]:
        return self._get("/users/@me/guilds", _parse_managed_guilds)

    def guild(self, guild_id: str) -> Guild:
        return self._get("/guilds/{}", Guild.parse, guild_id)

    def channels(self, guild_id: str) -> list[Channel]:
        """The server's channels. Discord leaves its threads out."""
        return self._get("/guilds/{}/channels", _parse_channels, guild_id)

    def channel(self, channel_id: str) -> Channel:
        return self._get("/channels/{}", Channel.parse, channel_id)

    def member(self, guild_id: str, user_id: str) -> User:
        return self._get(_MEMBER, lambda body: User.parse(body["user"], body.get("nick")), guild_id, user_id)

    def managing_ids(self, guild_id: str) -> set[str]:
        """The ids of the server's owner, and of the roles that make someone a manager."""
        return self._get("/guilds/{}", _parse_managing_ids, guild_id)

    def role_ids(self, guild_id: str, user_id: str) -> set[str]:
        """A member's roles. Discord leaves out @everyone, whose id is the server's."""
        return self._get(_MEMBER, lambda body: set(_entries(body["roles"])), guild_id, user_id)

    def user(self, user_id: str) -> User:
        return self._get("/users/{}", User.parse, user_id)

    def _sign(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        # Given as a plain header, it would be replaced by an entry in the host's .netrc.
        request.headers["Authorization"] = self.authorization
        return request

    def _get(self, route: str, parse: Callable[[Any], T], *ids: str) -> T:
        self.pause = 0.0
        if not all(map(is_discord_id, ids)):
            raise Unknown("not a Discord id")
        try:
            response = requests.get(
                self.discord_url + API_PATH + route.format(*ids),
                auth=self._sign,
                headers={"User-Agent": user_agent(self.site_url)},
                timeout=self.timeout,
                allow_redirects=False,
            )
        except (requests.RequestException, ValueError) as error:
            raise unreachable(error) from None
        self.pause = pause_after(response)
        if response.status_code == 401:
            raise TokenRejected("HTTP 401")
        # Without one of Discord's own error codes, a 403 or 404 came from something in front of Discord.
        if response.status_code in (403, 404) and json_object(response).get("code") in _UNKNOWN_CODES:
            raise Unknown(f"error code {response.json()['code']}")
        if response.status_code != 200:
            raise unavailable(response)
        try:
            return parse(response.json())
        except (AttributeError, KeyError, TypeError, ValueError):
            raise unavailable(response) from None
