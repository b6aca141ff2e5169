"""The ways in which a call to Discord fails. No message holds a token or any of a reply's body."""

import math
from typing import Any

from requests import Response

DEFAULT_WAIT_SECONDS = 15.0
UNSTATED_RATE_LIMIT_SECONDS = 60.0
LONGEST_WAIT_SECONDS = 24 * 3600.0
_UNKNOWN_CODES = (10003, 10004, 10007, 10013, 50001)


class DiscordError(Exception):
    pass


class Unavailable(DiscordError):
    """Discord gave no usable answer, which says nothing about anyone's access."""

    def __init__(self, cause: str, wait: float = DEFAULT_WAIT_SECONDS) -> None:
        super().__init__(cause)
        self.wait = wait
        self.is_rate_limit = cause == "HTTP 429"


class TokenRejected(DiscordError):
    """Never send this token again: refused calls get the host, and the bot on it, banned."""


class Unknown(DiscordError):
    """Discord itself says that the thing does not exist, or that this token may not see it."""


def _seconds(value: object) -> float | None:
    try:
        seconds = float(str(value))
    except ValueError:
        return None
    return min(seconds, LONGEST_WAIT_SECONDS) if math.isfinite(seconds) and seconds >= 0 else None


def json_object(response: Response) -> dict[str, Any]:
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
    stated = _seconds(json_object(response).get("retry_after"))
    if stated is None:
        stated = _seconds(response.headers.get("Retry-After"))
    if stated is None:
        stated = UNSTATED_RATE_LIMIT_SECONDS if response.status_code == 429 else DEFAULT_WAIT_SECONDS
    cause = "an unreadable reply" if response.status_code == 200 else f"HTTP {response.status_code}"
    return Unavailable(cause, max(stated, pause_after(response), 1.0))


def raise_for_failure(response: Response) -> None:
    if response.status_code == 401:
        raise TokenRejected("HTTP 401")
    # Without one of Discord's own error codes, a 403 or 404 came from something in front of Discord.
    if response.status_code in (403, 404) and (code := json_object(response).get("code")) in _UNKNOWN_CODES:
        raise Unknown(f"error code {code}")
    if response.status_code != 200:
        raise unavailable(response)
