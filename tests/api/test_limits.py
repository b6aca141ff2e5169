"""Bad input and too much input get an error of one shape that names the field."""

from datetime import timedelta

import pytest
from django.db import transaction
from django.db.models import F

from conditioning_admin.api.access import MAX_BODY_BYTES, count_request
from conditioning_admin.api.errors import ApiError
from conditioning_admin.permissions.models import ApiKey
from tests.api.calls import Api, at_once, failure, who
from tests.support import bot


@pytest.mark.parametrize(
    ("slip", "code", "field"),
    [
        ({"reason": "😀" * 251}, "too_long", "reason"),
        ({"action": "feed", "food": "x" * 251}, "too_long", "food"),
        ({"reason": "a\x00"}, "unstorable", "reason"),
        ({"reason": "a\ud800"}, "unstorable", "reason"),
        ({"target": "a\ud800"}, "unstorable", "target"),
        ({"target": "x" * 101}, "too_long", "target"),
        ({"target": {"persona_id": 1}}, "invalid", "target.persona_id"),
        ({"actor": {"member_id": "1", "name": "\x00"}}, "unstorable", "actor.name"),
        ({"actor": {"member_id": "a b"}}, "invalid", "actor.member_id"),
        ({"actor": {}}, "invalid", "actor"),
        ({"action": "wave"}, "unknown_action", "action"),
        ({"raeson": "typo"}, "unknown_field", "raeson"),
    ],
)
def test_a_bad_gesture_names_its_field_and_saves_nothing(api, tomori, ada, slip, code, field):
    body = {"actor": who(ada), "target": who(tomori), "action": "hug"} | slip
    assert failure(api.call("POST", "gestures", body)) == (422, code, field)
    assert bot.reasons() == []


def test_a_reasons_limit_is_in_code_points_after_its_whitespace_is_collapsed(api, tomori, ada):
    assert api.gesture(ada, tomori, reason="😀" * 250 + " " * 50).json()["saved"]["reason"] == "😀" * 250


@pytest.mark.parametrize(
    ("method", "path", "body", "expected"),
    [
        ("POST", "gestures", b"{", (400, "unreadable", "body")),
        ("POST", "gestures", b'"\xff"', (400, "unreadable", "body")),
        ("POST", "gestures", b"[" * 50_000, (400, "unreadable", "body")),
        ("POST", "gestures", b"[]", (422, "invalid", "body")),
        ("POST", "gestures", None, (422, "missing", "body")),
        ("POST", "gestures", b" " * (MAX_BODY_BYTES + 1), (413, "too_large", "body")),
        ("GET", "gestures", None, (405, "wrong_method", None)),
        ("GET", "personas/abc/context", None, (422, "invalid", "persona_id")),
        ("GET", "personas/999999999999999/context", None, (404, "unknown_persona", "persona_id")),
        ("POST", "changes/999999999999999/undo", None, (404, "unknown_change", "change_id")),
        ("POST", "personas/", None, (404, "unknown_route", None)),
        ("GET", "", None, (404, "unknown_route", None)),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_request_is_answered_in_json(api, method, path, body, expected):
    assert failure(api.call(method, path, body)) == expected


@pytest.mark.parametrize("query", [{"q": "\x00"}, {"age": "old"}, {"status": "x"}, {"page_size": 101}])
def test_a_bad_filter_names_its_parameter(api, tomori, query):
    assert failure(api.call("GET", f"personas/{tomori.pk}/groups", **query))[::2] == (422, *query)


@pytest.mark.commits
def test_a_key_gets_exactly_its_requests_each_minute(api, server, settings):
    settings.API_REQUESTS_PER_MINUTE = 5
    replies = at_once(12, lambda _: api.call("GET", "personas"))
    assert sorted(reply.status_code for reply in replies) == [200] * 5 + [429] * 7
    refused = api.call("GET", "personas")
    assert failure(refused) == (429, "rate_limited", None)
    assert 1 <= int(refused["Retry-After"]) <= 60
    assert Api.on(server).call("GET", "personas").status_code == 200
    ApiKey.objects.update(minute_began_at=F("minute_began_at") - timedelta(minutes=1))
    assert api.call("GET", "personas").status_code == 200


def test_requests_that_both_find_the_minute_over_start_only_one(api, settings):
    settings.API_REQUESTS_PER_MINUTE = 2
    ApiKey.objects.update(minute_began_at=F("minute_began_at") - timedelta(minutes=1), requests_this_minute=2)
    as_all_read_it = ApiKey.objects.get()
    count_request(as_all_read_it)
    count_request(as_all_read_it)
    with pytest.raises(ApiError):
        count_request(as_all_read_it)


@pytest.mark.attached
def test_a_locked_bot_database_gives_503(api):
    with transaction.atomic("owner"):
        bot.sql("LOCK servers")
        assert failure(api.call("GET", "personas")) == (503, "bot_database", None)


def test_a_host_name_that_is_not_set_up_is_explained_in_json(api):
    assert failure(api.call("GET", "personas", headers={"Host": "dashboard"})) == (400, "wrong_host", "Host")
