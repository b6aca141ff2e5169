from datetime import timedelta

import pytest
from django.utils import timezone

from conditioning_admin.ledger.models import HeldRow
from conditioning_admin.rules import watching
from conditioning_admin.rules.kinds import RuleAction
from conditioning_admin.rules.models import Rule, TrustedMember
from tests.support import bot
from tests.support.guarding import add_rule, gives, held_reasons
from tests.support.pages import confirm, server_url


def first_gave(target, member, ago):
    time = timezone.now() - ago
    bot.row(target, member, "at first", created_at=time, updated_at=time)


@pytest.mark.parametrize(
    ("ago", "held"), [(None, ["now"]), (timedelta(hours=71), ["now"]), (timedelta(hours=73), [])]
)
def test_a_member_is_new_for_three_days_from_their_first_feedback(server, tomori, aoi, bo, ago, held):
    if ago:
        first_gave(aoi, bo, ago)
    add_rule(server, "newcomer")
    gives(tomori, bo, "now")
    watching.watch()
    assert held_reasons() == held


@pytest.mark.both_modes
def test_feedback_on_another_server_makes_nobody_established_here(server, tomori, bo):
    bot.row(bot.persona(bot.server()), bo)
    add_rule(server, "newcomer")
    gives(tomori, bo, "now")
    watching.watch()
    assert held_reasons() == ["now"]


def test_one_tap_holds_newcomers_for_a_day_and_a_second_changes_nothing(manager, server, tomori, bo):
    url = server_url(server, "rules/hold-newcomers/")
    manager.post(url)
    manager.post(url)
    assert abs(Rule.objects.get().until - timezone.now() - timedelta(days=1)) < timedelta(minutes=5)

    Rule.objects.update(until=timezone.now())
    gives(tomori, bo, "a day later")
    watching.watch()
    assert held_reasons() == []

    manager.post(url)
    gives(tomori, bo, "in the next raid")
    watching.watch()
    assert (held_reasons(), Rule.objects.count()) == (["in the next raid"], 1)


@pytest.mark.parametrize(
    ("who", "choices", "held"),
    [
        ("manager", {"trust": "on"}, []),
        ("manager", {}, ["second"]),
        ("moderator", {"trust": "on"}, ["second"]),
    ],
)
def test_a_manager_who_approves_can_trust_the_member(client_for, server, tomori, bo, who, choices, held):
    client = client_for(who)
    add_rule(server, "newcomer")
    gives(tomori, bo, "first")
    watching.watch()
    confirm(client, client.post(server_url(server, "held/approve/"), {"matching": "all"}), **choices)
    assert (bot.reasons(), HeldRow.objects.count()) == (["first"], 0)
    gives(tomori, bo, "second")
    watching.watch()
    assert (held_reasons(), TrustedMember.objects.exists()) == (held, not held)


def test_the_tap_leaves_a_standing_rule_that_only_alerts(manager, server):
    add_rule(server, "newcomer", action=RuleAction.ALERT)
    manager.post(server_url(server, "rules/hold-newcomers/"))
    assert [(rule.action, bool(rule.until)) for rule in Rule.objects.order_by("pk")] == [
        ("alert", False),
        ("hold", True),
    ]
