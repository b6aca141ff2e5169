from django.conf import settings
from django.utils import translation
from playwright.sync_api import expect

from conditioning_admin.demo import services as demo_services
from conditioning_admin.ledger.log_lines import groups_phrase
from tests.pages.languages.catalogues import TRANSLATED
from tests.pages.languages.reading import words
from tests.support import bot
from tests.support.pages import persona_url, server_url

# What reaches past the screen's edge, outside any box that is meant to scroll or to end in an ellipsis.
OVERFLOWING = """async () => {
  while (document.querySelector(".htmx-request")) await new Promise((resolve) => setTimeout(resolve, 20));
  const scrolls = (box) =>
    box && (/auto|scroll/.test(getComputedStyle(box).overflowX) || scrolls(box.parentElement));
  const isCut = (part) => getComputedStyle(part.parentElement).textOverflow === "ellipsis";
  const found = [...document.querySelectorAll("a, button, h1, h2, p, td, th, label, select, .badge")]
    .filter((part) => part.checkVisibility() && !part.closest(".unseen, .skip"))
    .filter((part) => !scrolls(part) && !isCut(part))
    .filter((part) => part.getBoundingClientRect().right > innerWidth + 1)
    .map((part) => part.outerHTML.slice(0, 100));
  return document.documentElement.scrollWidth > innerWidth ? ["the page", ...found] : found;
}"""


def test_a_manager_prunes_and_undoes_in_japanese(page_for, tomori, ada):
    bot.rows(tomori, ada, ["歌が上手", "うるさい"])
    before = bot.all_rows()
    with translation.override("ja"):
        prune_one_group = words("ja", "Prune %(groups)s", groups=groups_phrase(1))

    page = page_for("manager", locale="ja-JP")
    page.goto(persona_url(tomori))
    page.get_by_role("button", name=words("ja", "Actions") + ": うるさい").click()
    page.get_by_role("button", name=words("ja", "Prune"), exact=True).click()
    page.get_by_role("dialog").get_by_role("button", name=prune_one_group).click()
    expect(page.locator("#block")).not_to_contain_text("うるさい")
    expect(page.locator("#block")).to_contain_text("Tomori was hugged by Ada. Reason: `歌が上手`")
    page.get_by_role("button", name=words("ja", "Undo"), exact=True).click()
    expect(page.locator("#block")).to_contain_text("うるさい")
    assert bot.all_rows() == before


def test_a_visitor_chooses_a_language_without_javascript(page_for):
    page = page_for("visitor", java_script_enabled=False)
    page.goto("/auth/sign-in/?next=/findings/")
    page.get_by_role("button", name="Language").click()
    page.get_by_role("button", name="Español").click()
    expect(page.get_by_role("button", name=words("es", "Sign in"), exact=True)).to_be_visible()
    assert page.url.endswith("/auth/sign-in/?next=/findings/")


def test_nothing_overflows_a_small_phone_in_any_language(page_for, live_server):
    demo_services.load()
    persona = bot.table(bot.Persona).earliest("pk")
    folders = ["", "review/", "held/", "rules/", "members/", "activity/", "access/"]
    urls = ["/", persona_url(persona), *[server_url(persona.server, folder) for folder in folders]]
    cookie = settings.LANGUAGE_COOKIE_NAME

    found = {}
    page = page_for("operator", viewport={"width": 360, "height": 740})
    for language in TRANSLATED:
        page.context.add_cookies([{"name": cookie, "value": language, "url": live_server.url}])
        for url in urls:
            page.goto(url)
            if overflowing := page.evaluate(OVERFLOWING):
                found[language, url] = overflowing
        expect(page.locator("html")).to_have_attribute("lang", language)
    assert found == {}
