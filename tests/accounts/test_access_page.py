from datetime import timedelta

import pytest
from django.contrib.auth.models import User
from django.utils import timezone

from conditioning_admin.models.access import Grant, Identity
from conditioning_admin.models.api import ApiKey
from conditioning_admin.services import api_keys
from conditioning_admin.services.alerts.setup import set_webhook
from conditioning_admin.services.changes.authors import Author
from tests.support import bot
from tests.support.pages import server_url, text_of

pytestmark = pytest.mark.standalone

MODERATOR = "80351110224678912"


@pytest.fixture
def operator(client_for):
    return client_for("operator")


@pytest.fixture
def access_page(operator, server):
    return lambda: text_of(operator.get(server_url(server, "access/")))


@pytest.fixture
def revoke_manager(operator, account_for, server):
    def revoke(**fields):
        grant = Grant.objects.get(account=account_for("manager"), server_disc_id=server.server_disc_id)
        return text_of(operator.post(server_url(server, f"access/{grant.pk}/revoke/"), fields, follow=True))

    return revoke


def make_key(server, name, account):
    key, _secret = api_keys.make_key(server.server_disc_id, name, True, Author.of(account))
    return key


def working_keys():
    return sorted(ApiKey.objects.filter(revoked_at=None).values_list("name", flat=True))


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
    first = operator.post(url, {"role": "viewer", "note": "Kim <b>"}).context["invitation"]
    second_page = operator.post(url, {"role": "viewer"})
    second = second_page.context["invitation"]
    assert f"lists it as invitation {second.pk}" in text_of(second_page)
    assert f"Invitation {first.pk}, for Kim <b> Made by operator just now" in access_page()
    assert f"Invitation {second.pk} Made by operator" in access_page()
    assert timezone.now() - first.created_at < timedelta(hours=1)


def test_revoking_a_manager_offers_to_revoke_the_keys_that_they_made_here(
    access_page, revoke_manager, account_for, server
):
    manager, elsewhere = account_for("manager"), bot.server()
    Grant.objects.create(account=manager, server_disc_id=elsewhere.server_disc_id, role="manager")
    make_key(server, "theirs", manager)
    make_key(elsewhere, "elsewhere", manager)
    make_key(server, "the operator's", account_for("operator"))
    ApiKey.objects.filter(pk=make_key(server, "from 1.0.0", manager).pk).update(maker=None)

    assert "Also revoke the 2 API keys that they made" in access_page()
    assert "2 keys of theirs are revoked" in revoke_manager(keys="revoke")
    assert working_keys() == ["elsewhere", "the operator's"]


@pytest.mark.parametrize("has_webhook", [True, False])
def test_revoking_a_manager_says_that_alerts_go_on(revoke_manager, server, author, settings, has_webhook):
    if has_webhook:
        url = f"{settings.DISCORD_URL}/api/webhooks/1/never-called"
        set_webhook(server.server_disc_id, url, author, "http://localhost")
    assert ("Alerts still go to the same webhook" in revoke_manager()) == has_webhook


def test_keys_that_are_left_working_are_mentioned(revoke_manager, account_for, server):
    make_key(server, "the bot's", account_for("manager"))
    assert "1 key that they made still works" in revoke_manager()
    assert working_keys() == ["the bot's"]
