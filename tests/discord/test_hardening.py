import re

import pytest

from tests.support.pages import persona_url
from tests.support.processes import manage
from tests.support.serving import serving


def test_pages_have_a_strict_policy_and_no_inline_script(manager, tomori):
    page = manager.get(persona_url(tomori))
    assert "default-src 'self'" in page["Content-Security-Policy"]
    assert "unsafe" not in page["Content-Security-Policy"]
    assert not re.search(r"<script(?![^>]* src=)| on[a-z]+=|hx-on| style=", page.content.decode())


def test_check_deploy_is_clean_for_an_https_base_url(tmp_path, monkeypatch):
    monkeypatch.delenv("DJANGO_ALLOW_ASYNC_UNSAFE", raising=False)  # An earlier browser test sets it.
    done = manage(
        "check", "--deploy", "--fail-level", "WARNING", BASE_URL="https://bot.example", DATA_DIR=tmp_path
    )
    assert done.returncode == 0
    assert done.stderr == ""


@pytest.mark.commits
def test_an_https_base_url_brings_secure_cookies_hsts_and_trust_in_the_proxy(db):
    with serving(BASE_URL="https://bot.example") as served:
        plain, proxied = (
            served.visitor().get(
                "/auth/sign-in/",
                allow_redirects=False,
                headers={"Host": "bot.example", "X-Forwarded-Proto": scheme},
            )
            for scheme in ("http", "https")
        )
    assert plain.headers["Location"] == "https://bot.example/auth/sign-in/"
    assert "Secure" in proxied.headers["Set-Cookie"]
    assert "max-age=31536000" in proxied.headers["Strict-Transport-Security"]


def test_password_sign_in_checks_next(client, account_for):
    account = account_for("manager")
    account.set_password("correct horse")
    account.save()
    fields = {"username": "manager", "password": "correct horse", "next": "https://example.org/"}
    assert client.post("/auth/sign-in/", fields).url == "/?start"
