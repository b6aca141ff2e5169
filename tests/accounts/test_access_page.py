from datetime import timedelta

import pytest
from django.contrib.auth.models import User
from django.utils import timezone

from conditioning_admin.permissions.models import Grant, Identity
from tests.support.pages import server_url, text_of

MODERATOR = "80351110224678912"


@pytest.fixture
def operator(client_for):
    return client_for("operator")


@pytest.fixture
def access_page(operator, server):
    return lambda: text_of(operator.get(server_url(server, "access/")))


def test_a_disabled_account_is_not_listed_as_a_manager(access_page, account_for):
    User.objects.filter(pk=account_for("manager").pk).update(is_active=False)
    assert "They cannot sign in. Revoke Disabled" in access_page()
    assert "Revoke Manager" not in access_page()


def test_a_moderator_is_listed_by_name_once_they_have_signed_in(access_page, server):
    Grant.objects.create(server_disc_id=server.server_disc_id, user_disc_id=MODERATOR, role="viewer")
    linked = User.objects.create(username="only-linked")
    Identity.objects.create(account=linked, user_disc_id=MODERATOR)
    assert f"Discord user {MODERATOR}" in access_page()

    account = User.objects.create(username="discord:1:a", first_name="@kim")
    Identity.objects.create(account=account, user_disc_id=MODERATOR, signs_in=True)
    assert "@kim" in access_page()
    assert MODERATOR not in access_page()


@pytest.mark.parametrize("loss", [{"is_superuser": False}, {"is_active": False}])
def test_a_lapsed_invitation_is_not_listed(access_page, client_for, server, loss):
    former = client_for("visitor")
    former.force_login(User.objects.create_superuser("former"), "django.contrib.auth.backends.ModelBackend")
    former.post(server_url(server, "invitations/"), {"role": "manager"})
    assert "Not accepted yet" in access_page()
    User.objects.filter(username="former").update(**loss)
    assert "Not accepted yet" not in access_page()


def test_open_invitations_can_be_told_apart(access_page, operator, server):
    url = server_url(server, "invitations/")
    first = operator.post(url, {"role": "viewer", "note": "Kim <b>"}, follow=True).context["invitation"]
    second_page = operator.post(url, {"role": "viewer"}, follow=True)
    second = second_page.context["invitation"]
    assert f"lists it as invitation {second.pk}" in text_of(second_page)
    assert f"Invitation {first.pk}, for Kim <b> Made by operator just now" in access_page()
    assert f"Invitation {second.pk} Made by operator" in access_page()
    assert timezone.now() - first.created_at < timedelta(hours=1)
