"""Calls the API as a bot would."""

import json
from functools import partial
from urllib.parse import urlencode

from django.test import Client

from conditioning_admin.accounts.sharing import make_key
from conditioning_admin.permissions.authors import Author
from conditioning_admin.permissions.models import ALL_SERVERS
from tests.support import bot


class Api:
    def __init__(self, secret=None, client=None):
        self.secret, self.client = secret, client

    @classmethod
    def on(cls, server, writes=True):
        """With no server, the key is instance-wide."""
        key, secret = make_key(server.server_disc_id if server else ALL_SERVERS, "", writes, Author.shell())
        made = cls(secret)
        made.key = key
        return made

    def call(self, method, path, body=None, headers=None, **query):
        headers = ({"Authorization": f"Bearer {self.secret}"} if self.secret else {}) | (headers or {})
        content = b"" if body is None else body if isinstance(body, bytes) else json.dumps(body)
        url = f"/api/v1/{path}?{urlencode(query)}"
        client = self.client or Client(enforce_csrf_checks=True)
        return client.generic(method, url, content, "application/json", headers=headers)

    def get(self, path, **query):
        return self.call("GET", path, **query).json()

    def gesture(self, actor, target, action="hug", reason="was kind", key=None, server_id=None, **rest):
        body = {"actor": who(actor), "target": who(target), "action": action, "reason": reason} | rest
        query = {"server_id": server_id} if server_id else {}
        return self.call("POST", "gestures", body, {"Idempotency-Key": key} if key else None, **query)


def who(party):
    if hasattr(party, "persona_nickname"):
        return {"persona_id": str(party.pk)}
    if hasattr(party, "user_disc_id"):
        return {"member_id": party.user_disc_id, "name": party.personalization.user_nickname}
    return party


def failure(response):
    """Its status, code and field, once it is seen to have the one shape."""
    [(name, error)] = response.json().items()
    assert name == "error"
    assert set(error) == {"code", "field", "message"}
    assert error["message"]
    return response.status_code, error["code"], error["field"]


def text_in(item):
    return item["parts"][0]["text"]


def at_once(times, call):
    return bot.in_threads(*(partial(call, number) for number in range(times)), most=4)
