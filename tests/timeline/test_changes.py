"""The changes made here, undoing them from History, and the rules that a prune can leave behind."""

from datetime import timedelta

import pytest
from django.utils import timezone

from conditioning_admin.bot.rows import group_keys
from conditioning_admin.ledger import pins
from conditioning_admin.ledger.models import Change, Kind
from conditioning_admin.ledger.writing import apply_plan
from conditioning_admin.permissions.models import Source
from conditioning_admin.rules.models import Rule, RuleDigest
from tests.ledger import curating
from tests.support import bot
from tests.support.guarding import add_rule, as_actor
from tests.support.held import hold
from tests.support.pages import confirm, persona_url, press_undo, server_url, text_of


@pytest.fixture
def prune_all(manager, tomori):
    def prune_all(**choices):
        return confirm(manager, manager.post(persona_url(tomori, "prune/"), {"matching": "all"}), **choices)

    return prune_all


@pytest.fixture
def ask_to_remove(manager, server):
    return lambda member: manager.post(server_url(server, "members/remove/"), {"actor": f"u{member.pk}"})


@pytest.fixture
def ask_to_undo(manager, server):
    def ask_to_undo(kind):
        change = Change.objects.filter(kind=kind).latest("pk")
        return manager.post(server_url(server, f"activity/{change.pk}/undo/confirm/"))

    return ask_to_undo


@pytest.fixture
def log(manager, server):
    return lambda: text_of(manager.get(server_url(server, "activity/")))


def test_undo_from_the_log_shows_its_diff_first(manager, server, prune_all, ask_to_undo, tomori, ada):
    bot.row(tomori, ada)
    prune_all()
    assert "/undo/confirm/" in manager.get(server_url(server, "activity/")).text
    page = ask_to_undo(Kind.PRUNE)
    assert "Moves in - [Tomori was hugged by Ada. Reason: `was kind`]" in text_of(page)
    assert bot.reasons() == []
    result = text_of(confirm(manager, page))
    assert "Undone." in result
    assert "not as the confirmation showed" not in result
    assert bot.reasons() == ["was kind"]


def test_an_undo_whose_rows_changed_since_is_shown_again(manager, prune_all, ask_to_undo, tomori, ada):
    bot.row(tomori, ada)
    prune_all()
    page = ask_to_undo(Kind.PRUNE)
    bot.repeat(tomori, ada)
    fresh = confirm(manager, page)
    assert fresh.status_code == 409
    assert "(2 times)" in text_of(fresh)


def test_undoing_a_switch_from_the_log_shows_what_returns_to_the_prompt(manager, ask_to_undo, tomori, ada):
    bot.row(tomori, ada)
    manager.post(persona_url(tomori, "switches/"), {"kind": "reward", "enabled": "off"})
    page = ask_to_undo(Kind.SWITCH)
    assert "Moves in - [Tomori was hugged by Ada. Reason: `was kind`]" in text_of(page)
    confirm(manager, page)
    assert "was kind" in bot.block(tomori)


@pytest.mark.parametrize(("rewards", "words"), [("on", "Left e hug Ada"), ("off", "Feedback from: Ada")])
def test_an_entry_says_whose_feedback_it_was_until_they_are_erased(
    manager, ask_to_remove, log, tomori, ada, rewards, words
):
    bot.rows(tomori, ada, "abcde")
    manager.post(persona_url(tomori, "switches/"), {"kind": "reward", "enabled": rewards})
    confirm(manager, ask_to_remove(ada))
    assert words in log()
    bot.delete(ada)
    assert "Ada" not in log()


def test_a_pin_is_logged_with_the_rows_real_time(log, author, tomori, ada):
    row = bot.row(tomori, ada, updated_at=timezone.now() - timedelta(days=3))
    lineage = bot.lineage(tomori)
    apply_plan(pins.plan_pin(lineage, group_keys(lineage.rows.filter(pk=row.pk))), author)
    assert "Ada Pinned “was kind” Reward hug ×1, 3 days ago" in log()


@pytest.mark.parametrize("decision", ["approve", "discard"])
def test_undoing_a_decision_shows_what_is_held_again(manager, server, ask_to_undo, tomori, ada, decision):
    hold(tomori, ada, ["spam"])
    confirm(manager, manager.post(server_url(server, f"held/{decision}/"), {"matching": "all"}))
    assert "What is held again 1 group spam Reward hug Ada" in text_of(ask_to_undo(decision))


@pytest.mark.parametrize(("length", "days"), [("day", 1), ("week", 7), ("lifted", None)])
def test_removing_a_member_can_hold_what_they_send(manager, ask_to_remove, tomori, ada, length, days):
    bot.row(tomori, ada)
    result = confirm(manager, ask_to_remove(ada), hold=length)
    assert "What they send is held" in text_of(result)
    until = Rule.objects.get(kind="member").until
    assert (until and round((until - timezone.now()) / timedelta(days=1))) == days
    assert "lifted" in text_of(press_undo(manager, result))
    assert not Rule.objects.exists()


def test_no_rule_is_made_unless_it_is_chosen(manager, ask_to_remove, prune_all, tomori, ada, bo):
    bot.row(tomori, ada)
    bot.row(tomori, bo)
    confirm(manager, ask_to_remove(ada))
    undone = press_undo(manager, prune_all())
    assert [str(message) for message in undone.context["messages"]] == ["Undone."]
    assert not Rule.objects.exists()


def test_undoing_a_removal_says_that_a_separate_hold_stays(manager, ask_to_remove, server, tomori, ada):
    bot.row(tomori, ada)
    result = confirm(manager, ask_to_remove(ada))
    add_rule(server, "member", actor=as_actor(ada))
    assert "What they send is still held" in text_of(press_undo(manager, result))
    assert Rule.objects.exists()


def test_a_prune_can_keep_its_reasons_out_and_its_undo_leaves_that(manager, prune_all, tomori, ada):
    bot.rows(tomori, ada, ["spam", "more spam", ""])
    result = prune_all(keep_out="on")
    assert "it will be held" in text_of(result)
    assert "2 of those reasons are still kept out" in text_of(press_undo(manager, result))
    assert RuleDigest.objects.count() == 2


def test_undoing_a_prune_from_the_log_can_let_its_reasons_back_in(
    manager, prune_all, ask_to_undo, tomori, ada
):
    bot.row(tomori, ada, "spam")
    prune_all(keep_out="on")
    confirm(manager, ask_to_undo(Kind.PRUNE), end_rule="on")
    assert not RuleDigest.objects.exists()


def test_an_undo_that_can_move_nothing_says_why_and_asks_for_no_confirmation(
    manager, prune_all, ask_to_undo, tomori, ada
):
    bot.row(tomori, ada)
    curating.reword(tomori, "was kind", "was nice")
    prune_all()
    text = text_of(manager.get(ask_to_undo(Kind.REWORD).url))
    assert "Nothing was changed. Some feedback (1) is no longer all where the change left it." in text


@pytest.mark.parametrize(
    ("query", "expected"),
    [({}, 2), ({"person": "operator"}, 1), ({"persona": "Tomori"}, 1), ({"kind": "prune"}, 0)],
)
def test_the_log_filters_by_person_persona_and_kind(client_for, manager, server, tomori, query, expected):
    manager.post(persona_url(tomori, "switches/"), {"kind": "reward", "enabled": "off"})
    client_for("operator").post(
        server_url(server, "capabilities/set/"), {"capability": "imagegen", "enabled": "off"}
    )
    page = manager.get(server_url(server, "activity/"), query)
    assert len(page.context["entries"]) == expected
    assert 'aria-current="page">Changes made here' in page.text


def test_the_log_says_who_through_what_and_before_and_after(manager, log, server, tomori):
    manager.post(persona_url(tomori, "switches/"), {"kind": "reward", "enabled": "off"})
    assert f"switched off manager #{Change.objects.get().pk} on → off" in log()
    Change.objects.update(source=Source.ADMIN)
    assert "manager, through Django admin" in log()
