"""One `serve` on an empty folder, used by every test here."""

import re
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pytest

from conditioning_admin.services.demo import SERVER_ID
from tests.support.processes import manage
from tests.support.serving import link_in, serving

HOME = f"/servers/{SERVER_ID}/"


@pytest.fixture(scope="module")
def data_dir(tmp_path_factory):
    return tmp_path_factory.mktemp("data")


@pytest.fixture(scope="module")
def served(data_dir):
    with serving("--host", "0.0.0.0", DATA_DIR=data_dir, WORKERS=3) as running:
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


def test_a_busy_port_is_refused(served, data_dir):
    result = manage("serve", "--port", served.port, DATA_DIR=data_dir)
    assert result.stderr.startswith(f"Port {served.port} is in use.")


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
        assert set(pool.map(flip, range(96))) == {303}
    assert "database is locked" not in served.log


def test_a_start_prints_a_link_until_an_operator_has_a_password(operator, data_dir):
    with serving(DATA_DIR=data_dir, WORKERS=1) as second:
        assert "/auth/link/" in second.printed
    operator.post("/auth/password/", data={"new_password1": "plum-otter-9", "new_password2": "plum-otter-9"})
    with serving(DATA_DIR=data_dir, WORKERS=1) as third:
        assert "/auth/link/" not in third.printed
        assert third.url in manage("login_link", DATA_DIR=data_dir).stdout
