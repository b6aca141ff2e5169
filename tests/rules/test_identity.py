"""Rules stay with their member, their feedback and their server, whatever the bot deletes."""

from datetime import timedelta

import pytest
from django.utils import timezone

from conditioning_admin.alerts.models import Webhook
from conditioning_admin.bot import refs
from conditioning_admin.bot.models import BotUser
from conditioning_admin.bot.rows import Actor
from conditioning_admin.ledger.models import Approval
from conditioning_admin.permissions.models import MissingServer
from conditioning_admin.rules import identities, watching
from conditioning_admin.rules.models import Rule, TrustedMember
from conditioning_admin.rules.services import lift_hold, set_rule_on, set_trusted
from conditioning_admin.rules.watching import watch, watch_again
from conditioning_admin.servers.erasure import end_missing_servers, erase_now
from conditioning_admin.worker.lease import report_work_done
from tests.api.calls import Api, who
from tests.ledger import curating
from tests.support import bot
from tests.support.guarding import add_rule, as_actor, gives, held_reasons, hold_member
from tests.support.pages import server_url, text_of


@pytest.fixture(autouse=True)
def worker_is_up(db):
    report_work_done()


def erases_their_data(member):
    bot.delete(member)
    erase_now(refs.ref_of(member))


def comes_back(member):
    return bot.create(BotUser, user_disc_id=member.user_disc_id)


def said(client, server, page):
    return text_of(client.get(server_url(server, page)))


def obstacles_in_the_api(server):
    return [rule["obstacle"] for rule in Api.on(server).call("GET", "rules").json()["rules"]]


def test_a_hold_and_trust_outlast_their_members_erasure(manager, server, tomori, ada, bo, author):
    add_rule(server, "words", words=["scam"])
    hold_member(server, as_actor(ada), None, author)
    set_trusted(server, as_actor(bo), True, author)
    for member in (ada, bo):
        erases_their_data(member)
    stored = str([*Rule.objects.values(), *TrustedMember.objects.values()])
    assert ada.user_disc_id not in stored
    assert bo.user_disc_id not in stored
    assert "It applies again if they come back." in said(manager, server, "rules/")
    assert obstacles_in_the_api(server) == [None, None]

    gives(tomori, comes_back(ada), "free at last")
    gives(tomori, comes_back(bo), "no scam")
    watch()
    assert (held_reasons(), bot.reasons()) == (["free at last"], ["no scam"])
    assert "deleted member" not in said(manager, server, "rules/")


@pytest.mark.standalone
def test_a_member_of_another_bot_is_held_again_too(server, tomori):
    api, member = Api.on(server), {"member_id": "irc-ada"}
    api.call("POST", "rules", {"kind": "member", **member})
    erases_their_data(BotUser.objects.get())
    body = {"actor": member | {"name": "Ada"}, "target": who(tomori), "action": "hug", "reason": "back"}
    assert api.call("POST", "gestures", body).json()["outcome"] == "held"


def test_a_member_who_came_back_has_one_hold_and_it_can_be_lifted(server, ada, author):
    hold_member(server, as_actor(ada), None, author)
    erases_their_data(ada)
    returned = as_actor(comes_back(ada))
    hold_member(server, returned, None, author)
    assert Rule.objects.count() == 1
    assert lift_hold(server, returned, author)


def test_trust_in_a_deleted_member_can_be_ended(manager, server, ada, author):
    set_trusted(server, as_actor(ada), True, author)
    erases_their_data(ada)
    assert refs.ref_of(ada) in manager.get(server_url(server, "rules/")).text
    manager.post(server_url(server, "rules/trust/"), {"actor_ref": refs.ref_of(ada), "enabled": "off"})
    assert not TrustedMember.objects.exists()


def test_after_a_reset_a_hold_finds_its_member_and_not_their_old_id(server, tomori, ada, author):
    hold_member(server, as_actor(ada), None, author)
    bot.wipe()
    stranger = bot.create(BotUser, pk=ada.pk, user_disc_id="77")
    returned = bot.create(BotUser, pk=ada.pk + 1, user_disc_id=ada.user_disc_id)
    persona = bot.persona(bot.server(server.server_disc_id))
    gives(persona, stranger, "from a stranger")
    gives(persona, returned, "from Ada")
    watch()
    assert held_reasons() == ["from Ada"]


@pytest.mark.parametrize("why", ["stored by 1.1.0", "the key has changed"])
def test_the_worker_gives_a_hold_a_digest_that_works(server, tomori, ada, bo, author, settings, why):
    for member in (ada, bo):
        hold_member(server, as_actor(member), None, author)
    if why == "stored by 1.1.0":
        Rule.objects.update(member_digest="")
    else:
        settings.SECRET_KEY = "another key"
    erases_their_data(bo)
    identities.renew()
    erases_their_data(ada)
    gives(tomori, comes_back(ada), "back")
    watch()
    assert held_reasons() == ["back"]
    assert obstacles_in_the_api(server) == [None, "member_gone"]


def test_an_approval_goes_with_its_member(tomori, ada):
    gives(tomori, ada, "approved")
    curating.hold(tomori)
    curating.approve(tomori)
    assert Approval.objects.exists()
    erases_their_data(ada)
    assert not Approval.objects.exists()


@pytest.mark.parametrize("is_from_1_1_0", [False, True])
def test_a_rule_follows_the_feedback_of_its_deleted_persona(manager, server, tomori, aoi, ada, is_from_1_1_0):
    twin = bot.persona(server, "Twin", lineage=tomori.persona_lineage_id)
    rule = add_rule(server, "words", words=["scam"], persona_ids=[twin.pk])
    if is_from_1_1_0:
        Rule.objects.update(lineages={})
        identities.renew()
    bot.delete(twin)
    gives(tomori, ada, "scam for Tomori")
    gives(aoi, ada, "scam for Aoi")
    watch()
    assert held_reasons() == ["scam for Tomori"]
    assert "Only for Tomori" in said(manager, server, "rules/")
    assert "deleted persona" not in said(manager, server, f"rules/?rule={rule.pk}")
    assert Api.on(server).call("GET", "rules").json()["rules"][0]["persona_ids"] == [str(tomori.pk)]


def test_a_rule_whose_persona_is_gone_says_so_everywhere(manager, server, aoi, author):
    add_rule(server, "suspicious", persona_ids=[aoi.pk])
    hold_member(server, Actor(None, aoi.pk), None, author)
    assert "cannot do what" not in said(manager, server, "")
    erases_their_data(aoi)
    assert obstacles_in_the_api(server) == ["persona_gone", "member_gone"]
    assert "2 rules cannot do what they say." in said(manager, server, "")
    assert "It covers no persona" in said(manager, server, "rules/")
    assert "It applies to nobody" in said(manager, server, "rules/")


def test_a_stored_keyword_that_cannot_match_is_pointed_out(manager, server):
    rule = add_rule(server, "words", words=["cat"])
    Rule.objects.update(words="cat\nf***")
    assert obstacles_in_the_api(server) == ["bad_keyword"]
    assert "“f***” is masked" in said(manager, server, f"rules/?rule={rule.pk}")


@pytest.mark.attached
def test_a_missing_grant_and_a_stopped_worker_are_told_everywhere(manager, server, tomori, monkeypatch):
    def is_told(words):
        return all(words in said(manager, server, page) for page in ("", "rules/"))

    add_rule(server, "suspicious")
    bot.sql("REVOKE DELETE ON conditioning_history FROM conditioning_admin")
    try:
        assert obstacles_in_the_api(server) == ["cannot_write"]
        assert is_told("does not let the dashboard change feedback")
    finally:
        bot.sql("GRANT DELETE ON conditioning_history TO conditioning_admin")
    assert obstacles_in_the_api(server) == [None]

    watching.stop_watching()
    later = timezone.now() + timedelta(minutes=1)
    monkeypatch.setattr(timezone, "now", lambda: later)  # The worker lives, but has not probed since.
    assert obstacles_in_the_api(server) == ["not_watching"]
    assert is_told("worker is not watching the bot")


@pytest.mark.parametrize("choice", ["on", "off"])
def test_rules_and_webhook_of_a_missing_server_wait_for_a_manager(client_for, server, ada, author, choice):
    add_rule(server, "words", words=["scam"])
    set_rule_on(server, add_rule(server, "banned"), False, author)
    Webhook.objects.create(server_disc_id=server.server_disc_id, language="en")
    bot.delete(server)
    end_missing_servers()
    MissingServer.objects.update(since=timezone.now() - timedelta(days=2))
    end_missing_servers()

    returned, operator = bot.server(server.server_disc_id), client_for("operator")
    persona = bot.persona(returned)
    gives(persona, ada, "scam while suspended")
    watch()
    assert obstacles_in_the_api(returned) == ["suspended", None]
    assert "rules and alerts are suspended" in said(operator, returned, "")

    operator.post(server_url(returned, "rules/resume/"), {"enabled": choice})
    gives(persona, ada, "scam afterwards")
    watch()
    assert held_reasons() == (["scam afterwards"] if choice == "on" else [])
    assert list(Rule.objects.order_by("pk").values_list("is_on", flat=True)) == [choice == "on", False]
    assert list(Webhook.objects.values_list("is_dead", flat=True)) == ([False] if choice == "on" else [])
    assert "are suspended" not in said(operator, returned, "")


def test_after_a_reset_a_rule_does_not_guard_whoever_has_its_personas_number(server, aoi, ada):
    add_rule(server, "words", words=["scam"], persona_ids=[aoi.pk])
    bot.delete(server)
    returned = bot.server(server.server_disc_id)
    gives(bot.persona(returned, "Stranger", lineage=aoi.persona_lineage_id), ada, "scam")
    identities.renew()
    watch()
    assert (held_reasons(), obstacles_in_the_api(returned)) == ([], ["persona_gone"])


@pytest.mark.attached
def test_any_error_that_stops_a_hold_is_told_until_it_has_passed(server, tomori, ada):
    add_rule(server, "words", words=["scam"])
    gives(tomori, ada, "a scam")
    bot.sql("REVOKE SELECT ON server_capabilities_configs FROM conditioning_admin")
    try:
        watch()
    finally:
        bot.sql("GRANT SELECT ON server_capabilities_configs TO conditioning_admin")
    assert obstacles_in_the_api(server) == ["failing"]
    watch_again()
    assert (held_reasons(), obstacles_in_the_api(server)) == (["a scam"], [None])
