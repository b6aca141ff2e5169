"""Runs Granian. On Windows and macOS a worker imports this module before Django is set up."""

import logging
import socket
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from django.conf import settings
from granian.constants import Interfaces
from granian.log import LogLevels
from granian.server import MPServer

_PATIENCE_SECONDS = 60


def run(address: str, port: int, host_names: list[str], when_ready: Callable[[], None]) -> None:
    class Server(MPServer):
        def startup(self, spawn_target: Any, target_loader: Any) -> None:
            super().startup(spawn_target, target_loader)  # type: ignore[no-untyped-call]
            # Only the workers listen, and a link that is printed sooner would not open.
            deadline = time.monotonic() + _PATIENCE_SECONDS
            while time.monotonic() < deadline and not (self.interrupt_signal or self.interrupt_children):
                if _is_listening(address, port):
                    return when_ready()
                time.sleep(0.05)
            return None

    Server(
        "project.wsgi:application",
        address=address,
        port=port,
        interface=Interfaces.WSGI,
        websockets=False,
        workers=settings.WORKERS,
        blocking_threads=settings.SERVER_THREADS,
        respawn_failed_workers=True,
        workers_kill_timeout=8,
        log_level=LogLevels.error,
        log_dictconfig={"loggers": {"_granian": {"propagate": True}}},
    ).serve(target_loader=partial(_load, host_names), wrap_loader=False)


def _load(host_names: list[str]) -> Callable[..., Any]:
    from project.wsgi import application

    settings.ALLOWED_HOSTS = [*settings.ALLOWED_HOSTS, *host_names]
    # Only here, so that a command's output is not mixed with its log.
    logging.getLogger("conditioning_admin").setLevel(settings.LOG_LEVEL)
    logging.getLogger("psycopg.pool").setLevel(logging.WARNING)
    return application


def _is_listening(address: str, port: int) -> bool:
    try:
        socket.create_connection(
            ({"0.0.0.0": "127.0.0.1", "::": "::1"}.get(address, address), port), 1
        ).close()
    except OSError:
        return False
    return True
