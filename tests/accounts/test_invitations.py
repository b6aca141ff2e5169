import pytest
from django.contrib.auth.models import User
from django.utils import timezone

from conditioning_admin.ledger.models import Change
from conditioning_admin.permissions.models import Grant, Invitation, SignInLink
from tests.support.accessibility import PHONE, faults
from tests.support.pages import server_url, text_of


@pytest.fixture
def invite(client_for, server):
    def link(role):
        page = client_for("operator").post(server_url(server, "invitations/"), {"role": role}, follow=True)
        return page.context["link"].removeprefix("http://testserver")

    return link


def join(client, link, name="kim", password="plum-otter-lamp"):
    return client.post(link, {"username": name, "password1": password, "password2": password})


def test_an_invited_person_chooses_a_password_and_the_link_is_spent(invite, client_for, server):
    link, kim = invite("viewer"), client_for("visitor")
    assert "invited as a viewer" in text_of(kim.get(link))
    assert kim.get(join(kim, link).url).status_code == 200
    grant = Grant.objects.get()
    assert grant.account.username == "kim"
    assert grant.account.is_superuser is False
    assert grant.role == "viewer"
    assert join(client_for("visitor"), link, "lee").status_code == 410
    assert list(Change.objects.order_by("pk").values_list("author_name", "summary")) == [
        ("operator", "Made an invitation for a viewer"),
        ("kim", "Accepted an invitation from operator"),
    ]


@pytest.mark.parametrize(
    ("name", "password"),
    [("operator", "plum-otter-lamp"), ("OPERATOR", "plum-otter-lamp"), ("kim", "password")],
)
def test_a_taken_name_or_a_weak_password_changes_nothing(invite, client_for, name, password):
    link, visitor = invite("manager"), client_for("visitor")
    accounts = list(User.objects.values())
    assert join(visitor, link, name, password).status_code == 422
    assert list(User.objects.values()) == accounts
    assert visitor.get("/").status_code == 302
    assert join(visitor, link).status_code == 302


@pytest.mark.parametrize(
    ("who", "role"), [("outsider", "manager"), ("viewer", "manager"), ("manager", "viewer")]
)
def test_someone_signed_in_gets_the_higher_role(invite, client_for, server, who, role):
    client_for(who).post(invite(role))
    assert Grant.objects.get(account__username=who, server_disc_id=server.server_disc_id).role == "manager"


def test_an_invitation_can_be_withdrawn_expire_or_lapse(invite, client_for, server):
    withdrawn, expired, lapsed = (invite("viewer") for _ in range(3))
    first, second, _ = Invitation.objects.order_by("pk")
    client_for("operator").post(server_url(server, f"invitations/{first.pk}/withdraw/"))
    Invitation.objects.filter(pk=second.pk).update(expires_at=timezone.now())
    visitor = client_for("visitor")
    assert [visitor.get(link).status_code for link in (withdrawn, expired, lapsed)] == [410, 410, 200]
    User.objects.update(is_superuser=False)
    assert visitor.get(lapsed).status_code == 410


def test_only_an_operator_invites(manager, server):
    assert manager.post(server_url(server, "invitations/"), {"role": "viewer"}).status_code == 403


def test_the_pages_before_signing_in_are_accessible_on_a_phone(invite, page_for, account_for):
    link = invite("viewer")
    sign_in_link = f"/auth/link/{SignInLink.issue(account=account_for('operator'))}/"
    page = page_for("visitor", viewport=PHONE, color_scheme="dark")
    for path in ("/auth/sign-in/", link, sign_in_link, "/auth/link/spent/"):
        page.goto(path)
        assert faults(page) == []


@pytest.mark.parametrize("name", ["@alice", "\uff20alice", "\u3164@alice", ".@alice", "alice\u3164", "Robin"])
def test_an_invitee_cannot_pass_for_someone_else_in_the_log(invite, client_for, name):
    User.objects.create(username="r.hood", first_name="robin")
    assert join(client_for("visitor"), invite("manager"), name).status_code == 422
    assert not Grant.objects.exists()


def test_an_email_address_is_a_good_name(invite, client_for):
    assert join(client_for("visitor"), invite("manager"), "kim@example.org").status_code == 302
