"""The bot's database has a clock of its own, which can be behind ours, ahead of it, or be set."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from django.db import connections
from django.utils import timezone

from conditioning_admin.bot import sql
from conditioning_admin.bot.backend import base
from conditioning_admin.history.models import Cause
from conditioning_admin.history.recording import start_history
from conditioning_admin.rules.watching import watch, watch_again
from tests.history.looking import newest, work
from tests.ledger import curating
from tests.support import bot
from tests.support.guarding import add_rule, as_actor, gives, held_reasons, hold_member
from tests.support.pages import server_url, text_of

pytestmark = pytest.mark.attached
LEADS = [-7200, -360, -30, 30, 360, 7200]


def test_a_hold_takes_what_is_given_after_it_at_once_and_nothing_else(set_lead, tomori, author):
    for lead in LEADS:
        set_lead(lead)
        persona, member = bot.persona(bot.server()), bot.user()
        gives(persona, member, "before")
        gives(persona, member, f"repeated {lead}")
        in_a_minute = timezone.now() + timedelta(minutes=1)
        hold_member(bot.lineage(persona).server, as_actor(member), in_a_minute, author)
        gives(persona, member, f"repeated {lead}")
        gives(persona, member, f"new {lead}")
        watch()
        assert [row.reason for row in curating.rows(persona)] == ["before"], lead
    watch_again()
    assert bot.reasons() == ["before"] * len(LEADS)


def test_a_rule_goes_on_when_the_clock_is_set(set_lead, server, tomori, ada):
    gives(tomori, ada, "old scam")
    for step in (-3600, 7200, -40):
        gives(tomori, ada, f"word{step} repeated before")
        gives(tomori, ada, f"word{step} repeated after")
        add_rule(server, "words", words=[f"word{step}", "scam"])
        watch()
        gives(tomori, ada, f"word{step} repeated before")
        set_lead(step)
        gives(tomori, ada, f"word{step} repeated after")
        gives(tomori, ada, f"word{step} new")
        watch()
        watch_again()
        assert bot.reasons() == ["old scam"], step
    assert len(held_reasons()) == 9


def test_what_we_write_and_show_goes_by_that_clock(set_lead, manager, ada, bo, server, tomori, aoi):
    for lead, persona in ((-360, tomori), (360, aoi)):
        set_lead(lead)
        start_history(server)
        gives(persona, ada, "first")
        curating.teach(persona, bo, "second")
        work()
        before = timezone.now()
        gives(persona, ada, "third")
        after = timezone.now()
        work()

        assert [line.split("`")[1] for line in bot.block(persona).splitlines()[2:]] == [
            "third",
            "second",
            "first",
        ]
        version, slack = newest(), timedelta(seconds=1)
        assert (version.cause, version.rewards) == (Cause.MEMBER, 1)
        assert before - slack < version.at < after + slack
        assert text_of(manager.get(server_url(server, f"personas/{persona.pk}/"))).count("just now") == 3


def test_a_rule_made_in_the_hour_that_repeats_takes_only_what_follows(server, tomori, ada, monkeypatch):
    monkeypatch.setattr(base, "_zone_of", lambda *_: ZoneInfo("Europe/Berlin"))
    connections.close_all()

    def at(minutes, reason=None):
        now = datetime(2026, 10, 25, 1, tzinfo=UTC) + timedelta(minutes=minutes)
        monkeypatch.setattr(timezone, "now", lambda: now)
        monkeypatch.setattr(sql, "exact_bot_now", lambda: now)
        if reason:
            bot.sql("DELETE FROM conditioning_history WHERE reason_text = %s", [reason])
            bot.row(tomori, ada, reason, pk=1000 - minutes, updated_at=now)  # Like a repeat's, no new id.
        watch()
        watch_again()

    at(-45, "early before either")
    at(-10)
    add_rule(server, "words", words=["early"])
    at(5, "early in the second pass")
    at(6, "late before its rule")
    at(10)
    add_rule(server, "words", words=["late"])
    at(11, "late after its rule")
    at(20)
    assert held_reasons() == ["early in the second pass", "late after its rule"]
