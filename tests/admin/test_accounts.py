import pytest
from django.contrib.auth.models import User

from conditioning_admin.permissions.models import Identity
from tests.support.pages import text_of

PASSWORD = "plum-otter-lamp"


def account_url(account, page="change"):
    return f"/admin/auth/user/{account.pk}/{page}/"


@pytest.mark.parametrize("kept", [{"is_active": "on"}, {"is_superuser": "on"}])
def test_an_operator_steps_down_only_if_there_is_another(operator, account_for, kept):
    url, fields = account_url(account_for("operator")), {"username": "operator"} | kept
    User.objects.create_superuser("disabled", is_active=False)
    assert "This is the only operator" in text_of(operator.post(url, fields))
    User.objects.create_superuser("second")
    assert operator.post(url, fields).status_code == 302


def test_an_operator_cannot_delete_their_own_account(operator, account_for):
    own = account_for("operator")
    operator.post(account_url(own, "delete"), {"post": "yes"})
    everyone = {"action": "delete_selected", "_selected_action": [own.pk], "post": "yes"}
    operator.post("/admin/auth/user/", everyone)
    assert User.objects.filter(pk=own.pk).exists()


def test_the_admins_password_page_asks_for_no_password_that_never_existed(client, db):
    account = User.objects.create_superuser("first")
    client.force_login(account, "django.contrib.auth.backends.ModelBackend")
    client.post("/admin/password_change/", {"new_password1": PASSWORD, "new_password2": PASSWORD})
    account.refresh_from_db()
    assert account.check_password(PASSWORD)


def test_resetting_a_password_ends_the_lock_out(operator, client):
    account = User.objects.create_user("kim", password="forgotten")
    for _attempt in range(5):
        locked = client.post("/auth/sign-in/", {"username": "kim", "password": "wrong"})
    assert locked.status_code == 429
    operator.post(account_url(account, "password"), {"password1": PASSWORD, "password2": PASSWORD})
    assert client.post("/auth/sign-in/", {"username": "kim", "password": PASSWORD}).status_code == 302


def test_a_discord_account_is_given_no_password(operator):
    account = User.objects.create_user("discord:1:a")
    Identity.objects.create(account=account, user_disc_id="1" * 18, signs_in=True)
    fields = {"password1": PASSWORD, "password2": PASSWORD}
    assert operator.post(account_url(account, "password"), fields).status_code == 403


def test_a_password_account_is_not_given_a_discord_users_name(operator):
    new = {"username": "@alice", "password1": PASSWORD, "password2": PASSWORD}
    assert "means a Discord user" in text_of(operator.post("/admin/auth/user/add/", new))
    older = User.objects.create_user("@older")
    renamed = {"username": "@older", "first_name": "@alice"}
    assert "means a Discord user" in text_of(operator.post(account_url(older), renamed))
    assert operator.post(account_url(older), {"username": "@older"}).status_code == 302
