"""A retry counts once, and a repeat is never lost."""

from datetime import timedelta

import pytest
from django.db import transaction
from django.db.models import F

from conditioning_admin.ledger import settling
from conditioning_admin.playground import gestures
from conditioning_admin.playground.models import GestureReceipt
from tests.api.calls import Api, at_once, failure
from tests.support import bot

pytestmark = pytest.mark.both_modes


def counts():
    return [row["count"] for row in bot.all_rows()]


def test_a_retry_gets_the_same_reply_and_counts_once(api, tomori, aoi):
    first, again = (api.gesture(aoi, tomori, turn_id="1", key="a").json() for _ in range(2))
    assert first["is_retry"] is False
    assert again == first | {"is_retry": True}
    assert counts() == [1]


def test_a_key_cannot_be_used_for_another_gesture(api, tomori, ada):
    api.gesture(ada, tomori, key="a")
    assert failure(api.gesture(ada, tomori, "kiss", key="a")) == (409, "key_reused", "Idempotency-Key")


def test_a_refused_request_leaves_its_key_free(api, tomori, ada):
    api.gesture(ada, tomori, key="a", channel="dm")
    assert api.gesture(ada, tomori, key="a").json()["saved"]["count"] == 1


def test_keys_and_turns_belong_to_one_server(api, tomori, aoi):
    other = bot.server()
    api.gesture(aoi, tomori, key="a", turn_id="1")
    Api.on(other).gesture(bot.persona(other, "A"), bot.persona(other, "B"), key="a", turn_id="1")
    assert counts() == [1, 1]


def test_a_key_is_forgotten_after_a_day(api, tomori, ada):
    api.gesture(ada, tomori, key="a")
    GestureReceipt.objects.update(created_at=F("created_at") - timedelta(hours=25))
    assert api.gesture(ada, tomori, key="a").json()["saved"]["count"] == 2


def test_a_receipt_holds_nothing_that_a_member_wrote(api, tomori, ada):
    api.gesture(ada, tomori, "feed", "my words", food="my cake", key="my key")
    [stored] = map(str, GestureReceipt.objects.values())
    assert not any(word in stored for word in ("my ", "Ada", ada.user_disc_id))


@pytest.mark.commits
def test_concurrent_repeats_lose_no_count(api, tomori, ada):
    replies = at_once(16, lambda number: api.gesture(ada, tomori, key=f"key {number}").json())
    assert sorted(reply["saved"]["count"] for reply in replies) == list(range(1, 17))
    assert counts() == [16]


@pytest.mark.commits
def test_concurrent_retries_count_once(api, tomori, aoi):
    replies = at_once(8, lambda _: api.gesture(aoi, tomori, key="a", turn_id="1").json())
    assert sorted(reply["is_retry"] for reply in replies) == [False] + [True] * 7
    assert counts() == [1]


@pytest.mark.commits
def test_of_concurrent_calls_on_one_turn_only_one_goes_through(api, tomori, aoi):
    statuses = at_once(8, lambda n: api.gesture(aoi, tomori, reason=f"reason {n}", turn_id="1").status_code)
    assert sorted(statuses) == [200] + [409] * 7
    assert counts() == [1]


@pytest.mark.attached
@pytest.mark.parametrize("restarted", [False, True])
@pytest.mark.parametrize("committed", [False, True])
def test_a_retry_after_a_crash_between_the_two_commits_counts_once(api, tomori, ada, committed, restarted):
    api.gesture(ada, tomori, key="a")
    with transaction.atomic("bot"):
        transaction_id, epoch = settling.current_transaction()
        transaction.set_rollback(not committed, "bot")
    GestureReceipt.objects.update(transaction_id=transaction_id, database_epoch="old" if restarted else epoch)
    if not committed:
        bot.sql("DELETE FROM conditioning_history")
    assert api.gesture(ada, tomori, key="a").json()["is_retry"] == committed
    assert counts() == [1]


@pytest.mark.attached
def test_a_row_that_the_bot_keeps_locked_gives_503_and_the_retry_counts(api, tomori, ada, monkeypatch):
    monkeypatch.setattr(gestures, "_PATIENCE_SECONDS", 0)
    bot.row(tomori, ada)
    with transaction.atomic("owner"):
        bot.repeat(tomori, ada)
        assert failure(api.gesture(ada, tomori, key="a")) == (503, "busy", None)
    assert api.gesture(ada, tomori, key="a").json()["saved"]["count"] == 3
