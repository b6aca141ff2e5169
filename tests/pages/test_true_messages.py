"""What a confirmation shows, and what is said after it, when things change in between."""

import io
import re
from contextlib import contextmanager

import pytest
from django.conf import settings
from django.core.management import CommandError, call_command
from django.db import transaction

from conditioning_admin.ledger.models import Change
from tests.api.calls import Api
from tests.support import bot
from tests.support.pages import confirm, persona_url, press_undo, server_url, text_of


@pytest.fixture
def ask(manager, tomori):
    """Posts to one of the persona's routes, and gets its confirmation."""
    return lambda route, **fields: manager.post(
        persona_url(tomori, route), {"next": persona_url(tomori), **fields}
    )


@pytest.fixture
def remove(manager, server):
    return lambda member: manager.post(server_url(server, "members/remove/"), {"actor": f"u{member.pk}"})


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr("conditioning_admin.ledger.writing.BATCH_SIZE", 2)
    monkeypatch.setattr("conditioning_admin.ledger.writing._ATTEMPTS", 2)


@contextmanager
def locked_by_the_bot(instance):
    table, key = instance._meta.db_table, instance._meta.pk.column
    with transaction.atomic(settings.AS_BOT):
        bot.sql(f"SELECT 1 FROM {table} WHERE {key} = %s FOR UPDATE", [instance.pk])
        yield


@pytest.mark.attached
def test_a_prune_that_stops_part_way_says_how_far_with_undo_and_a_fresh_list(
    manager, ask, tomori, ada, impatient
):
    rows = bot.rows(tomori, ada, ["first", "fourth", "second", "third"])
    page = ask("prune/", matching="all")
    with locked_by_the_bot(rows[-1]):
        result = confirm(manager, page)
    assert "Only part of it was done: 3 of 4." in text_of(result)
    assert "fourth" not in text_of(result)
    press_undo(manager, result)
    assert len(bot.reasons()) == 4


@pytest.mark.attached
def test_an_undo_that_stops_part_way_says_how_far(manager, ask, tomori, ada, bo, impatient):
    bot.rows(tomori, ada, "ab")
    bot.rows(tomori, bo, "cd")
    pruned = confirm(manager, ask("prune/", matching="all"))
    with locked_by_the_bot(bo):
        result = press_undo(manager, pruned)
    assert "Only part of it was done: 2 of 4." in text_of(result)
    assert bot.reasons() == ["a", "b"]


@pytest.mark.attached
def test_the_api_says_that_a_prune_stopped_part_way(server, tomori, ada, impatient):
    api = Api.on(server)
    with locked_by_the_bot(bot.rows(tomori, ada, "abcd")[-1]):
        error = api.call("POST", f"personas/{tomori.pk}/prune", {"filter": {}, "dry_run": False}).json()[
            "error"
        ]
    assert error["code"] == "partly_done"
    assert error["written"] == 3
    assert api.call("POST", f"changes/{error['change_id']}/undo").json()["restored"] == 3


@pytest.mark.attached
def test_the_command_says_that_a_prune_stopped_part_way(server, tomori, ada, impatient):
    with locked_by_the_bot(bot.rows(tomori, ada, "abcd")[-1]), pytest.raises(CommandError) as stop:
        call_command("prune", server=server.server_disc_id, persona="Tomori", all=True, stdout=io.StringIO())
    assert "Only part of it was done: 3 of 4." in str(stop.value)
    assert f"scripts/manage undo {Change.objects.get().pk}" in str(stop.value)


def test_groups_that_stopped_matching_are_not_called_done(manager, ask, tomori, ada):
    rows = bot.rows(tomori, ada, "abcdefghijk")
    page = ask("prune/", matching="all", status="over_cap")
    bot.repeat(tomori, ada, "a")
    bot.delete(rows[-1])
    assert "Those groups no longer match, so nothing was pruned." in text_of(confirm(manager, page))


def test_a_group_whose_newest_row_was_removed_can_still_be_opened_and_pruned(
    manager, ask, remove, tomori, ada, bo
):
    bot.row(tomori, ada)
    newest = bot.row(tomori, bo)
    confirm(manager, remove(bo))
    assert "was kind" in text_of(manager.get(persona_url(tomori, f"groups/{newest.pk}/"), follow=True))
    confirm(manager, ask("prune/", only=newest.pk))
    assert bot.reasons() == []


def test_a_group_whose_newest_row_the_bot_deleted_is_not_called_gone(manager, ask, tomori, ada, bo):
    bot.row(tomori, ada)
    newest = bot.row(tomori, bo)
    bot.delete(bo)
    assert "has changed since the page was loaded" in text_of(manager.get(ask("prune/", only=newest.pk).url))


def test_a_shared_groups_link_outlives_the_bot_deleting_its_newest_row(manager, tomori, ada, bo):
    bot.row(tomori, ada)
    newest = bot.row(tomori, bo)
    links = re.findall(rf'href="([^"]*groups/{newest.pk}/[^"]*)"', manager.get(persona_url(tomori)).text)
    bot.delete(bo)
    assert links
    for link in links:
        assert "was kind" in text_of(manager.get(link))


def test_a_row_added_since_the_confirmation_is_reported_though_another_went(manager, remove, tomori, ada):
    _stays, goes = bot.rows(tomori, ada, "ab")
    page = remove(ada)
    assert "Prune what Ada gave?" in text_of(page)
    bot.delete(goes)
    bot.row(tomori, ada, "late")
    assert "1 more group was not in the confirmation" in text_of(confirm(manager, page))
    assert bot.reasons() == ["late"]


def test_a_prompt_that_ends_up_other_than_its_diff_is_reported(manager, ask, tomori, ada, bo):
    one, other = bot.rows(tomori, ada, "ab")
    assert "not as the confirmation showed" not in text_of(confirm(manager, ask("prune/", only=one.pk)))
    page = ask("prune/", only=other.pk)
    bot.row(tomori, bo, "meanwhile")
    assert "the prompt of Tomori is not as the confirmation showed" in text_of(confirm(manager, page))


def test_what_is_saved_is_the_whole_resulting_group(manager, server, tomori, ada, bo):
    bot.row(tomori, ada, "shared", count=4)
    newest = bot.row(tomori, bo, "shared")
    bot.row(tomori, ada, "newer")
    [saved] = manager.post(server_url(server, "pin/"), {"group": newest.pk}).context["lists"]
    assert saved.cards[0].group.times == 5
    assert saved.cards[0].group.row_count == 2


@pytest.mark.attached
def test_pruning_outside_the_prompt_does_not_speak_of_a_new_prompt(ask, tomori, ada):
    oldest = bot.rows(tomori, ada, "abcdefghijk")[0]
    text = text_of(ask("prune/", only=oldest.pk))
    assert "The prompt stays as it is." in text
    assert "new prompt" not in text


def test_a_confirmation_can_list_all_that_goes(manager, ask, tomori, ada, monkeypatch):
    monkeypatch.setattr("conditioning_admin.pages.confirming.GROUPS_ON_A_PAGE", 35)
    bot.rows(tomori, ada, map(str, range(40)))
    page = ask("prune/", matching="all")
    assert "and 10 older groups List them all" in text_of(page)
    listed = set()
    for number in (1, 2):
        page = confirm(manager, page, list_page=number)
        listed |= {card.row.reason for card in page.context["lists"][0].cards}
    assert listed == set(bot.reasons())
    confirm(manager, page)
    assert bot.reasons() == []


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize("command", [["prune", "--all", "--dry-run"], ["render_context"]])
def test_a_command_never_sends_a_reasons_escape_codes_to_a_terminal(server, tomori, ada, command):
    bot.row(tomori, ada, "\x1b[2Jgone")
    terminal = Terminal()
    call_command(*command, server=server.server_disc_id, persona="Tomori", stdout=terminal)
    assert "\\x1b[2Jgone" in terminal.getvalue()
