"""The part of Discord's API that the example cog posts through, on loopback."""

import json

from aiohttp import web

APPLICATION, CHANNEL, THREAD, WEBHOOK = (str(700000000000000000 + number) for number in range(4))
WEBHOOK_MESSAGE, REPLY_MESSAGE = "800000000000000001", "800000000000000002"
MANAGE_WEBHOOKS = 1 << 29


def user(user_id, name):
    return {"id": user_id, "username": name, "discriminator": "0", "avatar": None}


def channel(guild_id):
    return {"id": CHANNEL, "type": 0, "guild_id": guild_id, "name": "general", "position": 0}


def thread(guild_id):
    metadata = {"archived": False, "auto_archive_duration": 60, "archive_timestamp": "2026-01-01T00:00:00Z"}
    counts = {"owner_id": APPLICATION, "message_count": 0, "member_count": 0, "thread_metadata": metadata}
    return channel(guild_id) | counts | {"id": THREAD, "type": 11, "parent_id": CHANNEL}


def interaction(guild_id, member_id, command, options, webhooks, in_thread):
    typed = [{"name": name, "type": 3, "value": value} for name, value in options.items()]
    return {
        "id": "810000000000000000",
        "application_id": APPLICATION,
        "type": 2,
        "token": "interaction",
        "version": 1,
        "guild_id": guild_id,
        "channel": thread(guild_id) if in_thread else channel(guild_id),
        "member": {"user": user(member_id, "Ada"), "roles": [], "flags": 0, "joined_at": None},
        "app_permissions": str(MANAGE_WEBHOOKS if webhooks else 0),
        "attachment_size_limit": 0,
        "data": {"id": "1", "name": command, "type": 1, "options": typed},
    }


def _message(message_id):
    empty = {"content": "", "attachments": [], "embeds": [], "mentions": [], "mention_roles": []}
    return empty | {"id": message_id, "channel_id": CHANNEL, "type": 0, "author": user(APPLICATION, "bot")}


_ME = user(APPLICATION, "bot")
_ABOUT = {"name": "bot", "description": "", "icon": None, "bot_public": True, "verify_key": "", "owner": _ME}
_ORIGINAL = f"/webhooks/{APPLICATION}/interaction/messages/@original"
_ROUTES = {
    "me": ("GET", "/users/@me", _ME),
    "about": (
        "GET",
        "/oauth2/applications/@me",
        _ABOUT | {"id": APPLICATION, "bot_require_code_grant": False},
    ),
    "sync": ("PUT", f"/applications/{APPLICATION}/commands", []),
    "defer": ("POST", "/interactions/{id}/interaction/callback", {"interaction": {"id": "1", "type": 2}}),
    "make webhook": ("POST", f"/channels/{CHANNEL}/webhooks", {"id": WEBHOOK, "type": 1, "token": "hook"}),
    "send": ("POST", f"/webhooks/{WEBHOOK}/hook", _message(WEBHOOK_MESSAGE)),
    "delete webhook": ("DELETE", f"/webhooks/{WEBHOOK}", {}),
    "reply": ("PATCH", _ORIGINAL, _message(REPLY_MESSAGE)),
    "delete reply": ("DELETE", _ORIGINAL, {}),
}


class FakeDiscord:
    """`faults` gives a route's name a status, "drop" to cut the connection, or a function to call first."""

    def __init__(self, faults):
        self.faults, self.calls, self.bodies, self.queries = faults, [], {}, {}
        self.user_agents = {}
        self.app = web.Application()
        for name, (method, path, answer) in _ROUTES.items():
            self.app.router.add_route(method, f"/api/v10{path}", self._handler(name, answer))

    def _handler(self, name, answer):
        async def handle(request):
            self.calls.append(name)
            self.user_agents[name] = request.headers["User-Agent"]
            self.bodies[name] = await request.json() if request.can_read_body else None
            self.queries[name] = dict(request.query)
            fault = self.faults.get(name, 200)
            if fault == "drop":
                request.transport.abort()
            elif callable(fault):
                fault()
            status = fault if isinstance(fault, int) else 200
            body = json.dumps(answer if status == 200 else {"code": 0, "message": "No"}).encode()
            # discord.py reads JSON only under exactly this type, with no charset.
            return web.Response(body=body, status=status, content_type="application/json")

        return handle
