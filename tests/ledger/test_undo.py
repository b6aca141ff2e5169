from contextlib import suppress
from datetime import timedelta

import pytest
from django.utils import timezone

from conditioning_admin.bot.rows import read_rows
from conditioning_admin.errors import Refused
from conditioning_admin.ledger.book import Plan
from conditioning_admin.ledger.models import Change, Kind
from conditioning_admin.ledger.moves import Move
from conditioning_admin.ledger.undoing import last_undoable, undo
from conditioning_admin.ledger.writing import apply_plan
from conditioning_admin.prompt.rows import MAX_COUNT
from conditioning_admin.servers.services import set_switch
from tests.support import bot
from tests.transfer.moving import exported, imported

pytestmark = pytest.mark.attached


def counts():
    return [(row["reason_text"], row["count"]) for row in bot.all_rows()]


def test_three_pruned_and_one_repeated_since_make_one_row_of_four(tomori, ada, prune, author):
    old = bot.row(tomori, ada, "was kind", count=3)
    change = prune(tomori)
    bot.repeat(tomori, ada, "Was KIND")
    [repeated] = bot.all_rows()
    undo(change, author)
    assert bot.all_rows() == [repeated | {"count": 4, "created_at": old.created_at}]


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_two_prunes_of_one_key_can_be_undone_in_either_order(tomori, ada, prune, author, order):
    bot.row(tomori, ada, "was kind", count=3)
    changes = [prune(tomori)]
    bot.repeat(tomori, ada, "Was KIND")
    changes.append(prune(tomori))
    for place in order:
        undo(changes[place], author)
    assert counts() == [("Was KIND", 4)]


def test_undoing_twice_changes_nothing_more(tomori, ada, prune, author):
    bot.row(tomori, ada, count=3)
    change = prune(tomori)
    messages = [undo(change, author).message for _ in range(2)]
    assert messages == ["Undone.", "That was undone already."]
    assert counts() == [("was kind", 3)]


def test_undoing_from_several_tabs_at_once_restores_once(tomori, ada, prune, author):
    bot.rows(tomori, ada, map(str, range(30)), count=3)
    rows = bot.all_rows()

    def press(change):
        with suppress(Refused):
            return undo(change, author).restored

    for _ in range(5):
        change = prune(tomori)
        restored = bot.in_threads(*[lambda change=change: press(change)] * 3)
        assert sum(filter(None, restored)) == 30
        assert bot.all_rows() == rows


def test_rows_of_a_deleted_member_are_skipped_and_the_result_says_so(tomori, ada, bo, prune, author):
    bot.row(tomori, ada, "by Ada")
    bot.row(tomori, bo, "by Bo")
    change = prune(tomori)
    bot.delete(bo)
    assert "Some feedback (1) was skipped" in undo(change, author).message
    assert bot.reasons() == ["by Ada"]


def test_rows_of_a_deleted_server_are_skipped(server, tomori, ada, prune, author):
    bot.row(tomori, ada)
    change = prune(tomori)
    bot.delete(server)
    assert undo(change, author).message.startswith("Nothing was put back. Some feedback (1) was skipped")


def test_a_row_whose_id_is_taken_returns_under_another(tomori, ada, prune, author):
    row = bot.row(tomori, ada, "first")
    change = prune(tomori)
    bot.row(tomori, ada, "second", conditioning_id=row.pk)
    undo(change, author)
    assert bot.reasons() == ["first", "second"]


@pytest.mark.attached
def test_an_id_that_the_sequence_has_not_reached_is_not_used(tomori, ada, prune, author):
    bot.row(tomori, ada, conditioning_id=2_000_000_000)
    undo(prune(tomori), author)
    assert bot.all_rows()[0]["conditioning_id"] < 2_000_000_000


def test_an_expired_change_is_refused(tomori, ada, prune, author):
    bot.row(tomori, ada)
    prune(tomori)
    Change.objects.update(created_at=timezone.now() - timedelta(days=91))
    with pytest.raises(Refused, match="90 days"):
        undo(Change.objects.get(), author)


def raise_count(persona, author):
    lineage = bot.lineage(persona)
    [row] = read_rows(lineage.rows)
    plan = Plan(lineage.server, Kind.EDIT, "Edited", [Move.of(row, row._replace(times=row.times + 5))])
    return apply_plan(plan, author).change


def test_undoing_an_edit_keeps_later_repeats(tomori, ada, author):
    bot.row(tomori, ada, count=2)
    change = raise_count(tomori, author)
    bot.repeat(tomori, ada)
    undo(change, author)
    assert counts() == [("was kind", 3)]


def test_what_an_undo_cannot_move_can_be_undone_once_it_is_back(tomori, ada, prune, author):
    bot.row(tomori, ada, count=2)
    edit, pruned = raise_count(tomori, author), prune(tomori)
    message = undo(edit, author).message
    assert message.startswith("Nothing was changed. Some feedback (1) is no longer all where")
    undo(pruned, author)
    assert undo(edit, author).message == "Undone."
    assert counts() == [("was kind", 2)]


def switch(persona, enabled, author):
    lineage = bot.lineage(persona)
    return set_switch(lineage.server, [lineage.persona], "reward", enabled, author)


def test_a_switch_is_undone(tomori, author):
    undo(switch(tomori, False, author), author)
    assert bot.lineage(tomori).persona.reward_on


def test_a_switch_changed_here_since_is_left_alone(tomori, author):
    first, _, last = (switch(tomori, enabled, author) for enabled in (False, True, False))
    with pytest.raises(Refused, match=f"changed again since, in change {last.pk}"):
        undo(first, author)
    assert not bot.lineage(tomori).persona.reward_on


def test_a_switch_changed_in_discord_since_is_left_alone(tomori, author):
    change = switch(tomori, False, author)
    bot.sql("UPDATE persona_configs SET reward_conditioning_enabled = true")
    with pytest.raises(Refused, match="Rewards for Tomori has changed again"):
        undo(change, author)


def test_a_row_that_an_import_brought_back_is_not_doubled(server, tomori, ada, prune, author):
    bot.row(tomori, ada, count=3)
    file, change = exported(server), prune(tomori)
    imported(server, file)
    undo(change, author)
    assert counts() == [("was kind", 3)]


def test_a_restored_count_stops_at_the_most_that_the_bot_can_hold(tomori, ada, prune, author):
    bot.row(tomori, ada, count=MAX_COUNT)
    change = prune(tomori)
    bot.repeat(tomori, ada)
    undo(change, author)
    assert counts() == [("was kind", MAX_COUNT)]


def test_the_last_change_is_one_with_something_to_put_back(server, tomori, ada, bo, prune):
    bot.row(tomori, ada, "one")
    bot.row(tomori, bo, "two")
    first, _ = prune(tomori, "one"), prune(tomori, "two")
    bot.delete(bo)
    assert last_undoable(server.server_disc_id) == first
