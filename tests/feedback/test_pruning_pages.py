from datetime import timedelta

import pytest
from django.utils import timezone

from conditioning_admin.ledger.models import Change
from tests.support import bot
from tests.support.pages import HTMX, confirm, persona_url, press_undo, server_url, text_of


@pytest.fixture
def ask(manager, tomori):
    return lambda **fields: manager.post(
        persona_url(tomori, "prune/"), {"next": persona_url(tomori), **fields}
    )


def test_a_prune_is_confirmed_then_applied_then_undone(manager, ask, tomori, ada):
    rows = bot.rows(tomori, ada, [f"reason {number}" for number in range(11)])
    before = bot.all_rows()
    page = ask(only=rows[-1].pk)
    assert "Leaves - [Tomori was hugged by Ada. Reason: `reason 10`]" in text_of(page)
    assert "Moves in - [Tomori was hugged by Ada. Reason: `reason 0`]" in text_of(page)
    assert bot.all_rows() == before

    result = confirm(manager, page)
    assert "Pruned 1 group. Undo" in text_of(result)
    assert "reason 10" not in bot.reasons()

    press_undo(manager, result)
    assert bot.all_rows() == before


def test_the_confirmation_has_a_diff_for_each_persona_on_the_lineage(ask, server, tomori, ada):
    bot.persona(server, "Twin", lineage=4)
    bot.persona(server, "Other")
    text = text_of(ask(only=bot.row(tomori, ada).pk))
    assert "The prompt of Tomori" in text
    assert "The prompt of Twin" in text
    assert "The prompt of Other" not in text


@pytest.mark.parametrize("who", ["ada", "bo"])
def test_rows_that_changed_after_the_confirmation_get_a_fresh_one(request, manager, ask, tomori, ada, who):
    page = ask(only=bot.row(tomori, ada).pk)
    bot.repeat(tomori, request.getfixturevalue(who))
    fresh = confirm(manager, page)
    assert fresh.status_code == 409
    assert Change.objects.count() == 0
    assert "(2 times)" in text_of(fresh)
    confirm(manager, fresh)
    assert bot.reasons() == []


def test_all_matching_reaches_across_pages_and_no_further(manager, ask, tomori, ada):
    bot.rows(tomori, ada, [f"spam {number}" for number in range(60)])
    bot.row(tomori, ada, "recent spam", updated_at=timezone.now() - timedelta(hours=1))
    bot.row(tomori, ada, "keep")
    page = ask(matching="all", q="spam", age="over_week")
    assert "Prune 60 groups" in text_of(page)
    confirm(manager, page)
    assert bot.reasons() == ["keep", "recent spam"]


def test_an_empty_selection_does_nothing(manager, ask, tomori, ada):
    bot.row(tomori, ada)
    assert "No groups were selected" in text_of(manager.get(ask().url))
    assert bot.reasons() == ["was kind"]
    assert Change.objects.count() == 0


@pytest.mark.parametrize(
    "fields", [{"group": "9" * 30}, {"matching": "all", "age": "old"}, {"matching": "all", "q": "\0"}]
)
def test_a_bad_selection_is_refused_rather_than_widened(ask, fields):
    assert ask(**fields).status_code == 400


def test_another_servers_row_id_selects_nothing(ask, ada):
    elsewhere = bot.row(bot.persona(bot.server(), lineage=4), ada, "secret")
    assert ask(only=elsewhere.pk).status_code == 303


def test_htmx_gets_the_confirmation_in_the_dialog(manager, tomori, ada):
    reply = manager.post(persona_url(tomori, "prune/"), {"only": bot.row(tomori, ada).pk}, headers=HTMX)
    assert reply["HX-Retarget"] == "#dialog"
    assert b"<html" not in reply.content


def test_a_write_never_returns_to_another_site(ask, server):
    assert ask(next="https://example.org/").url == server_url(server)


def test_an_orphaned_lineage_can_be_opened_and_pruned(manager, server, tomori, ada):
    row = bot.row(tomori, ada, "left behind", persona_lineage_id=-7)
    assert "Deleted persona -7" in text_of(manager.get(server_url(server)))
    assert "left behind" in text_of(manager.get(server_url(server, "lineages/-7/")))
    confirm(manager, manager.post(server_url(server, "lineages/-7/prune/"), {"only": row.pk}))
    assert bot.reasons() == []


def test_progress_reports_the_rows_written(manager, ask, server, tomori, ada):
    bot.rows(tomori, ada, "abc")
    page = ask(matching="all")
    url = server_url(server, f"activity/progress/?token={page.context['progress']}")
    assert manager.get(url).json() == {}
    confirm(manager, page)
    assert manager.get(url).json() == {"planned": 3, "written": 3}


def test_confirming_twice_gives_the_same_result_with_its_undo(manager, ask, tomori, ada):
    page = ask(only=bot.row(tomori, ada).pk)
    assert "Pruned 1 group. Undo" in text_of(confirm(manager, page))
    assert "Pruned 1 group. Undo" in text_of(confirm(manager, page))


def test_a_group_that_loses_its_newest_row_after_the_confirmation_gets_a_fresh_one(
    manager, ask, tomori, ada, bo
):
    bot.row(tomori, ada)
    page = ask(only=bot.row(tomori, bo).pk)
    bot.delete(bo)
    fresh = confirm(manager, page)
    assert fresh.status_code == 409
    confirm(manager, fresh)
    assert bot.reasons() == []


def test_groups_of_several_personas_are_pruned_together(manager, server, tomori, aoi, ada):
    elsewhere = bot.row(bot.persona(bot.server()), ada, "another server's")
    chosen = [bot.row(tomori, ada).pk, bot.row(aoi, ada).pk, elsewhere.pk]
    confirm(manager, manager.post(server_url(server, "prune/"), {"group": chosen}))
    assert bot.reasons() == ["another server's"]


def test_paging_through_a_confirmation_adds_nothing_to_it(manager, tomori, ada):
    bot.rows(tomori, ada, [f"spam {number}" for number in range(40)])
    first = manager.post(persona_url(tomori, "prune/"), {"matching": "all", "q": "spam"})
    bot.rows(tomori, ada, ["spam unseen", "spam unread"])
    paged = confirm(manager, first, list_page=1)
    assert "unseen" not in text_of(paged).partition("The prompt of")[0]
    text = text_of(confirm(manager, paged))
    assert bot.reasons() == ["spam unread", "spam unseen"]
    assert "Pruned 40 groups. 2 more groups were not in the confirmation" in text


def test_paging_says_so_if_a_listed_group_has_changed(manager, tomori, ada, bo):
    bot.rows(tomori, ada, [f"spam {number}" for number in range(40)])
    first = manager.post(persona_url(tomori, "prune/"), {"matching": "all"})
    bot.row(tomori, bo, "spam 7")
    assert "This is how it stands now." in text_of(confirm(manager, first, list_page=1))


def test_a_prune_whose_groups_have_all_gone_spares_those_that_came_since(manager, tomori, ada):
    listed = bot.row(tomori, ada, "spam")
    first = manager.post(persona_url(tomori, "prune/"), {"matching": "all"})
    bot.row(tomori, ada, "unseen")
    bot.delete(listed)
    assert "What the confirmation listed has changed or gone" in text_of(confirm(manager, first))
    assert bot.reasons() == ["unseen"]


def test_the_page_of_a_pruned_group_leads_to_its_list(manager, tomori, ada):
    row = bot.row(tomori, ada)
    confirm(manager, manager.post(persona_url(tomori, "prune/"), {"group": row.pk}))
    reply = manager.get(persona_url(tomori, f"groups/{row.pk}/"), follow=True)
    assert reply.redirect_chain == [(persona_url(tomori), 303)]
    assert "That group is no longer here." in text_of(reply)
