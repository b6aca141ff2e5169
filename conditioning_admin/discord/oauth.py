"""The authorization-code flow, through Authlib."""

from dataclasses import dataclass, field

import requests
from authlib.integrations.requests_client import OAuth2Session
from django.conf import settings

from conditioning_admin.discord import client, lookups
from conditioning_admin.discord.client import API_PATH, DiscordError

SCOPES = ("identify", "guilds")


class CodeRejected(DiscordError):
    """The code was used before, has expired, or was never Discord's."""


class ApplicationRejected(DiscordError):
    """The client id or secret is wrong."""


class ScopeMissing(DiscordError):
    """The person did not let us see who they are and which servers they are in."""


@dataclass(frozen=True)
class Token:
    secret: str = field(repr=False)
    lifetime_seconds: int


def _checked(response: requests.Response) -> requests.Response:
    """Raises our own error for a failed reply. Authlib's would not carry its status or how long to wait."""
    body = client.json_object(response)
    if response.status_code == 401 or body.get("error") == "invalid_client":
        raise ApplicationRejected
    if response.status_code == 400 and "error" in body:
        raise CodeRejected
    is_complete = (
        isinstance(body.get("access_token"), str)
        and isinstance(body.get("expires_in"), int)
        and isinstance(body.get("scope"), str)
    )
    if response.status_code != 200 or "error" in body or not is_complete:
        raise client.unavailable(response)
    return response


def _session(redirect_uri: str) -> OAuth2Session:
    client_id, secret = settings.DISCORD_CLIENT_ID, settings.DISCORD_CLIENT_SECRET
    return OAuth2Session(client_id, secret, scope=" ".join(SCOPES), redirect_uri=redirect_uri)


def authorization_url(redirect_uri: str, state: str, *, ask_again: bool = False) -> str:
    """Discord skips its screen for a returning person, unless `ask_again`."""
    prompt = "consent" if ask_again else "none"
    page = f"{settings.DISCORD_URL}/oauth2/authorize"
    with _session(redirect_uri) as session:
        url, _state = session.create_authorization_url(page, state, prompt=prompt)
    return str(url)


def exchange(code: str, redirect_uri: str) -> Token:
    """Trades the code for an access token. A sign-in ends before that does, so it is never refreshed."""
    with _session(redirect_uri) as session:
        session.headers["User-Agent"] = client.user_agent(redirect_uri)
        session.register_compliance_hook("access_token_response", _checked)
        try:
            token = session.fetch_token(
                f"{settings.DISCORD_URL}{API_PATH}/oauth2/token",
                grant_type="authorization_code",
                code=code,
                timeout=lookups.TIMEOUT_SECONDS,
                allow_redirects=False,
            )
        except requests.RequestException as error:
            raise client.unreachable(error) from None
    if not set(SCOPES).issubset(token["scope"].split()):
        raise ScopeMissing
    return Token(token["access_token"], token["expires_in"])
