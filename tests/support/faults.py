"""Makes something go wrong at one step of a batch. As a script, it kills its own process there."""

import os
import signal
import sys
from contextlib import ExitStack, contextmanager
from unittest.mock import patch

import django
from django.core.management import call_command
from django.db import connections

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
        if sql.startswith('INSERT INTO "conditioning_admin_entry"'):
            reach("recording")
        if sql.startswith('UPDATE "conditioning_admin_batch"'):
            reach("marked")
        return result

    def around_commit(commit=connections["bot"].commit):
        reach("recorded")
        commit()
        reach("committed")

    with ExitStack() as stack:
        stack.enter_context(patch("conditioning_admin.services.changes.journal.BATCH_SIZE", 2))
        stack.enter_context(patch.object(connections["bot"], "commit", around_commit))
        for alias in ("default", "bot"):
            stack.enter_context(connections[alias].execute_wrapper(around_statement))
        yield
    assert passed.count(step) >= batch


if __name__ == "__main__":
    django.setup()
    with fault_at(sys.argv[1], int(sys.argv[2]), lambda: os.kill(os.getpid(), signal.SIGTERM)):
        call_command(*sys.argv[3:])
