"""Pins, held feedback and rules in the admin."""

from dataclasses import replace

import pytest

from conditioning_admin.bot.rows import group_keys
from conditioning_admin.ledger.models import Pin
from conditioning_admin.ledger.pins import plan_pin
from conditioning_admin.ledger.writing import apply_plan
from conditioning_admin.permissions.authors import Author
from conditioning_admin.prompt.pinning import is_pinned
from tests.admin.test_choosing import as_a_browser_posts_it
from tests.admin.urls import admin_url
from tests.support import bot, guarding
from tests.support.held import held_reasons, hold
from tests.support.pages import server_url, text_of

ROWS = admin_url("conditioningrow")


def pin_everything(persona):
    lineage = bot.lineage(persona)
    apply_plan(plan_pin(lineage, group_keys(lineage.rows)), Author.shell())


@pytest.fixture
def pinned_url(tomori, ada):
    bot.row(tomori, ada)
    pin_everything(tomori)
    return admin_url("conditioningrow", bot.all_rows()[0]["conditioning_id"], "change")


def listed_reasons(operator, **query):
    return [row.reason_text for row in operator.get(ROWS, query).context["cl"].result_list]


def test_a_pinned_row_shows_sorts_and_filters_by_its_real_time(operator, pinned_url, tomori, bo):
    bot.row(tomori, bo, "newer")
    for url in (ROWS, pinned_url):
        page = text_of(operator.get(url))
        assert "(pinned)" in page
        assert ", 6026" not in page
    that_year = {"updated_at__gte": "2025-12-01 00:00+00:00", "updated_at__lt": "2027-01-01 00:00+00:00"}
    assert listed_reasons(operator, **that_year) == ["newer", "was kind"]
    assert listed_reasons(operator, updated_at__gte="2027-01-01 00:00+00:00") == []
    assert listed_reasons(operator, o="7") == ["was kind", "newer"]


@pytest.mark.parametrize("edit", [{"count": 5}, {"reason_text": "was patient"}])
@pytest.mark.parametrize("just_repeated", [False, True])
def test_a_pinned_row_stays_pinned_when_it_is_edited(operator, pinned_url, tomori, ada, edit, just_repeated):
    if just_repeated:
        guarding.gives(tomori, ada, "was kind")
    assert operator.post(pinned_url, as_a_browser_posts_it(operator, pinned_url) | edit).status_code == 302
    [row] = bot.all_rows()
    assert row | edit == row
    assert is_pinned(row["updated_at"])
    assert Pin.objects.get().normalized == row["reason_normalized"]


def test_a_pinned_row_does_not_move_to_where_it_would_not_be_sent(operator, pinned_url, aoi, bo, settings):
    settings.RULES = replace(settings.RULES, slots=1)
    bot.row(aoi, bo, "takes the slot")
    pin_everything(aoi)
    posted = as_a_browser_posts_it(operator, pinned_url)
    assert "2 pins in a section of 1" in text_of(operator.post(pinned_url, posted | {"persona": aoi.pk}))
    assert "This row is pinned" in text_of(operator.post(pinned_url, posted | {"reason_text": ""}))


def test_a_deleted_members_held_words_are_hidden(operator, tomori, ada):
    [row] = hold(tomori, ada, ["private words"])
    assert "private words" in text_of(operator.get(admin_url("heldrow"), {"q": "ada"}))
    bot.delete(ada)
    for url in (admin_url("heldrow"), admin_url("heldrow", row.pk, "change")):
        assert "private words" not in text_of(operator.get(url))


def test_each_list_names_things_and_links_to_the_page_that_changes_them(
    operator, pinned_url, server, tomori, ada
):
    hold(tomori, ada, ["held words"])
    guarding.add_rule(server, "suspicious")
    for table, shown, page in [
        ("pin", "was kind hug Tomori Ada", ""),
        ("heldrow", "held words Ada 1 Tomori", "held/"),
        ("rule", "Suspicious text", "rules/"),
    ]:
        listed = operator.get(admin_url(table))
        assert shown in text_of(listed)
        assert f'href="{server_url(server, page)}"' in listed.text


def test_nothing_is_written_here(operator, tomori, ada):
    [row] = hold(tomori, ada, ["held"])
    for url in (admin_url("rule", "add"), admin_url("pin", "add"), admin_url("heldrow", row.pk, "delete")):
        assert operator.post(url, {"post": "yes"}).status_code == 403
    assert held_reasons() == ["held"]
