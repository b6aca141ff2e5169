import copy
import time
from datetime import timedelta

import pytest
from django.utils import timezone

from conditioning_admin.discord.models import DiscordAnswer, DiscordSignIn
from conditioning_admin.ledger.models import Change
from conditioning_admin.permissions.models import Grant
from conditioning_admin.worker.sweep import sweep
from tests.discord.conftest import MODERATOR
from tests.support import bot
from tests.support.fake_discord import OUTAGES, RATE_LIMITED, UNAUTHORIZED, Reply
from tests.support.pages import HTMX, persona_url, server_url, text_of


@pytest.fixture
def moderator(sign_in):
    return sign_in()


def read(client, persona):
    return client.get(persona_url(persona)).status_code


def write(client, persona):
    return client.post(persona_url(persona, "switches/"), {"kind": "reward", "enabled": "off"}).status_code


@pytest.mark.parametrize("what", ["demoted", "left"])
def test_access_ends_within_a_minute_for_reads_writes_exports_and_undo(
    discord, moderator, server, tomori, wait, what
):
    assert write(moderator, tomori) == 303
    (discord.join if what == "demoted" else discord.leave)(server.server_disc_id, MODERATOR)
    wait(60)
    undo = moderator.post(server_url(server, f"activity/{Change.objects.get().pk}/undo/"))
    export = moderator.get(server_url(server, "data/export/?format=json"))
    assert {read(moderator, tomori), write(moderator, tomori), undo.status_code, export.status_code} == {404}


@pytest.mark.commits
def test_twenty_requests_at_once_make_one_call(discord, moderator, server, wait):
    wait(60)
    discord.calls.clear()
    discord.called.clear()
    discord.answering.clear()

    def answer_slowly():
        discord.called.wait()
        time.sleep(0.3)
        discord.answering.set()
        return 200

    def request(client):
        return lambda: client.get(server_url(server, "activity/progress/")).status_code

    assert set(bot.in_threads(answer_slowly, *(request(copy.copy(moderator)) for _ in range(20)))) == {200}
    assert discord.count("my_guilds") == 1


@pytest.mark.parametrize("failure", [*OUTAGES.values(), Reply(403, {"code": 50001})])
def test_while_discord_is_unavailable_writes_stop_and_reads_last_ten_minutes(
    fail, moderator, tomori, wait, failure
):
    fail("my_guilds", failure)
    wait(61)
    assert read(moderator, tomori) == 200
    assert write(moderator, tomori) == 503
    wait(540)
    assert read(moderator, tomori) == 200
    wait(60)
    assert read(moderator, tomori) == 503
    assert moderator.get("/").status_code == 503


def test_the_stated_wait_is_honoured_and_then_all_recovers(discord, fail, moderator, tomori, wait):
    fail("my_guilds", RATE_LIMITED)
    wait(61)
    read(moderator, tomori)
    discord.replies.clear()
    wait(55)
    assert write(moderator, tomori) == 503
    assert discord.count("my_guilds") == 2
    wait(10)
    assert write(moderator, tomori) == 303
    assert discord.count("my_guilds") == 3


@pytest.mark.parametrize(("role", "statuses"), [("manager", (200, 303)), ("viewer", (200, 503))])
def test_a_grant_does_not_rest_on_discords_word(fail, moderator, server, tomori, wait, role, statuses):
    Grant.objects.create(server_disc_id=server.server_disc_id, user_disc_id=MODERATOR, role=role)
    fail("my_guilds", RATE_LIMITED)
    wait(3600)
    assert (read(moderator, tomori), write(moderator, tomori)) == statuses


def test_after_a_401_the_person_signs_in_again_and_the_token_is_never_reused(
    discord, fail, moderator, client, tomori, wait
):
    client.cookies = copy.deepcopy(moderator.cookies)
    fail("my_guilds", UNAUTHORIZED)
    wait(60)
    assert "Your Discord sign-in has ended" in text_of(moderator.get(persona_url(tomori), follow=True))
    assert read(client, tomori) == 302
    assert discord.count("my_guilds") == 2


def test_a_sign_in_that_ends_during_an_htmx_request_sends_the_whole_page_to_sign_in(moderator, tomori, wait):
    wait(7 * 86400)
    headers = HTMX | {"HX-Current-URL": f"http://testserver{persona_url(tomori)}"}
    for _ in range(2):
        reply = moderator.post(persona_url(tomori, "switches/"), headers=headers)
        assert reply["HX-Redirect"] == f"/auth/sign-in/?next={persona_url(tomori)}"


def test_a_new_secret_key_means_signing_in_again(moderator, tomori, wait, settings):
    settings.SECRET_KEY_FALLBACKS, settings.SECRET_KEY = [settings.SECRET_KEY], "another"
    wait(60)
    assert read(moderator, tomori) == 302


def test_expired_tokens_and_names_are_swept(moderator, wait):
    DiscordAnswer.objects.create(question="bot", asked_at=timezone.now() - timedelta(days=8))
    sweep()
    assert DiscordSignIn.objects.count() == 1
    assert DiscordAnswer.objects.count() == 0
    wait(7 * 86400)
    sweep()
    assert not DiscordSignIn.objects.exists()
