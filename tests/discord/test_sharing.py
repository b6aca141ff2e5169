from django.contrib.auth.models import User

from conditioning_admin.permissions.models import Grant
from tests.discord.conftest import MODERATOR
from tests.support.pages import server_url, text_of

HELPER = "18446744073709551615"


def test_a_manager_grants_and_revokes_read_only_access_and_both_are_logged(discord, sign_in, server):
    discord.add_user(HELPER, "helper")
    manager, helper, page = sign_in(), sign_in(HELPER), server_url(server, "access/")
    assert manager.post(page, {"user_disc_id": HELPER, "role": "manager"}).status_code == 422
    manager.post(page, {"user_disc_id": f" <@{HELPER}> "})
    assert helper.get(server_url(server)).status_code == 200
    assert helper.post(server_url(server, "switches/")).status_code == 403
    assert "@moderator Checked just now Manager in Discord @helper" in text_of(manager.get(page))

    manager.post(f"{page}{Grant.objects.get().pk}/revoke/")
    assert helper.get(server_url(server)).status_code == 404
    log = text_of(manager.get(server_url(server, "activity/")))
    assert "no access → viewer" in log
    assert "viewer → no access" in log


def test_a_manager_makes_a_viewer_a_moderator(discord, sign_in, server):
    discord.add_user(HELPER, "helper")
    manager, helper, prune = sign_in(), sign_in(HELPER), server_url(server, "prune/")
    for role, status in (("viewer", 403), ("moderator", 303), ("viewer", 403)):
        manager.post(server_url(server, "access/"), {"user_disc_id": HELPER, "role": role})
        assert helper.post(prune).status_code == status


def test_a_username_is_not_an_id(discord, manager, server):
    page = manager.post(server_url(server, "access/"), {"user_disc_id": "helper"})
    assert page.status_code == 422
    assert "17 to 20 digits" in text_of(page)


def test_only_an_operator_revokes_what_an_operator_gave(client_for, account_for, manager, server):
    url = server_url(server, f"access/{Grant.objects.get(account=account_for('viewer')).pk}/revoke/")
    assert [client.post(url).status_code for client in (manager, client_for("operator"))] == [403, 303]


def test_another_servers_grant_cannot_be_revoked(manager, server):
    grant = Grant.objects.create(server_disc_id="700000000000000007", user_disc_id=HELPER, role="viewer")
    assert manager.post(server_url(server, f"access/{grant.pk}/revoke/")).status_code == 404


def test_a_manager_cannot_keep_access_by_sharing_with_themselves(discord, sign_in, wait, server):
    moderator = sign_in()
    moderator.post(server_url(server, "access/"), {"user_disc_id": MODERATOR})
    discord.join(server.server_disc_id, MODERATOR, 0)
    wait(61)
    assert moderator.get(server_url(server)).status_code == 404


def test_someone_demoted_in_discord_is_not_listed_as_a_manager(discord, sign_in, wait, manager, server):
    sign_in()
    assert "@moderator" in text_of(manager.get(server_url(server, "access/")))
    discord.join(server.server_disc_id, MODERATOR, 0)
    wait(61)
    assert "@moderator" not in text_of(manager.get(server_url(server, "access/")))


def test_a_discord_account_can_be_disabled_in_the_admin(sign_in, client_for, manager, server):
    moderator = sign_in()
    account = User.objects.get(identity__user_disc_id=MODERATOR)
    form = {"username": account.username, "first_name": account.first_name}
    assert client_for("operator").post(f"/admin/auth/user/{account.pk}/change/", form).status_code == 302
    assert moderator.get(server_url(server)).status_code == 302
    assert "@moderator" not in text_of(manager.get(server_url(server, "access/")))
