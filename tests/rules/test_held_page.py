import pytest

from conditioning_admin.ledger.models import HeldRow
from tests.support import bot
from tests.support.held import held_reasons, hold
from tests.support.pages import confirm, counting_queries, press_undo, server_url, text_of


@pytest.fixture
def url(server):
    return server_url(server, "held/")


@pytest.fixture
def decide(manager, url):
    return lambda decision, **fields: manager.post(f"{url}{decision}/", {"next": url, **fields})


def test_the_page_says_what_is_held_from_whom_and_by_which_rule(client_for, url, tomori, ada):
    hold(tomori, ada, ["buy my coin"], count=3)
    text = text_of(client_for("viewer").get(url))
    assert "buy my coin Keywords Reward hug ×3 Ada → Tomori just now" in text
    assert "Approve" not in text
    assert text_of(client_for("viewer").get(f"{url}count/")) == "1"


@pytest.mark.parametrize(
    ("search", "found"),
    [("giai thich", "giải thích"), ("SCAM", "a sc\u200bam"), ("\u200b", "a sc\u200bam"), ("cake", "fed")],
)
def test_the_search_is_folded_and_covers_the_food(manager, url, tomori, ada, search, found):
    hold(tomori, ada, ["giải thích", "a sc\u200bam"])
    hold(tomori, ada, ["fed"], action_text="Cake")
    page = manager.get(url, {"q": search})
    assert [line.held.reason for line in page.context["lines"]] == [found]


def test_each_filter_narrows_the_list(manager, url, tomori, aoi, ada, bo):
    hold(tomori, ada, ["ordinary"])
    hold(aoi, bo, ["odd"], action="bonk", rule_id=9, rule_kind="member")
    filters = {
        "actor": f"u{bo.pk}",
        "lineage": aoi.persona_lineage_id,
        "type": "punish",
        "rule": 9,
        "rule_kind": "member",
    }
    for name, value in filters.items():
        assert [line.held.reason for line in manager.get(url, {name: value}).context["lines"]] == ["odd"], (
            name
        )


def test_approving_shows_the_diff_and_can_be_undone(manager, decide, tomori, ada):
    [held] = hold(tomori, ada, ["was patient"])
    page = decide("approve", held=held.pk)
    assert "What is approved 1 group" in text_of(page)
    assert "Moves in - [Tomori was hugged by Ada. Reason: `was patient`]" in text_of(page)
    result = confirm(manager, page)
    assert "Approved feedback in 1 group. Undo" in text_of(result)
    assert bot.reasons() == ["was patient"]
    press_undo(manager, result)
    assert bot.reasons() == []
    assert held_reasons() == ["was patient"]


def test_discarding_all_that_match_reaches_across_pages_and_no_further(manager, decide, tomori, ada):
    hold(tomori, ada, ["keep", *(f"spam {number}" for number in range(60))])
    page = decide("discard", matching="all", q="spam")
    assert "What is discarded 60 groups" in text_of(page)
    assert "The prompt stays as it is" in text_of(page)
    assert "statistics" not in text_of(page)
    confirm(manager, page)
    assert held_reasons() == ["keep"]


def test_what_is_held_after_the_confirmation_is_not_approved_unseen(manager, decide, tomori, ada):
    hold(tomori, ada, ["seen", "fed"])
    page = decide("approve", matching="all")
    hold(tomori, ada, ["unseen"])
    hold(tomori, ada, ["fed"], action_text="a slur")
    assert "2 more were held or repeated after the confirmation" in text_of(confirm(manager, page))
    assert bot.reasons() == ["seen"]


def test_a_bad_filter_is_refused_rather_than_widened(decide, tomori, ada):
    hold(tomori, ada, ["spam"])
    assert decide("discard", matching="all", rule_kind="wrods").status_code == 400


def test_another_servers_held_row_cannot_be_seen_or_decided(manager, url, decide, ada):
    [held] = hold(bot.persona(bot.server()), ada, ["secret"])
    assert "secret" not in text_of(manager.get(url))
    assert "That is no longer held" in text_of(manager.get(decide("discard", held=held.pk).url))
    assert HeldRow.objects.count() == 1


def test_a_deleted_members_held_words_are_hidden_at_once(manager, url, tomori, ada, bo):
    hold(tomori, ada, ["from Ada"])
    hold(tomori, bo, ["from Bo"])
    bot.delete(ada)
    page = manager.get(url)
    assert "from Ada" not in text_of(page)
    assert page.context["page"].paginator.count == 1


def test_the_page_takes_as_many_queries_for_many_rows(manager, url, tomori, ada):
    hold(tomori, ada, ["first"])
    manager.get(url)
    with counting_queries() as few:
        manager.get(url)
    for number in range(8):
        hold(tomori, bot.user(f"Member {number}"), "abcdefgh")
    with counting_queries() as many:
        manager.get(url)
    assert len(many) == len(few)


def test_a_rules_work_is_left_out_of_the_log_until_asked_for(manager, server, tomori, ada):
    hold(tomori, ada, ["spam"])
    assert "spam" not in text_of(manager.get(server_url(server, "activity/")))
    asked = text_of(manager.get(server_url(server, "activity/?kind=hold")))
    assert asked.count("Ada Held “spam”") == 1
    assert "Undo" not in asked.split("Held feedback in 1 group")[1]


def test_the_badge_leaves_out_a_deleted_member_at_once(manager, url, tomori, ada, bo):
    hold(tomori, ada, ["buy my coin"])
    hold(tomori, bo, ["buy my coin"])
    bot.delete(ada)

    assert text_of(manager.get(f"{url}count/")) == "1"
