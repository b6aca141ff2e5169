"""Two dashboards on one database, over real HTTP: a `serve`, and one in this process."""

import json
from collections import Counter

import pytest
import requests

from tests.api.calls import Api, at_once, failure, who
from tests.support import bot
from tests.support.serving import serving

pytestmark = pytest.mark.commits


def test_retries_turns_and_the_rate_limit_hold_across_processes(
    live_server, settings, server, tomori, aoi, ada
):
    api, hasty = Api.on(server), Api.on(server)
    settings.API_REQUESTS_PER_MINUTE = 40
    with serving(API_REQUESTS_PER_MINUTE=40) as served:

        def post(number, secret, key=None, **content):
            headers = {"Authorization": f"Bearer {secret}", "Idempotency-Key": key}
            url = f"{(served, live_server)[number % 2].url}/api/v1/gestures"
            return requests.post(url, headers=headers, timeout=60, **content)

        def statuses(times, secret, actor, key=lambda number: None, **rest):
            body = {"actor": who(actor), "target": who(tomori), "action": "hug", "reason": "why"} | rest
            return Counter(at_once(times, lambda n: post(n, secret, key(n), json=body).status_code))

        assert statuses(24, api.secret, ada, key=lambda number: f"key {number // 4}") == {200: 24}
        assert statuses(8, api.secret, aoi, turn_id="1") == {200: 1, 409: 7}
        assert statuses(48, hasty.secret, ada, reason="again") == {200: 40, 429: 8}
        assert failure(post(0, api.secret, data=b" " * 70_000)) == (413, "too_large", "body")
        assert failure(post(0, api.secret, data=iter([b" " * 70_000]))) == (413, "too_large", "body")
        in_chunks = {"actor": who(ada), "target": who(tomori), "action": "hug", "reason": "in chunks"}
        assert post(0, api.secret, data=iter([json.dumps(in_chunks).encode()])).status_code == 200
    assert [row["count"] for row in bot.all_rows()] == [6, 1, 40, 1]
