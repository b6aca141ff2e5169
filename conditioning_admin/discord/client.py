"""Discord's REST API, for a person's token or the bot's."""

from collections.abc import Callable
from typing import Any, TypeVar

import requests

from conditioning_admin import __version__
from conditioning_admin.discord.objects import Channel, Guild, Member, User, is_discord_id, manages
from conditioning_admin.discord.outcomes import (
    Unavailable,
    Unknown,
    pause_after,
    raise_for_failure,
    unavailable,
)

API_PATH = "/api/v10"

T = TypeVar("T")


def user_agent(site_url: str) -> str:
    return f"DiscordBot ({site_url}, {__version__})"


def unreachable(error: Exception) -> Unavailable:
    # The error's own text is left out, because it can quote a header or a webhook's URL.
    if isinstance(error, requests.Timeout):
        return Unavailable("a time-out")
    return Unavailable("no connection")


def _entries(body: Any) -> list[Any]:
    if not isinstance(body, list):
        raise TypeError("not a list")
    return body


def _parse_managed_guilds(body: Any) -> list[Guild]:
    guilds = []
    for entry in _entries(body):
        if manages(entry):
            guilds.append(Guild.parse(entry))
    return guilds


def _parse_channels(body: Any) -> list[Channel]:
    return [Channel.parse(entry) for entry in _entries(body)]


def _parse_managing_ids(guild: Any) -> set[str]:
    role_ids = {role["id"] for role in _entries(guild["roles"]) if manages(role)}
    return {guild["owner_id"], *role_ids}


def _parse_role_ids(member: Any) -> set[str]:
    return set(_entries(member["roles"]))


class Client:
    """Each method makes one call, never retries, and fails only with a `DiscordError`."""

    def __init__(self, discord_url: str, authorization: str, site_url: str, timeout: float) -> None:
        self._api_url = discord_url + API_PATH
        self._authorization = authorization
        self._site_url = site_url
        self._timeout = timeout
        self.pause = 0.0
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

    def member(self, guild_id: str, user_id: str) -> Member:
        return self._get("/guilds/{}/members/{}", Member.parse, guild_id, user_id)

    def managing_ids(self, guild_id: str) -> set[str]:
        """The ids of the server's owner, and of the roles that make someone a manager."""
        return self._get("/guilds/{}", _parse_managing_ids, guild_id)

    def role_ids(self, guild_id: str, user_id: str) -> set[str]:
        """A member's roles. Discord leaves out @everyone, whose id is the server's."""
        return self._get("/guilds/{}/members/{}", _parse_role_ids, guild_id, user_id)

    def user(self, user_id: str) -> User:
        return self._get("/users/{}", User.parse, user_id)

    def _sign(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        # Given as a plain header, it would be replaced by an entry in the host's .netrc.
        request.headers["Authorization"] = self._authorization
        return request

    def _get(self, route: str, parse: Callable[[Any], T], *ids: str) -> T:
        self.pause = 0.0
        for discord_id in ids:
            if not is_discord_id(discord_id):
                raise Unknown("not a Discord id")
        try:
            response = requests.get(
                self._api_url + route.format(*ids),
                auth=self._sign,
                headers={"User-Agent": user_agent(self._site_url)},
                timeout=self._timeout,
                allow_redirects=False,
            )
        except (requests.RequestException, ValueError) as error:
            raise unreachable(error) from None
        self.pause = pause_after(response)
        raise_for_failure(response)
        try:
            return parse(response.json())
        except (AttributeError, KeyError, TypeError, ValueError):
            raise unavailable(response) from None
