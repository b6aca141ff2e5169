from datetime import timedelta

from django.utils import timezone

from tests.api.calls import Api, failure, text_in
from tests.support import bot


def test_each_gesture_has_its_version_with_no_worker(server, tomori, ada):
    api, route = Api.on(server), f"personas/{tomori.pk}/context"
    seen = {}
    for reason in ("first", "second", "first"):
        api.gesture(ada, tomori, reason=reason)
        seen[timezone.now()] = api.get(route)

    for moment, answer in seen.items():
        assert list(answer) == ["item"]
        assert api.get(route, at=moment.isoformat()) == answer | {"complete": True, "exact": True}


def test_a_past_item_has_nothing_of_an_erased_member(server, tomori, ada, bo):
    api = Api.on(server)
    api.gesture(ada, tomori, reason="a secret")
    api.gesture(bo, tomori, reason="was kind")
    then = timezone.now()
    bot.delete(ada)

    answer = api.get(f"personas/{tomori.pk}/context", at=then.isoformat())

    assert "secret" not in text_in(answer["item"])
    assert answer["complete"] is False


def test_a_time_that_was_not_watched_or_is_no_time_is_refused(server, tomori):
    api, route = Api.on(server), f"personas/{tomori.pk}/context"
    yesterday = timezone.now() - timedelta(days=1)

    assert failure(api.call("GET", route, at=yesterday.isoformat())) == (404, "not_watched", "at")
    assert failure(api.call("GET", route, at="last night")) == (422, "invalid", "at")
