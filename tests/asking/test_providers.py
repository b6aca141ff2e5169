"""What real providers do that a plain reading of the protocol would not expect."""

import gzip

import pytest
from django.core.exceptions import ImproperlyConfigured

from conditioning_admin.asking import client
from conditioning_admin.asking.client import Answer, ModelError
from project import environment
from tests.support.fake_discord import HANG_UP, SILENCE, Reply
from tests.support.fake_model import KEEP_ALIVES, KEY, FakeModel, says

HELLO = [{"role": "user", "content": "hello"}]


def failure(model, *replies, **options):
    model.replies += replies
    with pytest.raises(ModelError) as caught:
        client.ask(HELLO, **options)
    return str(caught.value).replace(model.host, "HOST"), caught.value.their_words


def test_only_the_model_the_messages_and_a_length_are_sent(model):
    assert client.ask(HELLO) == Answer("Pizza.", False)
    assert model.bodies == [{"model": "small-one", "messages": HELLO, "max_tokens": 1024}]
    assert (model.paths, model.headers[0]["Authorization"]) == (["/v1/chat/completions"], f"Bearer {KEY}")


def test_with_no_key_no_other_password_is_sent(model, settings, tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("default login me password mine")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    settings.MODEL_API_KEY = ""
    client.ask(HELLO)
    assert "Authorization" not in model.headers[0]


def test_a_refused_length_is_swapped_and_a_refused_schema_dropped(model):
    model.replies += [
        Reply(400, {"error": {"message": "Unsupported parameter: 'max_tokens'."}}),
        Reply(400, {"error": {"message": "This response_format type is unavailable now"}}),
    ]
    assert client.ask(HELLO, {"type": "object"}).text == "Pizza."
    assert [sorted(body.keys() - {"model", "messages"}) for body in model.bodies] == [
        ["max_tokens", "response_format"],
        ["max_completion_tokens", "response_format"],
        ["max_completion_tokens"],
    ]
    client.ask(HELLO)
    assert "max_completion_tokens" in model.bodies[3]


def test_a_field_is_swapped_only_once(model):
    model.answer = lambda _body: Reply(400, {"error": "max_tokens is too large"})
    assert failure(model)[1] == "max_tokens is too large"
    assert len(model.bodies) == 2


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        (says("Hi", reasoning="Hmm"), Answer("Hi", False)),
        (says("Hi", reasoning_content="Hmm"), Answer("Hi", False)),
        (says("\n<think>\nHmm\n</think>\n\nHi <think>"), Answer("Hi <think>", False)),
        (says("Hi, I", "length"), Answer("Hi, I", True)),
        (says("Hi, I", "content_filter"), Answer("Hi, I", True)),
        (says(f"Bad key:\n{KEY}."), Answer("Bad key:\n****", False)),
        (Reply(200, says("Hi").body | {"msg": "success"}), Answer("Hi", False)),
        (says("a\0b\ud800"), Answer("a�b�", False)),
        (Reply(200, says("Hi").body | {"error": None}), Answer("Hi", False)),
    ],
)
def test_only_the_content_is_the_answer(model, reply, answer):
    model.replies.append(reply)
    assert client.ask(HELLO) == answer


@pytest.mark.parametrize("content", ["", None, "<think>Let me"])
def test_reasoning_that_spends_the_length_is_not_an_empty_answer(model, content):
    assert "raise MODEL_MAX_TOKENS" in failure(model, says(content, "length", reasoning="Hmm"))[0]


def test_no_text_is_no_answer_and_nor_is_half_of_one(model):
    assert "reported an error" in failure(model, says("Half of", "error"))[0]
    assert failure(model, says(None, refusal="I can't.")) == ("The model gave no text.", "I can't.")


@pytest.mark.parametrize(
    ("status", "body"),
    [
        (200, {"error": {"message": "Their words", "code": 502}}),
        (200, {"error": "Their words"}),
        (200, {"choices": [{"error": {"message": "Their words"}, "message": {"content": "Half of"}}]}),
        (400, {"error": {"message": "Their words", "type": "exceed_context_size_error"}}),
        (400, [{"error": {"code": 400, "message": "Their words"}}]),
        (503, {"detail": {"msg": "Their words", "type": "service_unavailable"}}),
        (503, {"msg": "Their words"}),
        (503, {"error": {"message": "Their words", "code": 503}}),
        (429, {"error": {"message": "Their words"}}),
        (401, {"message": "Their words"}),
        (502, "<html><![foo]><h1>Their\n words</h1></html>"),
    ],
)
def test_each_shape_of_error_is_given_in_its_own_words(model, status, body):
    said = failure(model, Reply(status, body))
    assert said == (f"HOST reported an error (HTTP {status}).", "Their words")
    assert len(model.bodies) == 1


@pytest.mark.parametrize(
    "body", ["<h1>Welcome</h1>", {"choices": []}, says([{"text": "Hi"}]).body, "[" * 9999]
)
def test_a_200_that_is_no_chat_reply_says_so(model, body):
    assert "not a chat reply" in failure(model, Reply(200, body))[0]


@pytest.mark.parametrize(("status", "code"), [(429, "insufficient_quota"), (402, None), (200, 402)])
def test_no_money_is_not_waited_for(model, status, code):
    reply = Reply(status, {"error": {"message": "Pay up", "code": code}}, {"Retry-After": "0"})
    sentence, words = failure(model, reply)
    assert ("has no credit left" in sentence, words, len(model.bodies)) == (True, "Pay up", 1)


def geminis_limit(wait):
    return Reply(429, [{"error": {"message": "Slow down", "details": [{}, {"retryDelay": wait}]}}])


@pytest.mark.parametrize("limit", [geminis_limit("0.1s"), Reply(429, "Slow down", {"Retry-After": "0"})])
def test_a_short_wait_is_sat_out_once(model, limit):
    model.replies.append(limit)
    assert client.ask(HELLO).text == "Pizza."
    assert failure(model, limit, limit)[0].startswith("HOST asks for a wait of 0")


def test_a_long_wait_is_named(model):
    assert failure(model, geminis_limit("37s")) == ("HOST asks for a wait of 37 s.", "Slow down")


@pytest.mark.parametrize("quoted", [KEY, f"{KEY[:8]}********{KEY[-4:]}", KEY[:-2], "x " * 290 + KEY])
def test_an_error_never_has_the_key(model, quoted):
    _sentence, words = failure(model, Reply(401, {"error": {"message": f"Wrong key: {quoted}"}}))
    assert words.startswith("Wrong key:")
    assert KEY[:7] not in words
    assert KEY[-4:] not in words


@pytest.mark.parametrize("reply", [KEEP_ALIVES, SILENCE])
def test_the_deadline_is_for_the_whole_answer(model, settings, reply):
    settings.MODEL_SECONDS = 0.3
    assert failure(model, reply)[0] == "HOST gave no whole answer within 0.3 s."


def test_an_answer_that_is_no_longer_wanted_is_hung_up_on(model):
    looks = iter([True, False])
    assert failure(model, KEEP_ALIVES, is_wanted=lambda: next(looks))[0] == "Cancelled."
    assert model.was_left.wait(30)


@pytest.mark.parametrize(
    "reply",
    [says("a" * 1_000_000), Reply(200, gzip.compress(b" " * 20_000_000), {"Content-Encoding": "gzip"})],
    ids=["plain", "compressed"],
)
def test_a_huge_reply_is_dropped(model, reply):
    assert "more than a megabyte" in failure(model, reply)[0]


def test_a_redirect_is_not_followed(model):
    with FakeModel() as other:
        assert "HTTP 307" in failure(model, Reply(307, "", {"Location": f"{other.url}/chat/completions"}))[0]
        assert other.bodies == []


def test_a_broken_connection_is_named(model):
    assert failure(model, HANG_UP) == ("The connection to HOST failed (ConnectionError).", "")


@pytest.mark.parametrize("typed", ["{}", "{}/", "{}/chat/completions"])
def test_the_address_is_taken_as_people_paste_it(monkeypatch, typed):
    monkeypatch.setenv("MODEL_URL", typed.format("https://Models.example:8443/api/v1"))
    assert environment.model_url("MODEL_URL") == "https://Models.example:8443/api/v1"


@pytest.mark.parametrize("typed", ["localhost:8080/v1", "http://me:hidden@host/v1", "http://h/v1?key=hidden"])
def test_an_address_that_cannot_work_is_refused_without_quoting_it(monkeypatch, typed):
    monkeypatch.setenv("MODEL_URL", typed)
    with pytest.raises(ImproperlyConfigured, match="MODEL_URL must be an address") as caught:
        environment.model_url("MODEL_URL")
    assert "hidden" not in str(caught.value)
