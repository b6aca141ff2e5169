"""An idle worker writes next to nothing, and what it keeps in memory instead can be lost."""

from contextlib import closing, contextmanager
from datetime import timedelta
from sqlite3 import connect

import pytest
from django.db import connection
from django.utils import timezone

from conditioning_admin.history import recording, versions
from conditioning_admin.history.models import Gap, History, Version
from conditioning_admin.history.queries import gaps_between
from conditioning_admin.installation import locks
from conditioning_admin.review import summarising
from conditioning_admin.review.models import KnownFinding, LineageCheck, ServerSummary
from conditioning_admin.rules import probes, watching
from conditioning_admin.rules.kinds import RuleAction
from conditioning_admin.rules.models import Rule
from conditioning_admin.worker.jobs import JOBS
from conditioning_admin.worker.lease import LockLease
from tests.review.conftest import INJECTION
from tests.support import bot
from tests.support.guarding import add_rule, gives
from tests.worker.test_loop import on_sqlite

pytestmark = pytest.mark.commits


class Clock:
    def __init__(self):
        self.start = self.now = timezone.now()

    def watch_for(self, seconds):
        for _ in range(seconds // 10):
            self.now += timedelta(seconds=10)
            watching.watch()
            watching.note_watching()

    def gaps(self):
        """Each as seconds from the start. One that has not ended has None for its end."""
        found = []
        for gap in gaps_between(self.start, self.now):
            end = (gap.end - self.start).total_seconds() if gap.pk else None
            found.append(((gap.start - self.start).total_seconds(), end))
        return found


@pytest.fixture
def clock(server, tomori, monkeypatch):
    """Our own clock, which stands still until it is moved. The server has a rule and a history."""
    add_rule(server, "words", words=["scam"])
    recording.start_history(server)
    made = Clock()
    monkeypatch.setattr(timezone, "now", lambda: made.now)
    yield made
    kill()


def kill():
    watching._lock.release()
    watching._watched._ahead = {}
    for watermark in (
        probes.EACH_SECOND,
        probes.EACH_MINUTE,
        probes.OTHER_SERVERS,
    ):
        watermark._ahead, watermark.moved_at = {}, None


def run_every_job():
    for job in JOBS:
        (job.run_in_full or job.run)()


@contextmanager
def writing_nothing():
    with closing(connect(connection.settings_dict["NAME"])) as other:
        before = other.execute("PRAGMA data_version").fetchone()
        yield
        assert other.execute("PRAGMA data_version").fetchone() == before


@pytest.mark.both_modes
@on_sqlite
def test_idle_jobs_and_renewals_write_nothing(clock, tomori, ada):
    bot.row(tomori, ada, INJECTION)
    lease = LockLease()
    try:
        for _ in range(2):
            lease.take_or_renew()
            run_every_job()
        with writing_nothing():
            lease.take_or_renew()
            run_every_job()
    finally:
        lease.release()


@on_sqlite
def test_the_first_version_of_an_old_history_is_not_written_each_hour(clock):
    History.objects.update(started_at=clock.now - timedelta(days=40))
    Version.objects.update(at=clock.now - timedelta(days=40))
    versions.expire()
    clock.now += timedelta(hours=2)
    with writing_nothing():
        versions.expire()


def test_a_process_that_takes_over_judges_what_is_new_and_nothing_twice(clock, server, tomori, ada):
    rule = add_rule(server, "words", words=["spam"], action=RuleAction.ALERT)
    clock.watch_for(60)
    bot.row(tomori, ada, "first spam", updated_at=clock.now)
    clock.watch_for(60)
    kill()
    bot.row(tomori, ada, "second spam", updated_at=clock.now)
    clock.now += timedelta(hours=1)
    clock.watch_for(10)
    assert Rule.objects.get(pk=rule.pk).caught == 2


@pytest.mark.attached
class TestGaps:
    def test_quiet_minutes_are_no_gap(self, clock):
        for _ in range(12):
            clock.watch_for(60)
            assert clock.gaps() == []

    def test_a_gap_begins_when_the_probes_stop(self, clock):
        clock.watch_for(60)
        clock.now += timedelta(seconds=30)
        watching.note_watching()
        assert clock.gaps() == [(60, None)]
        clock.watch_for(10)
        assert clock.gaps() == [(60, 100)]

    def test_a_process_that_was_frozen_records_that_time(self, clock):
        clock.watch_for(60)
        clock.now += timedelta(seconds=30)
        clock.watch_for(10)
        assert clock.gaps() == [(60, 100)]

    def test_the_lock_of_a_frozen_process_stops_counting(self, clock):
        clock.watch_for(60)
        clock.now += timedelta(minutes=10)
        assert [end for _start, end in clock.gaps()] == [None]

    def test_a_quick_restart_is_no_gap(self, clock):
        clock.watch_for(60)
        watching.stop_watching()
        kill()
        clock.watch_for(10)
        assert clock.gaps() == []

    @on_sqlite
    def test_after_a_kill_the_gap_begins_with_the_last_feedback_that_was_seen(self, clock, tomori, ada):
        clock.watch_for(60)
        bot.row(tomori, ada, updated_at=clock.now)
        clock.watch_for(60)
        kill()
        assert clock.gaps() == [(70, None)]
        clock.watch_for(10)
        assert clock.gaps() == [(70, 130)]

    def test_one_run_beside_a_worker_makes_no_gap(self, clock):
        clock.watch_for(60)
        kill()
        the_workers = locks.Lock(locks.WATCHING)
        the_workers.take()
        clock.watch_for(10)
        the_workers.release()
        assert not Gap.objects.exists()


def test_the_daily_look_keeps_findings_that_are_still_true(clock, tomori, ada):
    bot.row(tomori, ada, INJECTION)
    summarising.check_all()
    before = ServerSummary.objects.get().version, KnownFinding.objects.get().pk
    clock.now += timedelta(days=1)
    summarising.check_all()
    assert (ServerSummary.objects.get().version, KnownFinding.objects.get().pk) == before
    assert LineageCheck.objects.get().checked_at == clock.now


def test_the_daily_look_finds_what_no_outline_shows(clock, tomori, ada):
    bot.row(tomori, ada, INJECTION)
    summarising.check_all()
    KnownFinding.objects.all().delete()
    summarising.check_all()
    assert KnownFinding.objects.count() == 0
    clock.now += timedelta(days=1)
    summarising.check_all()
    assert KnownFinding.objects.count() == 1


def test_a_round_takes_new_servers_at_once_and_the_others_when_it_begins_again(tomori, ada, monkeypatch):
    monkeypatch.setattr(summarising, "_round", summarising._Round())
    monkeypatch.setattr(summarising, "_SECONDS_PER_TURN", 600)
    summarising.check_some()
    gives(tomori, ada, INJECTION)
    gives(bot.persona(bot.server()), ada, INJECTION)
    serious = ServerSummary.objects.order_by("pk").values_list("serious", flat=True)
    summarising.check_some()
    assert list(serious.all()) == [0, 1]
    monkeypatch.setattr(summarising, "_SECONDS_PER_ROUND", 0)
    summarising.check_some()
    summarising.check_some()
    assert list(serious.all()) == [1, 1]
