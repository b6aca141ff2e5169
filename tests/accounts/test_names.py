"""No two accounts get names that differ only in letter case or in how Unicode spells them."""

import pytest
from django.contrib.auth.models import User
from django.core.management import CommandError, call_command
from django.test import Client

from conditioning_admin.accounts import sharing
from conditioning_admin.accounts.services import first_operator
from conditioning_admin.permissions.authors import Author
from tests.accounts.test_invitations import join
from tests.support import bot
from tests.support.pages import text_of

PASSWORD = "plum-otter-lamp"
TAKEN = "goes by that name already"
VARIANTS = {
    "élodie": ["Élodie", "E\u0301LODIE", "é\uff4codie"],
    "straße": ["STRASSE"],
    "οδυσσευς": ["ΟΔΥΣΣΕΥΣ"],
    "иван": ["Иван"],
}


@pytest.fixture
def new_link(server, account_for):
    operator = Author.of(account_for("operator"))
    return lambda: f"/auth/invitation/{sharing.invite(server.server_disc_id, 'viewer', operator)}/"


def test_an_invitee_cannot_take_a_variant_of_a_name(new_link):
    for name, variants in VARIANTS.items():
        assert join(Client(), new_link(), name).status_code == 302
        for variant in variants:
            assert TAKEN in text_of(join(Client(), new_link(), variant)), variant
    assert join(Client(), new_link(), "elodie").status_code == 302


@pytest.mark.commits
def test_of_variants_that_are_chosen_at_once_one_is_made(new_link):
    links = {name: new_link() for name in ("élodie", "Élodie", "ÉLODIE", "ÉlodiE")}
    attempts = [lambda name=name: join(Client(), links[name], name).status_code for name in links]
    assert sorted(bot.in_threads(*attempts)) == [302, 422, 422, 422]


def test_the_admin_gives_no_account_a_variant_of_anothers_name(client_for):
    operator = client_for("operator")
    elodie, kim = User.objects.create(username="élodie"), User.objects.create(username="kim")
    new = {"username": "Élodie", "password1": PASSWORD, "password2": PASSWORD}
    assert TAKEN in text_of(operator.post("/admin/auth/user/add/", new))
    for fields in ({"username": "Élodie"}, {"username": "kim", "first_name": "Élodie"}):
        assert TAKEN in text_of(operator.post(f"/admin/auth/user/{kim.pk}/change/", fields))
    assert operator.post(f"/admin/auth/user/{elodie.pk}/change/", {"username": "Élodie"}).status_code == 302


def test_no_command_makes_a_variant_of_a_name(db):
    User.objects.create(username="élodie", first_name="Operator")
    with pytest.raises(CommandError, match=TAKEN):
        call_command("createsuperuser", username="Élodie", email="", interactive=False)
    assert first_operator().username == "operator2"


def test_accounts_that_collide_already_still_sign_in_and_can_be_edited(client_for):
    for name in ("élodie", "Élodie"):
        User.objects.create_user(name, password=PASSWORD)
    for account in User.objects.all():
        client = Client()
        client.post("/auth/sign-in/", {"username": account.username, "password": PASSWORD})
        assert client.get("/").context["user"] == account
        url = f"/admin/auth/user/{account.pk}/change/"
        assert client_for("operator").post(url, {"username": account.username}).status_code == 302
