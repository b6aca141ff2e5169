"""Pinning, rewording, copying and adding feedback, as the pages offer them."""

import pytest

from conditioning_admin.bot.models import PersonaConfig, PersonalizationBlacklist
from conditioning_admin.permissions.models import Identity
from tests.ledger import curating
from tests.playground.bot_commands import block_member
from tests.support import bot
from tests.support.guarding import gives
from tests.support.pages import HTMX, confirm, persona_url, press_undo, server_url, text_of

pytestmark = pytest.mark.attached


def in_prompt(client, persona):
    return client.get(persona_url(persona)).context["cards"]


def reasons_in_prompt(client, persona):
    return [card.row.reason for card in in_prompt(client, persona)]


@pytest.fixture
def linked(account_for, ada):
    Identity.objects.create(account=account_for("manager"), user_disc_id=ada.user_disc_id)


def test_groups_of_two_personas_are_pinned_at_once_and_outlast_a_flood(manager, server, tomori, aoi, ada):
    ticked = {"group": [bot.row(tomori, ada, "keep").pk, bot.row(aoi, ada, "this too").pk]}
    assert "Pinned 2 groups" in text_of(confirm(manager, manager.post(server_url(server, "pin/"), ticked)))
    bot.rows(tomori, ada, map(str, range(12)))
    assert reasons_in_prompt(manager, tomori)[0] == "keep"
    assert "1 pinned, 9 slots left for members" in text_of(manager.get(persona_url(tomori)))

    ticked = {"group": [in_prompt(manager, persona)[0].row.id for persona in (tomori, aoi)]}
    assert "Unpinned 2 groups" in text_of(
        confirm(manager, manager.post(server_url(server, "unpin/"), ticked))
    )
    assert "keep" not in reasons_in_prompt(manager, tomori)


def test_a_line_that_only_moves_is_shown_once_with_its_new_slot(manager, server, tomori, ada):
    oldest = bot.rows(tomori, ada, ["oldest", "newer", "newest"])[0]
    text = text_of(manager.post(server_url(server, "pin/"), {"group": oldest.pk}))
    assert "Moves to slot 1 - [Tomori was hugged by Ada. Reason: `oldest`]" in text
    assert text.count("`oldest`") == 1


def test_a_confirmation_names_a_member_as_the_lists_do(manager, server, tomori):
    member = bot.user()
    bot.rows(tomori, member, ["one", "two"])
    text = text_of(manager.post(server_url(server, "members/remove/"), {"actor": f"u{member.pk}"}))
    assert f"Prune what @…{member.user_disc_id[-5:]} gave?" in text
    assert "Prune feedback in 2 groups" in text


def test_copying_a_prompt_that_is_switched_off_says_that_it_is_empty(manager, tomori, aoi, ada):
    bot.row(tomori, ada, "was kind")
    bot.create(PersonaConfig, persona=tomori, reward_conditioning_enabled=False)
    reply = manager.post(persona_url(tomori, "copy/"), {"in_prompt": "all", "to": aoi.pk}, follow=True)
    assert "That prompt has no feedback in it" in text_of(reply)


def test_another_servers_group_cannot_be_pinned(manager, server, ada):
    row = bot.row(bot.persona(bot.server()), ada)
    reply = manager.post(server_url(server, "pin/"), {"group": row.pk}, follow=True)
    assert "There was nothing to pin" in text_of(reply)


def test_rewording_starts_from_the_present_text_and_says_who_did_it(manager, tomori, ada, bo):
    bot.row(tomori, bo, "godo joke", count=2)
    row = bot.row(tomori, ada, "godo joke")
    bot.row(tomori, ada, "newer")
    url = persona_url(tomori, "reword/")
    form = manager.post(url, {"group": row.pk}, headers=HTMX)
    assert form["HX-Retarget"] == "#dialog"
    assert "godo joke" in text_of(form)

    done = confirm(manager, manager.post(url, {"group": row.pk, "reason": "good joke"}))
    card = in_prompt(manager, tomori)[1]
    assert card.row.reason == "good joke"
    assert card.group.times == 3
    assert "reworded by manager" in text_of(manager.get(persona_url(tomori)))
    press_undo(manager, done)
    assert "reworded by" not in text_of(manager.get(persona_url(tomori)))


def test_a_copy_says_who_made_it_and_is_not_counted_as_new(manager, server, tomori, aoi, ada, bo):
    bot.row(tomori, bo, "was kind")
    row = bot.row(tomori, ada, "was kind")
    manager.get(persona_url(tomori))
    confirm(manager, manager.post(persona_url(tomori, "copy/"), {"group": row.pk, "to": aoi.pk}))
    assert "copied by manager" in text_of(manager.get(persona_url(aoi)))
    assert "copied by" not in text_of(manager.get(persona_url(tomori)))
    assert [summary.new for summary in manager.get(server_url(server)).context["summaries"]] == [0, 0]

    gives(aoi, ada, "was kind")
    assert "copied by" not in text_of(manager.get(persona_url(aoi)))
    assert in_prompt(manager, aoi)[0].is_new


@pytest.mark.parametrize(("reason", "merges"), [("Good  joke", True), ("Godo joke", False), ("a pun", False)])
def test_a_rewording_says_beforehand_if_it_merges_two_groups(manager, tomori, ada, reason, merges):
    bot.row(tomori, ada, "good joke")
    typed = {"group": bot.row(tomori, ada, "godo joke").pk, "reason": reason}
    text = text_of(manager.post(persona_url(tomori, "reword/"), typed))
    assert ("the two become one" in text) == merges


def test_rewording_a_reason_leaves_each_member_their_food(manager, tomori, ada, bo):
    bot.row(tomori, bo, "hungy", "feed", action_text="pie")
    row = bot.row(tomori, ada, "hungy", "feed", action_text="cake")
    typed = {"group": row.pk, "reason": "hungry", "food": "cake"}
    confirm(manager, manager.post(persona_url(tomori, "reword/"), typed))
    assert sorted(row["action_text"] for row in bot.all_rows()) == ["cake", "pie"]
    assert bot.reasons() == ["hungry", "hungry"]


@pytest.mark.parametrize(("reason", "problem"), [("  ", "Give a reason"), ("x" * 251, "the limit is 250")])
def test_a_wording_that_the_bot_would_refuse_is_kept_in_the_form(manager, tomori, ada, reason, problem):
    reply = manager.post(persona_url(tomori, "reword/"), {"group": bot.row(tomori, ada).pk, "reason": reason})
    assert reply.status_code == 422
    assert problem in text_of(reply)
    assert reason in reply.content.decode()


def test_copying_asks_for_a_persona_that_does_not_share_the_feedback(manager, server, tomori, aoi, ada):
    bot.persona(server, "Twin", lineage=4)
    chosen = bot.row(tomori, ada, "chosen")
    bot.row(tomori, ada, "not chosen")
    url = persona_url(tomori, "copy/")
    assert manager.post(url, {"group": chosen.pk}).context["form"].fields["to"].choices == [(aoi.pk, "Aoi")]
    confirm(manager, manager.post(url, {"group": chosen.pk, "to": aoi.pk}))
    assert reasons_in_prompt(manager, aoi) == ["chosen"]


def test_copying_the_prompt_takes_only_what_is_sent(manager, tomori, aoi, ada):
    bot.rows(tomori, ada, map(str, range(12)))
    bot.row(tomori, ada, "switched off", "bonk")
    bot.create(PersonaConfig, persona=tomori, punish_conditioning_enabled=False)
    confirm(manager, manager.post(persona_url(tomori, "copy/"), {"in_prompt": "all", "to": aoi.pk}))
    assert reasons_in_prompt(manager, aoi) == reasons_in_prompt(manager, tomori)


def test_an_empty_persona_offers_to_add_and_to_copy_from_a_deleted_one(manager, server, tomori, ada):
    bot.row(tomori, ada, "left behind", persona_lineage_id=99)
    assert "Add feedback Copy from Deleted persona 99" in text_of(manager.get(persona_url(tomori)))
    fields = {"in_prompt": "all", "to": tomori.pk}
    confirm(manager, manager.post(server_url(server, "lineages/99/copy/"), fields))
    assert reasons_in_prompt(manager, tomori) == ["left behind"]


def test_a_pinned_group_is_copied_as_its_confirmation_showed(manager, tomori, aoi, ada):
    row = bot.row(tomori, ada, "lesson")
    curating.pin(tomori, "lesson")
    done = confirm(manager, manager.post(persona_url(tomori, "copy/"), {"group": row.pk, "to": aoi.pk}))
    assert "Something else changed" not in text_of(done)
    assert in_prompt(manager, aoi)[0].is_pinned
    assert "copied by manager" in text_of(manager.get(persona_url(aoi)))


def test_nothing_is_copied_to_another_servers_persona(manager, tomori, aoi, ada):
    fields = {"group": bot.row(tomori, ada).pk, "to": bot.persona(bot.server()).pk}
    assert manager.post(persona_url(tomori, "copy/"), fields).status_code == 422


def test_added_feedback_can_be_pinned_and_counts_once(manager, linked, tomori):
    typed = {"action": "bonk", "reason": "spoils endings", "pin": "on", "press": "one"}
    for _ in range(2):
        done = manager.post(persona_url(tomori, "add/"), typed, follow=True)
    [card] = in_prompt(manager, tomori)
    assert card.is_pinned
    assert card.group.times == 1
    press_undo(manager, done)
    assert bot.all_rows() == []


TO_ALL = {"action": "hug", "reason": "was kind", "to_all": "on", "press": "one"}


def test_adding_to_all_personas_is_offered_only_with_another_lineage(manager, linked, server, tomori):
    bot.persona(server, "Twin", tomori.persona_lineage_id)
    assert "Add it to all personas" not in text_of(manager.get(persona_url(tomori, "add/")))
    assert "Added in your name." in text_of(manager.post(persona_url(tomori, "add/"), TO_ALL, follow=True))
    bot.persona(server, "Aoi")
    assert "Add it to all personas" in text_of(manager.get(persona_url(tomori, "add/")))


@pytest.mark.parametrize(("pin", "ending"), [("", "."), ("on", ", and pinned.")])
def test_feedback_for_all_personas_reaches_each_lineage_once_and_has_one_undo(
    manager, linked, server, tomori, aoi, pin, ending
):
    twin = bot.persona(server, "Twin", aoi.persona_lineage_id)
    bot.persona(bot.server())
    for _ in range(2):
        done = manager.post(persona_url(tomori, "add/"), TO_ALL | {"pin": pin}, follow=True)
    assert f"Added to all personas in your name{ending}" in text_of(done)
    assert [row["count"] for row in bot.all_rows()] == [1, 1]
    for persona in (tomori, aoi, twin):
        assert [card.is_pinned for card in in_prompt(manager, persona)] == [bool(pin)]
    press_undo(manager, done)
    assert bot.all_rows() == []


def test_no_persona_gets_the_feedback_if_one_has_blocked_the_manager(manager, linked, tomori, aoi, ada):
    block_member(aoi, ada, "block")
    reply = manager.post(persona_url(tomori, "add/"), TO_ALL)
    assert "Nothing was added, because of Aoi. This persona has muted or blocked" in text_of(reply)
    assert bot.all_rows() == []


def test_no_persona_gets_the_feedback_if_one_has_no_slot_for_its_pin(manager, linked, tomori, aoi, bo):
    bot.rows(aoi, bo, "abcdefghij")
    curating.pin(aoi, *"abcdefghij")
    reply = manager.post(persona_url(tomori, "add/"), TO_ALL | {"pin": "on"})
    assert "Nothing was added, because of Aoi. That would make 11 pins" in text_of(reply)
    assert "was kind" not in bot.reasons()


@pytest.mark.parametrize(
    ("typed", "problem"),
    [
        ({"action": "feed"}, "needs a food"),
        ({"reason": " "}, "Give a reason"),
        ({"reason": "x" * 251}, "250"),
    ],
)
def test_feedback_that_would_not_reach_the_prompt_is_not_added(manager, linked, tomori, typed, problem):
    reply = manager.post(persona_url(tomori, "add/"), {"action": "hug", "reason": "was kind"} | typed)
    assert reply.status_code == 422
    assert problem in text_of(reply)
    assert bot.all_rows() == []


def test_a_manager_whom_the_bot_has_banned_cannot_add_feedback(manager, linked, server, tomori, ada):
    bot.create(PersonalizationBlacklist, server=server, user_disc_id=ada.user_disc_id)
    assert manager.post(persona_url(tomori, "add/"), {"action": "hug", "reason": "x"}).status_code == 422
    assert bot.all_rows() == []


def test_what_the_playground_says_would_be_refused_is_not_taught(manager, linked, tomori):
    typed = {"actor": f"p{tomori.pk}", "reason": "was patient"}
    assert "Would be refused" in text_of(manager.get(persona_url(tomori, "playground/"), typed))
    assert manager.post(persona_url(tomori, "playground/teach/"), typed).status_code == 422
    assert bot.all_rows() == []


@pytest.mark.attached
def test_teaching_advises_discord_sign_in_only_where_there_is_one(manager, tomori):
    text = text_of(manager.get(persona_url(tomori, "add/")))
    assert "Adding feedback needs your Discord identity" in text
    assert "Sign in with Discord" not in text


def test_an_invitation_with_a_discord_id_lets_its_manager_teach(client_for, server, tomori, ada):
    fields = {"role": "manager", "user_disc_id": ada.user_disc_id}
    link = (
        client_for("operator").post(server_url(server, "invitations/"), fields, follow=True).context["link"]
    )
    invited = client_for("outsider")
    invited.post(link)
    invited.post(persona_url(tomori, "add/"), {"action": "hug", "reason": "was kind"})
    assert "hugged by Ada" in bot.block(tomori)
    assert not Identity.objects.get().signs_in


def test_an_invitation_refuses_a_name_in_place_of_an_id(client_for, server):
    reply = client_for("operator").post(
        server_url(server, "invitations/"), {"role": "manager", "user_disc_id": "ada"}
    )
    assert "17 to 20 digits" in text_of(reply)


def open_reword(client, persona, row):
    """The fields of the Reword form, as it is first shown."""
    form = client.post(persona_url(persona, "reword/"), {"group": row.pk}).context["form"]
    return {field.name: field.value() for field in form} | {"group": row.pk}


def foods():
    return [row["action_text"] for row in bot.all_rows()]


def test_rewording_keeps_each_food_though_another_arrives_while_typing(manager, tomori, ada, bo):
    fields = open_reword(manager, tomori, bot.row(tomori, ada, "good", "feed", action_text="cake"))
    bot.row(tomori, bo, "good", "feed", action_text="pie")
    confirm(manager, manager.post(persona_url(tomori, "reword/"), fields | {"reason": "kind"}))
    assert bot.reasons() == ["kind", "kind"]
    assert foods() == ["cake", "pie"]


def test_correcting_a_food_leaves_the_other_foods(manager, tomori, ada, bo):
    bot.row(tomori, ada, "good", "feed", action_text="pie")
    fields = open_reword(manager, tomori, bot.row(tomori, bo, "good", "feed", action_text="caek"))
    confirm(manager, manager.post(persona_url(tomori, "reword/"), fields | {"food": "cake"}))
    assert foods() == ["pie", "cake"]


def test_the_food_to_correct_is_that_of_the_line_that_was_pressed(manager, tomori, ada, bo):
    older = bot.row(tomori, bo, "good", "feed", action_text="caek")
    bot.row(tomori, ada, "good", "feed", action_text="pie")
    assert open_reword(manager, tomori, older)["food"] == "caek"


def test_a_food_that_changed_while_typing_is_not_said_to_be_right(manager, tomori, ada):
    fields = open_reword(manager, tomori, bot.row(tomori, ada, "good", "feed", action_text="caek"))
    bot.sql("UPDATE conditioning_history SET action_text = 'caek!'")
    page = manager.post(persona_url(tomori, "reword/"), fields | {"food": "cake"}, follow=True)
    assert "has changed since the page was loaded" in text_of(page)


def test_a_group_is_reworded_though_its_newest_member_leaves_while_typing(manager, tomori, ada, bo):
    bot.row(tomori, ada, "godo")
    fields = open_reword(manager, tomori, bot.row(tomori, bo, "godo"))
    bot.delete(bo)
    confirm(manager, manager.post(persona_url(tomori, "reword/"), fields | {"reason": "good"}))
    assert bot.reasons() == ["good"]


def test_a_group_whose_row_the_bot_has_deleted_is_not_called_gone(manager, tomori, ada, bo):
    bot.row(tomori, ada, "godo")
    shown = bot.row(tomori, bo, "godo").pk
    bot.delete(bo)
    reply = manager.post(persona_url(tomori, "reword/"), {"group": shown}, follow=True)
    assert "That feedback has changed since the page was loaded" in text_of(reply)
