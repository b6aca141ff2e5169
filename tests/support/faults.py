"""Makes something go wrong at one step of a batch. As a script, it serves `killing`."""

import io
import json
import multiprocessing
import os
import signal
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from unittest.mock import patch

import django
from django.core.management import call_command, load_command_class
from django.db import connections

from tests.support.processes import ROOT, environment

STEPS = ("locked", "written", "recording", "recorded", "committed", "marked")


@contextmanager
def fault_at(step, batch, fault):
    """Calls `fault` when the change reaches that step of that batch. Batches are two rows long."""
    passed = []

    def reach(reached):
        passed.append(reached)
        if reached == step and passed.count(step) == batch:
            fault()

    def around_statement(run, sql, *rest):
        if sql.startswith(('DELETE FROM "conditioning_history"', 'INSERT INTO "conditioning_history"')):
            reach("locked")
        if "pg_current_xact_id" in sql:
            reach("written")
        result = run(sql, *rest)
        if sql.startswith('INSERT INTO "conditioning_admin_savedmove"'):
            reach("recording")
        if sql.startswith('UPDATE "conditioning_admin_batch"'):
            reach("marked")
        return result

    def around_commit(commit=connections["bot"].commit):
        reach("recorded")
        commit()
        reach("committed")

    with ExitStack() as stack:
        stack.enter_context(patch("conditioning_admin.ledger.writing.BATCH_SIZE", 2))
        stack.enter_context(patch.object(connections["bot"], "commit", around_commit))
        for alias in ("default", "bot"):
            stack.enter_context(connections[alias].execute_wrapper(around_statement))
        yield
    assert passed.count(step) >= batch


@contextmanager
def killing():
    """Gives a function that runs a command in a process of its own, and kills that at a step of a batch.

    Each process is forked from one that has Django loaded, since loading it takes most of the time.
    """
    arguments, pipe = [sys.executable, "-m", "tests.support.faults"], subprocess.PIPE
    with subprocess.Popen(
        arguments, cwd=ROOT, env=environment(), stdin=pipe, stdout=pipe, text=True
    ) as parent:

        def kill_at(step, batch, command):
            print(json.dumps([step, batch, command]), file=parent.stdin, flush=True)
            assert int(parent.stdout.readline()) == -signal.SIGKILL

        yield kill_at


def _run_until_killed(step, batch, command):
    with fault_at(step, batch, lambda: os.kill(os.getpid(), signal.SIGKILL)):
        call_command(*command, stdout=io.StringIO())


if __name__ == "__main__":
    django.setup()
    for name in ("prune", "undo"):
        load_command_class("conditioning_admin", name)
    for request in sys.stdin:
        child = multiprocessing.get_context("fork").Process(
            target=_run_until_killed, args=json.loads(request)
        )
        child.start()
        child.join()
        print(child.exitcode, flush=True)
