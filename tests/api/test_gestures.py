"""The Gestures table, through the API."""

import pytest

from conditioning_admin.bot.models import TriggerBehavior, UserPersonalization
from conditioning_admin.ledger.models import Change
from tests.api.calls import failure, text_in
from tests.playground.bot_commands import block_member, use_model
from tests.support import bot
from tests.support.pages import counting_queries

pytestmark = pytest.mark.both_modes

HINT = "You may use `interact_with_target` to return the gesture."


def test_a_members_gesture_is_saved_posted_by_webhook_and_reacted_to(api, tomori, ada):
    reply = api.gesture(ada, tomori, reason="  was *very*\n kind ").json()
    [row] = bot.all_rows()
    assert reply["saved"] == {
        "id": str(row["conditioning_id"]),
        "type": "reward",
        "action": "hug",
        "reason": "was *very* kind",
        "food": None,
        "count": 1,
    }
    assert reply["embed"]["description"] == rf"<@{ada.user_disc_id}> just hugged Tomori: *was \*very\* kind*"
    assert reply["post"] == {
        "via": "webhook",
        "fallback": "reply",
        "credited_to": {"persona_id": None, "member_id": ada.user_disc_id, "name": "Ada"},
        "sprite": None,
    }
    reaction, posted = reply["reaction"], r"Ada just hugged Tomori: *was \*very\* kind*"
    assert text_in(reaction["item"]) == f"[System: Ada just hugged Tomori: was *very* kind. {HINT}]"
    assert text_in(reaction["item_replacing_embed"]) == f"[System: {posted} {HINT}]"
    assert reaction["access_member_id"] == ada.user_disc_id
    assert reaction["is_human_engagement"] is True
    assert reply["later_history"] == {"text": f"[System: {posted}]", "completion_text": f"_{posted}_"}
    assert "hugged by Ada. Reason: `was *very* kind`" in bot.block(tomori)


@pytest.mark.commits
def test_a_gesture_takes_few_statements_and_rewrites_no_name(api, tomori, ada, settings):
    api.gesture(ada, tomori, reason="first")
    with counting_queries() as statements:
        assert api.gesture(ada, tomori, reason="second").json()["outcome"] == "saved"
    writes = [sql for sql, _parameters in statements if sql.startswith(("INSERT", "UPDATE", "DELETE"))]
    assert len(writes) == 3  # The key's count, the row and the worker's notice.
    assert len(statements) <= (24 if settings.ATTACHED else 21)


def test_a_repeat_is_the_bots_own_upsert_and_stays_out_of_the_log(api, tomori, ada):
    first, logged = bot.row(tomori, ada, "good", "feed", action_text="rice"), Change.objects.count()
    bot.row(tomori, ada, "newer")
    assert api.gesture(ada, tomori, "feed", "GOOD", food=" cake ").json()["saved"]["count"] == 2
    row = bot.all_rows()[0]
    assert row["conditioning_id"] == first.pk
    assert row["created_at"] == first.created_at
    assert bot.block(tomori).splitlines()[2].endswith("Reason: `GOOD` with `cake`] (2 times)")
    assert Change.objects.count() == logged


def test_a_new_row_takes_its_place_in_time_among_the_bots_own(api, tomori, ada):
    bot.repeat(tomori, ada, "first")
    api.gesture(ada, tomori, reason="second")
    first, second = (row["updated_at"] for row in bot.all_rows())
    assert 0 <= (second - first).total_seconds() < 3600


def test_the_highest_count_stays_where_it_is(api, tomori, ada):
    bot.row(tomori, ada, count=2**31 - 1)
    assert api.gesture(ada, tomori).json()["saved"]["count"] == 2**31 - 1


@pytest.mark.parametrize(
    ("actor", "target", "reason", "outcome", "rows", "reacts"),
    [
        ("ada", "tomori", "why", "saved", ["why"], True),
        ("ada", "tomori", " ", "saved_blank", [""], True),
        ("ada", "bo", "why", "embed_only", [], False),
        ("aoi", "tomori", "why", "saved", ["why"], True),
        ("aoi", "tomori", None, "no_reason", [], True),
        ("aoi", "bo", "why", "embed_only", [], False),
    ],
)
def test_what_is_saved_depends_on_actor_target_and_reason(
    request, api, actor, target, reason, outcome, rows, reacts
):
    reply = api.gesture(*map(request.getfixturevalue, (actor, target)), reason=reason, turn_id="1").json()
    assert reply["outcome"] == outcome
    assert bot.reasons() == rows
    assert bool(reply["saved"]) == bool(rows)
    assert bool(reply["reaction"]) == reacts


def test_a_personas_gesture_runs_with_the_access_of_whoever_began_the_chain(api, tomori, aoi, ada):
    reply = api.gesture(aoi, "persona:tomori", turn_id="1", started_by=ada.user_disc_id, sprite="shy").json()
    assert reply["post"]["via"] == "persona"
    assert reply["post"]["sprite"] == "shy"
    reaction = reply["reaction"]
    assert reaction["persona_id"] == str(tomori.pk)
    assert reaction["access_member_id"] == ada.user_disc_id
    assert reaction["is_human_engagement"] is False


def test_the_tools_target_can_name_a_member_who_has_feedback_here(api, tomori, ada):
    bot.row(tomori, ada)
    for turn, target in enumerate(["user:ada", "Ada", f"<@!{ada.user_disc_id}>", ada.user_disc_id]):
        embed = api.gesture(tomori, target, reason="", turn_id=f"turn {turn}").json()["embed"]
        assert embed["description"] == f"Tomori just hugged <@{ada.user_disc_id}>."


def test_without_webhooks_it_is_posted_as_the_reply(api, tomori, ada):
    post = api.gesture(ada, tomori, webhooks_allowed=False).json()["post"]
    assert post["via"] == "reply"
    assert post["fallback"] is None


def test_a_blocked_member_is_ignored_until_the_block_expires(api, tomori, ada, bo):
    block_member(tomori, ada)
    block_member(tomori, bo, minutes=-1)
    for reply in (api.gesture(ada, tomori).json(), api.gesture(bo, tomori, blocked=True).json()):
        assert reply["outcome"] == "ignored"
        assert reply["saved"] is None
        assert reply["reaction"] is None
    assert api.gesture(bo, tomori).json()["saved"]["count"] == 1


def test_a_turns_one_call_is_used_up_only_by_a_valid_one(api, tomori, aoi):
    assert failure(api.gesture(aoi, aoi, turn_id="1")) == (422, "self_target", "target")
    assert failure(api.gesture(aoi, tomori, "feed", turn_id="1")) == (422, "food_required", "food")
    assert failure(api.gesture(aoi, tomori, turn_id="1", impersonation=True))[1] == "tool_unavailable"
    assert api.gesture(aoi, tomori, reason="", turn_id="1").status_code == 200
    assert failure(api.gesture(aoi, tomori, turn_id="1")) == (409, "tool_already_used", "turn_id")
    assert api.gesture(aoi, tomori, turn_id="2").status_code == 200
    assert failure(api.gesture(aoi, tomori)) == (422, "missing", "turn_id")


def test_gestures_need_a_server(api, tomori, ada):
    assert failure(api.gesture(ada, tomori, channel="dm")) == (422, "no_server", "channel")


def test_the_capability_takes_away_the_tool_and_the_hint_but_not_members_commands(api, tomori, aoi, ada):
    assert api.get(f"personas/{aoi.pk}/tool")["tool"]["name"] == "interact_with_target"
    api.call("PUT", "capabilities/conditioning_interactions", {"enabled": False})
    assert api.get(f"personas/{aoi.pk}/tool") == {"tool": None, "failed_checks": ["capability"]}
    assert failure(api.gesture(aoi, tomori, turn_id="1")) == (409, "tool_unavailable", "actor")
    assert HINT not in text_in(api.gesture(ada, tomori).json()["reaction"]["item"])


def test_a_novelai_persona_has_no_tool_and_reacts_to_completion_text(api, tomori, ada):
    use_model(tomori, "novelai")
    assert api.get(f"personas/{tomori.pk}/tool")["failed_checks"] == ["model"]
    assert api.get(f"personas/{tomori.pk}/tool", model_has_tools="true")["tool"]
    assert (
        text_in(api.gesture(ada, tomori).json()["reaction"]["item"]) == "*Ada just hugged Tomori: was kind.*"
    )


def test_a_members_deliberate_mode_is_read_only_if_they_have_feedback_here(api, server, tomori, ada):
    bot.create(TriggerBehavior, server=server, deliberate_tool_mode=True)
    bot.table(UserPersonalization).update(personal_deliberate_tool_mode="off")

    def has_tool(**turn):
        turn |= {"channel": "roleplay", "started_by": ada.user_disc_id}
        return api.get(f"personas/{tomori.pk}/tool", **turn)["tool"] is not None

    assert has_tool() is False
    assert has_tool(member_deliberate_mode="off") is True
    bot.row(tomori, ada)
    assert has_tool()


def test_a_members_first_gesture_already_gets_a_reaction_in_their_own_mode(api, server, tomori, ada):
    bot.create(TriggerBehavior, server=server, deliberate_tool_mode=True)
    bot.table(UserPersonalization).update(personal_deliberate_tool_mode="off")
    assert HINT in text_in(api.gesture(ada, tomori, channel="roleplay").json()["reaction"]["item"])


def test_a_reply_never_names_someone_who_has_no_feedback_here(api, tomori, ada, bo):
    stranger = bot.user("Secret")
    bot.row(bot.persona(bot.server()), stranger)
    bot.row(tomori, bo)
    by_id, mentions = {"member_id": stranger.user_disc_id}, f"<@{stranger}> <@{bo}> {{bot}}"
    replies = [
        api.gesture(ada, tomori, reason=mentions),
        api.gesture(ada, by_id),
        api.gesture(by_id, ada),
        api.gesture(by_id | {"name": "Sent"}, tomori, blocked=True),
        api.call("GET", f"personas/{tomori.pk}/groups", actor=f"u{stranger.pk}"),
    ]
    assert not any(b"Secret" in reply.content for reply in replies)
    assert f"<@{stranger}> Bo {{bot}}" in text_in(replies[0].json()["reaction"]["item"])
    for target in ("Secret", stranger.user_disc_id):
        assert failure(api.gesture(ada, target)) == (422, "unknown_target", "target")


@pytest.mark.attached
def test_an_attached_bots_members_are_neither_made_nor_renamed(api, tomori, ada):
    nobody = {"member_id": "123456789012345678", "name": "New"}
    assert failure(api.gesture(nobody, tomori)) == (404, "unknown_member", "actor.member_id")
    assert failure(api.gesture(ada, nobody)) == (404, "unknown_member", "target.member_id")
    assert failure(api.gesture(ada, tomori, started_by="1")) == (404, "unknown_member", "started_by")
    assert failure(api.gesture(ada, tomori, "thank")) == (422, "unknown_action", "action")
    api.gesture({"member_id": ada.user_disc_id, "name": "Renamed"}, tomori)
    assert "by Ada." in bot.block(tomori)
