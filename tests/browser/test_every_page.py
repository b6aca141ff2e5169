"""axe-core, and the width of a small phone, on every page."""

import pytest
from axe_playwright_python.base import AXE_SCRIPT

from tests.support import bot
from tests.support.pages import confirm, persona_url
from tests.support.tour import every_page

pytestmark = pytest.mark.standalone

LONG = "W" * 250
# The rest of axe's report is large, and slow to hand over.
VIOLATIONS = """async () => (await axe.run({resultTypes: ["violations"]})).violations"""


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
    confirm(
        operator, operator.post(persona_url(tomori, "prune/"), {"only": bot.row(tomori, member, LONG).pk})
    )
    found = [url for url, page in every_page(operator, server, tomori).items() if b"<html" in page.getvalue()]
    return [
        *found,
        persona_url(tomori, "?show=all"),
        f"/servers/{server.server_disc_id}/lineages/99/",
        "/no-such-page/",
    ]


def faults(page):
    page.wait_for_function("() => !document.querySelector('.htmx-request')")
    found = [(v["id"], [node["html"][:120] for node in v["nodes"][:2]]) for v in page.evaluate(VIOLATIONS)]
    widest = "Math.max(...[...document.querySelectorAll('html, dialog')].map(part => part.scrollWidth))"
    return found + ["scrolls sideways"] * (page.evaluate(widest) > page.viewport_size["width"])


@pytest.mark.parametrize(("scheme", "width"), [("light", 360), ("dark", 1280)])
def test_no_page_has_an_accessibility_fault_or_scrolls_sideways(page_for, urls, tomori, scheme, width):
    page = page_for("operator", color_scheme=scheme, viewport={"width": width, "height": 800})
    page.add_init_script(AXE_SCRIPT)
    found = {}
    for url in urls:
        page.goto(url)
        found[url] = faults(page)
    page.goto(persona_url(tomori))
    page.get_by_role("button", name=f"Actions: {LONG}").click()
    found["the menu"] = faults(page)
    page.get_by_role("button", name="Prune", exact=True).click()
    page.get_by_role("dialog").wait_for()
    found["the review"] = faults(page)
    page.get_by_role("button", name="Prune 1 group").click()
    page.get_by_role("button", name="Undo").wait_for()
    found["the result"] = faults(page)
    assert len(found) > 15
    assert {url: problems for url, problems in found.items() if problems} == {}
