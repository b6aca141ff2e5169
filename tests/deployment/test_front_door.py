"""Headers and cookies, as proxies and neighbouring apps leave them."""

import pytest
from django.conf import settings as django_settings
from django.test import Client

from conditioning_admin.pages.responses import client_address
from tests.support.pages import server_url

SESSION = django_settings.SESSION_COOKIE_NAME


@pytest.mark.parametrize(
    ("forwarded", "address"),
    [
        ("203.0.113.8:51000", "203.0.113.8"),
        ("198.51.100.1, 203.0.113.8", "203.0.113.8"),
        ("[2001:db8::7]:51000", "2001:db8::"),
        ("[2001:db8::7]", "2001:db8::"),
        ("2001:db8::7", "2001:db8::"),
        ("[::ffff:203.0.113.8]:51000", "203.0.113.8"),
        ("unknown", "127.0.0.1"),
    ],
)
def test_a_forwarded_address_is_read_with_or_without_a_port(rf, settings, forwarded, address):
    settings.PROXY_COUNT = 1
    assert client_address(rf.get("/", headers={"X-Forwarded-For": forwarded})) == address


@pytest.mark.parametrize(
    "headers",
    [
        {"HX-Current-URL": "http://[x"},
        {"HX-Current-URL": "http://%5Bx", "HX-Current-URL-URI-AutoEncoded": "true"},
    ],
)
def test_an_unreadable_current_url_still_leads_to_sign_in(db, client, headers):
    response = client.get("/", headers={"HX-Request": "true", **headers})
    assert response["HX-Redirect"].startswith("/auth/sign-in/")


def post_with_no_origin(site, with_token=True):
    client = Client(enforce_csrf_checks=True)
    client.get("/auth/sign-in/", secure=True)
    headers = {"Origin": "null", "Sec-Fetch-Site": site}
    if with_token:
        headers["X-CSRFToken"] = client.cookies[django_settings.CSRF_COOKIE_NAME].value
    return client.post("/auth/sign-in/", headers=headers, secure=True)


def test_our_own_form_passes_without_an_origin_but_not_without_its_token(db):
    assert post_with_no_origin("same-origin").status_code == 200
    assert post_with_no_origin("same-origin", with_token=False).status_code == 403


@pytest.mark.parametrize("site", ["cross-site", "same-site", None])
def test_any_other_form_without_an_origin_is_refused_with_the_real_cause(db, site):
    response = post_with_no_origin(site)
    assert response.status_code == 403
    assert "Referrer-Policy" in response.text
    assert "BASE_URL" not in response.text


def test_another_django_apps_cookies_are_neither_used_nor_touched(manager, server, tomori):
    theirs = {"sessionid": "a" * 32, "csrftoken": "b" * 32, "messages": "theirs"}
    manager.cookies.load(theirs)
    manager.post(server_url(server, "switches/"), {"kind": "reward", "enabled": "off"})
    assert manager.get(server_url(server)).status_code == 200
    manager.post("/auth/sign-out/")
    assert manager.get("/auth/sign-in/").status_code == 200
    for name, value in theirs.items():
        assert manager.cookies[name].value == value
