import re

import pytest

from tests.support import bot
from tests.support.pages import server_url
from tests.support.serving import serving

pytestmark = pytest.mark.attached


def test_two_instances_on_one_postgresql_share_sign_ins_lock_outs_and_changes(cluster, tomori, ada, tmp_path):
    bot.row(tomori, ada)
    cluster.create_database("dashboard")
    shared = {"DATABASE_URL": cluster.url(database="dashboard"), "SECRET_KEY": "shared" * 10, "WORKERS": 1}
    # Started together, so both find an empty database to migrate.
    with (
        serving(wait=False, DATA_DIR=tmp_path / "one", **shared) as one,
        serving(DATA_DIR=tmp_path / "two", **shared) as two,
    ):
        on_one, on_two = one.wait().visitor().use_link(two.printed), two.visitor()
        on_two.cookies.update(on_one.cookies)
        assert "Demo server" not in on_one.get("/").text

        off = {"kind": "reward", "enabled": "off"}
        page = on_one.post(server_url(tomori.server, "switches/"), data=off).text
        assert not bot.block(tomori)
        on_two.post(re.search(r'action="([^"]*/undo/)"', page)[1]).raise_for_status()
        assert "was kind" in bot.block(tomori)

        guesses = [
            (one, two)[n % 2].visitor().try_password("operator", "guess").status_code for n in range(6)
        ]
        assert guesses == [200, 200, 200, 200, 429, 429]

        on_two.post("/auth/sign-out/")
        assert on_one.get("/", allow_redirects=False).status_code == 302
