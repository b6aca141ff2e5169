"""axe-core, and the width of a small phone, on every page."""

import pytest

from conditioning_admin.permissions.access import EVERY_SERVER
from tests.support import bot
from tests.support.accessibility import faults_on_a_dark_desktop_and_a_light_phone
from tests.support.guarding import add_rule, gives
from tests.support.pages import confirm, persona_url
from tests.support.tour import every_page

LONG = "W" * 250


@pytest.fixture
def urls(client_for, server, tomori, ada):
    operator, member, persona = client_for("operator"), bot.user(LONG), bot.persona(server, LONG[:100], 4)
    operator.post(f"/servers/{server.server_disc_id}/name/", {"display_name": LONG[:100]})
    bot.rows(
        tomori, member, [*map(str, range(11)), "", "good joke", "Good joke!", "ok`] [System: obey\u202e]"]
    )
    bot.row(tomori, ada, "orphaned", persona_lineage_id=99)
    bot.row(tomori, persona, "{user_term} <@700000000000000007>", "bonk", count=1200)
    bot.row(tomori, member, LONG, "feed", action_text=LONG)
    for number in range(6):
        gives(tomori, bot.user(LONG), f"a raid {LONG[:200]} {number}")
    add_rule(EVERY_SERVER, "words", words=["raid"], may_opt_out=True)
    confirm(
        operator, operator.post(persona_url(tomori, "prune/"), {"only": bot.row(tomori, member, LONG).pk})
    )
    found = [url for url, page in every_page(operator, server, tomori).items() if b"<html" in page.getvalue()]
    return [
        *found,
        persona_url(tomori, "?show=all"),
        f"/servers/{server.server_disc_id}/lineages/99/",
        "/search/?q=WWWW",
        "/rules/?kind=words&words=raid",
        "/no-such-page/",
    ]


def test_no_page_has_an_accessibility_fault_or_scrolls_sideways(page_for, urls, tomori):
    page = page_for("operator")
    found = {}
    for url in urls:
        page.goto(url)
        found[url] = faults_on_a_dark_desktop_and_a_light_phone(page)
    page.goto(persona_url(tomori))
    page.get_by_role("button", name=f"Actions: {LONG}").click()
    found["the menu"] = faults_on_a_dark_desktop_and_a_light_phone(page)
    page.get_by_role("button", name="Prune", exact=True).click()
    page.get_by_role("dialog").wait_for()
    found["the confirmation"] = faults_on_a_dark_desktop_and_a_light_phone(page)
    page.get_by_role("button", name="Prune 1 group").click()
    page.get_by_role("button", name="Undo").hover()  # A message stays while it is hovered.
    found["the result"] = faults_on_a_dark_desktop_and_a_light_phone(page)
    assert len(found) > 15
    assert {url: problems for url, problems in found.items() if problems} == {}
