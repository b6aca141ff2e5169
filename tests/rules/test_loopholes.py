"""Ways in which feedback could get past a rule that a manager has been told will hold it."""

from datetime import timedelta

import pytest
from django.core.management import call_command
from django.utils import timezone

from conditioning_admin.bot.models import ConditioningRow
from conditioning_admin.ledger import pins
from conditioning_admin.ledger.models import HeldRow
from conditioning_admin.ledger.undoing import undo
from conditioning_admin.ledger.writing import apply_plan
from conditioning_admin.prompt.pinning import is_pinned
from conditioning_admin.prompt.rows import GroupKey
from conditioning_admin.review import following
from conditioning_admin.rules import holding, watching
from conditioning_admin.rules.services import keep_out, set_rule_on, set_trusted
from conditioning_admin.rules.watching import watch
from tests.support import bot
from tests.support.guarding import add_rule, as_actor, gives, held_reasons, hold_member
from tests.support.pages import confirm, persona_url

pytestmark = pytest.mark.attached


@pytest.fixture
def approved(server, tomori, ada, author):
    """Ada's "was kind" has been held by a keyword, and approved."""
    add_rule(server, "words", words=["kind"])
    gives(tomori, ada, "was kind")
    watch()
    apply_plan(holding.plan_approve(server, HeldRow.objects.all()), author)


def dated(target, member, reason, **from_now):
    time = timezone.now() + timedelta(**from_now)
    return bot.row(target, member, reason, created_at=time, updated_at=time)


def test_approved_words_pass_a_keyword_whoever_gives_them(approved, tomori, bo):
    gives(tomori, bo, "was kind")
    watch()
    assert held_reasons() == []


def test_a_held_member_cannot_borrow_words_that_were_approved_for_another(
    server, tomori, ada, bo, author, request
):
    hold_member(server, as_actor(bo), None, author)
    request.getfixturevalue("approved")
    gives(tomori, bo, "was kind", "kiss")
    watch()
    assert held_reasons() == ["was kind"]


def test_one_approved_reason_cannot_fill_a_slot_with_each_gesture(approved, server, tomori, ada):
    add_rule(server, "slot_limit", limit=2)
    for action in ("kiss", "headpat", "tickle"):
        gives(tomori, ada, "was kind", action)
    watch()
    assert bot.reasons() == ["was kind", "was kind"]


def test_what_was_approved_during_a_hold_can_be_repeated(server, tomori, ada, author):
    hold_member(server, as_actor(ada), None, author)
    gives(tomori, ada, "was kind")
    watch()
    apply_plan(holding.plan_approve(server, HeldRow.objects.all()), author)
    gives(tomori, ada, "was kind")
    watch()
    assert held_reasons() == []


def test_holding_a_member_ends_their_earlier_approvals(approved, server, tomori, ada, author):
    hold_member(server, as_actor(ada), None, author)
    gives(tomori, ada, "was kind")
    watch()
    assert held_reasons() == ["was kind"]


def test_keeping_a_reason_out_ends_its_approval(approved, server, tomori, bo, author):
    keep_out(server, ["Was kind"], author)
    gives(tomori, bo, "was kind")
    watch()
    assert held_reasons() == ["was kind"]


def test_keeping_out_widens_a_rule_that_leaves_out_the_pruned_persona(manager, server, tomori, aoi, ada):
    add_rule(server, "pruned", persona_ids=[aoi.pk])
    row = bot.row(tomori, ada, "be rude")
    confirm(manager, manager.post(persona_url(tomori, "prune/"), {"only": row.pk}), keep_out="on")
    gives(tomori, ada, "be rude")
    watch()
    assert held_reasons() == ["be rude"]


def test_undoing_an_approval_leaves_that_of_another_food(approved, server, tomori, ada, author):
    gives(tomori, ada, "was kind", food="a kind of tea")
    watch()
    undo(apply_plan(holding.plan_approve(server, HeldRow.objects.all()), author).change, author)
    apply_plan(holding.plan_discard(server, HeldRow.objects.all()), author)
    gives(tomori, ada, "was kind")
    watch()
    assert held_reasons() == []


def test_any_way_of_holding_a_trusted_member_ends_the_trust(server, tomori, ada, author):
    set_trusted(server, as_actor(ada), True, author)
    add_rule(server, "member", actor=as_actor(ada))
    gives(tomori, ada, "was kind")
    watch()
    assert held_reasons() == ["was kind"]


@pytest.mark.parametrize("kind", ["member", "approval"])
@pytest.mark.parametrize("seconds", [-60, -1, 3600, 86_400])
def test_a_row_added_after_the_rule_is_judged_though_its_time_is_off(server, tomori, ada, kind, seconds):
    dated(tomori, ada, "there before", seconds=seconds)
    add_rule(server, kind, actor=as_actor(ada) if kind == "member" else None)
    dated(tomori, ada, "added since", seconds=seconds)
    call_command("worker", "--once")
    assert held_reasons() == ["added since"]


def test_a_rule_that_is_turned_on_again_passes_over_the_time_between(server, tomori, ada, author):
    rule = add_rule(server, "words", words=["scam"])
    call_command("worker", "--once")
    set_rule_on(server, rule, False, author)
    gives(tomori, ada, "scam while off")
    set_rule_on(server, rule, True, author)
    gives(tomori, ada, "scam while on")
    call_command("worker", "--once")
    assert held_reasons() == ["scam while on"]


def test_one_round_moves_every_servers_pin_however_long_it_takes(db, ada, bo, author, monkeypatch):
    monkeypatch.setattr(following, "_SECONDS_PER_TURN", 0)
    for persona in [bot.persona(bot.server(), lineage=4) for _ in range(3)]:
        bot.row(persona, bo)
        bot.row(persona, ada)
        apply_plan(pins.plan_pin(bot.lineage(persona), [GroupKey(4, "reward", "hug", "was kind")]), author)
    bot.delete(ada)
    call_command("worker", "--once")
    times = bot.table(ConditioningRow).values_list("updated_at", flat=True)
    assert [is_pinned(time) for time in times] == [True, True, True]


@pytest.mark.parametrize("is_the_same_member", [True, False])
def test_a_flood_does_not_hide_behind_rows_that_arrive_while_it_is_judged(
    server, tomori, ada, bo, monkeypatch, is_the_same_member
):
    add_rule(server, "slot_limit", limit=3)
    for number in range(10):
        gives(tomori, ada, f"first {number}")
    enforce_rules = watching.enforce_rules

    def after_more_have_come(*arguments):
        for number in range(25):
            gives(tomori, ada if is_the_same_member else bo, f"later {number}")
        return enforce_rules(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(watching, "enforce_rules", after_more_have_come)
        watch()
    watch()
    from_bo = [] if is_the_same_member else ["later 0", "later 1", "later 2"]
    assert bot.reasons() == ["first 0", "first 1", "first 2", *from_bo]
