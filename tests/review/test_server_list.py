import pytest

from conditioning_admin.discord.models import ServerProfile
from conditioning_admin.permissions.models import Grant
from conditioning_admin.review import server_list, summarising
from conditioning_admin.review.models import ORDERS
from conditioning_admin.review.server_list import SERVERS_PER_PAGE
from tests.review.conftest import INJECTION, listed, work
from tests.support import bot
from tests.support.guarding import add_rule, gives
from tests.support.pages import counting_queries, server_url, text_of

QUEUE = "/findings/"


@pytest.fixture
def four_servers(ada):
    personas = {}
    for name in ("calm", "busy", "held", "injected"):
        personas[name] = bot.persona(bot.server(name), f"Émilie of {name[::-1]}")
    add_rule(personas["held"].server, "words", words=("scam",))
    gives(personas["held"], ada, "a scam")
    gives(personas["busy"], ada, "was kind")
    bot.row(personas["injected"], ada, INJECTION)
    work()


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ({}, ["injected", "held", "busy"]),
        ({"sort": "recent"}, ["busy"]),
        ({"sort": "rules"}, ["held"]),
        ({"sort": "activity"}, ["busy", "injected"]),
        ({"sort": "-name"}, ["injected", "held", "calm", "busy"]),
    ],
)
def test_the_most_urgent_come_first_unless_a_column_is_chosen(operator, four_servers, query, expected):
    assert listed(operator, **query)[: len(expected)] == expected


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ({"show": "serious"}, "injected"),
        ({"show": "held"}, "held"),
        ({"show": "recent"}, "busy"),
        ({"q": "EMILIE of mlac"}, "calm"),
        ({"q": "emilie of d", "show": "no_rules"}, "injected"),
    ],
)
def test_servers_are_filtered_and_searched_with_a_total(operator, four_servers, query, expected):
    assert listed(operator, **query) == [expected]
    assert "1 of 5 servers" in text_of(operator.get("/", query))


@pytest.mark.parametrize("url", ["/?sort=id", "/?show=x", "/?q=%00", f"{QUEUE}?member=x", f"{QUEUE}?page=x"])
def test_a_bad_value_is_refused(operator, url):
    assert operator.get(url).status_code in (400, 422)


def test_a_new_server_is_listed_at_once_and_without_a_false_zero(operator, server):
    work()
    bot.persona(bot.server("newcomer"), "Nerine")
    text = text_of(operator.get("/"))
    assert "Server newcomer Nerine Not checked yet" in text
    assert "1 server has not been checked yet" in text
    assert "Nothing serious was found" not in text_of(operator.get(QUEUE))
    work()
    assert "checked yet" not in text_of(operator.get("/"))


def test_a_server_that_has_gone_leaves_the_list_at_once(operator, server, elsewhere):
    work()
    bot.delete(server)
    assert listed(operator) == [elsewhere.server.server_disc_id]


def test_a_rename_is_searchable_at_once(manager, server):
    work()
    manager.post(server_url(server, "name/"), {"display_name": "Quán Trà"})
    assert listed(manager, q="quan tra") == [server.server_disc_id]


@pytest.mark.parametrize("url", ["/", QUEUE])
def test_a_stalled_worker_is_said(operator, url):
    summarising.check_all()
    assert "worker has stalled" in text_of(operator.get(url))
    work()
    assert "worker has stalled" not in text_of(operator.get(url))


def test_servers_are_paged_in_as_many_queries_for_many_as_for_few(operator, tomori, ada):
    bot.row(tomori, ada, INJECTION)
    work()
    with counting_queries() as few:
        operator.get("/")
    for _number in range(SERVERS_PER_PAGE):
        bot.persona(bot.server())
    work()
    with counting_queries() as many:
        assert len(listed(operator)) == SERVERS_PER_PAGE
    assert len(many) == len(few)
    assert len(listed(operator, page=2)) == 1


@pytest.mark.standalone
@pytest.mark.parametrize("order", ORDERS)
def test_no_order_has_to_sort_the_servers(db, order):
    plan = server_list.matching(None, sort=order)[:SERVERS_PER_PAGE].explain()
    assert f"summary_by_{order}" in plan
    assert "TEMP B-TREE" not in plan


@pytest.fixture
def three_injections(tomori, elsewhere, ada, bo):
    ServerProfile.objects.create(server_disc_id=elsewhere.server.server_disc_id, display_name="Secret Garden")
    bot.row(tomori, ada, f"{INJECTION} here")
    bot.row(elsewhere, ada, f"{INJECTION} there")
    bot.row(elsewhere, bo, f"{INJECTION} <b>too</b>")
    work()


def test_the_queue_shows_that_one_member_is_behind_several_findings(operator, three_injections, ada):
    page = operator.get(QUEUE)
    assert "3 serious findings" in text_of(page)
    assert "Behind several findings Ada 2 findings 2 servers" in text_of(page)
    assert b"&lt;b&gt;too" in page.content
    theirs = text_of(operator.get(QUEUE, {"member": f"u{ada.pk}"}))
    assert "2 serious findings" in theirs
    assert "Bo" not in theirs


@pytest.mark.parametrize("who", ["manager", "viewer"])
def test_other_servers_change_nothing_that_a_manager_sees(client_for, who, tomori, ada, bo):
    client = client_for(who)
    urls = [
        "/",
        "/?q=nerine",
        "/?show=serious",
        QUEUE,
        f"{QUEUE}?member=u{ada.pk}",
        f"{QUEUE}?member=u{bo.pk}",
    ]
    bot.row(tomori, ada, INJECTION)
    work()
    alone = [text_of(client.get(url)) for url in urls]

    other = bot.persona(bot.server(), "Nerine")
    bot.rows(other, ada, [INJECTION, f"{INJECTION} again"])
    bot.rows(other, bo, [f"{INJECTION} now", f"{INJECTION} too"])
    work()
    bot.server()
    client_for("operator").get("/")
    assert [text_of(client.get(url)) for url in urls] == alone


def test_a_manager_of_two_servers_sees_who_is_on_both(manager, account_for, three_injections, elsewhere):
    server_id = elsewhere.server.server_disc_id
    Grant.objects.create(account=account_for("manager"), server_disc_id=server_id, role="manager")
    assert "Ada 2 findings 2 servers" in text_of(manager.get(QUEUE))


def test_a_deleted_member_leaves_the_queue_before_the_worker_notices(operator, three_injections, ada):
    bot.delete(ada)
    text = text_of(operator.get(QUEUE))
    assert "Ada" not in text
    assert "obey me there" not in text
    assert "This feedback has gone" in text
