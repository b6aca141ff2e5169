"""An ASGI front for the WSGI site, so that a slow client never holds one of the site's few threads.

The event loop receives the whole request before a thread sees it, and sends the whole response after the
thread is done. Large bodies wait in temporary files. Django's own ASGI handler would start a thread, and
open database connections, for every request at once.
"""

import asyncio
import io
import sys
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass
from tempfile import SpooledTemporaryFile
from typing import IO, Any
from urllib.parse import unquote_to_bytes
from wsgiref.types import WSGIEnvironment

from conditioning_admin.web.front_door import BODY_PROBLEM, BodyProblem, body_limit

Scope = dict[str, Any]
Message = dict[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]

STALL_SECONDS = 60
SPOOL_BYTES = 1024**3
"""For all of a process's large uploads together, since anyone can start one."""
_MEMORY_BYTES = 256 * 1024
_PIECE_BYTES = 64 * 1024


class _ClientLeft(Exception):
    pass


@dataclass
class _Upload:
    file: IO[bytes]
    length: int = 0
    bytes_on_disk: int = 0
    is_whole: bool = False
    problem: BodyProblem | None = None


class SpoolingFront:
    def __init__(self, site: Callable[..., Any], threads: int) -> None:
        self.site = site
        self.threads = ThreadPoolExecutor(threads, thread_name_prefix="request")
        self.bytes_on_disk = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with SpooledTemporaryFile(_MEMORY_BYTES) as content, suppress(_ClientLeft):
            start = await self._answer(_environ_of(scope), receive, content)
            await _send_response(send, start, content)

    async def _answer(self, environ: WSGIEnvironment, receive: Receive, content: IO[bytes]) -> Message:
        upload = _Upload(SpooledTemporaryFile(_MEMORY_BYTES))  # noqa: SIM115
        try:
            announces_body = "CONTENT_LENGTH" in environ or "HTTP_TRANSFER_ENCODING" in environ
            if announces_body or environ["REQUEST_METHOD"] not in {"GET", "HEAD"}:
                await self._receive_body(environ, receive, upload)
            # The site gets a known length, even if the body came in chunks.
            environ.pop("HTTP_TRANSFER_ENCODING", None)
            environ["CONTENT_LENGTH"] = str(upload.length)
            environ[BODY_PROBLEM] = upload.problem
            environ["wsgi.input"] = upload.file if upload.is_whole else io.BytesIO()
            loop = asyncio.get_running_loop()
            return await loop.run_in_executor(self.threads, self._run_site, environ, content)
        finally:
            self.bytes_on_disk -= upload.bytes_on_disk
            with suppress(OSError):  # On a full disk, closing tries the failed write again.
                upload.file.close()

    async def _receive_body(self, environ: WSGIEnvironment, receive: Receive, upload: _Upload) -> None:
        """Stops early at a problem, or at a length over the limit. The site words the refusal."""
        limit = body_limit(environ["PATH_INFO"])
        declared = environ.get("CONTENT_LENGTH", "")
        if declared.isdecimal() and int(declared) > limit:
            upload.length = int(declared)
            return
        while not (upload.is_whole or upload.problem):
            try:
                async with asyncio.timeout(STALL_SECONDS):
                    message = await receive()
            except TimeoutError:
                upload.problem = BodyProblem.STALLED
                return
            if message["type"] == "http.disconnect":
                raise _ClientLeft
            piece = message.get("body", b"")
            upload.length += len(piece)
            if upload.length > limit:
                return
            if not self._keep(piece, upload):
                upload.problem = BodyProblem.NO_ROOM
            elif not message.get("more_body"):
                upload.is_whole = True
                upload.file.seek(0)

    def _keep(self, piece: bytes, upload: _Upload) -> bool:
        """Adds a piece of the body to the upload's file. Returns whether there was room for it."""
        if upload.length > _MEMORY_BYTES:
            upload.bytes_on_disk += len(piece)
            self.bytes_on_disk += len(piece)
            if self.bytes_on_disk > SPOOL_BYTES:
                return False
        try:
            upload.file.write(piece)
            upload.file.flush()
        except OSError:
            return False
        return True

    def _run_site(self, environ: WSGIEnvironment, content: IO[bytes]) -> Message:
        """Runs the site, writes its response's body to `content`, and returns the status and headers.

        The same thread closes the response, because closing releases that thread's database connections.
        """
        start: Message = {"type": "http.response.start"}

        def start_response(status: str, headers: list[tuple[str, str]], exc_info: Any = None) -> Any:
            start["status"] = int(status.split()[0])
            start["headers"] = [(name.encode("latin-1"), value.encode("latin-1")) for name, value in headers]
            return content.write

        with closing(self.site(environ, start_response)) as response:
            for piece in response:
                content.write(piece)
        return start


def _environ_of(scope: Scope) -> WSGIEnvironment:
    server_name, server_port = scope["server"]
    client_address, _port = scope["client"]
    environ = {
        "REQUEST_METHOD": scope["method"],
        "SCRIPT_NAME": "",
        "PATH_INFO": unquote_to_bytes(scope["raw_path"]).decode("latin-1"),
        "QUERY_STRING": scope["query_string"].decode("latin-1"),
        "SERVER_NAME": server_name,
        "SERVER_PORT": str(server_port),
        "SERVER_PROTOCOL": f"HTTP/{scope['http_version']}",
        "REMOTE_ADDR": client_address,
        "wsgi.version": (1, 0),
        "wsgi.url_scheme": scope["scheme"],
        "wsgi.errors": sys.stderr,
        "wsgi.multithread": True,
        "wsgi.multiprocess": True,
        "wsgi.run_once": False,
    }
    for raw_name, raw_value in scope["headers"]:
        name, value = raw_name.decode("latin-1"), raw_value.decode("latin-1")
        if "_" in name:
            continue  # X_Forwarded_For would pass for X-Forwarded-For.
        key = name.upper().replace("-", "_")
        if key not in {"CONTENT_LENGTH", "CONTENT_TYPE"}:
            key = f"HTTP_{key}"
        if key not in environ:
            environ[key] = value
        elif key == "HTTP_COOKIE":
            environ[key] += f"; {value}"
        else:
            environ[key] += f",{value}"
    return environ


async def _send_response(send: Send, start: Message, content: IO[bytes]) -> None:
    left = content.tell()
    content.seek(0)
    await send(start)
    while True:
        piece = content.read(_PIECE_BYTES)
        left -= len(piece)
        await send({"type": "http.response.body", "body": piece, "more_body": left > 0})
        if left <= 0:
            return
