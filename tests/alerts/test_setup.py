import pytest
from django.db import connection
from playwright.sync_api import expect

from conditioning_admin.alerts import events, services
from conditioning_admin.alerts.models import Alert, Event, Webhook
from conditioning_admin.alerts.sending import WebhookAddress
from conditioning_admin.alerts.services import remove_webhook, send_test, set_webhook
from conditioning_admin.errors import Forbidden
from conditioning_admin.ledger.models import Change
from conditioning_admin.permissions.authors import Author
from conditioning_admin.permissions.models import ALL_SERVERS
from tests.alerts.conftest import SITE, give, texts
from tests.api.calls import Api, failure
from tests.support.fake_discord import OUTAGES
from tests.support.pages import server_url, text_of


@pytest.fixture
def post(manager, server):
    return lambda **fields: manager.post(server_url(server, "alerts/"), fields, follow=True)


def logged():
    return list(Change.objects.order_by("pk").values_list("summary", flat=True))


def test_a_manager_adds_a_webhook_chooses_and_sends_a_test(page_for, server, discord, webhook_url):
    page = page_for("manager")
    page.goto(server_url(server, "alerts/"))
    page.get_by_label("Webhook URL").fill(webhook_url)
    page.get_by_role("button", name="Save webhook").click()
    expect(page.get_by_label("A persona is flooded")).to_be_checked()
    page.get_by_label("A pin ends").check()
    page.get_by_role("button", name="Save choices").click()
    expect(page.get_by_text("Your choices are saved.")).to_be_visible()
    page.get_by_role("button", name="Send a test").click()
    expect(page.get_by_text("The last message was delivered just now.")).to_be_visible()
    assert "This is a test" in texts(discord)[0]
    assert Webhook.objects.get().topics == ["finding", "flood", "pin_ended"]


def test_the_url_is_never_shown_again_nor_stored_readably(post, manager, server, webhook_url):
    token = webhook_url.rpartition("/")[2]
    assert token not in post(webhook_url=webhook_url).content.decode()
    assert token not in post(webhook_url=webhook_url + "/slack").content.decode()
    assert token not in manager.get(server_url(server, "activity/")).content.decode()
    assert token not in "".join(connection.connection.iterdump())
    assert Webhook.objects.exists()


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("https://other.example/api/webhooks/1/token", "Alerts go only to Discord"),
        ("{discord}@other.example/api/webhooks/1/token", "Alerts go only to Discord"),
        ("{discord}.other.example/api/webhooks/1/token", "Alerts go only to Discord"),
        ("{discord}/api/webhooks/1/token/../../../users/@me", "not a webhook's URL"),
        ("{discord}/api/webhooks/1/token?thread_id=general", "not a webhook's URL"),
        ("{discord}/channels/1/2", "not a webhook's URL"),
        ("http://[", "not a webhook's URL"),
        ("", "not a webhook's URL"),
    ],
)
def test_anything_but_a_discord_webhook_is_refused(post, discord, url, cause):
    page = post(webhook_url=url.format(discord=discord.url))
    assert page.status_code == 422
    assert cause in text_of(page)
    assert not Webhook.objects.exists()


def test_each_change_is_logged_and_a_repeat_is_not(post, discord, webhook_url, settings):
    settings.LANGUAGES = [("en", "English"), ("ja", "Japanese")]
    for _ in range(2):
        post(webhook_url=webhook_url)
        post(action="choose", topics=["finding", "held"], language="ja")
    post(webhook_url=discord.add_webhook())
    assert Webhook.objects.get().topics == ["finding", "held"]
    post(action="remove")
    assert logged() == [
        "Added a webhook for alerts",
        "Switched off the alert “A persona is flooded with feedback”",
        "Switched on the alert “A rule holds feedback”",
        "Changed the language of alerts",
        "Replaced the webhook for alerts",
        "Removed the webhook for alerts",
    ]


def test_a_failed_test_says_why_and_the_page_keeps_saying_so(post, manager, server, webhook, fail):
    fail("webhook", OUTAGES["502"])
    assert "The test failed. Discord did not confirm" in text_of(post(action="test"))
    assert "The last attempt failed" in text_of(manager.get(server_url(server, "alerts/")))


def test_tests_cannot_be_sent_in_a_rush(post, webhook, discord):
    post(action="test")
    assert "Wait a few seconds" in text_of(post(action="test"))
    assert len(discord.messages) == 1


def test_removing_the_webhook_empties_its_outbox(post, webhook, server, tomori, ada):
    events.announce(Event.FLOOD, server, give(tomori, ada, "spam"))
    post(action="remove")
    assert not Alert.objects.exists()


def test_the_operator_sets_one_webhook_for_all_servers(client_for, webhook_url):
    client_for("operator").post("/alerts/", {"webhook_url": webhook_url})
    assert Webhook.objects.get().is_for_all_servers


@pytest.mark.parametrize("who", ["viewer", "outsider"])
def test_the_service_refuses_anyone_but_a_manager(account_for, webhook, server, webhook_url, who):
    stranger = Author.of(account_for(who))
    with pytest.raises(Forbidden):
        set_webhook(server.server_disc_id, webhook_url, stranger, SITE)
    with pytest.raises(Forbidden):
        services.choose(webhook, [], "en", stranger)
    with pytest.raises(Forbidden):
        send_test(webhook, stranger)
    with pytest.raises(Forbidden):
        remove_webhook(server.server_disc_id, stranger)


def test_the_service_keeps_the_webhook_for_all_servers_to_operators(account_for, webhook_url):
    with pytest.raises(Forbidden):
        set_webhook(ALL_SERVERS, webhook_url, Author.of(account_for("manager")), SITE)


def test_the_api_sets_reads_and_removes_a_webhook_without_showing_it(server, webhook_url):
    api = Api.on(server)
    answer = api.call("PUT", "alerts", {"webhook_url": webhook_url})
    assert answer.json()["topics"] == ["finding", "flood"]
    assert webhook_url.rpartition("/")[2] not in answer.content.decode()
    api.call("PUT", "alerts", {"webhook_url": webhook_url, "topics": ["held"]})
    assert api.get("alerts")["topics"] == ["held"]
    assert api.call("DELETE", "alerts").json()["enabled"] is False


@pytest.mark.parametrize(
    ("field", "value"), [("webhook_url", "https://other.example/api/webhooks/1/a"), ("language", "klingon")]
)
def test_the_api_names_the_bad_field_and_saves_nothing(server, webhook_url, field, value):
    answer = Api.on(server).call("PUT", "alerts", {"webhook_url": webhook_url, field: value})
    assert failure(answer) == (422, "invalid", field)
    assert not Webhook.objects.exists()


@pytest.mark.parametrize("host", ["discordapp.com", "ptb.discord.com", "canary.discordapp.com"])
def test_an_address_from_another_of_discords_clients_names_the_same_webhook(host):
    address = WebhookAddress.parse(f"https://{host}/api/webhooks/1/token", "https://discord.com")
    assert address == WebhookAddress("1", "token")
