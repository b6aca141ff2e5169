"""The worker's jobs, on rows that the bot writes behind our back."""

from datetime import UTC, datetime, timedelta
from unittest.mock import patch
from zoneinfo import ZoneInfo

import pytest
from django.db import connections

from conditioning_admin.alerts.models import Alert, Webhook
from conditioning_admin.bot import sql
from conditioning_admin.bot.backend import base
from conditioning_admin.bot.models import BotUser, ConditioningRow, Persona, PersonaConfig, Server
from conditioning_admin.errors import Busy
from conditioning_admin.feedback import plans
from conditioning_admin.feedback.plans import plan_gesture, plan_reword
from conditioning_admin.ledger import log, pins
from conditioning_admin.ledger.models import HeldRow
from conditioning_admin.ledger.undoing import undo
from conditioning_admin.ledger.writing import apply_plan
from conditioning_admin.prompt.bot_rules import BOT_ACTIONS
from conditioning_admin.prompt.gestures import Gesture, Party
from conditioning_admin.prompt.pinning import is_pinned
from conditioning_admin.prompt.rows import GroupKey
from conditioning_admin.review import following
from conditioning_admin.rules import holding, probes, watching
from conditioning_admin.rules.kinds import RuleAction
from conditioning_admin.rules.models import Rule
from conditioning_admin.rules.services import set_rule_on, set_trusted
from conditioning_admin.rules.watching import watch, watch_again, watch_other_servers
from tests.support import bot
from tests.support.guarding import add_rule, as_actor, ban, gives, held_reasons, hold_member
from tests.support.pages import counting_queries

pytestmark = pytest.mark.both_modes


@pytest.fixture
def no_scams(server, tomori):
    return add_rule(server, "words", words=["scam"])


@pytest.fixture
def set_clock(monkeypatch):
    def set_to(time):
        monkeypatch.setattr(sql, "bot_now", lambda: time)
        monkeypatch.setattr(sql, "exact_bot_now", lambda: time)
        return time

    return set_to


@pytest.fixture
def told(monkeypatch):
    """Passes on the waiting notices, and gives what a listener heard."""
    heard = []

    def listen(server, lineages):
        if lineages:
            heard.append((server.pk, lineages))

    monkeypatch.setattr(following, "_summarise", listen)

    def pass_on():
        heard.clear()
        following.pass_on()
        return heard

    return pass_on


def key(reason, action="hug"):
    return GroupKey(4, "reward", action, reason)


def pin(tomori, author, reason, action="hug"):
    apply_plan(pins.plan_pin(bot.lineage(tomori), [key(reason, action)]), author)


def test_an_arrival_that_breaks_a_rule_is_held_and_counted(no_scams, tomori, ada):
    gives(tomori, ada, "a scam")
    gives(tomori, ada, "was kind")
    watch()
    assert bot.reasons() == ["was kind"]
    assert HeldRow.objects.get().rule_id == no_scams.pk
    assert Rule.objects.get().caught == 1


def test_what_was_there_before_the_rule_stays_until_it_is_repeated(server, tomori, ada):
    gives(tomori, ada, "a scam")
    add_rule(server, "words", words=["scam"])
    watch()
    assert held_reasons() == []
    gives(tomori, ada, "a scam")
    watch()
    assert HeldRow.objects.get().times == 2


def test_a_rule_leaves_other_servers_and_other_personas_alone(server, tomori, aoi, ada):
    add_rule(server, "words", words=["scam"], persona_ids=[aoi.pk])
    gives(bot.persona(bot.server(), lineage=aoi.persona_lineage_id), ada, "scam elsewhere")
    gives(tomori, ada, "scam for Tomori")
    gives(aoi, ada, "scam for Aoi")
    watch()
    assert held_reasons() == ["scam for Aoi"]


def test_what_arrived_while_a_rule_was_off_is_not_judged(no_scams, server, tomori, ada, author):
    set_rule_on(server, no_scams, False, author)
    gives(tomori, ada, "a scam")
    set_rule_on(server, no_scams, True, author)
    watch()
    assert held_reasons() == []


def test_a_banned_member_is_held_and_a_trusted_one_is_not(server, tomori, ada, bo, author):
    add_rule(server, "banned")
    set_trusted(server, as_actor(bo), True, author)
    for member in (ada, bo):
        ban(server, member)
        gives(tomori, member, f"from {member.pk}")
    watch()
    assert held_reasons() == [f"from {ada.pk}"]


def test_a_flood_keeps_three_slots_however_the_probes_cut_it(server, tomori, ada):
    add_rule(server, "slot_limit", limit=3)
    for number in range(9):
        gives(tomori, ada, f"flood {number}")
        if number in (1, 5, 8):
            watch()
    assert bot.reasons() == ["flood 0", "flood 1", "flood 2"]


def test_approval_passes_old_reasons_but_not_an_old_reason_with_a_new_food(server, tomori, ada, bo):
    gives(tomori, ada, "old")
    gives(tomori, ada, "hungry", "feed", "cake")
    add_rule(server, "approval")
    gives(tomori, bo, "old")
    gives(tomori, bo, "hungry", "feed", "cake")
    gives(tomori, bo, "new")
    watch()
    gives(tomori, ada, "hungry", "feed", "poison")
    watch()
    assert set(HeldRow.objects.values_list("reason", "food")) == {("new", None), ("hungry", "poison")}


def test_approved_feedback_stays_until_it_is_repeated_with_another_food(server, tomori, ada, author):
    add_rule(server, "approval")
    gives(tomori, ada, "hungry", "feed", "cake")
    watch()
    apply_plan(holding.plan_approve(server, HeldRow.objects.all()), author)
    watch()
    gives(tomori, ada, "hungry", "feed", "cake")
    watch()
    assert held_reasons() == []
    gives(tomori, ada, "hungry", "feed", "poison")
    watch()
    assert held_reasons() == ["hungry"]


def test_a_row_that_a_manager_puts_back_is_no_arrival(no_scams, server, tomori, ada, author):
    gives(tomori, ada, "a scam")
    undo(apply_plan(plans.plan_prune(server, [key("a scam")]), author).change, author)
    watch()
    assert bot.reasons() == ["a scam"]


def test_an_alerting_rule_alerts_once_and_leaves_the_row(server, tomori, ada):
    Webhook.objects.create(server_disc_id=server.server_disc_id)
    add_rule(server, "words", words=["scam"], action=RuleAction.ALERT)
    gives(tomori, ada, "a scam")
    for job in (watch, watch, watch_again):
        job()
    assert bot.reasons() == ["a scam"]
    assert Alert.objects.get().event == "caught"
    assert Rule.objects.get().caught == 1


def test_a_read_only_dashboard_holds_nothing(no_scams, tomori, ada, settings):
    gives(tomori, ada, "a scam")
    settings.READ_ONLY = True
    watch()
    assert bot.reasons() == ["a scam"]


def test_a_repeated_pin_is_dated_again(tomori, ada, author):
    gives(tomori, ada, "was kind")
    pin(tomori, author, "was kind")
    gives(tomori, ada, "was kind")
    watch()
    assert is_pinned(ConditioningRow.objects.get().updated_at)


def test_a_repeated_pin_is_judged_before_it_is_dated_again(no_scams, server, tomori, ada, author):
    gives(tomori, ada, "hungry", "feed", "cake")
    pin(tomori, author, "hungry", "feed")
    watch()
    gives(tomori, ada, "hungry", "feed", "a scam")
    probes.repair_pins(server)
    watch()
    assert HeldRow.objects.get().food == "a scam"


def test_a_server_that_fails_holds_up_no_other_and_is_judged_later(
    no_scams, tomori, ada, monkeypatch, set_clock
):
    other = bot.persona(bot.server())
    add_rule(other.server, "words", words=["scam"])
    gives(tomori, ada, "scam here")
    gives(other, ada, "scam there")

    def enforce_rules(server, *rest, original=watching.enforce_rules):
        if server.pk == tomori.server_id:
            raise Busy("locked")
        return original(server, *rest)

    with monkeypatch.context() as broken:
        broken.setattr(watching, "enforce_rules", enforce_rules)
        set_clock(sql.bot_now() + timedelta(hours=1))
        watch()
        with pytest.raises(Busy):
            watch_again()
    assert held_reasons() == ["scam there"]
    watch_again()
    assert held_reasons() == ["scam here", "scam there"]


def test_an_idle_second_takes_as_many_statements_for_many_servers_as_for_one(no_scams):
    watch()
    with counting_queries() as few:
        watch()
    for _ in range(12):
        add_rule(bot.persona(bot.server()).server, "suspicious")
    with counting_queries() as many:
        watch()
    assert len(many) == len(few)


# The traps of polling


@pytest.mark.attached
def test_a_transaction_that_commits_after_a_later_one_is_still_judged(no_scams, tomori, ada, cluster):
    with cluster.connect(autocommit=False) as slow:
        slow.execute(bot.UPSERT, bot.upsert_values(tomori, ada, "slow scam"))
        gives(tomori, ada, "quick scam")
        watch()
    watch()
    assert held_reasons() == ["quick scam", "slow scam"]


def test_a_commit_that_is_minutes_late_is_found_by_the_longer_probe(no_scams, tomori, ada, set_clock):
    began = sql.bot_now()
    set_clock(began + timedelta(minutes=3))
    watch()
    watch_again()
    bot.row(tomori, ada, "slow scam", updated_at=began)
    watch()
    assert held_reasons() == []
    watch_again()
    assert held_reasons() == ["slow scam"]


@pytest.mark.attached
def test_the_hour_that_repeats_each_autumn_is_judged_once(server, tomori, ada, set_clock, monkeypatch):
    monkeypatch.setattr(base, "_zone_of", lambda *_: ZoneInfo("Europe/Berlin"))
    connections.close_all()
    clocks_go_back = datetime(2026, 10, 25, 1, tzinfo=UTC)

    def at(minutes, reason=None):
        now = set_clock(clocks_go_back + timedelta(minutes=minutes))
        if reason:
            bot.row(tomori, ada, reason, updated_at=now)
        watch()
        watch_again()

    at(-50, "scam before the rule")
    at(-30)
    add_rule(server, "words", words=["scam"])
    at(-1, "scam in the first pass")
    at(1, "scam early in the second pass")
    at(20, "scam at a time before the rule's")
    at(70)
    assert bot.reasons() == ["scam before the rule"]
    assert Rule.objects.get().caught == 3


def test_pinned_and_undated_rows_neither_arrive_nor_hide_arrivals(server, tomori, ada, author):
    bot.row(tomori, ada, "pinned scam")
    pin(tomori, author, "pinned scam")
    add_rule(server, "words", words=["scam"])
    bot.row(tomori, ada, "undated scam", updated_at=None)
    watch()
    gives(tomori, ada, "new scam")
    watch()
    assert held_reasons() == ["new scam"]


@pytest.mark.parametrize("has_run_before", [True, False])
def test_all_that_arrived_during_our_downtime_is_judged(no_scams, tomori, ada, set_clock, has_run_before):
    if has_run_before:
        watch()
    began = sql.bot_now()
    for day in range(3):
        bot.row(tomori, ada, f"scam {day}", updated_at=began + timedelta(days=day))
    set_clock(began + timedelta(days=7))
    watch()
    assert held_reasons() == ["scam 0", "scam 1", "scam 2"]


def test_old_rows_that_a_restore_brings_back_are_not_arrivals(no_scams, server, tomori, ada, set_clock):
    given = sql.bot_now()
    set_clock(given + timedelta(days=1))
    watch()
    watch_again()
    bot.row(tomori, ada, "restored scam", updated_at=given)
    watch()
    watch_again()
    assert held_reasons() == []


def test_after_a_reset_rules_follow_the_server_and_not_the_reused_ids(no_scams, server, tomori, ada, author):
    hold_member(server, as_actor(ada), None, author)
    watch()
    bot.wipe()
    stranger = bot.create(BotUser, pk=ada.pk, user_disc_id="77")
    strange_server = bot.create(Server, pk=server.pk, server_disc_id="88")
    returned = bot.persona(bot.server(server.server_disc_id))
    gives(bot.persona(strange_server, lineage=4), stranger, "scam on another server")
    gives(returned, stranger, "was kind")
    gives(returned, stranger, "scam here")
    watch()
    assert held_reasons() == ["scam here"]


def test_two_workers_at_once_hold_and_count_each_arrival_once(no_scams, server, tomori, ada):
    add_rule(server, "words", words=["spam"], action=RuleAction.ALERT)
    for number in range(20):
        gives(tomori, ada, f"scam {number}")
        gives(tomori, ada, f"spam {number}")
    bot.in_threads(watch, watch)
    watch()
    assert list(HeldRow.objects.values_list("times", flat=True)) == [1] * 20
    assert list(Rule.objects.values_list("caught", flat=True)) == [20, 20]


# Telling listeners


def test_listeners_hear_once_of_an_arrival_on_a_guarded_server(no_scams, server, tomori, ada, told):
    gives(tomori, ada, "was kind")
    watch()
    assert told() == [(server.pk, {4})]
    watch()
    watch_other_servers()
    assert told() == []


def test_listeners_hear_of_other_servers_from_the_slow_probe(server, tomori, aoi, ada, told):
    gives(tomori, ada, "was kind")
    watch()
    assert told() == []
    watch_other_servers()
    assert told() == [(server.pk, {4})]


@pytest.mark.parametrize(
    "in_discord",
    [
        lambda tomori: bot.table(ConditioningRow).filter(reason_text="oldest").delete(),
        lambda tomori: bot.table(Persona).filter(pk=tomori.pk).update(persona_nickname="Tomo"),
        lambda tomori: bot.create(PersonaConfig, persona=tomori, reward_conditioning_enabled=False),
    ],
    ids=["deletion", "rename", "switch"],
)
def test_the_full_comparison_finds_what_leaves_no_new_time(
    no_scams, server, tomori, aoi, ada, told, in_discord
):
    bot.rows(tomori, ada, ["oldest", "newest"])
    watching.compare()
    told()
    watching.compare()
    assert told() == []
    in_discord(tomori)
    watching.compare()
    assert told() == [(server.pk, {4})]


def test_a_pin_moves_when_the_bot_deletes_its_member(tomori, ada, bo, author):
    bot.row(tomori, bo)
    bot.row(tomori, ada)
    pin(tomori, author, "was kind")
    watching.compare()
    following.pass_on()
    bot.delete(ada)
    watching.compare()
    following.pass_on()
    assert is_pinned(ConditioningRow.objects.get().updated_at)


def test_a_listener_that_fails_stops_no_other(server, told, monkeypatch):
    monkeypatch.setattr(following.recording, "record", lambda server, lineages: 1 / 0)
    log.note_changes([(server.server_disc_id, 4)])
    assert told() == [(server.pk, {4})]


def test_a_server_whose_listener_times_out_holds_up_no_other_and_is_tried_again(server, told, monkeypatch):
    other = bot.server()
    log.note_changes([(server.server_disc_id, 4)])
    log.note_changes([(other.server_disc_id, 4)])

    with patch.object(following.recording, "record", side_effect=[Busy("locked"), None]), pytest.raises(Busy):
        told()

    assert told() == [(server.pk, {4})]
    assert told() == []


def test_what_a_manager_teaches_or_rewords_is_no_arrival(no_scams, server, tomori, ada, author):
    gives(tomori, ada, "was kind")
    watch()
    apply_plan(plan_reword(bot.lineage(tomori), key("was kind"), "spotted a scam", None), author)
    member, persona = Party("Ada", member_id=ada.user_disc_id), Party("Tomori", persona_id=tomori.pk)
    lesson = Gesture(member, persona, BOT_ACTIONS["hug"], "reported a scam")
    apply_plan(plan_gesture(bot.lineage(tomori), lesson, ada.pk, "Ada"), author)
    watch()
    assert bot.reasons() == ["reported a scam", "spotted a scam"]
