"""The keys page and the API reference in Chromium, where a breach of the CSP fails the test."""

import pytest
from playwright.sync_api import expect

from tests.api.calls import Api
from tests.support.accessibility import PHONE, faults
from tests.support.pages import server_url


@pytest.mark.parametrize("script", [True, False])
def test_a_manager_makes_a_key_and_revokes_it_on_a_phone(page_for, server, script):
    page = page_for("manager", java_script_enabled=script, viewport=PHONE)
    page.goto(server_url(server, "api-keys/"))
    page.get_by_label("What it is for").fill("Our bot")
    page.keyboard.press("Enter")
    expect(page.get_by_label("Your new key")).to_be_focused()
    api = Api(page.get_by_label("Your new key").input_value())
    assert api.call("GET", "personas").status_code == 200
    page.locator("main summary").press("Enter")
    if script:
        assert faults(page) == []
    page.get_by_role("button", name="Revoke for good").click()
    expect(page.get_by_text("Revoked by manager")).to_be_visible()
    assert api.call("GET", "personas").status_code == 401


def test_the_reference_calls_the_api_and_loads_nothing_from_elsewhere(page_for, live_server, api, tomori):
    page, urls = page_for("visitor"), []
    page.on("request", lambda request: urls.append(request.url))
    page.goto("/api/v1/docs")
    page.get_by_role("button", name="Authorize").first.click()
    page.get_by_role("textbox").fill(api.secret)
    page.get_by_role("button", name="Apply credentials").click()
    page.get_by_role("button", name="Close").last.click()
    page.get_by_text("List Personas").click()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_role("button", name="Execute").click()
    expect(page.get_by_text('"Tomori"')).to_be_visible()
    assert all(url.startswith(live_server.url) for url in urls)
    assert faults(page) == []
