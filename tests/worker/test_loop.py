import logging
import signal
import subprocess
import sys
import threading
import time
from contextlib import ExitStack

import pytest
from django.core.management import CommandError, call_command
from django.utils import timezone

from conditioning_admin.errors import BotDatabaseError
from conditioning_admin.models.worker import WorkerLease
from conditioning_admin.queries.worker import worker_is_running
from conditioning_admin.worker import lease, schedule
from conditioning_admin.worker.lease import Lease
from conditioning_admin.worker.loop import Worker
from conditioning_admin.worker.schedule import Job, Lane, ScheduledJob
from tests.support import bot
from tests.support.processes import ROOT, environment

pytestmark = pytest.mark.standalone


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.02)


def holder():
    return WorkerLease.objects.values_list("holder", flat=True).first()


def broken():
    raise ValueError("a bug")


def bot_is_down():
    raise BotDatabaseError("connection refused\nand more detail")


@pytest.fixture
def start_worker(db, monkeypatch):
    monkeypatch.setattr(lease, "RENEW_EVERY_SECONDS", 0.02)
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
    expiry, polls_before = WorkerLease.objects.get().expires_at, len(polls)
    wait_until(lambda: len(polls) > polls_before + 3)
    wait_until(lambda: WorkerLease.objects.get().expires_at > expiry)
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


def test_one_of_many_rivals_gets_the_lease(db):
    rivals = [Lease() for _ in range(6)]
    bot.in_threads(*[rival.take_or_renew for rival in rivals])
    assert sum(rival.is_held for rival in rivals) == 1


def test_a_holder_that_was_replaced_gives_up(db):
    paused, other = Lease(), Lease()
    paused.take_or_renew()
    WorkerLease.objects.update(expires_at=timezone.now().replace(year=2020))
    other.take_or_renew()
    paused.take_or_renew()
    assert other.is_held
    assert not paused.is_held


def test_a_second_process_takes_over_from_a_killed_one(db):
    # The real command, with a shorter lease.
    script = (
        "import django; django.setup()\n"
        "from conditioning_admin.worker import lease\n"
        "lease.LEASE_SECONDS, lease.RENEW_EVERY_SECONDS = 1.5, 0.1\n"
        "from django.core.management import call_command; call_command('worker')"
    )
    with ExitStack() as stack:

        def start():
            process = subprocess.Popen(
                [sys.executable, "-c", script], cwd=ROOT, env=environment(), stdout=subprocess.PIPE
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            assert b"running" in process.stdout.readline()
            return process

        first = start()
        wait_until(holder)
        first_holder = holder()
        second = start()
        first.kill()
        wait_until(lambda: holder() != first_holder)
        assert holder()

        second.send_signal(signal.SIGTERM)
        assert second.wait(60) == 0
        assert holder() == ""


def test_a_stuck_job_shows_as_a_stalled_worker(start_worker, monkeypatch):
    may_end = threading.Event()
    monkeypatch.setattr(schedule, "STUCK_AFTER_SECONDS", 0)
    start_worker(Job("stuck", may_end.wait, 600))

    def stays_stalled_through_a_renewal():
        WorkerLease.objects.update(working_at=None)
        expiry = WorkerLease.objects.get().expires_at
        wait_until(lambda: WorkerLease.objects.get().expires_at > expiry)
        return not worker_is_running()

    wait_until(holder)
    wait_until(stays_stalled_through_a_renewal)
    may_end.set()
    wait_until(worker_is_running)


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


def test_once_runs_every_job_whoever_holds_the_lease_and_names_those_that_failed(db, monkeypatch):
    runs = []
    jobs = [Job("broken", broken, 600), Job("sound", lambda: runs.append(1), 600)]
    monkeypatch.setattr("conditioning_admin.management.commands.worker.JOBS", jobs)
    Lease().take_or_renew()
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
