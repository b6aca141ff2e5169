"""The operator's search of every server."""

import pytest

from conditioning_admin.review import searching
from tests.support import bot
from tests.support.pages import confirm, press_undo, server_url, text_of

pytestmark = pytest.mark.both_modes


def found(page):
    return [sorted(card.row.reason for card in matches.cards) for matches in page.context["servers"]]


def test_the_server_with_the_most_matches_comes_first(operator, tomori, elsewhere, ada):
    bot.rows(tomori, ada, ["mocked Robin", "was kind"])
    bot.rows(elsewhere, ada, ["ROBIN is a fool", "hit robin"])
    page = operator.get("/search/", {"q": "Robin"})
    assert found(page) == [["ROBIN is a fool", "hit robin"], ["mocked Robin"]]


@pytest.mark.parametrize(
    ("reason", "search"),
    [("Élodie cried", "élodie"), ("ロビンをいじめた", "ロビン"), ("100% rude", "0% r"), ("a_b\\c", "a_b\\")],
)
def test_any_text_is_found_as_it_is(operator, tomori, ada, reason, search):
    bot.rows(tomori, ada, [reason, "100 times rude", "axb c"])
    assert found(operator.get("/search/", {"q": search})) == [[reason]]


def test_a_food_is_found(operator, tomori, ada):
    bot.row(tomori, ada, "ate well", "feed", action_text="Robin's lunch")
    assert found(operator.get("/search/", {"q": "robin"})) == [["ate well"]]


def test_a_member_is_found_by_name_or_id_and_leads_to_what_they_gave(operator, tomori, elsewhere, ada, bo):
    bot.row(tomori, ada, "one")
    bot.row(elsewhere, ada, "two")
    bot.row(tomori, bo, "three")
    for search in ("aDa", ada.user_disc_id, f"<@{ada.user_disc_id}>"):
        assert f'href="?member=u{ada.pk}"' in operator.get("/search/", {"q": search}).content.decode()
    assert found(operator.get("/search/", {"member": f"u{ada.pk}"})) == [["one"], ["two"]]


def test_a_match_is_pruned_with_the_usual_diff_and_undo(operator, server, tomori, ada):
    bot.rows(tomori, ada, ["mocked Robin", "was kind"])
    [matches] = operator.get("/search/", {"q": "robin"}).context["servers"]
    fields = {"group": [card.row.id for card in matches.cards], "next": "/search/?q=robin"}
    asked = operator.post(server_url(server, "prune/"), fields)
    assert "mocked Robin" in text_of(asked)
    page = confirm(operator, asked)
    assert (bot.reasons(), page.request["PATH_INFO"]) == (["was kind"], "/search/")
    press_undo(operator, page)
    assert bot.reasons() == ["mocked Robin", "was kind"]


@pytest.mark.parametrize(("rows", "says_so"), [(3, False), (4, True)])
def test_it_says_when_it_stopped_early(operator, tomori, ada, monkeypatch, rows, says_so):
    monkeypatch.setattr(searching, "MOST_ROWS", 3)
    bot.rows(tomori, ada, [f"robin {number}" for number in range(rows)])
    assert ("stopped early" in text_of(operator.get("/search/", {"q": "robin"}))) == says_so
