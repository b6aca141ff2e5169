"""The ways in which a call to Discord fails. No message holds a token or any of a reply's body."""

import math
from typing import Any

from requests import Response

DEFAULT_WAIT_SECONDS = 15.0
UNSTATED_RATE_LIMIT_SECONDS = 60.0
LONGEST_WAIT_SECONDS = 24 * 3600.0
# Discord's error codes for an unknown channel, server, member and user, and for missing access.
_UNKNOWN_CODES = (10003, 10004, 10007, 10013, 50001)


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
    if not math.isfinite(seconds) or seconds < 0:
        return None
    return min(seconds, LONGEST_WAIT_SECONDS)


def json_object(response: Response) -> dict[str, Any]:
    """The reply's body, or an empty object if it is anything else, such as an HTML page."""
    try:
        body = response.json()
    except ValueError:
        return {}
    if not isinstance(body, dict):
        return {}
    return body


def pause_after(response: Response) -> float:
    """How long to hold off because this reply used the last call of its bucket."""
    if response.headers.get("X-RateLimit-Remaining") != "0":
        return 0.0
    return _seconds(response.headers.get("X-RateLimit-Reset-After")) or 0.0


def unavailable(response: Response) -> Unavailable:
    body = json_object(response)
    cause = f"HTTP {response.status_code}"
    if response.status_code == 200:
        cause = "an unreadable reply"
    wait = max(_wait_after_failure(response), pause_after(response), 1.0)
    # A limit that is not JSON comes from in front of Discord, where the whole host is counted.
    return Unavailable(cause, wait, is_global=not body or body.get("global") is True)


def _wait_after_failure(response: Response) -> float:
    for stated in (json_object(response).get("retry_after"), response.headers.get("Retry-After")):
        seconds = _seconds(stated)
        if seconds is not None:
            return seconds
    if response.status_code == 429:
        return UNSTATED_RATE_LIMIT_SECONDS
    return DEFAULT_WAIT_SECONDS


def raise_for_failure(response: Response) -> None:
    if response.status_code == 200:
        return
    if response.status_code == 401:
        raise TokenRejected("HTTP 401")
    # Without one of Discord's own error codes, a 403 or 404 came from something in front of Discord.
    code = json_object(response).get("code")
    if response.status_code in (403, 404) and code in _UNKNOWN_CODES:
        raise Unknown(f"error code {code}")
    raise unavailable(response)
