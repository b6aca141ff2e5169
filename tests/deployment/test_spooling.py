"""The front's limits, which would take a minute or a gigabyte to reach through a real server."""

import asyncio

import pytest
from django.core.handlers.wsgi import WSGIHandler

from project import spooling


def post(front, path, pieces):
    """The client sends the pieces and then stalls. Gives the status and the text."""
    scope = {
        "method": "POST",
        "raw_path": path.encode(),
        "query_string": b"",
        "http_version": "1.1",
        "scheme": "http",
        "server": ("127.0.0.1", 8000),
        "client": ("127.0.0.1", 51000),
        "headers": [(b"host", b"localhost"), (b"transfer-encoding", b"chunked")],
    }
    sent = []

    async def receive():
        if not pieces:
            await asyncio.Event().wait()
        return {"type": "http.request", "body": pieces.pop(), "more_body": True}

    async def send(message):
        sent.append(message)

    asyncio.run(front(scope, receive, send))
    start, body = sent
    return start["status"], body["body"].decode()


@pytest.fixture
def front(db):
    made = spooling.SpoolingFront(WSGIHandler(), threads=1)
    yield made
    made.threads.shutdown()


@pytest.mark.parametrize(
    ("path", "words"), [("/auth/sign-in/", "stopped part-way"), ("/api/v1/gestures", '"timed_out"')]
)
def test_an_upload_that_stalls_is_ended(front, monkeypatch, path, words):
    monkeypatch.setattr(spooling, "STALL_SECONDS", 0.01)
    status, text = post(front, path, [b"half"])
    assert status == 408
    assert words in text


def test_uploads_cannot_fill_the_disk_and_give_their_room_back(front, monkeypatch):
    monkeypatch.setattr(spooling, "SPOOL_BYTES", 1_000_000)
    status, text = post(front, "/auth/sign-in/", [bytes(600_000)] * 2)
    assert status == 503
    assert "no room" in text
    assert front.bytes_on_disk == 0


def test_a_chunked_body_is_not_read_past_the_limit(front):
    pieces = [bytes(1024 * 1024)] * 60
    status, _text = post(front, "/auth/sign-in/", pieces)
    assert status == 413
    assert len(pieces) == 8
