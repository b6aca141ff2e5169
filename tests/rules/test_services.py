from datetime import timedelta

import pytest
from django.utils import timezone

from conditioning_admin.bot.models import PersonaUserBlock
from conditioning_admin.bot.rows import Actor
from conditioning_admin.errors import Forbidden, InvalidField
from conditioning_admin.ledger.held_rows import reason_digest
from conditioning_admin.ledger.models import Change
from conditioning_admin.permissions.authors import Author
from conditioning_admin.rules.kinds import RuleKind
from conditioning_admin.rules.models import Rule, RuleDigest
from conditioning_admin.rules.queries import standings
from conditioning_admin.rules.services import (
    RuleDraft,
    change_rule,
    keep_out,
    let_digests_back_in,
    lift_hold,
    remove_rule,
    set_rule_on,
    set_trusted,
    start_sensibly,
)
from tests.support import bot
from tests.support.guarding import add_rule, as_actor, ban, hold_member


def log():
    return list(Change.objects.order_by("pk").values_list("summary", flat=True))


def test_each_step_in_a_rules_life_is_logged_once_and_without_its_words(server, author):
    rule = add_rule(server, "words", words=["scam"])
    add_rule(server, "words", words=["scam"])
    change_rule(server, rule, RuleDraft(RuleKind.WORDS, words=["spam"]), author)
    for _twice in range(2):
        set_rule_on(server, rule, False, author)
    for _twice in range(2):
        remove_rule(server, rule, author)
    assert log() == [
        f"{verb} rule {rule.pk} (Keywords)" for verb in ("Made", "Changed", "Switched off", "Removed")
    ]


@pytest.mark.parametrize(
    ("kind", "fields", "field"),
    [
        ("words", {}, "words"),
        ("words", {"words": ["**"]}, "words"),
        ("words", {"words": ["\u200b"]}, "words"),
        ("words", {"words": ["a\0"]}, "words"),
        ("words", {"words": ["x" * 61]}, "words"),
        ("words", {"words": list(map(str, range(1001)))}, "words"),
        ("words", {"words": ["a"], "allow": list(map(str, range(101)))}, "allow"),
        ("slot_limit", {}, "limit"),
        ("slot_limit", {"limit": 0}, "limit"),
        ("slot_limit", {"limit": 10}, "limit"),
        ("banned", {"limit": 3}, "limit"),
        ("banned", {"persona_ids": [999]}, "personas"),
        ("member", {}, "actor"),
        ("member", {"actor": Actor(999, None)}, "actor"),
    ],
)
def test_a_wrong_or_oversized_rule_is_refused_by_field(server, kind, fields, field):
    with pytest.raises(InvalidField) as refusal:
        add_rule(server, kind, **fields)
    assert refusal.value.field == field
    assert not Rule.objects.exists()


def test_a_hold_cannot_end_in_the_past(server, ada, author):
    with pytest.raises(InvalidField, match="passed"):
        hold_member(server, as_actor(ada), timezone.now() - timedelta(seconds=1), author)


def test_another_servers_persona_cannot_be_held(server, author):
    with pytest.raises(InvalidField):
        hold_member(server, Actor(None, bot.persona(bot.server()).pk), None, author)


@pytest.mark.parametrize("who", ["viewer", "outsider"])
def test_only_a_manager_changes_rules(server, ada, account_for, who):
    rule = add_rule(server, "banned")
    author = Author.of(account_for(who))
    for attempt in (
        lambda: start_sensibly(server, author),
        lambda: change_rule(server, rule, RuleDraft(RuleKind.BANNED), author),
        lambda: set_rule_on(server, rule, False, author),
        lambda: remove_rule(server, rule, author),
        lambda: hold_member(server, as_actor(ada), None, author),
        lambda: lift_hold(server, as_actor(ada), author),
        lambda: keep_out(server, ["rude"], author),
        lambda: let_digests_back_in(server, [reason_digest("rude")], author),
        lambda: set_trusted(server, as_actor(ada), True, author),
    ):
        with pytest.raises(Forbidden):
            attempt()


def test_the_sensible_start_adds_only_what_is_missing(server, author):
    add_rule(server, "slot_limit", limit=5)
    assert [rule.kind for rule in start_sensibly(server, author)] == ["suspicious", "banned"]
    assert start_sensibly(server, author) == []


def test_holding_a_member_again_changes_the_end_of_their_one_hold(server, ada, author):
    hold_member(server, as_actor(ada), timezone.now() + timedelta(days=1), author)
    hold_member(server, as_actor(ada), None, author)
    assert Rule.objects.get().until is None
    assert "Ada" not in " ".join(log())


def test_a_member_is_never_both_held_and_trusted(server, ada, author):
    set_trusted(server, as_actor(ada), True, author)
    hold_member(server, as_actor(ada), None, author)
    assert not standings(server, [as_actor(ada)])[as_actor(ada)].is_trusted
    set_trusted(server, as_actor(ada), True, author)
    assert standings(server, [as_actor(ada)])[as_actor(ada)].hold is None


def test_kept_out_reasons_are_stored_as_digests_and_can_be_let_back_in(server, author):
    assert len(keep_out(server, ["Be rude", "be  RUDE", "lol", ""], author)) == 2
    assert "rude" not in str(list(RuleDigest.objects.values()))
    assert let_digests_back_in(server, map(reason_digest, ["be rude", "never kept out"]), author) == 1
    assert RuleDigest.objects.count() == 1


def test_a_members_standing_has_the_bots_ban_and_its_unexpired_mutes(server, tomori, aoi, ada):
    ban(server, ada)
    for persona, days in ((tomori, 1), (aoi, -1)):
        ends = timezone.now() + timedelta(days=days)
        fields = {"user_disc_id": ada.user_disc_id, "block_type": "mute", "expires_at": ends}
        bot.create(PersonaUserBlock, server=server, persona=persona, **fields)
    standing = standings(server, [as_actor(ada)])[as_actor(ada)]
    assert standing.is_banned
    assert [block.persona_name for block in standing.blocks] == ["Tomori"]
