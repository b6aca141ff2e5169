import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from conditioning_admin.discord.client import (
    Client,
    Guild,
    TokenRejected,
    Unavailable,
    Unknown,
    User,
    is_discord_id,
    manages,
)
from tests.support.fake_discord import BOT_TOKEN, HANG_UP, OUTAGES, SILENCE, UNAUTHORIZED, FakeDiscord, Reply

ID = "123456789012345678"
CALLS = {
    "me": lambda client: client.me(),
    "my_guilds": lambda client: client.managed_guilds(),
    "guild": lambda client: client.guild(ID),
    "channels": lambda client: client.channels(ID),
    "channel": lambda client: client.channel(ID),
    "member": lambda client: client.member(ID, ID),
    "user": lambda client: client.user(ID),
}
ODD_REPLIES = {
    "hang-up": HANG_UP,
    "an empty object": Reply(200, {}),
    "a list of the wrong things": Reply(200, [{"id": 5}]),
    "403 from a firewall": Reply(403, "<h1>Blocked</h1>"),
    "404 from a proxy": Reply(404, {"message": "no route", "code": 0}),
    "a redirect": Reply(302, {}, {"Location": "/api/v10/users/@me"}),
}


@pytest.fixture
def fake():
    with FakeDiscord() as server:
        yield server


def bot(fake, token=BOT_TOKEN):
    timeout = 0.1 if SILENCE in fake.replies.values() else 30
    return Client(fake.url, f"Bot {token}", "https://example.org", timeout)


@pytest.mark.parametrize("failure", [*OUTAGES, *ODD_REPLIES])
def test_a_reply_that_is_no_answer_means_unavailable_on_every_call(fake, failure):
    for route, call in CALLS.items():
        fake.replies = {route: (OUTAGES | ODD_REPLIES)[failure]}
        with pytest.raises(Unavailable):
            call(bot(fake))
    assert len(fake.calls) <= len(CALLS)


def test_a_401_rejects_the_token_on_every_call(fake):
    for route, call in CALLS.items():
        fake.replies = {route: UNAUTHORIZED}
        with pytest.raises(TokenRejected):
            call(bot(fake))


@pytest.mark.parametrize(("status", "code"), [(404, 10007), (404, 10004), (403, 50001)])
def test_discords_own_error_codes_mean_unknown(fake, status, code):
    fake.replies["member"] = Reply(status, {"code": code})
    with pytest.raises(Unknown):
        bot(fake).member(ID, ID)


@pytest.mark.parametrize(
    ("reply", "wait"),
    [
        (OUTAGES["429"], 64.57),
        (Reply(429, "<p>Banned", {"Retry-After": "3600"}), 3600),
        (Reply(429, {"retry_after": "NaN"}, {"Retry-After": "soon"}), 60),
        (Reply(429, {"retry_after": 1e300}), 86400),
        (Reply(503, "<p>Down", {"Retry-After": "120"}), 120),
        (Reply(500, {}), 15),
    ],
)
def test_the_wait_is_the_one_that_discord_states(fake, reply, wait):
    fake.replies["me"] = reply
    with pytest.raises(Unavailable) as failure:
        bot(fake).me()
    assert failure.value.wait == wait


@pytest.mark.parametrize(("remaining", "pause"), [("0", 2.5), ("3", 0)])
def test_the_last_call_of_a_bucket_asks_for_a_pause(fake, remaining, pause):
    fake.extra_headers = {"X-RateLimit-Remaining": remaining, "X-RateLimit-Reset-After": "2.5"}
    client = bot(fake)
    assert client.me().display_name == "Tomori Bot"
    assert client.pause == pause


@pytest.mark.parametrize("text", ["@aoi:example.org", "../users/@me", "1" * 16, str(2**64), "１" * 18])
def test_what_is_not_an_id_is_never_sent(fake, text):
    with pytest.raises(Unknown):
        bot(fake).user(text)
    assert not fake.calls


def test_a_token_that_cannot_be_sent_stays_out_of_the_error(fake):
    with pytest.raises(Unavailable) as failure:
        bot(fake, "half\nsecret").me()
    assert "secret" not in str(failure.value)
    assert failure.value.__suppress_context__


@settings(derandomize=True, deadline=None)
@given(st.integers(0, 2**200))
def test_only_administrator_and_manage_server_make_a_manager(permissions):
    assert manages({"owner": False, "permissions": str(permissions)}) == bool(permissions & 40)


def test_a_permissions_value_may_have_any_length():
    assert manages({"permissions": "1" + "0" * 5000 + "32"})


def test_ids_have_17_to_20_digits():
    assert [length for length in range(1, 25) if is_discord_id("1" * length)] == [17, 18, 19, 20]


def test_images_come_from_discords_cdn_and_an_odd_hash_is_ignored():
    cdn = "https://cdn.discordapp.com"
    assert Guild.parse({"id": ID, "name": "A", "icon": "a_1f"}).icon_url == f"{cdn}/icons/{ID}/a_1f.png"
    assert Guild.parse({"id": ID, "name": "A", "icon": "../x"}).icon_url == ""
    assert User.parse({"id": ID, "username": "a", "avatar": "1f"}).avatar_url == f"{cdn}/avatars/{ID}/1f.png"
    plain = User.parse({"id": str((6 * 10**10 + 5) << 22), "username": "a"})
    assert plain.avatar_url == f"{cdn}/embed/avatars/5.png"
