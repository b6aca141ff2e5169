import logging
import signal
import subprocess
import sys
import threading
import time
from contextlib import ExitStack
from datetime import timedelta

import pytest
from django.core.management import CommandError, call_command
from django.utils import timezone

from conditioning_admin.errors import BotDatabaseError
from conditioning_admin.installation import locks
from conditioning_admin.installation.models import WorkerLease
from conditioning_admin.installation.status import STALLED_AFTER, worker_is_running
from conditioning_admin.worker import lease, loop
from conditioning_admin.worker.lease import LockLease, RowLease
from conditioning_admin.worker.loop import Job, Lane, ScheduledJob, Worker
from tests.support import bot
from tests.support.processes import ROOT, environment

pytestmark = [pytest.mark.standalone, pytest.mark.commits]
on_sqlite = pytest.mark.skipif(not locks.are_available(), reason="Our own tables are on PostgreSQL.")


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.02)


def date_the_last_report(ago):
    WorkerLease.objects.update(working_at=timezone.now() - ago)


def broken():
    raise ValueError("a bug")


def bot_is_down():
    raise BotDatabaseError("connection refused\nand more detail")


@pytest.fixture
def lock_lease(db):
    held = LockLease()
    held.take_or_renew()
    yield held
    held.release()


@pytest.fixture(params=["by this engine's lease", "by a row"])
def start_worker(request, db, monkeypatch):
    monkeypatch.setattr(lease, "RENEW_EVERY_SECONDS", 0.02)
    if request.param == "by a row":
        monkeypatch.setattr(locks, "are_available", lambda: False)
    with ExitStack() as stack:

        def start(*jobs):
            worker = Worker(jobs)
            worker.start()
            stack.callback(worker.stop)
            return worker

        yield start


def test_a_failing_job_stops_no_other_and_is_tried_again(start_worker):
    attempts, runs = [], []

    def fail():
        attempts.append(len(runs))
        broken()

    start_worker(Job("broken", fail, 600), Job("sound", lambda: runs.append(1), 0.01))
    wait_until(lambda: len(attempts) == 2)
    assert attempts[1] > attempts[0]


def test_a_slow_job_delays_neither_another_lane_nor_the_lease(start_worker):
    began, may_end, polls = threading.Event(), threading.Event(), []

    def slow():
        began.set()
        may_end.wait()

    start_worker(Job("slow", slow, 600), Job("poll", lambda: polls.append(1), 0.01, Lane.WATCHING))
    assert began.wait(60)
    polls_before = len(polls)
    WorkerLease.objects.update(working_at=None)
    wait_until(lambda: len(polls) > polls_before + 3)
    wait_until(worker_is_running)
    may_end.set()


def test_a_second_worker_stands_by_until_the_first_stops(start_worker):
    runs = []
    first = start_worker(Job("note", lambda: runs.append("first"), 0.01))
    wait_until(lambda: runs)
    start_worker(Job("note", lambda: runs.append("second"), 0.01))
    wait_until(lambda: len(runs) > 40)
    assert set(runs) == {"first"}
    first.stop()
    wait_until(lambda: "second" in runs)


@pytest.mark.parametrize("kind", [pytest.param(LockLease, marks=on_sqlite), RowLease])
def test_one_of_many_rivals_gets_the_lease(db, kind):
    rivals = [kind() for _ in range(6)]
    bot.in_threads(*[rival.take_or_renew for rival in rivals])
    holders = [rival for rival in rivals if rival.is_held]
    for holder in holders:
        holder.release()
    assert len(holders) == 1


def test_a_holder_that_was_replaced_gives_up(db):
    paused, other = RowLease(), RowLease()
    paused.take_or_renew()
    WorkerLease.objects.update(expires_at=timezone.now().replace(year=2020))
    other.take_or_renew()
    paused.take_or_renew()
    assert other.is_held
    assert not paused.is_held


@pytest.mark.parametrize("has_locks", [pytest.param(True, marks=on_sqlite), False])
def test_a_second_process_takes_over_from_a_killed_one(db, has_locks):
    # The real command, with a shorter lease and one job.
    script = (
        "import django; django.setup()\n"
        "from conditioning_admin.installation import locks\n"
        "from conditioning_admin.worker import jobs, lease, loop\n"
        f"locks.are_available = lambda: {has_locks}\n"
        "lease.LEASE_SECONDS, lease.RENEW_EVERY_SECONDS = 1.5, 0.1\n"
        "jobs.JOBS[:] = [loop.Job('say', lambda: print('at work', flush=True), 600)]\n"
        "from django.core.management import call_command; call_command('worker')"
    )
    with ExitStack() as stack:

        def start():
            process = subprocess.Popen(
                [sys.executable, "-c", script], cwd=ROOT, env=environment(), stdout=subprocess.PIPE
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        first = start()
        assert any(b"at work" in line for line in first.stdout)
        second = start()
        assert b"running" in second.stdout.readline()
        first.kill()
        assert b"at work" in second.stdout.readline()

        second.send_signal(signal.SIGTERM)
        assert second.wait(60) == 0
        assert WorkerLease.objects.get().holder == ""
        assert worker_is_running()


def test_a_stuck_job_shows_as_a_stalled_worker(start_worker, monkeypatch):
    began, may_end = threading.Event(), threading.Event()
    monkeypatch.setattr(loop, "STUCK_AFTER_SECONDS", 0)
    start_worker(Job("stuck", lambda: (began.set(), may_end.wait()), 600))
    assert began.wait(60)

    def is_stalled_once_the_report_is_old():
        date_the_last_report(STALLED_AFTER)
        time.sleep(0.1)
        return not worker_is_running()

    wait_until(is_stalled_once_the_report_is_old)
    may_end.set()
    wait_until(worker_is_running)


@on_sqlite
def test_the_lock_vouches_for_a_worker_between_its_reports_but_not_for_a_frozen_one(lock_lease):
    date_the_last_report(timedelta(minutes=9))
    assert worker_is_running()
    date_the_last_report(timedelta(minutes=11))
    assert not worker_is_running()
    lock_lease.take_or_renew()
    assert worker_is_running()


def test_an_old_report_counts_for_nothing_without_the_lock(lock_lease):
    lock_lease.release()
    date_the_last_report(timedelta(minutes=1))
    assert not worker_is_running()


def test_a_worker_stores_what_its_jobs_remember_as_it_stops(start_worker):
    events = []
    worker = start_worker(
        Job("note", lambda: events.append("ran"), 600, at_stop=lambda: events.append("stored"))
    )
    wait_until(lambda: events)
    worker.stop()
    assert events == ["ran", "stored"]


def test_an_outage_is_logged_once_and_without_a_traceback(caplog):
    scheduled = ScheduledJob(Job("watch", bot_is_down, 1))
    for _ in range(50):
        scheduled.run()
    assert caplog.messages == ["The job “watch” failed, and will be tried again: connection refused"]
    assert "Traceback" not in caplog.text


def test_a_bug_is_logged_with_its_traceback(caplog):
    ScheduledJob(Job("sweep", broken, 1)).run()
    assert caplog.records[0].levelno == logging.ERROR
    assert "Traceback" in caplog.text


def test_once_runs_every_job_whoever_holds_the_lease_and_names_those_that_failed(lock_lease, monkeypatch):
    runs = []
    jobs = [Job("broken", broken, 600), Job("sound", lambda: runs.append(1), 600)]
    monkeypatch.setattr("conditioning_admin.management.commands.worker.JOBS", jobs)
    with pytest.raises(CommandError, match="failed, and the log says why: broken"):
        call_command("worker", once=True)
    assert runs == [1]


def test_the_health_check_says_whether_a_worker_is_running(db, client):
    stalled = client.get("/healthz")
    assert stalled.status_code == 200
    assert stalled.json()["worker"] == "stalled"
    call_command("worker", once=True)
    assert client.get("/healthz").json()["worker"] == "ok"
    WorkerLease.objects.update(working_at=timezone.now().replace(year=2020))
    assert client.get("/healthz").json()["worker"] == "stalled"


def test_a_costly_job_rests_long_enough_to_keep_to_its_share(monkeypatch):
    readings = iter([10.0, 12.0])
    monkeypatch.setattr(loop.time, "thread_time", lambda: next(readings))
    monkeypatch.setattr(loop.time, "monotonic", lambda: 100.0)
    scheduled = ScheduledJob(Job("costly", lambda: None, every_seconds=1, share_of_a_core=0.25))
    scheduled.run()
    assert scheduled.due_at == 108
