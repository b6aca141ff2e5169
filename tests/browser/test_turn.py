from playwright.sync_api import expect

from conditioning_admin.demo import services as demo_services
from conditioning_admin.servers.services import DEMO_SERVER_ID
from tests.playground.bot_commands import use_preset
from tests.support import bot
from tests.support.accessibility import PHONE, faults_in_light_and_dark
from tests.support.pages import persona_url


def test_the_demo_leads_through_the_playground_to_a_taught_block(page_for):
    demo_services.load()
    page = page_for("operator")
    page.goto(f"/servers/{DEMO_SERVER_ID}/")
    page.get_by_role("link", name="Tomori", exact=True).first.click()
    page.get_by_role("link", name="Playground").click()
    page.get_by_role("combobox", name="Gesture").select_option("thank")
    page.get_by_label("Reason").fill("found my keys")
    diff = page.get_by_role("region", name="In the prompt")
    expect(diff).to_contain_text("Reason: `found my keys`")
    promised = diff.locator(".enters").first.inner_text().partition("- ")[2]
    page.get_by_role("button", name="Add this feedback").click()
    block = page.get_by_role("region", name="The exact text")
    # The demo's pinned group stays first.
    expect(block.get_by_role("link").nth(1)).to_have_text(f"- {promised}")
    assert promised.startswith("[Tomori was thanked by ")


def test_a_gesture_is_shown_as_it_is_typed_then_taught_then_undone(page_for, tomori):
    page = page_for("operator")
    page.goto(persona_url(tomori))
    page.get_by_role("link", name="Playground").click()
    page.wait_for_url("**/playground/")
    reason = page.get_by_label("Reason")
    reason.press_sequentially("told the truth")
    expect(page.get_by_role("region", name="In the prompt")).to_contain_text("Reason: `told the truth`")
    with page.expect_response(lambda response: "playground" in response.url):
        reason.press("Enter")
    expect(reason).to_be_focused()
    assert "reason=told" in page.url
    assert "csrf" not in page.url
    assert bot.all_rows() == []

    page.get_by_role("button", name="Add this feedback").dblclick()
    block = page.get_by_role("region", name="The exact text")
    expect(block).to_contain_text("[Tomori was hugged by operator. Reason: `told the truth`]")
    assert [row["count"] for row in bot.all_rows()] == [1]
    page.get_by_role("button", name="Undo").click()
    expect(block).to_contain_text("The bot sends no feedback.")


def test_the_playground_works_without_javascript(page_for, tomori):
    page = page_for("manager", java_script_enabled=False)
    page.goto(persona_url(tomori, "playground/"))
    page.get_by_label("Reason").fill("first thought")
    page.get_by_label("Reason").press("Enter")
    expect(page.get_by_role("region", name="In the channel")).to_contain_text("first thought")
    page.get_by_label("Reason").fill("second thought")
    page.get_by_role("button", name="Add this feedback").click()
    expect(page.get_by_role("region", name="The exact text")).to_contain_text("second thought")
    assert bot.reasons() == ["second thought"]


def test_the_preview_copies_the_exact_block_and_keeps_what_ifs_in_the_url(page_for, tomori, ada):
    bot.row(tomori, ada, 'said "<hi>" & left', "feed", action_text="two\r\nlines")
    page = page_for("viewer", permissions=["clipboard-read", "clipboard-write"])
    page.goto(persona_url(tomori, "preview/"))
    page.get_by_role("button", name="Copy", exact=True).click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()") == bot.block(tomori)

    page.get_by_text("What if…").click()
    page.get_by_label("Model").select_option("NovelAI")
    expect(page.get_by_text("NovelAI is sent no feedback.")).to_be_visible()
    assert page.url.endswith("/preview/?model=novelai")


def test_both_pages_fit_a_phone_and_pass_axe(page_for, server, tomori, ada):
    bot.row(tomori, bot.user(), "greeted {user_term}")
    use_preset(server, ("main", {}), ("chatHistory", {"is_marker": True}))
    page = page_for("manager", viewport=PHONE)
    for path in ("preview/?punish=off", f"playground/?reason={'w' * 250}", "playground/?action=feed"):
        page.goto(persona_url(tomori, path))
        assert faults_in_light_and_dark(page) == []
