"""A chat model for tests: a real HTTP server on loopback, whose replies a test sets."""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from conditioning_admin.asking import client
from tests.support.fake_discord import HANG_UP, SILENCE, Reply

KEY = "sk-fake-0123456789abcdef"
KEEP_ALIVES = Reply(-2)


def says(content, finish_reason="stop", **message):
    choice = {"message": {"role": "assistant", "content": content, **message}, "finish_reason": finish_reason}
    return Reply(200, {"choices": [choice]})


def by_its_lessons(body):
    return says("Melon bread!" if "melon bread" in body["messages"][0]["content"] else "Pizza.")


class FakeModel:
    def __init__(self):
        self.bodies, self.headers, self.paths = [], [], []
        self.replies = []
        """Sent first, one for each request."""
        self.answer = by_its_lessons
        self.called, self.was_left, self.closing = threading.Event(), threading.Event(), threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.model = self
        self.host = f"127.0.0.1:{self._server.server_port}"
        self.url = f"http://{self.host}/v1"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *error):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()

    def systems(self):
        return [body["messages"][0]["content"] for body in self.bodies]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        model = self.server.model
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        model.bodies.append(body)
        model.headers.append(dict(self.headers))
        model.paths.append(self.path)
        model.called.set()
        reply = model.replies.pop(0) if model.replies else model.answer(body)
        with suppress(ConnectionError):
            self._send(model, reply)
        model.was_left.set()

    def _send(self, model, reply):
        if reply is SILENCE:
            model.closing.wait()
        if reply in (SILENCE, HANG_UP):
            return
        self.send_response(200 if reply is KEEP_ALIVES else reply.status)
        for name, value in reply.headers.items():
            self.send_header(name, value)
        self.end_headers()
        while reply is KEEP_ALIVES and not model.closing.wait(0.02):
            self.wfile.write(b" ")
        content = reply.body if isinstance(reply.body, str | bytes) else json.dumps(reply.body)
        self.wfile.write(content if isinstance(content, bytes) else content.encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def model(settings):
    with FakeModel() as fake:
        settings.MODEL_URL, settings.MODEL_NAME, settings.MODEL_API_KEY = fake.url, "small-one", KEY
        yield fake
    client._refusing_max_tokens.clear()
