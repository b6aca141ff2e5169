"""A Discord for tests: a real HTTP server on loopback, whose world and failures a test sets."""

import base64
import json
import re
import secrets
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from html import escape
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

CLIENT_ID = "900000000000000001"
CLIENT_SECRET = "fake-client-secret"
BOT_ID = "900000000000000002"
BOT_TOKEN = "fake.bot.token"
MANAGE_SERVER = 32


@dataclass(frozen=True)
class Reply:
    status: int = 200
    body: object = None
    """A string is sent as HTML, anything else as JSON."""
    headers: dict = field(default_factory=dict)


@dataclass(frozen=True)
class Call:
    route: str
    path: str
    headers: dict
    query: dict = field(default_factory=dict)
    body: object = None


SILENCE = Reply(0)
HANG_UP = Reply(-1)
UNAUTHORIZED = Reply(401, {"message": "401: Unauthorized", "code": 0})
RATE_LIMITED = Reply(429, {"retry_after": 64.57, "global": False}, {"Retry-After": "65"})
OUTAGES = {
    "429": RATE_LIMITED,
    "429 as HTML": Reply(429, "<h1>Slow down</h1>"),
    "502": Reply(502, {"message": "Bad gateway", "code": 0}),
    "200 as HTML": Reply(200, "<h1>Back soon</h1>"),
    "time-out": SILENCE,
}

ROUTES = {
    "authorize": "/oauth2/authorize",
    "token": "/api/v10/oauth2/token",
    "me": "/api/v10/users/@me",
    "my_guilds": "/api/v10/users/@me/guilds",
    "user": r"/api/v10/users/(\d+)",
    "guild": r"/api/v10/guilds/(\d+)",
    "channels": r"/api/v10/guilds/(\d+)/channels",
    "member": r"/api/v10/guilds/(\d+)/members/(\d+)",
    "channel": r"/api/v10/channels/(\d+)",
    "webhook": r"/api/v10/webhooks/(\d+)/([\w-]+)",
}


def _found(thing, code):
    return Reply(404, {"message": "Unknown", "code": code}) if thing is None else Reply(200, thing)


def _role_of(user_id):
    """Each member has one role, which holds their permissions."""
    return str(int(user_id) - 1000)


class FakeDiscord:
    def __init__(self):
        self.users, self.guilds, self.members, self.channels = {}, {}, {}, {}
        self.codes, self.tokens = {}, {}
        self.everyones_permissions = {}
        """Of each server's @everyone role."""
        self.calls = []
        self.webhooks = {}
        """Each one's token, by its id."""
        self.messages = []
        """What was posted through webhooks."""
        self.blocked_words = []
        """AutoMod refuses a message that holds one."""
        self.replies = {}
        """By route: sent in place of the true answer."""
        self.extra_headers = {}
        self.answering = threading.Event()
        """Cleared, it holds every reply back."""
        self.answering.set()
        self.called = threading.Event()
        self.at_the_keyboard = None
        self.granted_scope = "guilds identify"
        self.token_lifetime = 604800
        self.add_user(BOT_ID, "tomori_app", global_name="Tomori Bot")
        self._closing = threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.discord = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *error):
        self._closing.set()
        self.answering.set()
        self._server.shutdown()
        self._server.server_close()

    def add_user(self, user_id, username, global_name=None, avatar=None):
        self.users[user_id] = dict(id=user_id, username=username, global_name=global_name, avatar=avatar)  # noqa: C408

    def add_guild(self, guild_id, name, icon=None):
        self.guilds[guild_id] = {"id": guild_id, "name": name, "icon": icon}

    def add_channel(self, guild_id, channel_id, name, kind=0):
        self.channels[channel_id] = {"id": channel_id, "guild_id": guild_id, "name": name, "type": kind}

    def add_webhook(self):
        """Returns its URL, as Discord's settings give it."""
        webhook_id, token = str(800000000000000000 + len(self.webhooks)), secrets.token_urlsafe(51)
        self.webhooks[webhook_id] = token
        return f"{self.url}/api/webhooks/{webhook_id}/{token}"

    def join(self, guild_id, user_id, permissions=0, owner=False, nick=None):
        self.members[guild_id, user_id] = {"permissions": str(permissions), "owner": owner, "nick": nick}

    def leave(self, guild_id, user_id):
        del self.members[guild_id, user_id]

    def count(self, route):
        return sum(call.route == route for call in self.calls)

    def approve(self, authorization_url, user_id):
        """The address to which Discord sends someone who presses Authorize."""
        asked = dict(parse_qsl(urlsplit(authorization_url).query))
        code = secrets.token_urlsafe()
        self.codes[code] = (user_id, asked["redirect_uri"])
        return f"{asked['redirect_uri']}?{urlencode({'code': code, 'state': asked['state']})}"

    def cancel(self, authorization_url):
        asked = dict(parse_qsl(urlsplit(authorization_url).query))
        return f"{asked['redirect_uri']}?{urlencode({'error': 'access_denied', 'state': asked['state']})}"

    def answer(self, target, headers, form):
        """`form` is the request's body, whether that was a form or JSON."""
        path = urlsplit(target).path
        query = dict(parse_qsl(urlsplit(target).query))
        matches = ((route, re.fullmatch(pattern, path)) for route, pattern in ROUTES.items())
        route, match = next((each for each in matches if each[1]), (None, None))
        if route is None:
            return Reply(404, {"message": "404: Not Found", "code": 0})
        self.calls.append(Call(route, path, dict(headers), query, form))
        self.called.set()
        self.answering.wait()
        if route in self.replies:
            if self.replies[route] is SILENCE:
                self._closing.wait()
            return self.replies[route]
        if route == "authorize":
            return self._consent_page(target)
        if not headers.get("User-Agent", "").startswith("DiscordBot ("):
            return Reply(403, "<h1>Blocked</h1>")
        if route == "token":
            return self._token(headers, form)
        if route == "webhook":
            return self._post_message(*match.groups(), query, form)
        return self._resource(route, headers.get("Authorization", ""), *match.groups())

    def _post_message(self, webhook_id, token, query, message):
        if webhook_id not in self.webhooks:
            return _found(None, 10015)
        if token != self.webhooks[webhook_id]:
            return Reply(401, {"message": "Invalid Webhook Token", "code": 50027})
        if not 0 < len(message["content"].encode("utf-16-le")) // 2 <= 2000:
            return Reply(400, {"message": "Invalid Form Body", "code": 50035})
        if any(word in message["content"] for word in self.blocked_words):
            return Reply(400, {"message": "Blocked by AutoMod", "code": 200000})
        self.messages.append(message)
        if query.get("wait") != "true":
            return Reply(204, "")
        return Reply(200, {"id": str(810000000000000000 + len(self.messages))})

    def _consent_page(self, url):
        return Reply(
            200,
            '<!doctype html><html lang="en"><title>Discord</title><link rel="icon" href="data:,">'
            f'<a href="{escape(self.approve(url, self.at_the_keyboard))}">Authorize</a> '
            f'<a href="{escape(self.cancel(url))}">Cancel</a>',
        )

    def _token(self, headers, form):
        credentials = base64.b64encode(f"{CLIENT_ID}:{CLIENT_SECRET}".encode()).decode()
        if headers.get("Authorization") != f"Basic {credentials}":
            return Reply(401, {"error": "invalid_client"})
        is_form = headers.get("Content-Type", "").startswith("application/x-www-form-urlencoded")
        if not is_form or form.get("grant_type") != "authorization_code":
            return Reply(400, {"error": "invalid_request"})
        user_id, redirect_uri = self.codes.pop(form.get("code"), (None, None))
        if user_id is None or form.get("redirect_uri") != redirect_uri:
            return Reply(400, {"error": "invalid_grant"})
        token = f"access-{secrets.token_hex()}"
        self.tokens[token] = user_id
        return Reply(
            200,
            {
                "access_token": token,
                "refresh_token": f"refresh-{token}",
                "token_type": "Bearer",
                "expires_in": self.token_lifetime,
                "scope": self.granted_scope,
            },
        )

    def _resource(self, route, authorization, first=None, second=None):
        is_bot = authorization == f"Bot {BOT_TOKEN}"
        caller = BOT_ID if is_bot else self.tokens.get(authorization.removeprefix("Bearer "))
        if caller is None or not (is_bot or route in ("me", "my_guilds")):
            return UNAUTHORIZED
        if route in ("guild", "channels", "member") and first not in self.guilds:
            return _found(None, 10004)
        match route:
            case "me" | "user":
                return _found(self.users.get(first or caller), 10013)
            case "my_guilds":
                mine = [(guild, member) for (guild, user), member in self.members.items() if user == caller]
                return Reply(200, [self.guilds[guild] | member for guild, member in mine])
            case "guild":
                return Reply(200, self.guilds[first] | self._owner_and_roles(first))
            case "channels":
                own = [channel for channel in self.channels.values() if channel["guild_id"] == first]
                return Reply(200, [channel for channel in own if channel["type"] not in (10, 11, 12)])
            case "channel":
                return _found(self.channels.get(first), 10003)
        member = self.members.get((first, second))
        found = member and {"nick": member["nick"], "user": self.users[second], "roles": [_role_of(second)]}
        return _found(found, 10007)

    def _owner_and_roles(self, guild_id):
        owner_id = BOT_ID
        roles = [{"id": guild_id, "permissions": str(self.everyones_permissions.get(guild_id, 0))}]
        for (guild, user_id), member in self.members.items():
            if guild == guild_id:
                roles.append({"id": _role_of(user_id), "permissions": member["permissions"]})
                if member["owner"]:
                    owner_id = user_id
        return {"owner_id": owner_id, "roles": roles}


class _Handler(BaseHTTPRequestHandler):
    def handle(self):
        with suppress(ConnectionError):  # A client that has timed out is gone before its reply.
            super().handle()

    def do_GET(self):
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        is_json = self.headers.get("Content-Type") == "application/json"
        form = json.loads(sent) if is_json else dict(parse_qsl(sent))
        reply = self.server.discord.answer(self.path, self.headers, form)
        if reply in (SILENCE, HANG_UP):
            return
        is_html = isinstance(reply.body, str)
        body = (reply.body if is_html else json.dumps(reply.body)).encode()
        self.send_response(reply.status)
        self.send_header("Content-Type", "text/html; charset=utf-8" if is_html else "application/json")
        self.send_header("Content-Length", str(len(body)))
        for name, value in (self.server.discord.extra_headers | reply.headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_GET

    def log_message(self, *arguments):
        pass
