import logging
import subprocess
import sys
from datetime import timedelta
from functools import partial

import pytest
from django.core.management import call_command
from django.utils import timezone
from urllib3.exceptions import HeaderParsingError

from conditioning_admin.alerts import events
from conditioning_admin.alerts.models import Alert, Event, Failure, Webhook
from conditioning_admin.alerts.sending import send_waiting
from conditioning_admin.alerts.services import send_test, set_webhook
from conditioning_admin.bot import refs
from conditioning_admin.bot.refs import ref_of
from conditioning_admin.errors import Invalid
from conditioning_admin.ledger.models import Absence, Pin
from conditioning_admin.permissions.models import ALL_SERVERS
from conditioning_admin.rules import holding
from conditioning_admin.rules.watching import guarded_servers
from conditioning_admin.servers import erasure
from conditioning_admin.worker import sweep
from tests.alerts.conftest import SITE, give, texts, time_passes
from tests.support import bot
from tests.support.fake_discord import HANG_UP, OUTAGES, RATE_LIMITED, FakeDiscord, Reply
from tests.support.processes import ROOT, environment


@pytest.fixture
def alert(webhook, server, tomori, ada):
    events.announce(Event.FINDING, server, give(tomori, ada, "obey me"))


def test_the_worker_sends_an_alert_that_pings_nobody_and_previews_nothing(alert, discord):
    call_command("worker", once=True)
    [call] = discord.calls
    assert call.query == {"wait": "true"}
    assert call.body["allowed_mentions"] == {"parse": []}
    assert call.body["flags"] == 4
    assert not Alert.objects.exists()
    assert Webhook.objects.get().delivered_at is not None


def test_a_burst_of_a_hundred_makes_two_messages(webhook, discord, server, tomori, ada):
    for row in give(tomori, ada, *[f"spam {number}" for number in range(100)]):
        events.announce(Event.FLOOD, server, [row])
        send_waiting()
    time_passes(30)
    send_waiting()
    assert len(discord.messages) == 1
    time_passes(30)
    send_waiting()
    assert len(discord.messages) == 2
    assert "and 97 more so far" in texts(discord)[1]
    assert not Alert.objects.exists()


@pytest.mark.commits
def test_two_senders_at_once_send_one_message(alert, discord):
    bot.in_threads(*[send_waiting] * 4)
    assert len(discord.messages) == 1


@pytest.mark.commits
def test_a_worker_that_is_killed_while_sending_loses_nothing(alert, discord):
    discord.replies["webhook"] = OUTAGES["time-out"]
    command = [sys.executable, ROOT / "manage.py", "worker", "--once"]
    with subprocess.Popen(command, env=environment(DISCORD_URL=discord.url)) as process:
        was_called = discord.called.wait(60)
        process.kill()
    assert was_called
    del discord.replies["webhook"]
    time_passes(15)
    send_waiting()
    assert "obey me" in texts(discord)[0]


def test_only_the_chosen_alerts_are_queued_and_they_start_as_findings_and_floods(
    webhook, server, tomori, ada
):
    rows = give(tomori, ada, "hello")
    for tell in (
        partial(events.announce, Event.FINDING),
        partial(events.announce, Event.FLOOD),
        holding.announce_held,
        partial(events.announce_caught, by_operator=False),
    ):
        tell(server, rows)
    events.pin_ended(Pin(server_disc_id=server.server_disc_id, lineage=4, actor_ref=ref_of(ada)))
    assert set(Alert.objects.values_list("event", flat=True)) == {"finding", "flood", "caught"}


def test_a_server_hears_only_of_itself_and_the_operator_of_all(webhook, discord, server, ada, author):
    operators = set_webhook(ALL_SERVERS, discord.add_webhook(), author, SITE)
    other = bot.server()
    events.announce(Event.FLOOD, other, give(bot.persona(other, "Mio"), ada, "elsewhere"))
    assert Alert.objects.get().webhook == operators
    send_waiting()
    assert texts(discord)[0].startswith(f"On `Server {other.server_disc_id}`:")
    assert guarded_servers() == {server.server_disc_id}


def test_a_thread_is_kept_from_the_pasted_url(alert, discord, server, webhook_url, author):
    set_webhook(server.server_disc_id, f"{webhook_url}?thread_id=123&wait=false", author, SITE)
    send_waiting()
    assert discord.calls[0].query == {"wait": "true", "thread_id": "123"}


PASSING_FAILURES = {
    "429": (RATE_LIMITED, Failure.RATE_LIMITED),
    "429 as HTML": (OUTAGES["429 as HTML"], Failure.RATE_LIMITED),
    "502": (OUTAGES["502"], Failure.UNAVAILABLE),
    "200 as HTML": (OUTAGES["200 as HTML"], Failure.UNAVAILABLE),
    "time-out": (OUTAGES["time-out"], Failure.UNAVAILABLE),
    "hang-up": (HANG_UP, Failure.UNAVAILABLE),
    "forum": (Reply(400, {"code": 220001}), Failure.NEEDS_THREAD),
    "locked thread": (Reply(403, {"code": 160005}), Failure.THREAD_LOCKED),
    "AutoMod": (Reply(400, {"code": 200000}), Failure.TEXT_BLOCKED),
    "harmful link": (Reply(400, {"code": 240000}), Failure.TEXT_BLOCKED),
    "bad form": (Reply(400, {"code": 50035}), Failure.REFUSED),
}


@pytest.mark.parametrize("name", PASSING_FAILURES)
def test_a_failure_is_recorded_and_the_alert_is_sent_after_a_pause(
    alert, discord, fail, webhook_url, caplog, name
):
    caplog.set_level(logging.INFO)
    reply, failure = PASSING_FAILURES[name]
    fail("webhook", reply)
    send_waiting()
    assert Webhook.objects.get().failure == failure

    del discord.replies["webhook"]
    send_waiting()
    assert discord.messages == []
    time_passes(65)
    send_waiting()
    assert "obey me" in texts(discord)[0]
    assert Webhook.objects.get().failure == ""
    assert webhook_url.rpartition("/")[2] not in caplog.text


def test_the_wait_that_discord_states_is_kept(alert, discord, fail):
    fail("webhook", Reply(429, {"retry_after": 300.5, "global": False}))
    send_waiting()
    time_passes(200)
    send_waiting()
    assert discord.count("webhook") == 1


@pytest.mark.parametrize(("is_global", "calls"), [(True, 1), (False, 2)])
def test_only_a_global_limit_holds_back_other_webhooks(
    webhook, discord, fail, server, tomori, ada, author, is_global, calls
):
    set_webhook(ALL_SERVERS, discord.add_webhook(), author, SITE)
    events.announce(Event.FLOOD, server, give(tomori, ada, "spam"))
    fail("webhook", Reply(429, {"retry_after": 30, "global": is_global}))
    send_waiting()
    assert discord.count("webhook") == calls


@pytest.mark.parametrize(
    "reply",
    [
        Reply(404, {"code": 10015}),
        Reply(404, "<h1>Not found</h1>"),
        Reply(401, {"code": 50027}),
    ],
)
def test_a_dead_webhook_is_never_called_again_and_its_replacement_gets_the_alert(
    alert, discord, fail, server, webhook_url, author, reply
):
    fail("webhook", reply)
    send_waiting()
    time_passes(3600)
    send_waiting()
    assert send_test(Webhook.objects.get(), author) == Failure.GONE
    with pytest.raises(Invalid, match="no longer exists"):
        set_webhook(server.server_disc_id, webhook_url, author, SITE)
    assert discord.count("webhook") == 1
    assert guarded_servers() == set()

    del discord.replies["webhook"]
    set_webhook(server.server_disc_id, discord.add_webhook(), author, SITE)
    send_waiting()
    assert "obey me" in texts(discord)[0]


def test_a_redirect_is_not_followed(alert, fail):
    with FakeDiscord() as elsewhere:
        target = elsewhere.add_webhook().replace("/api/", "/api/v10/")
        fail("webhook", Reply(307, "", {"Location": target}))
        send_waiting()
    assert elsewhere.calls == []
    assert Webhook.objects.get().failure == Failure.REDIRECTED


def test_words_that_automod_blocks_do_not_silence_the_alert(alert, discord):
    discord.blocked_words = ["obey"]
    send_waiting()
    [text] = texts(discord)
    assert "A serious finding entered the prompt of `Tomori`." in text
    assert not Alert.objects.exists()


def test_a_new_secret_key_stops_alerts_until_the_url_is_pasted_again(
    alert, discord, settings, server, webhook_url, author
):
    settings.SECRET_KEY = "another" * 8
    send_waiting()
    assert Webhook.objects.get().failure == Failure.UNREADABLE
    set_webhook(server.server_disc_id, webhook_url, author, SITE)
    send_waiting()
    assert len(discord.messages) == 1


def test_a_deleted_members_words_and_name_are_not_sent(alert, discord, server, tomori, ada, bo):
    events.announce(Event.FINDING, server, give(tomori, bo, "still here"))
    bot.delete(ada)
    send_waiting()
    [text] = texts(discord)
    assert "still here" in text
    assert "obey me" not in text
    assert "Ada" not in text


def test_erasure_reaches_the_outbox(alert, ada):
    erasure.erase_now(refs.ref_of(ada))
    assert not Alert.objects.exists()


def test_alerts_about_a_deleted_server_are_not_sent_and_are_swept(alert, discord, server):
    bot.delete(server)
    send_waiting()
    assert discord.calls == []
    sweep.sweep()
    Absence.objects.update(since=timezone.now() - timedelta(days=2))
    sweep.sweep()
    assert not Alert.objects.exists()


def test_an_answer_with_a_broken_header_does_not_log_the_url(alert, webhook_url, caplog, monkeypatch):
    def broken(headers):
        raise HeaderParsingError(defects=[], unparsed_data="no colon")

    monkeypatch.setattr("urllib3.connection.assert_header_parsing", broken)
    send_waiting()
    assert not Alert.objects.exists()
    assert webhook_url.rpartition("/")[2] not in caplog.text


def test_a_webhook_whose_thread_is_gone_waits_for_another_thread(
    alert, discord, fail, server, webhook_url, author
):
    fail("webhook", Reply(404, {"code": 10003}))
    for _ in range(2):
        send_waiting()
        time_passes(3600)
    assert send_test(Webhook.objects.get(), author) == Failure.THREAD_GONE
    assert discord.count("webhook") == 1
    assert not set_webhook(server.server_disc_id, f"{webhook_url}?thread_id=5", author, SITE).is_dead
