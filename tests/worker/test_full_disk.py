from contextlib import contextmanager

import pytest
from django.db import connection

from conditioning_admin.installation import disk
from conditioning_admin.installation.models import Checkpoint
from conditioning_admin.worker.loop import Job, ScheduledJob
from tests.api.calls import Api, failure
from tests.support.pages import server_url, text_of

pytestmark = [pytest.mark.standalone, pytest.mark.commits]


@pytest.fixture(autouse=True)
def forget_the_refusal_afterwards(monkeypatch):
    monkeypatch.setattr(disk, "_refused_until", 0.0)


@contextmanager
def no_space():
    """SQLite itself refuses every write, as it does when its file cannot grow."""

    def overfill(run, sql, *rest):
        if sql.startswith(("INSERT", "UPDATE")):
            connection.connection.execute("PRAGMA max_page_count = 1")
            sql = f"INSERT INTO {Checkpoint._meta.db_table} VALUES (hex(zeroblob(50000000)), '')"
            return run(sql, None, *rest[1:])
        return run(sql, *rest)

    with connection.execute_wrapper(overfill):
        yield
    connection.close()


def test_the_health_check_reports_too_little_free_space(db, client, monkeypatch):
    assert "disk" not in client.get("/healthz").json()
    monkeypatch.setattr(disk, "LEAST_FREE_BYTES", 2**70)
    answer = client.get("/healthz")
    assert answer.status_code == 503
    assert answer.json()["disk"] == "full"


def test_a_page_that_cannot_save_says_that_the_disk_is_full(manager, server):
    manager.raise_request_exception = False
    with no_space():
        page = manager.post(server_url(server, "name/"), {"display_name": "Tea House"})
    assert page.status_code == 507
    assert "The disk is full" in text_of(page)
    assert manager.get("/healthz").json()["disk"] == "full"


def test_the_api_says_that_the_disk_is_full(server, tomori, ada):
    api = Api.on(server)
    with no_space():
        assert failure(api.gesture(ada, tomori)) == (507, "disk_full", None)


def test_a_job_that_cannot_save_shows_in_the_health_check(db, client):
    with no_space():
        ScheduledJob(Job("write", lambda: Checkpoint.objects.create(name="any"), 1)).run()
    assert client.get("/healthz").json()["disk"] == "full"
