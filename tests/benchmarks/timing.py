"""Times reads side by side."""

import statistics
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from tests.benchmarks.report import table

_BACKENDS = "SELECT pid FROM pg_stat_activity WHERE backend_type = 'client backend'"


class Stopwatch:
    """By the wall clock or, for a busy machine, by the CPU time of this process and PostgreSQL's."""

    def __init__(self, connection, rounds, by_cpu):
        self.connection = connection
        self.rounds = rounds
        self.by_cpu = by_cpu

    def medians(self, jobs_by_server):
        """Milliseconds, by measure and server. All take turns, so that a slow moment falls on all alike."""
        taken = defaultdict(list)
        for _ in range(self.rounds):
            for server_id, jobs in jobs_by_server.items():
                for name, job in jobs.items():
                    job()  # Untimed, so that no measure pays for the caches that another has emptied.
                    taken[name, server_id].append(1000 * self._seconds(job))
        medians = defaultdict(dict)
        for (name, server_id), milliseconds in taken.items():
            medians[name][server_id] = statistics.median(milliseconds)
        return medians

    def compare(self, jobs_by_server, headings):
        """Prints the medians as a table, with a column for each server, and returns them."""
        medians = self.medians(jobs_by_server)
        rows = []
        for name, by_server in medians.items():
            rows.append([name, *(f"{by_server[server_id]:.1f}" for server_id in headings)])
        table(["Milliseconds of CPU" if self.by_cpu else "Milliseconds", *headings.values()], rows)
        return medians

    def _seconds(self, job):
        if not self.by_cpu:
            start = time.perf_counter()
            job()
            return time.perf_counter() - start
        before = self._database_seconds()
        start = time.process_time()
        job()
        seconds = time.process_time() - start
        for pid, total in self._database_seconds().items():
            seconds += total - before.get(pid, 0)
        return seconds

    def _database_seconds(self):
        seconds = {}
        for (pid,) in self.connection.execute(_BACKENDS).fetchall():
            with suppress(FileNotFoundError, ProcessLookupError):  # Its connection has just closed.
                nanoseconds = Path(f"/proc/{pid}/schedstat").read_text().split()[0]
                seconds[pid] = int(nanoseconds) / 1e9
        return seconds
