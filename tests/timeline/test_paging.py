import html
import random
import re

import pytest

from conditioning_admin.history.models import Version
from conditioning_admin.ledger.models import Change
from conditioning_admin.permissions.models import Source
from conditioning_admin.servers.services import rename
from conditioning_admin.timeline import entries, views
from tests.history.looking import prune, work
from tests.support import bot
from tests.support.examples import MODE_SEED, scaled
from tests.support.guarding import gives
from tests.support.held import hold
from tests.support.pages import server_url


def happen(chance, persona, member, author):
    """Makes a version, a change, or both."""
    event, reason = chance.choice(["give"] * 3 + ["prune", "hold", "rename"]), f"reason {bot.number()}"
    if event == "rename":
        rename(persona.server.server_disc_id, reason, author)
        return
    gives(persona, member, reason)
    work()
    if event == "prune":
        prune(persona, reason)
    elif event == "hold":
        hold(persona, member, [f"held {reason}"])
    work()


def on_all_pages(client, url, query=""):
    """The entries, as one reads them by pressing Older."""
    for _ in range(100):
        page = client.get(f"{url}?{query}")
        yield from page.context["entries"]
        older = re.search(r'rel="next" href="\?([^"]*)"', page.text)
        if older is None:
            return
        query = html.unescape(older[1])
    pytest.fail("The pages never end.")


@pytest.mark.parametrize("seed", range(scaled(4)))
def test_paging_shows_each_version_and_each_change_once(
    monkeypatch, manager, server, tomori, aoi, opened, ada, author, seed
):
    chance = random.Random(2 * seed + MODE_SEED)
    for _ in range(14):
        happen(chance, chance.choice([tomori, aoi]), ada, author)
    for name, most in (("MOST_ENTRIES", chance.randint(1, 4)), ("MOST_VERSIONS", chance.randint(2, 6))):
        for module in (entries, views):
            monkeypatch.setattr(module, name, most)
    changes = list(Change.objects.exclude(source=Source.RULE).order_by("-pk"))
    every_version = Version.objects.order_by("pk")

    for page, query, versions in [
        ("history/", "", every_version),
        ("history/", "unfolded=1", every_version),
        ("activity/", "", every_version.filter(change__in=changes)),
    ]:
        shown = list(on_all_pages(manager, server_url(server, page), query))
        assert [entry.change for entry in shown if entry.change] == changes
        assert sorted(one.pk for entry in shown for one in entry.versions) == [one.pk for one in versions]
        times = [entry.at for entry in shown]
        assert times == sorted(times, reverse=True)


def test_older_pages_keep_the_filter(monkeypatch, manager, server, tomori, aoi, opened, ada):
    for module in (entries, views):
        monkeypatch.setattr(module, "MOST_ENTRIES", 1)
    pruned = []
    for persona in (tomori, aoi, tomori, aoi):
        gives(persona, ada, "spam")
        pruned.append(prune(persona, "spam"))
    shown = list(on_all_pages(manager, server_url(server, "history/"), f"persona={aoi.pk}"))
    assert [entry.change for entry in shown if entry.change] == [pruned[3], pruned[1]]
    assert {name for entry in shown for name in entry.persona_names} == {"Aoi"}
