import pytest
from django.utils import timezone

from conditioning_admin.bot.models import ConditioningRow
from conditioning_admin.ledger.models import HeldRow
from conditioning_admin.prompt.pinning import is_pinned, pinned_time
from conditioning_admin.prompt.rows import MAX_COUNT
from conditioning_admin.rules.models import Rule
from conditioning_admin.rules.watching import watch
from tests.api.calls import Api, at_once, failure
from tests.support import bot
from tests.support.guarding import add_rule, ban, held_reasons


@pytest.fixture
def api(server):
    return Api.on(server)


def test_a_rule_is_made_listed_and_removed(api, tomori):
    body = {"kind": "words", "words": ["*scam*"], "allow": ["scampi"], "persona_ids": [str(tomori.pk)]}
    made = api.call("POST", "rules", body).json()
    assert made | body == made
    assert api.get("rules") == {"rules": [made]}
    assert api.call("DELETE", f"rules/{made['id']}").status_code == 200
    assert api.get("rules") == {"rules": []}


@pytest.mark.standalone
@pytest.mark.parametrize(
    ("body", "field"),
    [
        ({"kind": "regex"}, "kind"),
        ({"kind": "words", "words": []}, "words"),
        ({"kind": "words", "words": ["x"] * 1001}, "words"),
        ({"kind": "words", "words": ["x" * 61]}, "words"),
        ({"kind": "slot_limit", "limit": 10**30}, "limit"),
        ({"kind": "member"}, "member_id"),
        ({"kind": "member", "persona_id": "999"}, "persona_id"),
        ({"kind": "member", "member_id": "42", "until": "2001-01-01T00:00:00Z"}, "until"),
        ({"kind": "member", "member_id": "42", "until": "9999-12-31T23:59:59-12:00"}, "until"),
        ({"kind": "banned", "member_id": "42"}, "member_id"),
        ({"kind": "banned", "persona_ids": ["999"]}, "persona_ids"),
    ],
)
def test_a_wrong_rule_is_refused_by_field(api, body, field):
    status, _code, named = failure(api.call("POST", "rules", body))
    assert status == 422
    assert named == field


@pytest.mark.standalone
def test_a_key_reaches_only_its_own_servers_rules(api, server):
    rule = add_rule(bot.server(), "banned")
    assert api.get("rules") == {"rules": []}
    assert failure(api.call("DELETE", f"rules/{rule.pk}")) == (404, "unknown_rule", "rule_id")
    assert Api.on(server, writes=False).call("POST", "rules", {"kind": "banned"}).status_code == 403


@pytest.mark.standalone
def test_a_member_can_be_held_before_their_first_gesture(api, tomori):
    assert api.call("POST", "rules", {"kind": "member", "member_id": "zoe"}).json()["member_id"] == "zoe"
    assert api.gesture({"member_id": "zoe", "name": "Zoe"}, tomori).json()["outcome"] == "held"


def test_a_held_gesture_is_never_in_the_bots_table_and_the_answer_says_so(api, server, tomori, ada):
    rule = add_rule(server, "words", words=["scam"])
    answer = api.gesture(ada, tomori, reason="a scam").json()
    assert answer["outcome"] == "held"
    assert answer["held"] == {"rule_id": str(rule.pk), "rule_kind": "words"}
    assert answer["saved"] is None
    assert answer["reaction"] is not None
    assert bot.reasons() == []
    assert held_reasons() == ["a scam"]


@pytest.mark.commits
def test_retries_of_a_held_gesture_count_once_and_repeats_add_up(api, server, tomori, ada):
    add_rule(server, "approval")
    answers = at_once(4, lambda _: api.gesture(ada, tomori, key="a").json())
    assert {answer["outcome"] for answer in answers} == {"held"}
    assert HeldRow.objects.get().times == 1
    Rule.objects.update(is_on=False)
    assert api.gesture(ada, tomori, key="a").json()["held"] == answers[0]["held"]
    Rule.objects.update(is_on=True)
    api.gesture(ada, tomori, key="b")
    assert HeldRow.objects.get().times == 2
    assert bot.reasons() == []


def test_the_slot_limit_holds_as_gestures_are_recorded_and_the_worker_agrees(api, server, tomori, ada):
    add_rule(server, "slot_limit", limit=2)
    outcomes = [api.gesture(ada, tomori, reason=reason).json()["outcome"] for reason in "abca"]
    assert outcomes == ["saved", "saved", "held", "saved"]
    watch()
    assert bot.reasons() == ["a", "b"]


def test_a_member_whom_the_bot_has_banned_is_refused(api, server, tomori, ada, bo):
    ban(server, ada)
    ban(bot.server(), bo)
    assert failure(api.gesture(ada, tomori)) == (409, "banned", "actor")
    assert failure(api.gesture(ada, bo)) == (409, "banned", "actor")
    assert bot.reasons() == []
    assert api.gesture(bo, tomori).json()["outcome"] == "saved"


def test_a_repeat_never_overflows_the_highest_count(api, tomori, ada):
    bot.row(tomori, ada, count=MAX_COUNT)
    assert api.gesture(ada, tomori).json()["saved"]["count"] == MAX_COUNT
    assert ConditioningRow.objects.get().count == MAX_COUNT


def test_a_repeat_keeps_its_pin_with_no_worker(api, tomori, ada):
    bot.row(tomori, ada, updated_at=pinned_time(timezone.now()))
    assert api.gesture(ada, tomori).json()["saved"]["count"] == 2
    assert is_pinned(ConditioningRow.objects.get().updated_at)


def test_an_alerting_rule_sees_the_repeat_of_a_pinned_row(api, server, tomori, ada):
    bot.row(tomori, ada, "was kind", "feed", updated_at=pinned_time(timezone.now()))
    api.call("POST", "rules", {"kind": "words", "words": ["scam"], "action": "alert"})
    api.gesture(ada, tomori, "feed", food="a scam")
    assert api.get("rules")["rules"][0]["caught"] == 1
