"""Runs pytest standalone and attached, side by side. Arguments are passed on to both."""

import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack

import pytest

from tests.support import browser, cluster


def verdict(codes):
    """A selection may have tests in only one mode."""
    ran = [code for code in codes if code != pytest.ExitCode.NO_TESTS_COLLECTED]
    return next(filter(None, ran), pytest.ExitCode.OK) if ran else pytest.ExitCode.NO_TESTS_COLLECTED


def start(mode, arguments, output=None):
    command = [sys.executable, "-m", "pytest", "-ra", "-o", f"cache_dir=.pytest_cache/{mode}", *arguments]
    return subprocess.Popen(command, env=os.environ | {"TEST_MODE": mode}, stdout=output, stderr=output)


def main(arguments):
    skipped = []
    if not cluster.find_binaries():
        skipped.append(f"Skipped the attached tests. To run them, {cluster.HOW_TO_GET}.")
    if not browser.find_chromium():
        skipped.append(f"Skipped the browser tests. To run them, {browser.HOW_TO_GET}.")
    with ExitStack() as stack:
        # One report is shown as it comes and the other afterwards, so that they do not mix.
        later = stack.enter_context(tempfile.TemporaryFile())
        attached = cluster.find_binaries() and stack.enter_context(start("attached", arguments, later))
        print("Standalone, on SQLite", flush=True)
        codes = [stack.enter_context(start("standalone", arguments)).wait()]
        if attached:
            print("\nAttached, on a throwaway PostgreSQL", flush=True)
            codes.append(attached.wait())
            later.seek(0)
            sys.stdout.buffer.write(later.read())
    print(*skipped, sep="\n")
    return pytest.ExitCode.TESTS_FAILED if skipped and os.environ.get("CI") else verdict(codes)


if __name__ == "__main__":
    sys.exit(int(main(sys.argv[1:])))
