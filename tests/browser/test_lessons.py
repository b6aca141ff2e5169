import pytest
from playwright.sync_api import expect

from tests.lessons.conftest import agree, regulars  # noqa: F401
from tests.lessons.prompts import chosen
from tests.support.accessibility import PHONE, faults_in_light_and_dark
from tests.support.browser import A_MOMENT_MS
from tests.support.pages import persona_url


@pytest.mark.parametrize("script", [True, False])
def test_a_manager_on_a_phone_turns_the_rule_on_combines_and_marks(page_for, tomori, agree, script):  # noqa: F811
    for reason, members in [("was brief", 2), ("kept it short", 3), ("wrote a haiku", 5)]:
        agree(reason, members)
    for number in range(10):
        agree("lol" + "l" * number, 1, days=5)
    page = page_for("manager", viewport=PHONE, java_script_enabled=script)

    def press(role, name):
        page.wait_for_timeout(A_MOMENT_MS * script)
        page.get_by_role(role, name=name, exact=True).click()

    page.goto(persona_url(tomori))
    press("button", "Choose the best lessons")
    press("button", "Give the slots to the best lessons")
    press("link", "Lessons: 3 of 10 lines")
    press("button", "It is filler: wrote a haiku")
    expect(page.get_by_role("link", name="wrote a haiku")).to_have_count(0)
    for reason in ("was brief", "kept it short"):
        page.get_by_role("checkbox", name=f"Select: {reason}").check()
    press("button", "Combine")
    expect(page.get_by_text("Wordings: 2")).to_be_visible()
    assert chosen() == ["kept it short"]
    assert not script or faults_in_light_and_dark(page) == []
