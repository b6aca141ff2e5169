"""What a job is, when it is next due, and what becomes of its failures."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum

from django import db

from conditioning_admin.errors import first_line
from conditioning_admin.installation import disk

logger = logging.getLogger("conditioning_admin.worker")

REPEAT_LOG_AFTER_SECONDS = 600
STUCK_AFTER_SECONDS = 300
_FREQUENT_JOB_RETRY_SECONDS = 5
_RARE_JOB_RETRY_SECONDS = 60


class Lane(StrEnum):
    """A thread. The jobs of one lane take turns, and never wait for those of another."""

    WATCHING = "watching"
    """Only for what must happen within a second or two."""
    GAPS = "gaps"
    """Notes whether the watching goes on, so it cannot wait for it."""
    NOTICES = "notices"
    """Passes on which lineages changed, to history and the findings."""
    ALERTS = "alerts"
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
