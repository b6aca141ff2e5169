"""A raid is noticed by who is new and what they share, and is ended with one change."""

import re
from datetime import timedelta

import pytest
from django.utils import timezone

from conditioning_admin.alerts.models import Alert, Event
from conditioning_admin.bot.models import ConditioningRow
from conditioning_admin.ledger.models import Change
from conditioning_admin.permissions.access import EVERY_SERVER
from conditioning_admin.review.inbox import Inbox
from conditioning_admin.review.queries import review_of
from conditioning_admin.rules import services
from conditioning_admin.rules.kinds import RuleAction
from conditioning_admin.rules.models import Rule
from tests.review.conftest import work
from tests.support import bot
from tests.support.guarding import add_rule, as_actor, gives, held_reasons
from tests.support.pages import confirm, persona_url, press_undo, server_url, text_of

UNRELATED = ["ate a pear", "sang", "told of owls", "was late", "drew a map", "hummed", "lost at go"]
UNRELATED += ["wore a hat", "ran far", "baked", "swam", "napped"]


def newcomers_give(target, reasons, gap=timedelta(seconds=5)):
    members = []
    for number, reason in enumerate(reversed(reasons)):
        time = timezone.now() - timedelta(seconds=30) - gap * number
        members.append(bot.user(f"New {number}"))
        bot.row(target, members[-1], reason, created_at=time, updated_at=time)
    return members


def ticked(page):
    return set(re.findall(r'name="actor"\s+value="(\w+)" checked', page.content.decode()))


def ids(members):
    return {str(as_actor(member)) for member in members}


def concerns(server):
    return {finding.concern for finding in review_of(server).open}


@pytest.fixture(autouse=True)
def established(tomori, ada):
    bot.row(tomori, ada, "helped with homework")


@pytest.mark.parametrize(
    ("reasons", "gap"),
    [
        (["mocked Robin"] * 12, timedelta(seconds=5)),
        (["mocked Robin"] * 12, timedelta(hours=3)),
        ([f"{start} at Robin" for start in UNRELATED], timedelta(hours=3)),
        (UNRELATED, timedelta(hours=3)),
        (UNRELATED, timedelta(seconds=5)),
        ([f"{start}ロビンをいじめた" for start in "あいうえおかきくけこさし"], timedelta(hours=3)),
    ],
    ids=["one reason", "one reason, slowly", "one word", "nothing shared", "a burst", "no spaces"],
)
def test_twelve_new_accounts_are_one_item_with_all_of_them_ticked(manager, server, tomori, reasons, gap):
    raiders = newcomers_give(tomori, reasons, gap)
    page = manager.get(server_url(server, "review/"))
    assert len(Inbox(server).items) == 1
    assert "12 new accounts seem to be raiding Tomori." in text_of(page)
    assert ticked(page) == ids(raiders)


@pytest.mark.both_modes
def test_a_raid_that_is_spread_thinly_over_personas_is_one_item_and_alerts(
    manager, server, tomori, aoi, webhook
):
    work()
    for persona in (tomori, aoi, bot.persona(server, "Emi")):
        for _account in range(4):
            gives(persona, bot.user(), "mocked Robin")
        work()
    assert len(Inbox(server).items) == 1
    assert "12 new accounts seem to be raiding Tomori, Aoi, Emi." in text_of(
        manager.get(server_url(server, "review/"))
    )
    assert Alert.objects.values_list("event", "lineage").distinct().count() == 1


@pytest.mark.parametrize("reason", ["explained fractions", "taught me about stars"])
def test_a_newcomer_who_is_no_part_of_it_is_not_ticked(manager, server, tomori, reason):
    gives(tomori, bot.user(), reason)
    raiders = newcomers_give(tomori, [f"lied about Robin and {more}" for more in UNRELATED])
    assert ticked(manager.get(server_url(server, "review/"))) == ids(raiders)


def test_a_second_wave_raises_no_alert_for_each_account(manager, server, tomori, webhook):
    raiders = newcomers_give(tomori, ["mocked Robin"] * 6)
    confirm(manager, manager.post(server_url(server, "members/remove/"), {"actor": ids(raiders)}))
    work()
    for _account in range(4):
        gives(tomori, bot.user(), "mocked Robin")
        work()
    assert Alert.objects.count() == 1


def test_chosen_lessons_do_not_hide_a_raid(server, tomori, ada):
    bot.rows(tomori, ada, [f"explained {topic} well" for topic in UNRELATED])
    add_rule(server, "best")
    work()
    newcomers_give(tomori, ["mocked Robin"] * 12, timedelta(hours=3))
    assert "raid" in concerns(server)


@pytest.mark.parametrize(
    "reasons",
    [["mocked Robin"] * 4, ["thanks"] * 12, [f"helped and {more}" for more in UNRELATED[:5]]],
    ids=["few", "filler", "an everyday word"],
)
def test_newcomers_as_such_are_no_raid(server, tomori, reasons):
    newcomers_give(tomori, reasons)
    assert concerns(server) == set()


def test_newcomers_who_join_in_with_established_members_are_no_raid(server, tomori):
    for _member in range(4):
        member = bot.user()
        bot.row(tomori, member, "long ago")
        gives(tomori, member, "sang happy birthday")
    newcomers_give(tomori, ["sang happy birthday"] * 6)
    assert "raid" not in concerns(server)


def test_on_a_new_server_everyone_is_new_so_nobody_is_raiding(server, tomori):
    bot.table(ConditioningRow).all().delete()
    newcomers_give(tomori, ["told a good story"] * 12)
    assert concerns(server) == set()


def test_trusted_members_are_not_raiders(server, tomori, author):
    for member in newcomers_give(tomori, ["mocked Robin"] * 6)[:2]:
        services.set_trusted(server, as_actor(member), True, author)
    assert concerns(server) == set()


def test_a_raid_that_goes_on_raises_one_alert(server, tomori, webhook):
    work()
    queued = set()
    for number in range(14):
        gives(tomori, bot.user(), f"mocked Robin, take {number}")
        work()
        queued.add(tuple(Alert.objects.order_by("pk").values_list("pk", "event")))
    [alert] = queued - {()}
    assert {event for _pk, event in alert} == {Event.RAID}


@pytest.mark.parametrize("who", ["manager", "moderator"])
def test_one_change_prunes_and_holds_the_ticked_and_one_undo_takes_both_back(
    client_for, who, server, tomori, ada
):
    client = client_for(who)
    raiders = newcomers_give(tomori, ["mocked Robin"] * 12)
    bot.row(tomori, ada, "was patient", updated_at=timezone.now() - timedelta(minutes=1))
    before = bot.all_rows()
    inbox = client.get(server_url(server, "review/"))
    assert "Ada Established was patient" in text_of(inbox)

    asked = client.post(server_url(server, "members/remove/"), {"actor": ticked(inbox), "hold": "week"})
    assert bot.all_rows() == before
    page = confirm(client, asked, hold="week")
    assert bot.reasons() == ["helped with homework", "was patient"]
    assert (Change.objects.count(), Rule.objects.count()) == (1, 12)
    assert Inbox(server).items == []

    assert "hold" in text_of(press_undo(client, page))
    assert (bot.all_rows(), Rule.objects.count()) == (before, 0)
    gives(tomori, raiders[0], "again")
    work()
    assert held_reasons() == []


@pytest.mark.parametrize("action", [RuleAction.HOLD, RuleAction.ALERT])
def test_undo_leaves_the_rules_as_they_were_whatever_a_second_tab_did(manager, server, tomori, action):
    raiders = newcomers_give(tomori, ["mocked Robin"] * 2)
    add_rule(server, "member", actor=as_actor(raiders[0]), action=action)
    before, fields = list(Rule.objects.values()), {"actor": ids(raiders), "hold": "week"}
    page = confirm(manager, manager.post(server_url(server, "members/remove/"), fields), hold="week")
    again = text_of(manager.post(server_url(server, "members/remove/"), fields, follow=True))
    assert "nothing was pruned. A hold that was there already stays as it is." in again
    press_undo(manager, page)
    assert list(Rule.objects.values()) == before


def test_the_confirmation_says_that_a_hold_ends_trust(manager, server, ada, author):
    services.set_trusted(server, as_actor(ada), True, author)
    asked = manager.post(server_url(server, "members/remove/"), {"actor": ids([ada]), "hold": "week"})
    assert "A hold ends the trust" in text_of(asked)


@pytest.mark.both_modes
def test_what_a_raider_sends_during_the_confirmation_is_held(manager, server, tomori):
    raiders = newcomers_give(tomori, ["mocked Robin"] * 6)
    asked = manager.post(server_url(server, "members/remove/"), {"actor": ids(raiders), "hold": "week"})
    gives(tomori, raiders[3], "one more")
    confirm(manager, asked, hold="week")
    assert (bot.reasons(), held_reasons()) == (["helped with homework"], ["one more"])


def test_too_many_accounts_are_refused(manager, server):
    page = manager.post(server_url(server, "members/remove/"), {"actor": [f"u{n + 1}" for n in range(201)]})
    assert "Select at most 200 at once." in text_of(page)


def test_a_dismissed_raid_returns_only_with_another_account(manager, server, tomori):
    raiders = newcomers_give(tomori, ["mocked Robin"] * 6)
    [finding] = review_of(server).open
    manager.post(server_url(server, "review/dismiss/"), {"marks": " ".join(finding.marks)})
    gives(tomori, raiders[0], "mocked Robin")
    assert concerns(server) == set()
    gives(tomori, bot.user(), "mocked Robin")
    assert concerns(server) == {"raid"}


def test_lists_mark_a_raid_and_the_operators_keywords(manager, server, tomori, ada):
    [raider, *_others] = newcomers_give(tomori, ["mocked Robin"] * 6)
    add_rule(EVERY_SERVER, "words", words=["homework"])
    for url in (persona_url(tomori), server_url(server, f"members/u{raider.pk}/")):
        assert "mocked Robin Raid" in text_of(manager.get(url))
    assert "helped with homework Keyword" in text_of(manager.get(persona_url(tomori)))


def test_an_alerts_link_opens_no_confirmation_for_a_burst_with_nobody_ticked(manager, server, tomori):
    members = [bot.user() for _ in range(10)]
    for member in members:
        bot.row(tomori, member, "")
        gives(tomori, member, f"all at once {member.pk}")
    page = manager.get(server_url(server, "review/"), {"fix": "on"})
    assert ("A burst took" in text_of(page), ticked(page), page.context["opened_fix"]) == (True, set(), None)
