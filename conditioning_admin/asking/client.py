"""Speaks the common chat protocol to the one server that the operator has set up."""

import json
import re
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import requests
from django.conf import settings
from django.utils.translation import gettext, gettext_noop

from conditioning_admin.prompt.conversation import Message
from conditioning_admin.prompt.text import collapse, storable

LARGEST_REPLY = 1_000_000
_LONGEST_WAIT_SECONDS = 20
_LOOK_EVERY_SECONDS = 0.2
_MOST_OF_THEIR_WORDS = 600
_THINKING = re.compile(r"\A\s*<think>.*?(?:</think>|\Z)", re.DOTALL)
_TAG = re.compile("<[^<>]*>")
_PIECE_OF_A_KEY = 8
_refusing_max_tokens: set[str] = set()

# Each is stored in English, and translated for its reader.
REFUSED = gettext_noop("%(host)s reported an error (HTTP %(detail)s).")
NO_MONEY = gettext_noop("The operator's account at %(host)s has no credit left, so waiting will not help.")
MUST_WAIT = gettext_noop("%(host)s asks for a wait of %(detail)s s.")
UNREADABLE = gettext_noop(
    "%(host)s sent something that is not a chat reply. The operator should check MODEL_URL."
)
NO_TEXT = gettext_noop("The model gave no text.")
LIMIT_TOO_LOW = gettext_noop(
    "The model ran out of tokens before it answered. The operator can raise MODEL_MAX_TOKENS."
)
TOO_LARGE = gettext_noop("%(host)s sent more than a megabyte, so the reply was dropped.")
NO_CONNECTION = gettext_noop("The connection to %(host)s failed (%(detail)s).")
TOO_SLOW = gettext_noop("%(host)s gave no whole answer within %(detail)s s.")
CANCELLED = gettext_noop("Cancelled.")


class ModelError(Exception):
    def __init__(self, sentence: str, detail: object = "", their_words: str = "") -> None:
        super().__init__(sentence, str(detail), their_words)
        self.their_words = their_words

    def __str__(self) -> str:
        sentence, detail, _their_words = self.args
        return gettext(sentence) % {"host": host(), "detail": detail}


class Answer(NamedTuple):
    text: str
    is_cut_off: bool


class _Reply(NamedTuple):
    status: int
    text: str
    retry_after: str


def host() -> str:
    return str(urlsplit(settings.MODEL_URL).netloc)


def ask(
    messages: Sequence[Message], schema: object = None, is_wanted: Callable[[], bool] = lambda: True
) -> Answer:
    """Ends within MODEL_SECONDS, with every repeat and wait, and soon after it stops being wanted."""
    deadline = time.monotonic() + settings.MODEL_SECONDS

    def check() -> None:
        if not is_wanted():
            raise ModelError(CANCELLED)
        if time.monotonic() > deadline:
            raise ModelError(TOO_SLOW, settings.MODEL_SECONDS)

    length = "max_completion_tokens" if settings.MODEL_URL in _refusing_max_tokens else "max_tokens"
    body = {"model": settings.MODEL_NAME, "messages": messages, length: settings.MODEL_MAX_TOKENS}
    if schema:
        named = {"name": "reply", "strict": True, "schema": schema}
        body["response_format"] = {"type": "json_schema", "json_schema": named}
    has_waited = False
    while True:
        reply = _post(body, check)
        parsed = _parsed(reply.text)
        error = _error_in(parsed)
        words = _fit_to_show(str(error.get("message") or error.get("msg") or _TAG.sub(" ", reply.text)))
        if reply.status == 200 and not error:
            if "max_tokens" not in body:
                _refusing_max_tokens.add(settings.MODEL_URL)
            return _answer_in(parsed, words)
        seconds = _stated_wait(error, reply)
        if reply.status == 400 and "max_tokens" in body and "max_tokens" in reply.text:
            body["max_completion_tokens"] = body.pop("max_tokens")
        elif reply.status == 400 and "response_format" in body and "response_format" in reply.text:
            del body["response_format"]
        elif reply.status == 402 or error.get("code") in (402, "insufficient_quota"):
            raise ModelError(NO_MONEY, "", words)
        elif seconds is None:
            raise ModelError(REFUSED, reply.status, words)
        elif has_waited or seconds > min(_LONGEST_WAIT_SECONDS, deadline - time.monotonic()):
            raise ModelError(MUST_WAIT, f"{seconds:g}", words)
        else:
            has_waited, until = True, time.monotonic() + seconds
            while time.monotonic() < until:
                time.sleep(_LOOK_EVERY_SECONDS)
                check()


def _post(body: object, check: Callable[[], None]) -> _Reply:
    """From a thread that can be left behind, since keep-alives defeat every time-out of the socket's."""
    outcome: Future[_Reply] = Future()
    opened: list[requests.Response] = []

    def send() -> None:
        try:
            with requests.post(
                f"{settings.MODEL_URL}/chat/completions",
                json=body,
                auth=_authorise,
                stream=True,
                allow_redirects=False,  # The page names the one host that members' words go to.
                timeout=settings.MODEL_SECONDS + 1,
            ) as response:
                opened.append(response)
                content = response.raw.read(LARGEST_REPLY + 1, decode_content=True)
        except Exception as error:
            # The error's own text can quote a header, or a proxy's password.
            outcome.set_exception(ModelError(NO_CONNECTION, type(error).__name__))
            return
        if len(content) > LARGEST_REPLY:
            outcome.set_exception(ModelError(TOO_LARGE))
        else:
            retry_after = response.headers.get("Retry-After", "")
            outcome.set_result(_Reply(response.status_code, content.decode(errors="replace"), retry_after))

    threading.Thread(target=send, name="model request", daemon=True).start()
    try:
        while not wait([outcome], _LOOK_EVERY_SECONDS).done:
            check()
    except ModelError:
        with suppress(IndexError, OSError, RuntimeError, ValueError):
            opened[0].raw.shutdown()
        raise
    return outcome.result()


def _authorise(request: requests.PreparedRequest) -> requests.PreparedRequest:
    """Given as `auth`, it also keeps a password from `.netrc` out of the request."""
    if settings.MODEL_API_KEY:
        request.headers["Authorization"] = f"Bearer {settings.MODEL_API_KEY}"
    return request


def _parsed(text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def _error_in(parsed: object) -> dict[str, Any]:
    """Each provider has its own shape, and some send it with a 200."""
    match parsed:
        case {"error": dict() as error} | [{"error": dict() as error}, *_] | {"detail": dict() as error}:
            return error
        case {"choices": [{"error": dict() as error}, *_]}:
            return error
        case {"error": str() as text} if text:
            return {"message": text}
        case {"choices": _}:
            return {}
        case {"detail": str() as text} | {"msg": str() as text} | {"message": str() as text}:
            return {"message": text}
    return {}


def _stated_wait(error: dict[str, Any], reply: _Reply) -> float | None:
    if reply.status not in (429, 503):
        return None
    geminis = re.search(r'"retryDelay": "([^"]*)s"', json.dumps(error))
    stated = geminis[1] if geminis else reply.retry_after
    return float(stated) if re.fullmatch(r"[0-9]{1,6}(\.[0-9]+)?", stated) else None


def _answer_in(parsed: object, their_words: str) -> Answer:
    match parsed:
        case {"choices": [{"message": dict() as message} as choice, *_]}:
            content = message.get("content") or ""
        case _:
            content = None
    if not isinstance(content, str):
        raise ModelError(UNREADABLE, "", their_words)
    ending = choice.get("finish_reason")
    if ending == "error":
        raise ModelError(REFUSED, 200)
    if text := storable(_THINKING.sub("", content)).strip():
        return Answer(_without_the_key(text), is_cut_off=ending in ("length", "content_filter"))
    if ending == "length":
        raise ModelError(LIMIT_TOO_LOW)
    raise ModelError(NO_TEXT, "", _fit_to_show(str(message.get("refusal") or "")))


def _fit_to_show(words: str) -> str:
    shown = _without_the_key(collapse(storable(words)))[:_MOST_OF_THEIR_WORDS]
    return " ".join("****" if "****" in word else word for word in shown.split(" "))


def _without_the_key(text: str) -> str:
    """Providers quote a key that they refuse: whole, shortened, escaped or with its middle masked."""
    key = settings.MODEL_API_KEY
    pieces = [key[start : start + _PIECE_OF_A_KEY] for start in range(len(key) - _PIECE_OF_A_KEY + 1)]
    if not any(piece in text for piece in pieces):
        return text
    return re.sub(r"\S+", lambda word: "****" if any(piece in word[0] for piece in pieces) else word[0], text)
