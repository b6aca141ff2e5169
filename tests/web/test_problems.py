import re
import sqlite3

import pytest
from django.db import OperationalError, connections
from django.test import Client

from conditioning_admin.permissions.models import SignInLink
from tests.api.calls import Api
from tests.support.pages import HTMX, server_url, text_of

FROM_A_BROWSER = {"Accept": "text/html"}


def token_on(page):
    return re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', page.text)[1]


def test_a_signed_out_request_from_an_unreadable_address_is_sent_to_sign_in(client_for, server):
    reply = client_for("visitor").get(server_url(server), headers=HTMX | {"HX-Current-URL": "http://[x"})
    assert reply["HX-Redirect"] == "/auth/sign-in/?next=/"


def test_an_error_page_can_sign_out(account_for, server):
    client = Client(enforce_csrf_checks=True)
    client.force_login(account_for("manager"), backend="django.contrib.auth.backends.ModelBackend")
    client.get(server_url(server))
    page = client.get("/servers/404/")
    assert "Sign out" in text_of(page)
    client.post("/auth/sign-out/", {"csrfmiddlewaretoken": token_on(page)})
    assert client.get(server_url(server)).status_code == 302


def test_a_visitors_error_page_offers_no_sign_out(client_for):
    assert "Sign out" not in text_of(client_for("visitor").get("/no/such/page/"))


@pytest.mark.commits
def test_our_own_database_being_busy_is_not_blamed_on_the_bots(manager, server, monkeypatch, tmp_path):
    def meet_a_lock(*arguments):
        holder = sqlite3.connect(tmp_path / "locked")
        holder.execute("BEGIN EXCLUSIVE")
        try:
            sqlite3.connect(tmp_path / "locked", timeout=0).execute("BEGIN EXCLUSIVE")
        except sqlite3.OperationalError as error:
            raise OperationalError(error) from error

    monkeypatch.setattr("conditioning_admin.permissions.access.check", meet_a_lock)
    page = manager.post(server_url(server, "name/"))
    assert page.status_code == 503
    assert "The dashboard's own database is busy" in text_of(page)


def test_only_the_browser_that_spent_a_link_gets_its_answer_again(account_for):
    url = f"/auth/link/{SignInLink.issue(account=account_for('operator'))}/"
    first, second, stranger = Client(), Client(), Client()
    fields = {"csrfmiddlewaretoken": token_on(first.get(url))}
    second.cookies.load({name: cookie.value for name, cookie in first.cookies.items()})
    first.post(url, fields, headers=FROM_A_BROWSER)

    assert stranger.post(url, fields, headers=FROM_A_BROWSER).status_code == 410
    assert second.post(url, fields, headers=FROM_A_BROWSER).status_code == 302
    assert second.get("/auth/password/").status_code == 200


@pytest.mark.attached
@pytest.mark.parametrize(
    ("statement", "status", "title"),
    [
        ("SELECT 1 ORDER BY 0", 500, "The fault is ours"),
        ("SELECT no_such_function()", 500, "The fault is ours"),
        ("SELECT 1 FROM no_such_table", 503, "A table, column or permission is missing"),
        ("SET LOCAL statement_timeout = 1; SELECT pg_sleep(1)", 503, "is not answering"),
    ],
)
def test_a_failed_statement_is_blamed_on_its_cause(manager, server, monkeypatch, statement, status, title):
    def run(*arguments):
        connections["bot"].cursor().execute(statement)

    monkeypatch.setattr("conditioning_admin.feedback.members.member_page", run)
    monkeypatch.setattr("conditioning_admin.api.rules.rules_of", run)
    manager.raise_request_exception = False
    for reply in (manager.get(server_url(server, "members/")), Api.on(server).call("GET", "rules")):
        assert reply.status_code == status
        assert title in text_of(reply)
