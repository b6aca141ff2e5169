import re

import pytest

from conditioning_admin.ledger.models import HeldRow
from conditioning_admin.rules.kinds import RuleAction, RuleKind
from conditioning_admin.rules.models import Rule, TrustedMember
from conditioning_admin.rules.services import start_sensibly
from conditioning_admin.rules.watching import watch
from tests.support import bot
from tests.support.guarding import add_rule, as_actor, ban, gives, held_reasons, hold_member
from tests.support.pages import confirm, persona_url, server_url, text_of


def page(client, server, query=""):
    return text_of(client.get(server_url(server, f"rules/{query}")))


def save(client, server, **fields):
    return client.post(server_url(server, "rules/save/"), fields)


def test_a_viewer_reads_each_rule_as_a_sentence_with_what_it_caught(client_for, server, tomori, ada, author):
    bot.row(tomori, ada)
    hold_member(server, as_actor(ada), None, author)
    start_sensibly(server, author)
    gives(tomori, ada, "again")
    watch()
    text = page(client_for("viewer"), server, "?kind=words")
    assert "Ada" in text
    assert "alone in more than 3 slots of a section, hold it." in text
    assert "1 catch" in text
    assert "1 held now" in text
    assert "Add a rule" not in text


@pytest.mark.parametrize(("who", "status"), [("viewer", 403), ("outsider", 404)])
def test_only_managers_post_to_the_rules(client_for, server, who, status):
    rule = add_rule(server, "banned")
    for path in ("save/", "start/", f"{rule.pk}/switch/", f"{rule.pk}/remove/", "hold/", "lift/", "trust/"):
        assert client_for(who).post(server_url(server, f"rules/{path}")).status_code == status


def test_another_servers_rule_cannot_be_opened_or_changed(manager, server):
    rule = add_rule(bot.server(), "banned")
    assert manager.get(server_url(server, f"rules/?rule={rule.pk}")).status_code == 404
    assert save(manager, server, kind="banned", rule=rule.pk, action="alert").status_code == 404
    manager.post(server_url(server, f"rules/{rule.pk}/remove/"))
    assert Rule.objects.get().action == "hold"


def test_a_rule_is_no_way_to_look_up_a_stranger(manager, server, tomori, ada, author):
    assert "Ada" not in page(manager, server, f"?kind=member&actor=u{ada.pk}")
    assert save(manager, server, kind="member", actor=f"u{ada.pk}").status_code == 422
    hold_member(server, as_actor(ada), None, author)
    assert "Ada" not in page(manager, server)


def test_a_link_prefills_a_rule_and_shows_what_it_would_catch(manager, server, tomori, ada):
    bot.rows(tomori, ada, ["a scam", "was kind"])
    text = page(manager, server, "?kind=words&words=scam")
    assert "It would catch 1 group" in text
    assert "was kind" not in text
    assert not Rule.objects.exists()


def test_saving_leaves_present_feedback_alone(manager, server, tomori, ada):
    bot.row(tomori, ada, "a scam")
    save(manager, server, kind="words", words="scam, free nitro\r\n*spam*\r\n")
    assert Rule.objects.get().word_list == ["scam", "free nitro", "*spam*"]
    assert bot.reasons() == ["a scam"]


def test_holding_present_feedback_too_waits_for_the_confirmation(manager, server, tomori, ada):
    bot.rows(tomori, ada, ["a scam", "was kind"])
    confirmation = save(manager, server, kind="words", words="scam", then="hold")
    assert not Rule.objects.exists()
    confirm(manager, confirmation)
    assert held_reasons() == ["a scam"]
    assert HeldRow.objects.get().rule_id == Rule.objects.get().pk


def test_a_slot_limit_would_catch_only_those_who_are_over_it_now(manager, server, tomori, ada, bo):
    bot.rows(tomori, ada, [f"long ago {number}" for number in range(5)])
    for _ in range(10):
        bot.row(tomori, bot.user(), f"ordinary {bot.number()}")
    bot.rows(tomori, bo, [f"flood {number}" for number in range(12)])
    text = page(manager, server, "?kind=slot_limit")
    assert "It would catch 9 groups" in text
    assert "long ago" not in text


def test_a_wrong_rule_comes_back_with_what_was_typed_and_the_field_at_fault(manager, server):
    response = save(manager, server, kind="words", words="scam", allow="x" * 61)
    assert response.status_code == 422
    assert "Allowed phrases:" in text_of(response)
    assert "scam" in text_of(response)


def test_a_rule_is_changed_turned_off_and_removed(manager, server):
    rule = add_rule(server, "slot_limit", limit=3)
    save(manager, server, kind="slot_limit", rule=rule.pk, limit=5)
    assert Rule.objects.get().limit == 5
    manager.post(server_url(server, f"rules/{rule.pk}/switch/"), {"enabled": "off"})
    assert not Rule.objects.get().is_on
    manager.post(server_url(server, f"rules/{rule.pk}/remove/"))
    assert not Rule.objects.exists()


def test_a_member_is_held_lifted_and_trusted(manager, server, tomori, ada):
    bot.row(tomori, ada)
    fields = {"actor": f"u{ada.pk}", "hold": "week", "enabled": "on"}
    manager.post(server_url(server, "rules/hold/"), fields)
    assert Rule.objects.get().until is not None
    manager.post(server_url(server, "rules/lift/"), fields)
    assert not Rule.objects.exists()
    manager.post(server_url(server, "rules/trust/"), fields)
    assert TrustedMember.objects.exists()


def test_a_read_only_dashboard_says_that_it_holds_nothing(manager, server, settings):
    settings.READ_ONLY = True
    assert "rules hold nothing" in page(manager, server)
    assert save(manager, server, kind="suspicious", then="hold").status_code == 403


def playground(client, tomori, member, reason):
    fields = {"actor": f"u{member.pk}", "action": "hug", "reason": reason}
    return text_of(client.get(persona_url(tomori, "playground/"), fields))


def test_the_playground_says_when_a_rule_would_hold_a_gesture(manager, server, tomori, ada):
    bot.row(tomori, ada)
    add_rule(server, "words", words=["scam"])
    assert "Would be held." in playground(manager, tomori, ada, "a scam")
    assert "Would be saved." in playground(manager, tomori, ada, "was kind")


def test_the_playground_refuses_a_member_whom_the_bot_has_banned(manager, server, tomori, ada):
    bot.row(tomori, ada)
    ban(server, ada)
    assert "Would be refused." in playground(manager, tomori, ada, "was kind")


def test_editing_keeps_a_saved_keyword_with_a_comma_whole(manager, server):
    rule = add_rule(server, "words", words=["yes, master"])
    assert (
        "&quot;yes, master&quot;</textarea>" in manager.get(server_url(server, f"rules/?rule={rule.pk}")).text
    )
    save(manager, server, kind="words", rule=rule.pk, words='"yes, master"\r\none; two', allow="not one, two")
    saved = Rule.objects.get()
    assert (saved.word_list, saved.allow_list) == (["yes, master", "one", "two"], ["not one, two"])
    assert "Except in: not one, two" in page(manager, server)


def test_held_names_the_keyword_that_caught_it(manager, server, tomori, ada):
    add_rule(server, "words", words=["cat", "Scam*"])
    gives(tomori, ada, "a sc**a**mmer")
    watch()
    assert "Keywords: Scam*" in text_of(manager.get(server_url(server, "held/")))


def test_every_kind_has_a_form_to_make_it_and_one_to_change_it(manager, server, tomori, ada):
    bot.row(tomori, ada)
    own_fields = {"member": {"actor": f"u{ada.pk}"}, "words": {"words": "scam"}, "slot_limit": {"limit": 3}}
    for kind in RuleKind:
        assert "Save the rule" in page(manager, server, f"?kind={kind}")
        save(
            manager,
            server,
            kind=kind,
            action="hold" if kind == "best" else "alert",
            **own_fields.get(kind, {}),
        )
        assert "Remove the rule" in page(manager, server, f"?rule={Rule.objects.get(kind=kind).pk}")
    assert page(manager, server).count("only alert us.") == 8


def test_an_alerting_rule_shows_its_latest_catches_while_they_are_there(client_for, server, tomori, ada):
    gives(tomori, ada, "scam from before")
    add_rule(server, "words", words=["scam"], action=RuleAction.ALERT)
    for letter in "abcdefghijk":
        gives(tomori, ada, f"scam {letter}!")
        watch()
    text = page(client_for("viewer"), server)
    assert "scam k!" in text
    assert "scam b!" in text
    assert "scam a!" not in text
    assert "scam from before" not in text

    bot.delete(ada)
    assert "scam k!" not in page(client_for("viewer"), server)


def test_an_erased_members_feedback_is_not_said_to_be_waiting(manager, server, tomori, ada):
    add_rule(server, "words", words=["scam"])
    gives(tomori, ada, "scam")
    watch()
    bot.delete(ada)
    assert "1 held now" not in page(manager, server)


def test_the_members_to_trust_are_listed_only_when_asked_for(manager, server, tomori, ada):
    bot.row(tomori, ada)
    assert "Ada" not in page(manager, server)
    assert "Ada" in page(manager, server, "?trust")


def test_saving_a_rule_whose_persona_was_deleted_does_not_widen_it(manager, server, tomori, aoi):
    rule = add_rule(server, "banned", persona_ids=[aoi.pk])
    bot.delete(aoi)
    form = manager.get(server_url(server, f"rules/?rule={rule.pk}"))
    ticked = re.findall(r'name="personas" value="(\d+)"[^>]* checked', form.text)
    assert save(manager, server, kind="banned", rule=rule.pk, personas=ticked).status_code == 303
    assert Rule.objects.get().personas == rule.personas
    assert "A deleted persona" in text_of(form)


def test_a_persona_deleted_while_a_rule_is_being_made_stays_ticked(manager, server, tomori, aoi):
    ticked = [str(aoi.pk)]
    bot.delete(aoi)
    form = save(manager, server, kind="banned", personas=ticked)
    assert "no such persona" in text_of(form)
    assert re.findall(r'name="personas" value="(\d+)"[^>]* checked', form.text) == ticked


def test_the_form_of_a_removed_rule_leads_to_the_list(manager, server):
    rule = add_rule(server, "banned")
    manager.post(server_url(server, f"rules/{rule.pk}/remove/"))
    reply = manager.get(server_url(server, f"rules/?rule={rule.pk}"), follow=True)
    assert reply.redirect_chain == [(server_url(server, "rules/"), 303)]


def test_saving_a_rule_that_another_tab_removed_keeps_what_was_typed(manager, server):
    rule = add_rule(server, "words", words=["cat"])
    manager.post(server_url(server, f"rules/{rule.pk}/remove/"))
    text = text_of(save(manager, server, kind="words", rule=rule.pk, words="ferret"))
    assert "That rule has been removed." in text
    assert "ferret" in text
    assert not Rule.objects.exists()
