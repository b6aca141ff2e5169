"""One `serve` with one process, reached directly and through nginx as the manual sets it up."""

import re
import socket
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlencode

import pytest

from conditioning_admin.servers.services import DEMO_SERVER_ID
from tests.support.processes import ROOT, free_port
from tests.support.proxies import nginx
from tests.support.serving import Visitor, serving

PASSWORD = "correct horse battery"
SLOW_CLIENTS = 64


@pytest.fixture(scope="module")
def public_port():
    return free_port()


@pytest.fixture(scope="module")
def served(tmp_path_factory, public_port):
    data_dir = tmp_path_factory.mktemp("data")
    options = {"BASE_URL": f"http://127.0.0.1:{public_port}", "PROXY_COUNT": 1}
    with serving(DATA_DIR=data_dir, **options) as running:
        fields = {"new_password1": PASSWORD, "new_password2": PASSWORD}
        running.operator().post("/auth/password/", data=fields)
        yield running


def proxy(public_port, port):
    """Like a tunnel, it passes bodies on as they come. It also adds the client's port, and no-referrer."""
    manual = (ROOT / "docs" / "deploying.md").read_text(encoding="utf-8")
    location = re.search(r"```nginx\n(.*?)```", manual, re.DOTALL)[1]
    location = location.replace("127.0.0.1:8000", f"127.0.0.1:{port}")
    location = location.replace("$proxy_add_x_forwarded_for", "203.0.113.8:$remote_port")
    habits = """
        proxy_http_version 1.1;
        proxy_request_buffering off;
        add_header Referrer-Policy no-referrer always;
    """
    return nginx(public_port, location.replace("{", "{" + habits, 1))


@pytest.fixture
def public_url(served, public_port):
    with proxy(public_port, served.port):
        yield f"http://127.0.0.1:{public_port}"


def test_a_chunked_sign_in_works_and_is_logged_under_the_clients_address(served, public_url):
    visitor = Visitor(public_url)
    visitor.get("/auth/sign-in/")
    form = urlencode({"username": "operator", "password": PASSWORD}).encode()
    headers = {"Content-Type": "application/x-www-form-urlencoded"}
    # More than nginx reads at once, or it would count the body and send a length after all.
    chunks = iter([b"padding=" + b"x" * 400_000, b"&" + form])
    assert "Demo server" in visitor.post("/auth/sign-in/", data=chunks, headers=headers).text
    assert "203.0.113.8 POST /auth/sign-in/ 302" in served.log


def test_a_browser_signs_in_and_out_though_the_proxy_adds_no_referrer(
    chromium, live_server, account_for, settings
):
    operator = account_for("operator")
    operator.set_password(PASSWORD)
    operator.save()
    port = free_port()
    public_url = f"http://127.0.0.1:{port}"
    settings.BASE_URL, settings.CSRF_TRUSTED_ORIGINS, settings.PROXY_COUNT = public_url, [public_url], 1
    with proxy(port, live_server.thread.port), chromium.new_context() as context:
        page = context.new_page()
        page.goto(public_url)
        page.get_by_label("Username").fill("operator")
        page.get_by_label("Password").fill(PASSWORD)
        page.get_by_role("button", name="Sign in", exact=True).click()
        page.get_by_role("button", name="Account").wait_for()
        page.goto(f"{public_url}/admin/")
        with page.expect_response(lambda response: response.request.method == "POST") as signing_out:
            page.get_by_role("button", name="Log out").click()
        assert signing_out.value.status < 400


def slow_client(served, request):
    client = socket.socket()
    client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
    client.settimeout(60)
    client.connect(("127.0.0.1", served.port))
    client.sendall(request.encode())
    return client


def test_stalled_uploads_keep_nobody_waiting(served):
    visitor = served.visitor()
    visitor.get("/auth/sign-in/")
    cookies = "; ".join(f"{name}={value}" for name, value in visitor.cookies.items())
    request = (
        f"POST /auth/sign-in/ HTTP/1.1\r\nHost: localhost\r\nCookie: {cookies}\r\nContent-Length: 1000\r\n"
        "Content-Type: application/x-www-form-urlencoded\r\n\r\nusername="
    )
    with ExitStack() as clients:
        for _ in range(SLOW_CLIENTS):
            clients.enter_context(slow_client(served, request))
        assert served.visitor().get("/auth/sign-in/", timeout=30).status_code == 200
    assert "Traceback" not in served.log


def test_paused_downloads_keep_nobody_waiting(served):
    # One after another on a connection that is never read, until they are more than its buffers hold.
    request = "GET /static/ninja/swagger-ui-bundle.js HTTP/1.1\r\nHost: localhost\r\n\r\n" * 8
    with ExitStack() as clients:
        for _ in range(SLOW_CLIENTS):
            client = clients.enter_context(slow_client(served, request))
            assert client.recv(12) == b"HTTP/1.1 200"
        assert served.visitor().get("/auth/sign-in/", timeout=30).status_code == 200
    assert "Traceback" not in served.log


def test_an_export_arrives_whole(served):
    visitor = served.visitor()
    visitor.try_password("operator", PASSWORD)
    assert visitor.get(f"/servers/{DEMO_SERVER_ID}/data/export/").json()["rows"]


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux can end such a connection.")
def test_a_download_that_stays_paused_is_ended(tmp_path):
    impatient = f"""
import runpy, sys
sys.path.insert(0, {str(ROOT)!r})
import project.server
project.server.PAUSE_SECONDS = 1
runpy.run_module("manage", run_name="__main__")
"""
    request = "GET /static/ninja/swagger-ui-bundle.js HTTP/1.1\r\nHost: localhost\r\n\r\n" * 8
    with (
        serving(program=(sys.executable, "-c", impatient), DATA_DIR=tmp_path) as running,
        slow_client(running, request) as client,
    ):
        assert client.recv(12) == b"HTTP/1.1 200"
        our_end = f":{client.getsockname()[1]:04X} 01 "  # As a remote address, in the state ESTABLISHED.
        deadline = time.monotonic() + 30
        while our_end in Path("/proc/net/tcp").read_text():
            assert time.monotonic() < deadline, "The server still has the connection."
            time.sleep(0.1)
        assert running.visitor().get("/auth/sign-in/").status_code == 200
        assert "Traceback" not in running.log
