"""Decides in which mode, and in which of the processes of `scripts/test`, each test runs."""

import os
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

# Files in those folders that test SQL or locks of their own, which differ between the engines.
BOTH_MODES_FILES = (
    "api/test_gestures.py",
    "api/test_keys.py",
    "api/test_retries.py",
    "history/test_versions.py",
    "review/test_charts.py",
    "review/test_findings.py",
    "rules/test_watching.py",
    "transfer/test_newcomers.py",
    "transfer/test_pins.py",
    "triage/test_summaries.py",
    "turn/test_queries.py",
    "views/test_other_servers.py",
)

# These run attached alone: PostgreSQL is the stricter engine, and there a change spans two databases.
ATTACHED_FILES = (
    "admin/test_rows.py",
    "admin/test_site.py",
    "api/test_curating.py",
    "history/test_going_back.py",
    "review/test_fixes.py",
    "review/test_floods.py",
    "rules/test_loopholes.py",
    "services/test_erasure.py",
    "services/test_rewording_and_copying.py",
    "services/test_undo.py",
    "transfer/test_export_page.py",
    "turn/test_teaching.py",
    "views/test_every_page.py",
    "views/test_feedback.py",
    "views/test_group_actions.py",
    "views/test_members.py",
    "views/test_overview.py",
    "views/test_switches.py",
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
    path = item.path.relative_to(_TESTS)
    if path.as_posix() in ATTACHED_FILES:
        return {ATTACHED}
    if _uses_chromium(item):
        return {STANDALONE}
    if path.parts[0] in ONE_MODE_FOLDERS and path.as_posix() not in BOTH_MODES_FILES:
        return {STANDALONE}
    return {STANDALONE, ATTACHED}


def _is_in_this_process(item):
    part = os.environ.get("TEST_PART")
    if part == "browser":
        return _uses_chromium(item)
    if part == "no-browser":
        return not _uses_chromium(item)
    return True


def _uses_chromium(item):
    return "chromium" in item.fixturenames
