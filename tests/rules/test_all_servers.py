"""The operator's rules, which cover every server."""

import pytest

from conditioning_admin.alerts.models import Alert
from conditioning_admin.alerts.services import set_webhook
from conditioning_admin.ledger.models import HeldRow
from conditioning_admin.review import following, summarising
from conditioning_admin.rules import watching
from conditioning_admin.rules.models import OptOut, Rule
from tests.review.conftest import INJECTION, discord, listed, work  # noqa: F401
from tests.support import bot
from tests.support.guarding import gives, held_reasons
from tests.support.pages import confirm, server_url, text_of


@pytest.fixture
def operator(client_for):
    return client_for("operator")


def keywords(operator, words="robin", **fields):
    page = operator.post("/rules/save/", {"kind": "words", "words": words, **fields}, follow=True)
    assert "Rule saved." in text_of(page)
    return Rule.objects.latest("pk")


@pytest.mark.both_modes
def test_the_starting_rules_cover_a_server_that_the_bot_joins_later(operator, ada):
    assert "Added 3 rules." in text_of(operator.post("/rules/start/", follow=True))
    watching.watch()
    later = bot.persona(bot.server())
    gives(later, ada, INJECTION)
    gives(later, ada, "was kind")
    watching.watch()
    assert (bot.reasons(), held_reasons()) == (["was kind"], [INJECTION])


def test_managers_see_the_rule_as_the_operators_and_decide_what_it_holds(
    operator, manager, server, tomori, ada
):
    keywords(operator)
    gives(tomori, ada, "mocked Robin")
    gives(bot.persona(bot.server()), ada, "Robin elsewhere")
    watching.watch()
    page = text_of(manager.get(server_url(server, "rules/")))
    assert "operator" in page
    assert "robin" in page
    assert "elsewhere" not in page + text_of(manager.get(server_url(server, "held/")))
    confirm(manager, manager.post(server_url(server, "held/approve/"), {"matching": "all"}))
    watching.watch_again()
    assert (bot.reasons(), held_reasons()) == (["mocked Robin"], ["Robin elsewhere"])


@pytest.mark.parametrize("rest", ["rules/{}/switch/", "rules/{}/remove/", "rules/save/"])
def test_a_manager_cannot_change_the_operators_rule(operator, manager, server, rest):
    rule = keywords(operator)
    before = list(Rule.objects.values())
    fields = {"enabled": "off", "rule": rule.pk, "kind": "words", "words": "other"}
    assert manager.post(server_url(server, rest.format(rule.pk)), fields).status_code in (403, 404)
    assert (list(Rule.objects.values()), OptOut.objects.count()) == (before, 0)


@pytest.mark.both_modes
def test_a_server_opts_out_for_itself_and_only_while_the_operator_allows(
    operator, manager, server, tomori, ada
):
    rule = keywords(operator, may_opt_out="on")
    manager.post(server_url(server, f"rules/{rule.pk}/switch/"), {"enabled": "off"})
    gives(tomori, ada, "Robin here")
    gives(bot.persona(bot.server()), ada, "Robin there")
    watching.watch()
    assert held_reasons() == ["Robin there"]

    keywords(operator, rule=rule.pk)
    gives(tomori, ada, "Robin again")
    watching.watch_again()
    assert held_reasons() == ["Robin again", "Robin there"]


@pytest.mark.both_modes
def test_the_form_shows_what_it_would_catch_on_each_server_and_saves_nothing(operator, tomori, ada):
    bot.rows(tomori, ada, ["mocked Robin", "was kind"])
    bot.rows(bot.persona(bot.server()), ada, ["Robin is a fool", "hit robin"])
    page = operator.post("/rules/save/", {"kind": "words", "words": "robin", "then": "preview"})
    found = page.context["editor"].preview
    assert ([one["count"] for one in found["servers"]], found["unchecked"]) == ([2, 1], 0)
    assert "Robin is a fool" in text_of(page)
    assert "was kind" not in text_of(page)
    assert (Rule.objects.count(), HeldRow.objects.count()) == (0, 0)


@pytest.mark.parametrize("kind", ["member", "pruned", "best"])
def test_a_kind_that_belongs_to_one_server_is_refused(operator, kind):
    assert "This kind of rule is set on each server." in text_of(
        operator.post("/rules/save/", {"kind": kind})
    )
    assert not Rule.objects.exists()


def test_a_rule_that_only_alerts_tells_the_operator(operator, tomori, ada, discord, author):  # noqa: F811
    webhook = set_webhook("", discord.add_webhook(), author, "https://dashboard.example")
    keywords(operator, action="alert")
    gives(tomori, ada, "mocked Robin")
    work()
    assert (bot.reasons(), [alert.webhook for alert in Alert.objects.all()]) == (["mocked Robin"], [webhook])


def test_the_operators_keywords_put_a_server_first(operator, server, tomori, ada):
    bot.row(tomori, ada, "mocked Robin")
    injected = bot.persona(bot.server())
    bot.row(injected, ada, INJECTION)
    summarising.check_all()
    assert listed(operator)[0] == injected.server.server_disc_id

    rule = keywords(operator, action="alert")
    following.pass_on_all()
    assert listed(operator)[0] == server.server_disc_id

    operator.post(f"/rules/{rule.pk}/remove/")
    following.pass_on_all()
    assert listed(operator)[0] == injected.server.server_disc_id


def test_a_private_chat_is_not_covered_or_previewed(operator, ada):
    chat = bot.persona(bot.server(is_dm_channel=True))
    keywords(operator)
    operator.get(server_url(chat.server))
    gives(chat, ada, "mocked Robin")
    watching.watch()
    page = operator.post("/rules/save/", {"kind": "words", "words": "mocked", "then": "hold"})
    assert (held_reasons(), page.context["editor"].preview["count"], Rule.objects.count()) == ([], 0, 1)


@pytest.mark.parametrize(("action", "added"), [("hold", "Added 2 rules."), ("alert", "Added 3 rules.")])
def test_a_servers_start_leaves_out_only_what_the_operator_holds(operator, manager, server, action, added):
    operator.post("/rules/save/", {"kind": "suspicious", "action": action})
    assert added in text_of(manager.post(server_url(server, "rules/start/"), follow=True))
