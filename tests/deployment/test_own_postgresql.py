"""What depends on the engine of our own tables, run again with those on PostgreSQL."""

import subprocess
import sys

import pytest

from tests.support.processes import ROOT, environment

FORMS = "tests/admin/test_every_form.py::test_no_value_of_any_field_breaks_a_form"
# Attached, the other forms write to PostgreSQL already.
TESTS = [f"{FORMS}[{model}]" for model in ("User", "Grant", "Identity", "Server", "BotUser", "Persona")]
TESTS += [
    "tests/accounts/test_names.py",
    "tests/accounts/test_suspension.py::test_however_access_is_lost_all_three_are_suspended",
    "tests/release/test_sponsors.py",
]


@pytest.mark.attached
def test_a_standalone_dashboard_on_postgresql(cluster):
    cluster.create_database("standalone")
    run = subprocess.run(
        [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", *TESTS],
        cwd=ROOT,
        env=environment(
            TEST_DATABASE_URL=cluster.url(database="standalone"),
            TEST_MODE=None,
            DJANGO_SETTINGS_MODULE="tests.settings",
        ),
        capture_output=True,
        encoding="utf-8",
    )
    assert run.returncode == 0, run.stdout + run.stderr
