"""Runs the product in processes of its own."""

import os
import socket
import subprocess
import sys
from pathlib import Path

from project.environment import NAMES

ROOT = Path(__file__).resolve().parents[2]

_PREFIXES = ("BOT_", "DISCORD_", "CONDITIONING_", "API_", "PG", "DJANGO_")


def forget_settings():
    for name in list(os.environ):
        if name in NAMES or (name.startswith(_PREFIXES) and name != "DJANGO_SETTINGS_MODULE"):
            del os.environ[name]


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def environment(**settings):
    """For a process on the same databases as this test run, unless `settings` name others."""
    merged = os.environ | {"PYTHONUTF8": "1"} | settings
    return {name: str(value) for name, value in merged.items() if value is not None}


def manage(*arguments, stdout=subprocess.PIPE, **settings):
    return subprocess.run(
        [sys.executable, ROOT / "manage.py", *map(str, arguments)],
        env=environment(**settings),
        stdout=stdout,
        stderr=subprocess.PIPE,
        encoding="utf-8",
        timeout=120,
    )
