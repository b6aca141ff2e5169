"""Reloading the page that shows a new secret makes no other, and does not show it again."""

import pytest
from playwright.sync_api import expect

from conditioning_admin.permissions.models import ApiKey, Invitation
from conditioning_admin.web.models import KeptAnswer
from tests.support.pages import server_url


@pytest.mark.parametrize(
    ("path", "button", "secret", "model"),
    [
        ("access/", "Make an invitation link", "/auth/invitation/", Invitation),
        ("api-keys/", "Make the key", "cak_", ApiKey),
        ("connect/", "Make a key", "cak_", ApiKey),
    ],
)
def test_reloading_makes_no_second_one(page_for, tomori, path, button, secret, model):
    page = page_for("operator", java_script_enabled=False)
    page.goto(server_url(tomori.server, path))
    page.get_by_role("button", name=button).click()
    expect(page.locator("pre")).to_contain_text(secret)
    KeptAnswer.objects.all().delete()  # As when the time for a double click has passed.
    page.reload()
    assert model.objects.count() == 1
    assert secret not in page.content()


def test_a_secret_is_not_shown_to_whoever_signs_in_next(client_for, account_for, server):
    browser, url = client_for("operator"), server_url(server, "api-keys/")
    browser.post(url)
    browser.force_login(account_for("manager"), "django.contrib.auth.backends.ModelBackend")
    assert "cak_" not in browser.get(url).text
