"""`serve` starts on a data folder of release 1.0.0, and a manager goes on to a pin and a rule.

Attached, the bot's database has only the grants of that release's `role.sql`.
"""

import json
import sqlite3
import time
from contextlib import closing
from functools import partial
from pathlib import Path

import psycopg
import pytest
from django.conf import settings

from tests.support.processes import manage
from tests.support.serving import serving

pytestmark = [pytest.mark.both_modes, pytest.mark.commits]

HERE = Path(__file__).parent
FOLDER = HERE / "written_by_1_0_0" / ("attached" if settings.ATTACHED else "standalone")
STORY = json.loads((FOLDER / "story.json").read_text(encoding="utf-8"))
HOME = f"/servers/{STORY['server_id']}/"
PERSONA = f"personas/{STORY['persona_id']}"
LESSON = "remembered my birthday"
_PATIENCE_SECONDS = 60

_GESTURE = """
    INSERT INTO conditioning_history (
        server_id, persona_lineage_id, conditioning_type, action_key, reason_text, reason_normalized,
        user_id, count, created_at, updated_at
    )
    VALUES (1, 4, 'reward', 'hug', '{reason}', '{reason}', 2, 1, {now}, {now})
"""


class OldInstallation:
    def __init__(self, data_dir, cluster):
        self.settings = {"DATA_DIR": data_dir, "WORKERS": 1}
        own_file = data_dir / "conditioning_admin.sqlite3"
        with closing(sqlite3.connect(own_file)) as database:
            database.executescript((FOLDER / "own.sql").read_text(encoding="utf-8"))
        self._connect_as_bot = partial(sqlite3.connect, own_file, timeout=30, isolation_level=None)
        self._now = "strftime('%Y-%m-%d %H:%M:%f', 'now')"
        if cluster:
            self._attach(cluster)

    def _attach(self, cluster):
        # The usual role exists already, so the old one gets a name of its own.
        old_role = (HERE / "offered_by_1_0_0" / "role.sql").read_text(encoding="utf-8")
        cluster.create_bot_database("upgraded")
        with cluster.connect("upgraded") as connection:
            connection.execute((FOLDER / "bot.sql").read_text(encoding="utf-8"))
            connection.execute("DROP ROLE IF EXISTS old_role")
            connection.execute(old_role.replace("conditioning_admin", "old_role"))
        self.settings["BOT_DATABASE_URL"] = cluster.url("old_role", "change-me", "upgraded")
        self._connect_as_bot = partial(psycopg.connect, cluster.url(database="upgraded"), autocommit=True)
        self._now = "now()"

    def bot_records(self, reasons):
        with closing(self._connect_as_bot()) as connection:
            for reason in reasons:
                connection.execute(_GESTURE.format(reason=reason, now=self._now))


@pytest.fixture
def old(tmp_path, cluster):
    return OldInstallation(tmp_path, cluster)


def api(served, method, path, body=None):
    """With the key that release 1.0.0 made."""
    headers = {"Authorization": f"Bearer {STORY['key']}"}
    response = served.visitor().request(method, f"/api/v1/{path}", json=body, headers=headers)
    assert response.ok, response.text
    return response


def wait_until_held(served):
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not (held := api(served, "GET", "held").json()["held"]):
        assert time.monotonic() < deadline, served.log
        time.sleep(0.1)
    return [row["reason"] for row in held]


def test_an_upgraded_installation_keeps_a_pin_under_a_flood_and_holds_what_a_rule_catches(old):
    with serving(**old.settings) as served:
        assert api(served, "GET", f"{PERSONA}/context.txt").text == STORY["block"]
        mia = served.visitor()
        assert mia.try_password("mia", STORY["password"]).status_code == 302
        assert "Demo server" not in mia.get("/").text

        groups = api(served, "GET", f"{PERSONA}/groups").json()["groups"]
        [lesson] = [group for group in groups if group["reason"] == LESSON]
        api(served, "PUT", f"{PERSONA}/groups/{lesson['id']}/pin")
        api(served, "POST", "rules", {"kind": "words", "words": ["scam"]})
        old.bot_records([f"flood number {number}" for number in range(12)])
        old.bot_records(["join my scam"])

        assert wait_until_held(served) == ["join my scam"]
        block = api(served, "GET", f"{PERSONA}/context.txt").text
        assert LESSON in block
        assert "scam" not in block
        assert "join my scam" in mia.get(HOME + "held/").text
        for page in ("", "rules/", "review/", "capabilities/", "activity/", f"{PERSONA}/"):
            assert mia.get(HOME + page).status_code == 200, page

        assert manage("unpin", "--all", **old.settings).stdout == "Unpinned 1 group.\n"
        assert LESSON not in api(served, "GET", f"{PERSONA}/context.txt").text
        assert " ERROR " not in served.log
        assert "permission denied" not in served.log
