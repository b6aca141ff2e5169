"""Runs Granian. On Windows and macOS a worker imports this module before Django is set up."""

import logging
import socket
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from django.conf import settings
from granian.constants import Interfaces
from granian.log import LogLevels
from granian.net import SocketSpec  # type: ignore[attr-defined]
from granian.server import MPServer

from project.logs import OnceAMinute

PAUSE_SECONDS = 60
"""The longest that a client may leave a response unread."""
_PATIENCE_SECONDS = 60
# Granian's default divides 1,024 between the workers, so that a few stalled clients could fill one of many.
_CONNECTIONS_PER_WORKER = 512
_LOOPBACK_FOR = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def run(address: str, port: int, host_names: list[str], when_ready: Callable[[], None]) -> None:
    """Serves until interrupted. The site also answers to `host_names`."""

    class Server(MPServer):
        def _init_shared_socket(self) -> None:
            """Granian never gives up on a client that stops reading. Linux can, if the listener asks."""
            super()._init_shared_socket()  # type: ignore[no-untyped-call]
            if sys.platform == "linux":
                listener: Any = SocketSpec(address, port, self.backlog).build()
                self._shd, self._ssp = listener, None
                self._sso = socket.socket(fileno=listener.get_fd())
                self._sso.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, PAUSE_SECONDS * 1000)

        def startup(self, spawn_target: Any, target_loader: Any) -> None:
            super().startup(spawn_target, target_loader)  # type: ignore[no-untyped-call]
            # Only the workers listen, and a link that is printed sooner would not open.
            deadline = time.monotonic() + _PATIENCE_SECONDS
            while time.monotonic() < deadline and not (self.interrupt_signal or self.interrupt_children):
                if _is_listening(address, port):
                    when_ready()
                    return
                time.sleep(0.05)

    Server(
        "project.wsgi:application",
        address=address,
        port=port,
        interface=Interfaces.ASGINL,
        websockets=False,
        workers=settings.WORKERS,
        backpressure=_CONNECTIONS_PER_WORKER,
        respawn_failed_workers=True,
        workers_kill_timeout=8,
        log_level=LogLevels.error,
        log_dictconfig={"loggers": {"_granian": {"propagate": True}}},
    ).serve(target_loader=partial(_load, host_names), wrap_loader=False)


def _load(host_names: list[str]) -> Callable[..., Any]:
    # This sets Django up and starts the background worker, so it goes first.
    from project.wsgi import application  # isort: skip
    from project.spooling import SpoolingFront

    settings.ALLOWED_HOSTS = [*settings.ALLOWED_HOSTS, *host_names]
    # Only here, so that a command's output is not mixed with its log.
    logging.getLogger("conditioning_admin").setLevel(settings.LOG_LEVEL)
    pool_log = logging.getLogger("psycopg.pool")
    pool_log.setLevel(logging.WARNING)
    pool_log.addFilter(OnceAMinute())
    return SpoolingFront(application, settings.SERVER_THREADS)


def _is_listening(address: str, port: int) -> bool:
    try:
        socket.create_connection((_LOOPBACK_FOR.get(address, address), port), timeout=1).close()
    except OSError:
        return False
    return True
