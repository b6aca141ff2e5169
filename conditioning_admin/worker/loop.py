"""Runs the jobs: a thread for each lane, and one that keeps the lease however long a job takes."""

import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from multiprocessing.util import Finalize

from django import db

from conditioning_admin.installation import locks
from conditioning_admin.worker import lease
from conditioning_admin.worker.schedule import Job, Lane, ScheduledJob

_STAND_BY_SECONDS = 0.25
_STOP_WITHIN_SECONDS = 3.0


class Worker:
    def __init__(self, jobs: Sequence[Job]) -> None:
        self._jobs = [ScheduledJob(job) for job in jobs]
        self._lease = lease.LockLease() if locks.are_available() else lease.RowLease()
        self._stopping = threading.Event()
        self._threads: list[threading.Thread] = []

    def start(self) -> None:
        """Returns at once. The worker stops when the process ends, or at `stop`."""
        renewal = ScheduledJob(Job("keep the lease", self._keep_lease, lease.RENEW_EVERY_SECONDS))
        self._start_thread("lease", [renewal], needs_lease=False)
        for lane in Lane:
            in_lane = [scheduled for scheduled in self._jobs if scheduled.job.lane == lane]
            if in_lane:
                self._start_thread(lane, in_lane, needs_lease=True)
        # Unlike `atexit`, this also runs at the end of the child processes that `serve` starts.
        Finalize(None, self.stop, exitpriority=0)

    def stop(self) -> None:
        """Gives running jobs a moment to end, then frees the lease so that another process need not wait."""
        self._stopping.set()
        deadline = time.monotonic() + _STOP_WITHIN_SECONDS
        for thread in self._threads:
            thread.join(max(0.0, deadline - time.monotonic()))
        if self._lease.is_held:
            for scheduled in self._jobs:
                scheduled.stop()
            with suppress(db.Error):  # The lease then expires by itself.
                self._lease.release()

    def _start_thread(self, name: str, jobs: list[ScheduledJob], *, needs_lease: bool) -> None:
        thread = threading.Thread(
            target=self._run_in_turn, args=(jobs, needs_lease), name=f"worker-{name}", daemon=True
        )
        self._threads.append(thread)
        thread.start()

    def _keep_lease(self) -> None:
        is_stuck = any(scheduled.is_stuck for scheduled in self._jobs)
        self._lease.take_or_renew(is_working=not is_stuck)

    def _run_in_turn(self, jobs: list[ScheduledJob], needs_lease: bool) -> None:
        while not self._stopping.is_set():
            next_job = min(jobs, key=lambda scheduled: scheduled.due_at)
            seconds_to_go = next_job.due_at - time.monotonic()
            if seconds_to_go > 0:
                self._stopping.wait(seconds_to_go)
            elif needs_lease and not self._lease.is_held:
                self._stopping.wait(_STAND_BY_SECONDS)
            else:
                next_job.run()
                # As after a request: the bot's connection goes back to its pool, and a broken one is dropped.
                with suppress(db.Error):
                    db.close_old_connections()
        db.connections.close_all()


def run_once(jobs: Sequence[Job]) -> list[Job]:
    """Runs every job now, in order, whoever holds the lease. Returns those that failed."""
    failed = []
    for job in jobs:
        scheduled = ScheduledJob(replace(job, run=job.run_in_full or job.run))
        if not scheduled.run():
            failed.append(job)
        scheduled.stop()
    lease.report_work_done()
    return failed
