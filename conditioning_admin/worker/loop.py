"""Runs the jobs: a thread for each lane, and one that keeps the lease however long a job takes."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import partial
from multiprocessing.util import Finalize

from django import db

from conditioning_admin.errors import first_line
from conditioning_admin.installation import disk, locks
from conditioning_admin.worker import lease

logger = logging.getLogger("conditioning_admin.worker")

REPEAT_LOG_AFTER_SECONDS = 600
STUCK_AFTER_SECONDS = 300
_FREQUENT_JOB_RETRY_SECONDS = 5
_RARE_JOB_RETRY_SECONDS = 60
_STAND_BY_SECONDS = 0.25
_STOP_WITHIN_SECONDS = 3.0


class Lane(StrEnum):
    """A thread. The jobs of one lane take turns, and never wait for those of another."""

    WATCHING = "watching"
    """Only for what must happen within a second or two."""
    GAPS = "gaps"
    """Notes whether the watching goes on, so it cannot wait for it."""
    NOTICES = "notices"
    """Passes on which lineages changed, to history and the findings."""
    ALERTS = "alerts"
    MODEL = "model"
    """A model can take minutes over one answer."""
    UPKEEP = "upkeep"
    """For slow work. A job with much to do should stop after some seconds, and go on at its next turn."""


@dataclass(frozen=True)
class Job:
    name: str
    run: Callable[[], object]
    every_seconds: float
    lane: Lane = Lane.UPKEEP
    share_of_a_core: float = 1.0
    """Its turns are spaced out to keep it within this, since it shares Python's one core with the pages."""
    run_in_full: Callable[[], object] | None = None
    """For a job that leaves some of its work for its next turn: what `worker --once` runs instead."""
    at_stop: Callable[[], object] | None = None
    """Stores what the job has kept in memory. A process that is killed never gets to it."""


class ScheduledJob:
    """A job in one process. It is due at once, since nobody knows how long ago it last ran."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.due_at = 0.0
        self._running_since: float | None = None
        self._failures = 0
        self._last_logged: dict[type[Exception], float] = {}

    @property
    def is_stuck(self) -> bool:
        since = self._running_since
        return since is not None and time.monotonic() - since > STUCK_AFTER_SECONDS

    def run(self) -> bool:
        """Runs the job and sets when it is next due. Returns whether it succeeded."""
        started = self._running_since = time.monotonic()
        cpu_before = time.thread_time()
        try:
            self.job.run()
        except Exception as error:
            self._failures += 1
            self.due_at = time.monotonic() + self._retry_seconds()
            disk.notice(error)
            self._log_failure(error)
            return False
        finally:
            self._running_since = None

        self._failures = 0
        cpu_seconds = time.thread_time() - cpu_before
        self.due_at = started + max(self.job.every_seconds, cpu_seconds / self.job.share_of_a_core)
        return True

    def stop(self) -> None:
        if self.job.at_stop:
            with suppress(db.Error):
                self.job.at_stop()

    def _retry_seconds(self) -> float:
        """Doubles from one second, so a passing fault costs little and a lasting one is not hammered."""
        longest = max(self.job.every_seconds, _FREQUENT_JOB_RETRY_SECONDS)
        longest = min(longest, _RARE_JOB_RETRY_SECONDS)
        doublings = min(self._failures - 1, 10)
        return min(2.0**doublings, longest)

    def _log_failure(self, error: Exception) -> None:
        """Logs each kind of error once in ten minutes, however often the job is tried."""
        now = time.monotonic()
        last_logged = self._last_logged.get(type(error))
        if last_logged is not None and now - last_logged < REPEAT_LOG_AFTER_SECONDS:
            return
        self._last_logged[type(error)] = now

        message = "The job “%s” failed, and will be tried again: %s"
        if isinstance(error, db.OperationalError):
            # A database that is down or locked is no bug, so a traceback would say nothing more.
            logger.warning(message, self.job.name, first_line(error))
        else:
            logger.error(message, self.job.name, first_line(error), exc_info=error)


class Worker:
    def __init__(self, jobs: Sequence[Job]) -> None:
        self._jobs = [ScheduledJob(job) for job in jobs]
        self._lease = lease.LockLease() if locks.are_available() else lease.RowLease()
        self._stopping = threading.Event()
        self._threads: list[threading.Thread] = []

    def start(self) -> None:
        """Returns at once. The worker stops when the process ends, or at `stop`."""
        renewal = ScheduledJob(Job("keep the lease", self._keep_lease, lease.RENEW_EVERY_SECONDS))
        lanes = {"lease": [renewal]}
        for scheduled in self._jobs:
            lanes.setdefault(scheduled.job.lane, []).append(scheduled)
        for name, jobs in lanes.items():
            run = partial(self._run_in_turn, jobs, needs_lease=renewal not in jobs)
            thread = threading.Thread(target=run, name=f"worker-{name}", daemon=True)
            self._threads.append(thread)
            thread.start()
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

    def _keep_lease(self) -> None:
        is_stuck = any(scheduled.is_stuck for scheduled in self._jobs)
        self._lease.take_or_renew(is_working=not is_stuck)

    def _run_in_turn(self, jobs: list[ScheduledJob], *, needs_lease: bool) -> None:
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
