"""Upgrading finds, in the activity log, who stands behind each stored grant, key and webhook."""

from datetime import timedelta
from itertools import count

import pytest
from django.core.management import call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.utils import timezone

from conditioning_admin.alerts.models import Webhook
from conditioning_admin.permissions.models import ApiKey, Grant
from conditioning_admin.permissions.queries import with_state

pytestmark = [pytest.mark.standalone, pytest.mark.commits]

BEFORE = ("conditioning_admin", "0002_guard")
_numbers = count(1)


class Release:
    """Writes the tables as the releases did."""

    def __init__(self, apps):
        self.apps = apps

    def create(self, model, **values):
        return self.apps.get_model("conditioning_admin", model).objects.create(**values)

    def account(self, name, **values):
        return self.apps.get_model("auth", "User").objects.create(username=name, **values)

    def discord_account(self, name):
        account = self.account(f"discord:{name}", first_name=name)
        self.create("Identity", account=account, user_disc_id=str(next(_numbers)), signs_in=True)
        return account

    def log(self, kind, by, summary, server="1", **values):
        author = {"account": by, "author_name": by and (by.first_name or by.username), "source": "page"}
        self.create("Change", server_disc_id=server, kind=kind, summary=summary, **author | values)

    def key(self, name, by, **author):
        """As in 1.0.0, with only the maker's name."""
        fields = {"name": name, "digest": name, "writes": False, "made_by_operator": False}
        key = self.create("ApiKey", server_disc_id="1", maker_name=name, **fields)
        self.log("api_key", by, f"Made the read key #{key.pk} {name}", **author)
        return key

    def webhook(self, server, by, kind="added_webhook", **author):
        if kind == "added_webhook":
            self.create("Webhook", server_disc_id=server)
        self.log("alerts", by, "", server, line={"kind": kind, "values": {}}, **author)

    def invite(self, inviter, account):
        self.log("access", inviter, "Made an invitation for a manager")
        self.create("Grant", server_disc_id="1", account=account, role="manager")
        summary = f"Accepted an invitation from {inviter.username}"
        self.log("access", account, summary, before="no access", after="manager")

    def share(self, by, user_id):
        grant = self.create("Grant", server_disc_id="1", user_disc_id=user_id, role="viewer")
        self.log("access", by, f"Gave access to Discord user {user_id}", before="no access", after="viewer")
        return grant


@pytest.fixture
def old(db):
    executor = MigrationExecutor(connection)
    executor.migrate([BEFORE])
    yield Release(
        executor.loader.project_state([BEFORE, ("auth", "0012_alter_user_first_name_max_length")]).apps
    )
    call_command("migrate", verbosity=0)


def states(model, label):
    found = {}
    for item in with_state(model.objects.all()):
        found[label(item)] = (item.sponsor_name, "suspended" if item.is_suspended else "works")
    return found


def test_what_was_stored_rests_on_whoever_made_it(old):
    operator, former = old.account("operator", is_superuser=True), old.account("former")
    manager, revoked, deleted = old.account("manager"), old.account("revoked"), old.account("deleted")
    away, demoted, present = (old.discord_account(name) for name in ("@away", "@demoted", "@present"))
    now = timezone.now()
    for account, server_ids in [(demoted, "2"), (present, "1 2")]:
        times = {"checked_at": now, "expires_at": now + timedelta(days=1)}
        old.create("DiscordSignIn", digest=account.username, account=account, server_ids=server_ids, **times)

    old.invite(operator, manager)
    old.invite(former, old.account("invited"))
    old.share(manager, "10")
    old.share(revoked, "11")
    raised = old.share(revoked, "12")
    raised.role = "manager"
    raised.save()
    old.log("access", operator, "Gave access to Discord user 12", before="viewer", after="manager")
    for account in (manager, deleted, away, demoted, present):
        old.key(account.first_name or account.username, account)
    old.key("command", None, author_name="Command line", source="command")
    used = old.key("revoked", revoked)
    old.webhook("1", revoked)
    old.webhook("1", manager, "replaced_webhook")
    old.webhook("1", revoked, "alert_on")
    old.webhook("2", None, author_name=f"API key #{used.pk} revoked", source="api")
    old.webhook("", former)
    deleted.delete()
    old.account("deleted", is_superuser=True)

    call_command("migrate", verbosity=0)

    assert states(Grant, lambda grant: str(grant.account or grant.user_disc_id)) == {
        "manager": ("operator", "works"),
        "invited": ("former", "suspended"),
        "10": ("manager", "works"),
        "11": ("revoked", "suspended"),
        "12": ("operator", "works"),
    }
    assert states(ApiKey, lambda key: key.name) == {
        "manager": ("manager", "works"),
        "revoked": ("revoked", "suspended"),
        "deleted": ("deleted", "suspended"),
        "@away": ("@away", "works"),
        "@demoted": ("@demoted", "suspended"),
        "@present": ("@present", "works"),
        "command": ("", "works"),
    }
    assert states(Webhook, lambda webhook: webhook.server_disc_id) == {
        "1": ("manager", "works"),
        "2": ("revoked", "suspended"),
        "": ("former", "suspended"),
    }


@pytest.mark.parametrize("was_operator", [False, True])
def test_discord_is_not_taken_to_vouch_for_a_lowered_grant_or_a_former_operator(old, was_operator):
    account = old.discord_account("@former")
    old.key("key", account)
    if was_operator:
        old.apps.get_model("conditioning_admin", "ApiKey").objects.update(made_by_operator=True)
    else:
        old.log("access", old.account("operator"), "Gave access to @former", before="manager", after="viewer")

    call_command("migrate", verbosity=0)

    assert states(ApiKey, lambda key: key.name) == {"key": ("@former", "suspended")}
