import io

import pytest
from django.contrib.auth.models import User
from django.core.management import CommandError, call_command
from django.utils import timezone

from conditioning_admin.permissions.models import Identity, SignInLink
from tests.support.pages import text_of
from tests.support.serving import link_in

NEW = {"new_password1": "plum-otter-lamp", "new_password2": "plum-otter-lamp"}


def printed_link(*arguments):
    call_command("login_link", *arguments, stdout=(output := io.StringIO()))
    return link_in(output.getvalue())


def test_only_the_button_spends_a_link_and_only_once(client_for):
    link, preview, owner = printed_link(), client_for("visitor"), client_for("visitor")
    assert preview.get(link).status_code == 200
    assert preview.head(link).status_code == 200
    assert preview.get("/").status_code == 302
    owner.post(link)
    assert owner.get("/admin/").status_code == 200
    assert preview.post(link).status_code == 410


def test_a_link_expires(client_for):
    link = printed_link()
    SignInLink.objects.update(expires_at=timezone.now())
    assert "no longer works" in text_of(client_for("visitor").post(link))


def test_a_link_dies_with_its_account(client_for):
    link = printed_link()
    User.objects.update(is_active=False)
    assert client_for("visitor").post(link).status_code == 410


def test_the_first_operator_has_no_password_and_takes_over_no_account(db):
    User.objects.create(username="operator")
    link = printed_link()
    made = SignInLink.objects.get()
    assert made.account.username == "operator2"
    assert made.account.has_usable_password() is False
    assert made.digest not in link


def test_an_unknown_name_makes_no_account(db):
    with pytest.raises(CommandError, match="No active account is named 'nobody'"):
        printed_link("nobody")


def test_a_link_lets_a_forgotten_password_be_replaced_and_signs_others_out(client_for):
    account = User.objects.create_user("kim", password="forgotten")
    elsewhere, here = client_for("visitor"), client_for("visitor")
    elsewhere.post("/auth/sign-in/", {"username": "kim", "password": "forgotten"})
    assert elsewhere.post("/auth/password/", NEW).status_code == 422
    here.post(printed_link("kim"))
    here.post("/auth/password/", NEW)
    account.refresh_from_db()
    assert account.check_password("plum-otter-lamp")
    assert [client.get("/auth/password/").status_code for client in (here, elsewhere)] == [200, 302]
    assert "Old password" in text_of(here.get("/auth/password/"))


def test_a_discord_account_cannot_get_a_password(client_for, account_for):
    Identity.objects.create(account=account_for("operator"), user_disc_id="1" * 18, signs_in=True)
    client_for("operator").post("/auth/password/", NEW)
    assert not account_for("operator").check_password("plum-otter-lamp")


def test_a_newcomer_is_reminded_once_to_set_a_password(client_for):
    newcomer = client_for("visitor")
    assert "You have no password yet" in text_of(newcomer.post(printed_link(), follow=True))
    later = text_of(newcomer.get("/"))
    assert "You have no password yet" not in later
    assert "Set a password" in later
    assert "You have no password yet" not in text_of(newcomer.post("/auth/password/", NEW, follow=True))
