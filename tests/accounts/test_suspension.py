"""A webhook, API keys and grants work only while the person behind them keeps their access."""

import html
import re
from dataclasses import dataclass

import pytest
from django.contrib.auth.models import User
from django.test import Client

from conditioning_admin.accounts import sharing
from conditioning_admin.alerts import events, sending
from conditioning_admin.alerts.models import Alert, Event, Webhook
from conditioning_admin.alerts.services import set_webhook
from conditioning_admin.errors import Forbidden
from conditioning_admin.ledger.models import Change
from conditioning_admin.permissions.authors import Author
from conditioning_admin.permissions.models import ApiKey, Grant, Identity
from tests.admin.urls import admin_url
from tests.alerts.conftest import SITE, give, time_passes
from tests.api.calls import Api, failure
from tests.discord.conftest import discord  # noqa: F401
from tests.support import bot
from tests.support.pages import server_url, text_of

VIEWER = "18446744073709551615"
ALL = {"alerts", "key", "grant"}
PAGES = ("alerts/", "api-keys/", "access/")
SUSPENDED = "Suspended, since"


def signed_in(account):
    client = Client()
    client.force_login(account, "django.contrib.auth.backends.ModelBackend")
    return client


def discord_account(user_id):
    account = User.objects.create(username=f"discord:{user_id}", first_name="@viewer")
    Identity.objects.create(account=account, user_disc_id=user_id, signs_in=True)
    return account


def adopt_on(client, url):
    """Presses the first Adopt button of the page."""
    form = client.get(url).text.partition('<form class="notice warning adoption"')[2].partition("</form>")[0]
    fields = dict(re.findall(r'name="(\w+)" value="([^"]*)"', form))
    action = html.unescape(re.search(r'action="([^"]*)"', form)[1])
    return client.post(action, fields, follow=True, headers={"Referer": url})


@dataclass
class SetUp:
    """A webhook, a key and a viewer's grant, all by one person."""

    persona: object
    fake: object
    api: Api
    viewer: Client
    webhook_url: str

    @classmethod
    def by(cls, account, persona, fake):
        server_id, author, url = persona.server.server_disc_id, Author.of(account), fake.add_webhook()
        set_webhook(server_id, url, author, SITE)
        _key, secret = sharing.make_key(server_id, "theirs", False, author)
        sharing.share(server_id, VIEWER, author)
        return cls(persona, fake, Api(secret), signed_in(discord_account(VIEWER)), url)

    def flood(self):
        events.announce(
            Event.FLOOD, self.persona.server, give(self.persona, bot.user("Ada"), "members' words")
        )

    def working(self):
        sent = len(self.fake.messages)
        self.flood()
        time_passes(61)
        sending.send_waiting()
        works = {
            "alerts": len(self.fake.messages) > sent,
            "key": self.api.call("GET", "personas").status_code == 200,
            "grant": self.viewer.get(server_url(self.persona.server, "settings/")).status_code == 200,
        }
        return {name for name in works if works[name]}


@pytest.fixture
def theirs(account_for, tomori, discord):  # noqa: F811
    return SetUp.by(account_for("manager"), tomori, discord)


@pytest.fixture
def operator(client_for):
    return client_for("operator")


@pytest.fixture
def colleague(server):
    account = User.objects.create(username="colleague")
    Grant.objects.create(account=account, server_disc_id=server.server_disc_id, role="manager")
    return signed_in(account)


def revoke_manager():
    Grant.objects.filter(account__username="manager").delete()


@pytest.mark.parametrize("way", ["page", "admin", "lowered", "disabled", "deleted", "database"])
def test_however_access_is_lost_all_three_are_suspended(theirs, operator, account_for, server, way):
    account = account_for("manager")
    grant = Grant.objects.get(account=account)
    assert theirs.working() == ALL
    posts = {
        "page": (server_url(server, f"access/{grant.pk}/revoke/"), {}),
        "admin": (admin_url("grant", grant.pk, "delete"), {"post": "yes"}),
        "lowered": (admin_url("grant", grant.pk, "change"), {"role": "viewer"}),
        "disabled": (f"/admin/auth/user/{account.pk}/change/", {"username": "manager"}),
        "deleted": (f"/admin/auth/user/{account.pk}/delete/", {"post": "yes"}),
    }
    if way in posts:
        page = operator.post(*posts[way], follow=True)
    else:
        revoke_manager()
        page = operator.get("/")
    assert theirs.working() == set()
    assert "suspended" in text_of(page).lower()


def test_managing_another_server_keeps_nothing_working(theirs):
    Grant.objects.filter(account__username="manager").update(server_disc_id=bot.server().server_disc_id)
    assert theirs.working() == set()


def test_regaining_access_ends_the_suspension(theirs, account_for, server):
    revoke_manager()
    assert theirs.working() == set()
    Grant.objects.create(account=account_for("manager"), server_disc_id=server.server_disc_id, role="manager")
    assert theirs.working() == ALL


def test_a_suspended_key_is_told_the_cause_and_a_suspended_viewer_sees_nothing(theirs, server):
    revoke_manager()
    reply = theirs.api.call("GET", "personas")
    assert failure(reply) == (403, "key_suspended", "Authorization")
    assert "manager, who made or adopted it, no longer has the access" in reply.json()["error"]["message"]
    assert server.server_disc_id not in theirs.viewer.get("/").text
    alerts = Api.on(server).get("alerts")
    assert (alerts["enabled"], alerts["suspended"]) == (False, True)


def test_queued_alerts_and_tests_are_not_sent_and_what_waited_goes_to_the_next_webhook(
    theirs, colleague, server
):
    theirs.flood()
    revoke_manager()
    theirs.flood()
    sending.send_waiting()
    url = server_url(server, "alerts/")
    assert colleague.post(url, {"action": "test"}).status_code == 409
    assert "Adopt it, or use another" in text_of(colleague.post(url, {"webhook_url": theirs.webhook_url}))
    assert (theirs.fake.messages, Alert.objects.count()) == ([], 1)
    colleague.post(url, {"webhook_url": theirs.fake.add_webhook()})
    sending.send_waiting()
    assert len(theirs.fake.messages) == 1


def test_the_remaining_managers_are_told_and_adopt_each(theirs, colleague, client_for, server):
    assert SUSPENDED not in text_of(colleague.get(server_url(server)))
    revoke_manager()
    assert text_of(colleague.get(server_url(server))).count(SUSPENDED) == 3
    assert SUSPENDED not in text_of(client_for("viewer").get(server_url(server)))
    assert "They may still read its channel" in text_of(colleague.get(server_url(server, "alerts/")))
    assert "They may still know this key" in text_of(colleague.get(server_url(server, "api-keys/")))

    for page, working in zip(PAGES, [{"alerts"}, {"alerts", "key"}, ALL], strict=True):
        assert "Adopted." in text_of(adopt_on(colleague, server_url(server, page)))
        assert theirs.working() == working
    assert SUSPENDED not in text_of(colleague.get(server_url(server)))
    assert Change.objects.filter(author_name="colleague", summary__startswith="Adopted").count() == 3
    User.objects.filter(username="colleague").delete()
    assert theirs.working() == set()


def test_the_remaining_managers_delete_each(theirs, colleague, server):
    revoke_manager()
    colleague.post(server_url(server, "alerts/"), {"action": "remove"})
    colleague.post(server_url(server, f"api-keys/{ApiKey.objects.get().pk}/revoke/"))
    colleague.post(server_url(server, f"access/{Grant.objects.get(user_disc_id=VIEWER).pk}/revoke/"))
    assert SUSPENDED not in text_of(colleague.get(server_url(server)))


def test_only_a_manager_of_that_server_adopts(theirs, account_for, client_for):
    revoke_manager()
    items = [Webhook.objects.get(), ApiKey.objects.get(), Grant.objects.get(user_disc_id=VIEWER)]
    elsewhere = Grant.objects.get(account=account_for("outsider")).server_disc_id
    for item in items:
        client_for("outsider").post(f"/servers/{elsewhere}/adopt/", {"kind": item.kind, "id": item.pk})
        for who in ("manager", "viewer", "outsider"):
            with pytest.raises(Forbidden):
                sharing.adopt(item, Author.of(account_for(who)))
    assert theirs.working() == set()


def test_an_old_page_does_not_adopt_a_webhook_that_was_replaced(theirs, colleague, server):
    fields = {"kind": "webhook", "id": Webhook.objects.get().pk}
    page = colleague.post(server_url(server, "adopt/"), fields, follow=True)
    assert "no longer needs adopting" in text_of(page)
    assert Webhook.objects.get().sponsor.username == "manager"


def test_sharing_again_with_a_suspended_viewer_lets_them_in(theirs, colleague, server):
    revoke_manager()
    colleague.post(server_url(server, "access/"), {"user_disc_id": VIEWER})
    assert theirs.working() == {"grant"}


def test_letting_a_suspended_manager_look_makes_them_only_a_viewer(server, client_for):
    former = User.objects.create_superuser("former")
    fields = {"server_disc_id": server.server_disc_id, "user_disc_id": VIEWER, "role": "manager"}
    signed_in(former).post(admin_url("grant", "add"), fields)
    demote(former)
    client_for("operator").post(server_url(server, "access/"), {"user_disc_id": VIEWER})
    viewer = signed_in(discord_account(VIEWER))
    assert viewer.get(server_url(server)).status_code == 200
    assert viewer.get(server_url(server, "api-keys/")).status_code == 403


def invite(server, inviter, account, role="manager"):
    token = sharing.invite(server.server_disc_id, role, Author.of(inviter))
    sharing.accept(sharing.find(token), lambda: account)


def demote(*operators):
    User.objects.filter(pk__in=[one.pk for one in operators]).update(is_superuser=False)


def test_a_chain_of_grants_ends_with_its_operator_and_only_another_adopts_it(
    tomori,
    discord,  # noqa: F811
    server,
    operator,
    colleague,
):
    first, second = User.objects.create_superuser("first"), User.objects.create(username="second")
    invite(server, first, second)
    chain = SetUp.by(second, tomori, discord)
    demote(first)
    assert signed_in(second).get(server_url(server)).status_code == 404
    assert chain.working() == set()

    assert "Only an operator can adopt it" in text_of(colleague.get(server_url(server, "access/")))
    assert adopt_on(colleague, server_url(server, "access/")).status_code == 403
    adopt_on(operator, server_url(server, "access/"))
    assert chain.working() == ALL


def test_operators_who_granted_each_other_or_themselves_keep_nothing(server):
    one, two, three = (User.objects.create_superuser(name) for name in ("one", "two", "three"))
    for inviter, account in [(one, two), (two, one), (three, three)]:
        invite(server, inviter, account)
    demote(one, two, three)
    assert {signed_in(account).get(server_url(server)).status_code for account in (one, two, three)} == {404}


def test_a_viewers_invitation_does_not_bring_back_a_suspended_managers_role(server, account_for):
    former, kim = User.objects.create_superuser("former"), User.objects.create(username="kim")
    invite(server, former, kim)
    demote(former)
    invite(server, account_for("operator"), kim, "viewer")
    assert [signed_in(kim).get(server_url(server, page)).status_code for page in ("", "access/")] == [
        200,
        403,
    ]


def test_a_grant_from_the_admin_rests_on_its_operator(operator, account_for, server):
    kim = User.objects.create(username="kim")
    fields = {"server_disc_id": server.server_disc_id, "account": kim.pk, "role": "manager"}
    operator.post(admin_url("grant", "add"), fields)
    assert signed_in(kim).get(server_url(server)).status_code == 200
    demote(account_for("operator"))
    assert signed_in(kim).get(server_url(server)).status_code == 404


@pytest.mark.standalone
def test_what_an_operator_set_up_for_all_servers_ends_with_their_rank(operator, tomori, discord):  # noqa: F811
    former = User.objects.create_superuser("former")
    _key, secret = sharing.make_key("", "", True, Author.of(former))
    set_webhook("", discord.add_webhook(), Author.of(former), SITE)
    things = SetUp(tomori, discord, Api(secret), Client(), "")
    Grant.objects.create(account=former, server_disc_id=tomori.server.server_disc_id, role="manager")
    demote(former)
    assert things.working() == set()
    assert things.api.call("GET", "servers").status_code == 403
    assert text_of(operator.get("/")).count(SUSPENDED) == 2
    for page in ("/api-keys/", "/alerts/"):
        adopt_on(operator, page)
    assert things.working() == {"alerts"}
    assert things.api.call("GET", "servers").status_code == 200


@pytest.mark.attached
def test_a_write_key_for_an_attached_bot_needs_an_operator_behind_it(colleague, server):
    former = User.objects.create_superuser("former")
    Grant.objects.create(account=former, server_disc_id=server.server_disc_id, role="manager")
    secrets = [sharing.make_key(server.server_disc_id, "", writes, Author.of(former))[1] for writes in (0, 1)]
    demote(former)
    assert adopt_on(colleague, server_url(server, "api-keys/")).status_code == 403
    assert [Api(secret).call("GET", "personas").status_code for secret in secrets] == [200, 403]


@pytest.mark.standalone
def test_a_webhook_that_a_key_set_rests_on_the_keys_sponsor(account_for, tomori, discord):  # noqa: F811
    _key, secret = sharing.make_key(tomori.server.server_disc_id, "", True, Author.of(account_for("manager")))
    things = SetUp(tomori, discord, Api(secret), Client(), discord.add_webhook())
    things.api.call("PUT", "alerts", {"webhook_url": things.webhook_url})
    assert things.working() == {"alerts", "key"}
    revoke_manager()
    assert things.working() == set()


def test_a_commands_key_and_its_webhook_rest_on_nobody(tomori, discord):  # noqa: F811
    things = SetUp(tomori, discord, Api.on(tomori.server), Client(), discord.add_webhook())
    things.api.call("PUT", "alerts", {"webhook_url": things.webhook_url})
    User.objects.all().delete()
    assert things.working() == {"alerts", "key"}


@pytest.mark.parametrize(("in_admin", "author"), [(True, "operator"), (False, "The dashboard")])
def test_deleting_a_discord_viewers_account_ends_their_grant(theirs, operator, in_admin, author):
    account = User.objects.get(identity__user_disc_id=VIEWER)
    if in_admin:
        operator.post(f"/admin/auth/user/{account.pk}/delete/", {"post": "yes"})
    else:
        account.delete()
    assert not Grant.objects.filter(user_disc_id=VIEWER).exists()
    assert Change.objects.get(summary__startswith="Took access").author_name == author


def test_deleting_an_account_that_is_only_linked_to_a_viewer_ends_nothing(theirs):
    linked = User.objects.create(username="linked")
    Identity.objects.create(account=linked, user_disc_id=VIEWER)
    linked.delete()
    assert theirs.working() == ALL
