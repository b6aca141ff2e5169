"""Runs the tests standalone, attached and in the browser, side by side. Arguments are passed on to pytest."""

import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from typing import NamedTuple

import pytest

from tests.support import browser, cluster


class Run(NamedTuple):
    title: str
    mode: str
    part: str


STANDALONE = Run("Standalone, on SQLite", "standalone", "not browser")
BROWSER = Run("Standalone, in Chromium", "standalone", "browser")
ATTACHED = Run("Attached, on a throwaway PostgreSQL", "attached", "in_this_mode")


def verdict(codes):
    """The exit code of the whole. A selection may have tests in only one of the runs."""
    if all(code == pytest.ExitCode.NO_TESTS_COLLECTED for code in codes):
        return pytest.ExitCode.NO_TESTS_COLLECTED
    for code in codes:
        if code not in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED):
            return code
    return pytest.ExitCode.OK


def start(run, arguments, output=None):
    cache = f"cache_dir=.pytest_cache/{run.mode}-{run.part.replace(' ', '-')}"
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-ra",
        "-o",
        cache,
        "-m",
        f"in_this_mode and {run.part}",
        *arguments,
    ]
    environment = os.environ | {"TEST_MODE": run.mode}
    return subprocess.Popen(command, env=environment, stdout=output, stderr=output)


def run_side_by_side(first, others, arguments):
    """The first report is shown as it comes and the others afterwards, so that they do not mix."""
    with ExitStack() as stack:
        started = []
        for run in others:
            report = stack.enter_context(tempfile.TemporaryFile())
            started.append((run, report, stack.enter_context(start(run, arguments, report))))
        print(first.title, flush=True)
        codes = [stack.enter_context(start(first, arguments)).wait()]
        for run, report, process in started:
            print(f"\n{run.title}", flush=True)
            codes.append(process.wait())
            report.seek(0)
            sys.stdout.buffer.write(report.read())
    return codes


def main(arguments):
    others, skipped = [], []
    if cluster.find_binaries():
        others.append(ATTACHED)
    else:
        skipped.append(f"Skipped the attached tests. To run them, {cluster.HOW_TO_GET}.")
    if browser.find_chromium():
        others.append(BROWSER)
    else:
        skipped.append(f"Skipped the browser tests. To run them, {browser.HOW_TO_GET}.")

    codes = run_side_by_side(STANDALONE, others, arguments)
    print(*skipped, sep="\n")
    if skipped and os.environ.get("CI"):
        return pytest.ExitCode.TESTS_FAILED
    return verdict(codes)


if __name__ == "__main__":
    sys.exit(int(main(sys.argv[1:])))
