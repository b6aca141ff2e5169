"""One `serve` on an empty folder and the real settings, used by every test here."""

import re
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pytest
from django.core.exceptions import ImproperlyConfigured
from django.core.management import call_command

from conditioning_admin.servers.services import DEMO_SERVER_ID
from tests.support.serving import link_in, serving

HOME = f"/servers/{DEMO_SERVER_ID}/"


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    data_dir = tmp_path_factory.mktemp("data")
    with serving("--host", "0.0.0.0", DATA_DIR=data_dir, WORKERS=2, DJANGO_SETTINGS_MODULE=None) as running:
        yield running


@pytest.fixture(scope="module")
def operator(served):
    return served.operator()


def test_the_printed_link_opens_the_demo_with_its_styles(operator):
    assert "Demo server" in operator.get("/").text
    assert operator.get("/static/conditioning_admin/base.css").status_code == 200
    assert operator.get("/healthz").json()["databases"] == {"default": "ok"}


def test_every_printed_address_is_answered(served):
    hosts = {urlsplit(url).netloc for url in re.findall(r"http://\S+", served.printed)}
    assert {served.visitor().get("/healthz", headers={"Host": host}).status_code for host in hosts} == {200}
    assert "0.0.0.0" not in served.printed


def test_an_unexpected_host_name_gets_a_page_that_names_the_setting(served):
    response = served.visitor().get("/", headers={"Host": "bot.example.org"})
    assert response.status_code == 400
    assert "set BASE_URL" in response.text


def test_a_body_over_the_limit_is_refused_unread(served):
    visitor = served.visitor()
    response = visitor.post("/auth/sign-in/", auth=_claiming_a_gigabyte)
    assert response.status_code == 413


def _claiming_a_gigabyte(request):
    request.headers["Content-Length"] = str(2**30)
    return request


def test_a_busy_port_is_refused(served):
    with pytest.raises(ImproperlyConfigured, match=f"Port {served.port} is in use."):
        call_command("serve", port=served.port)


def test_the_log_has_requests_but_no_secrets(served, operator):
    served.visitor().get("/auth/discord/callback/?code=oauth-code&state=oauth-state")
    served.visitor().try_password("typed-secret", "typed-secret")
    assert "POST /auth/link/[hidden]/ 302" in served.log
    assert not re.search(f"oauth-code|oauth-state|typed-secret|{link_in(served.printed)}", served.log)


def test_several_workers_write_to_sqlite_at_once(served, operator):
    def flip(number):
        visitor = served.visitor()
        visitor.cookies.update(operator.cookies)
        fields = {"kind": ("reward", "punish")[number % 2], "enabled": ("on", "off")[number // 2 % 2]}
        return visitor.post(HOME + "switches/", data=fields, allow_redirects=False).status_code

    with ThreadPoolExecutor(12) as pool:
        assert set(pool.map(flip, range(36))) == {303}
    assert "database is locked" not in served.log
