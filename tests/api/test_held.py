import pytest

from conditioning_admin.rules.models import Rule
from tests.api.calls import Api, failure
from tests.support import bot
from tests.support.held import held_reasons, hold


def test_held_feedback_is_listed_a_page_at_a_time(api, tomori, ada):
    hold(tomori, ada, ["older"])
    hold(tomori, ada, ["newer"], count=2)
    first = api.get("held", page_size=1)
    assert first["total"] == 2
    [held] = first["held"]
    assert held["reason"] == "newer"
    assert held["count"] == 2
    assert held["actor"]["name"] == "Ada"
    assert held["persona_ids"] == [str(tomori.pk)]
    last = api.get("held", page_size=1, page=first["next_page"])
    assert last["held"][0]["reason"] == "older"
    assert last["next_page"] is None
    assert api.get("held", q="OLD", rule_kind="words")["total"] == 1


@pytest.mark.parametrize(("decision", "in_the_bot"), [("approve", ["spam"]), ("discard", [])])
def test_a_decision_is_a_change_that_can_be_undone(api, tomori, ada, decision, in_the_bot):
    [held] = hold(tomori, ada, ["spam"])
    reply = api.call("POST", f"held/{decision}", {"ids": [str(held.pk), "999999"]}).json()
    assert reply["rows"] == 1
    assert reply["skipped"] == 1
    assert bot.reasons() == in_the_bot
    assert held_reasons() == []
    api.call("POST", f"changes/{reply['change_id']}/undo")
    assert held_reasons() == ["spam"]


def test_a_read_key_can_only_try_a_decision(server, tomori, ada):
    reader = Api.on(server, writes=False)
    ids = [str(held.pk) for held in hold(tomori, ada, ["spam"])]
    assert failure(reader.call("POST", "held/approve", {"ids": ids}))[1] == "read_key"
    tried = reader.call("POST", "held/approve", {"ids": ids, "dry_run": True}).json()
    assert "spam" in tried["blocks"][0]["after"]
    assert held_reasons() == ["spam"]


def test_another_servers_held_feedback_is_out_of_reach(api, ada):
    [held] = hold(bot.persona(bot.server()), ada, ["secret"])
    assert api.get("held")["total"] == 0
    assert api.call("POST", "held/discard", {"ids": [str(held.pk)]}).json()["rows"] == 0
    assert held_reasons() == ["secret"]


def test_a_prune_can_keep_its_reasons_out_and_its_undo_says_that_they_stay_out(api, tomori, ada):
    bot.row(tomori, ada, "spam")
    api.call("POST", f"personas/{tomori.pk}/prune", {"filter": {}, "dry_run": True, "keep_out": True})
    assert not Rule.objects.exists()
    pruned = api.call(
        "POST", f"personas/{tomori.pk}/prune", {"filter": {}, "dry_run": False, "keep_out": True}
    )
    assert Rule.objects.get(kind="pruned").digests.count() == 1
    undone = api.call("POST", f"changes/{pruned.json()['change_id']}/undo")
    assert "still kept out" in undone.json()["message"]
