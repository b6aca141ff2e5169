"""Posts to an incoming webhook. Its token is a secret, so no error or `repr` here holds the URL."""

import re
from dataclasses import dataclass, field
from urllib.parse import parse_qs, urlsplit

import requests

from conditioning_admin.discord.client import (
    API_PATH,
    DiscordError,
    TokenRejected,
    json_object,
    pause_after,
    unavailable,
    unreachable,
    user_agent,
)

MAX_CONTENT_LENGTH = 2000

# Discord's error codes.
BLOCKED_TEXT_CODES = (200000, 240000)
LOCKED_THREAD_CODE = 160005
MISSING_THREAD_CODES = (220001, 10003)
_GONE_CODES = (10015, 50027)

_SUPPRESS_EMBEDS = 4
_CLIENTS_ORIGINS = [
    f"https://{build}{domain}"
    for build in ("", "ptb.", "canary.")
    for domain in ("discord.com", "discordapp.com")
]
_PATH = re.compile(r"/api(?:/v[0-9]{1,2})?/webhooks/([0-9]{1,20})/([A-Za-z0-9_-]{1,200})/?")


class NotAWebhook(ValueError):
    pass


class OtherHost(ValueError):
    pass


class Redirected(DiscordError):
    pass


class ThreadGone(DiscordError):
    pass


class MessageRefused(DiscordError):
    """The webhook exists, but Discord would not post this message through it."""

    def __init__(self, code: object) -> None:
        super().__init__("a refused message")
        self.code = code


@dataclass(frozen=True)
class WebhookAddress:
    """The parts of a webhook's URL. The host is not kept, so nothing is posted anywhere but to Discord."""

    id: str
    token: str = field(repr=False)
    thread_id: str = ""

    @classmethod
    def parse(cls, url: str, discord_url: str) -> "WebhookAddress":
        try:
            parts = urlsplit(url.strip())
        except ValueError:
            raise NotAWebhook from None
        if not parts.netloc:
            raise NotAWebhook
        if f"{parts.scheme}://{parts.netloc}".lower() not in {discord_url.lower(), *_CLIENTS_ORIGINS}:
            raise OtherHost

        path = _PATH.fullmatch(parts.path)
        thread_id = parse_qs(parts.query).get("thread_id", [""])[0]
        if path is None or not re.fullmatch("[0-9]{0,20}", thread_id):
            raise NotAWebhook
        return cls(id=path[1], token=path[2], thread_id=thread_id)


def post(discord_url: str, address: WebhookAddress, content: str, site_url: str, timeout: float) -> float:
    """Posts a message that pings nobody and previews nothing, or fails with a `DiscordError`.

    Returns the seconds that Discord asks us to leave before the next one.
    """
    # Without `wait`, Discord answers 204 even when it saved nothing.
    query = {"wait": "true"}
    if address.thread_id:
        query["thread_id"] = address.thread_id
    try:
        response = requests.post(
            f"{discord_url}{API_PATH}/webhooks/{address.id}/{address.token}",
            params=query,
            json={"content": content, "allowed_mentions": {"parse": []}, "flags": _SUPPRESS_EMBEDS},
            headers={"User-Agent": user_agent(site_url)},
            timeout=timeout,
            allow_redirects=False,
        )
    except (requests.RequestException, ValueError) as error:
        raise unreachable(error) from None

    status, body = response.status_code, json_object(response)
    code = body.get("code")
    if status == 204 or (status == 200 and body):
        return pause_after(response)
    if status == 404 and code in MISSING_THREAD_CODES:
        raise ThreadGone(f"HTTP {status}")
    if status in (401, 404) or code in _GONE_CODES:
        raise TokenRejected(f"HTTP {status}")
    if 300 <= status < 400:
        raise Redirected(f"HTTP {status}")
    # Without one of Discord's own error codes, a refusal came from something in front of Discord.
    if status in (400, 403) and code:
        raise MessageRefused(code)
    raise unavailable(response)
