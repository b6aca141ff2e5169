from datetime import timedelta

import pytest
from axes.models import AccessAttempt
from django.contrib.auth.models import User
from django.utils import timezone

from conditioning_admin.pages.responses import client_address


@pytest.fixture
def attempt(db, client):
    User.objects.create_superuser("kim", password="right")

    def post(password, url="/auth/sign-in/", forwarded="", **fields):
        fields |= {"username": "kim", "password": password}
        return client.post(url, fields, headers={"X-Forwarded-For": forwarded})

    return post


@pytest.mark.parametrize("url", ["/auth/sign-in/", "/admin/login/"])
def test_five_wrong_passwords_lock_out_even_the_right_one_for_a_while(attempt, url):
    assert [attempt("wrong", url).status_code for _ in range(5)] == [200, 200, 200, 200, 429]
    assert attempt("right", url).status_code == 429
    AccessAttempt.objects.update(attempt_time=timezone.now() - timedelta(minutes=16))
    assert attempt("right", url).status_code == 302


def test_behind_a_proxy_a_lock_out_follows_the_real_client(attempt, settings):
    settings.PROXY_COUNT = 1
    for number in range(5):
        attempt("wrong", forwarded=f"192.0.2.{number}, 203.0.113.9")
    assert attempt("right", forwarded="192.0.2.99, 203.0.113.9").status_code == 429
    assert attempt("right", forwarded="203.0.113.10").status_code == 302


@pytest.mark.parametrize(
    ("proxies", "forwarded", "address"),
    [
        (0, "203.0.113.9", "127.0.0.1"),
        (1, "", "127.0.0.1"),
        (1, "nonsense", "127.0.0.1"),
        (2, "192.0.2.1, 203.0.113.9, 198.51.100.1", "203.0.113.9"),
        (1, "2001:db8:1:2:3:4:5:6", "2001:db8:1:2::"),
        (1, "::ffff:203.0.113.9", "203.0.113.9"),
    ],
)
def test_the_clients_address_is_the_one_that_our_own_proxy_saw(rf, settings, proxies, forwarded, address):
    settings.PROXY_COUNT = proxies
    assert client_address(rf.get("/", headers={"X-Forwarded-For": forwarded})) == address


@pytest.mark.parametrize(("wanted", "reached"), [("/admin/", "/admin/"), ("//example.org/", "/?start")])
def test_signing_in_leads_only_to_our_own_pages(attempt, wanted, reached):
    assert attempt("right", next=wanted).url == reached


def test_signing_out_takes_a_post(manager):
    assert manager.get("/auth/sign-out/").status_code == 405
    manager.post("/auth/sign-out/")
    assert manager.get("/").status_code == 302
