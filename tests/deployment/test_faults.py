"""The bot's database fails under a running `serve`."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from tests.support import bot
from tests.support.pages import persona_url, server_url
from tests.support.serving import serving

pytestmark = pytest.mark.attached


@contextmanager
def down(cluster):
    cluster.stop()
    try:
        yield
    finally:
        cluster.start()


@contextmanager
def locked(cluster):
    with cluster.connect(autocommit=False) as upgrade:
        upgrade.execute("LOCK servers, conditioning_history")
        yield


def test_pages_say_so_the_log_opens_and_all_recovers(cluster, tomori, ada):
    bot.row(tomori, ada)
    paths = [persona_url(tomori), "/healthz", server_url(tomori.server, "activity/")]
    with serving(WORKERS=1) as served, ThreadPoolExecutor(3) as pool:
        operator = served.operator()
        operator.post(server_url(tomori.server, "switches/"), data={"kind": "punish", "enabled": "off"})

        def visit():
            return list(pool.map(operator.get, paths))

        for fault in (locked, down):
            with fault(cluster):
                page, health, log = visit()
            assert page.status_code == 503
            assert "database is not answering" in page.text
            assert health.status_code == 503
            assert health.json()["databases"] == {"default": "ok", "bot": "unavailable"}
            assert log.status_code == 200
            assert "Punishments for Tomori switched off" in log.text
            assert [response.status_code for response in visit()] == [200, 200, 200]

        with down(cluster):
            pass  # A restart between two requests leaves only dead connections in the pool.
        assert [response.status_code for response in visit()] == [200, 200, 200]
        assert "Traceback" not in served.log
        assert "change-me" not in served.log
