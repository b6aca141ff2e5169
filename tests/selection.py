"""Decides in which mode, and in which of the processes of `scripts/test`, each test runs."""

import os
from functools import cache
from pathlib import Path

import pytest
from django.conf import settings

STANDALONE = "standalone"
ATTACHED = "attached"

# These test the ways in, and features that call the same services and queries on either engine.
ONE_MODE_FOLDERS = (
    "accounts",
    "admin",
    "alerts",
    "api",
    "browser",
    "commands",
    "discord",
    "history",
    "languages",
    "review",
    "rules",
    "transfer",
    "triage",
    "turn",
    "views",
    "worker",
)

# Files in those folders that depend on PostgreSQL's SQL, or on having two databases.
BOTH_MODES_FILES = (
    "admin/test_rows.py",
    "api/test_curating.py",
    "api/test_gestures.py",
    "api/test_retries.py",
    "history/test_versions.py",
    "review/test_charts.py",
    "review/test_findings.py",
    "rules/test_watching.py",
    "transfer/test_export_page.py",
    "transfer/test_newcomers.py",
    "transfer/test_pins.py",
    "triage/test_summaries.py",
    "turn/test_queries.py",
    "views/test_every_page.py",
    "views/test_feedback.py",
    "views/test_members.py",
    "views/test_switches.py",
)

# The same on either engine, and run attached, which is how most people use these features.
ATTACHED_FILES = (
    "history/test_going_back.py",
    "review/test_fixes.py",
    "rules/test_loopholes.py",
    "services/test_erasure.py",
    "services/test_rewording_and_copying.py",
    "services/test_undo.py",
    "turn/test_teaching.py",
)

_TESTS = Path(__file__).parent


def pytest_configure(config):
    config.addinivalue_line("markers", "attached: runs only against the bot's PostgreSQL")
    config.addinivalue_line("markers", "standalone: runs only without a bot")
    config.addinivalue_line("markers", "both_modes: runs in both, though its folder's tests run in one")


def pytest_collection_modifyitems(config, items):
    mode = ATTACHED if settings.ATTACHED else STANDALONE
    paths_are_named = config.args_source is pytest.Config.ArgsSource.ARGS
    kept, dropped = [], []
    for item in items:
        if mode in modes_of(item, paths_are_named) and _is_in_this_process(item):
            kept.append(item)
        else:
            dropped.append(item)
    config.hook.pytest_deselected(items=dropped)
    # Browser tests go last, because Playwright occupies this thread's event loop from the first of them on.
    items[:] = sorted(kept, key=_uses_chromium)


def modes_of(item, paths_are_named=False):
    if item.get_closest_marker("attached"):
        return {ATTACHED}
    if item.get_closest_marker("standalone") or "db" not in item.fixturenames:
        return {STANDALONE}
    if item.get_closest_marker("both_modes") or paths_are_named:
        return {STANDALONE, ATTACHED}
    if item.path.relative_to(_TESTS).as_posix() in ATTACHED_FILES:
        return {ATTACHED}
    if _uses_chromium(item) or _is_one_mode_file(item.path):
        return {STANDALONE}
    return {STANDALONE, ATTACHED}


@cache
def _is_one_mode_file(path):
    name = path.relative_to(_TESTS)
    if name.parts[0] not in ONE_MODE_FOLDERS or name.as_posix() in BOTH_MODES_FILES:
        return False
    # A file that asks which mode it is in expects something different of each.
    return ".ATTACHED" not in path.read_text(encoding="utf-8")


def _is_in_this_process(item):
    part = os.environ.get("TEST_PART")
    if part == "browser":
        return _uses_chromium(item)
    if part == "no-browser":
        return not _uses_chromium(item)
    return True


def _uses_chromium(item):
    return "chromium" in item.fixturenames
