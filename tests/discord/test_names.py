import html
import io
import re
from datetime import timedelta

import pytest
from django.core.management import call_command
from django.utils import timezone

from conditioning_admin.bot.models import PersonalizationBlacklist
from conditioning_admin.discord import lookups
from conditioning_admin.discord.lookups import CALLS_PER_REQUEST, look_up
from conditioning_admin.discord.models import DiscordAnswer, DiscordPace
from tests.support import bot
from tests.support.fake_discord import BOT_ID, BOT_TOKEN, OUTAGES, RATE_LIMITED, UNAUTHORIZED
from tests.support.pages import persona_url, text_of

pytestmark = pytest.mark.usefixtures("bot_token")


@pytest.fixture
def member(discord, server):
    def member(username, nick=None, stored=None, stays=True):
        made = bot.user(stored)
        discord.add_user(made.user_disc_id, username, global_name="Never Used", avatar="f00")
        if stays:
            discord.join(server.server_disc_id, made.user_disc_id, nick=nick)
        return made

    return member


@pytest.fixture
def rendered(server, tomori):
    def rendered():
        out = io.StringIO()
        call_command(
            "render_context", server=server.server_disc_id, persona="Tomori", stdout=out, stderr=io.StringIO()
        )
        return out.getvalue()

    return rendered


def names_link(page):
    found = re.search(r'href="([^"]*)" data-missing-names', page.content.decode())
    return found and html.unescape(found[1])


def test_members_are_named_by_the_bots_rules(member, rendered, server, tomori):
    hidden, unknown = member("u2", "Server Nick", stored="Private"), bot.user()
    bot.create(PersonalizationBlacklist, server=server, user_disc_id=hidden.user_disc_id)
    actors = [
        member("u1", "Ignored", stored="Stored"),
        hidden,
        member("plain"),
        member("gone", stays=False),
        unknown,
    ]
    for actor in reversed([*actors, bot.user("Not This", BOT_ID)]):
        bot.row(tomori, actor)
    assert f"by Stored, Server Nick, plain, gone, <@{unknown.user_disc_id}>, Tomori Bot." in rendered()


@pytest.mark.parametrize(
    ("number", "expected"),
    [
        (1, "the channel named `general`"),
        (2, "the channel named `#art (ID: 600000000000000002)`"),
        (4, "the channel named `art (ID: 600000000000000004)`"),
        (5, "<#600000000000000005>"),
        (6, "<#600000000000000006>"),
        (7, "<#600000000000000007>"),
    ],
)
def test_channels_are_named_by_the_bots_rules(discord, rendered, server, tomori, ada, number, expected):
    for place, (name, kind) in enumerate(
        [("general", 0), ("art", 0), ("art", 0), ("art", 11), ("category", 4)], 1
    ):
        discord.add_channel(server.server_disc_id, f"60000000000000000{place}", name, kind)
    discord.add_channel("700000000000000007", "600000000000000006", "another-servers")
    bot.row(tomori, ada, f"in <#60000000000000000{number}>")
    assert f"Reason: `in {expected}`]" in rendered()


def test_hits_and_misses_are_cached_for_an_hour(discord, member, rendered, tomori):
    for actor in (member("here"), bot.user()):
        bot.row(tomori, actor)
    first, calls = rendered(), len(discord.calls)
    assert rendered() == first
    assert len(discord.calls) == calls
    DiscordAnswer.objects.update(asked_at=timezone.now() - timedelta(hours=1))
    assert rendered() == first
    assert len(discord.calls) == 2 * calls


def test_a_page_renders_at_once_and_its_names_follow_a_few_at_a_time(discord, member, manager, tomori):
    for number in range(14):
        bot.row(tomori, member(f"name{number}x"), f"reason {number}")
    page = manager.get(persona_url(tomori))
    assert "name unknown" in text_of(page)
    assert discord.calls == []
    manager.get(names_link(page))
    assert len(discord.calls) == CALLS_PER_REQUEST
    manager.get(names_link(manager.get(persona_url(tomori))))
    page = manager.get(persona_url(tomori))
    assert names_link(page) is None
    assert "name unknown" not in text_of(page)
    assert "by name13x." in text_of(page)
    assert "Tea House" in text_of(page)
    assert b"/f00.png" in page.content


def test_a_lookup_link_is_only_for_the_person_who_was_shown_it(discord, member, manager, client_for, tomori):
    bot.row(tomori, member("someone"))
    link = names_link(manager.get(persona_url(tomori)))
    assert client_for("outsider").get(link).status_code == 404
    assert manager.get(link + "x").status_code == 404
    assert discord.calls == []


@pytest.mark.standalone
@pytest.mark.parametrize("failure", [*OUTAGES.values(), UNAUTHORIZED])
@pytest.mark.parametrize(
    ("route", "question"),
    [
        ("me", "bot"),
        ("guild", "server:{}"),
        ("channels", "channels:{}"),
        ("channel", "channel:{}:600000000000000001"),
        ("member", "member:{}:600000000000000001"),
        ("user", "member:{}:600000000000000001"),
    ],
)
def test_a_failure_is_not_cached_as_a_miss_and_stops_further_calls(
    discord, fail, server, route, question, failure
):
    fail(route, failure)
    assert [look_up([question.format(server.server_disc_id)]) for _ in range(2)] == [0, 0]
    assert discord.count(route) == 1
    assert DiscordAnswer.objects.count() == 0


def test_names_come_again_after_the_stated_wait_but_never_after_a_401(discord, fail):
    fail("me", RATE_LIMITED)
    look_up(["bot"])
    assert 55 < lookups.Pace(BOT_TOKEN).seconds_to_wait() <= 64.57
    fail("me", UNAUTHORIZED)
    for _ in range(2):
        DiscordPace.objects.update(next_call_at=timezone.now())
        look_up(["bot"])
    assert discord.count("me") == 2


@pytest.mark.commits
def test_all_processes_share_one_pace(monkeypatch):
    monkeypatch.setattr(lookups, "SECONDS_BETWEEN_CALLS", 600)
    turns = bot.in_threads(*[lambda: lookups.Pace(BOT_TOKEN).take_turn(patience=1)] * 6)
    assert sum(turns) == 1


def test_with_no_bot_token_nothing_is_asked(discord, member, rendered, manager, tomori, settings):
    settings.DISCORD_BOT_TOKEN = ""
    bot.row(tomori, member("someone"))
    assert "someone" not in rendered()
    assert names_link(manager.get(persona_url(tomori))) is None
    assert discord.calls == []
