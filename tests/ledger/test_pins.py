import io
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from django.core.management import CommandError, call_command
from hypothesis import given
from hypothesis import strategies as st

from conditioning_admin import signals
from conditioning_admin.bot.rows import Actor
from conditioning_admin.bot.slots import slots_of
from conditioning_admin.errors import Invalid, Refused
from conditioning_admin.ledger import pins
from conditioning_admin.ledger.models import Change, Pin
from conditioning_admin.ledger.undoing import undo
from conditioning_admin.permissions.authors import Author
from conditioning_admin.prompt.pinning import is_pinned, pinned_time, real_time
from conditioning_admin.servers import setup
from tests.ledger import curating
from tests.support import bot

pytestmark = pytest.mark.both_modes


@pytest.fixture
def lesson(tomori, ada):
    bot.row(tomori, ada, "the lesson")
    return curating.pin(tomori, "the lesson")


def flood(persona, member):
    for number in range(11):
        bot.repeat(persona, member, f"lol {number}")


def in_prompt(persona):
    return [group.first.reason for group in slots_of(bot.lineage(persona)).groups]


def pinned_rows(persona):
    return [(row.reason, row.user_id) for row in curating.rows(persona) if is_pinned(row.updated_at)]


def keep_pins(persona):
    """Returns the pins that ended."""
    ended = []

    def note(pin, **_rest):
        ended.append(pin)

    signals.pin_ended.connect(note)
    try:
        pins.keep_pins(bot.lineage(persona).server)
    finally:
        signals.pin_ended.disconnect(note)
    return ended


zones = st.sampled_from([UTC, ZoneInfo("Europe/Berlin"), ZoneInfo("Asia/Tokyo")])


@given(time=st.none() | st.datetimes(datetime(1900, 1, 1), datetime(3000, 1, 1), timezones=zones))
def test_the_real_time_is_read_back_from_the_pinned_one(time):
    assert not is_pinned(time)
    assert is_pinned(pinned_time(time))
    assert real_time(pinned_time(time)) == time


def test_a_pin_holds_under_a_flood_with_no_further_write(lesson, tomori, bo):
    flood(tomori, bo)
    assert in_prompt(tomori)[0] == "the lesson"
    assert lesson.summary == "Pinned 1 group"


@pytest.mark.parametrize("way", ["unpin", "undo", "command"])
def test_ending_a_pin_leaves_the_row_as_it_was(tomori, ada, author, way):
    bot.row(tomori, ada, "the lesson")
    rows = bot.all_rows()
    change = curating.pin(tomori, "the lesson")
    if way == "unpin":
        curating.unpin(tomori, "the lesson")
    elif way == "undo":
        undo(change, author)
    else:
        call_command("unpin", "--all", stdout=io.StringIO())
    assert bot.all_rows() == rows
    assert not Pin.objects.exists()


def test_the_command_does_not_say_that_nothing_is_pinned_when_it_cannot_see_the_bot(lesson):
    bot.wipe()
    output = io.StringIO()
    with pytest.raises(CommandError, match="Some pins were not ended"):
        call_command("unpin", "--all", stdout=output)
    assert output.getvalue() == ""


def test_the_command_needs_only_the_bots_rows(lesson, tomori):
    Pin.objects.all().delete()
    output = io.StringIO()
    call_command("unpin", "--all", stdout=output)
    assert output.getvalue() == "Unpinned 1 group.\n"
    assert pinned_rows(tomori) == []


def test_a_repeat_is_dated_again_with_no_entry_in_the_log_and_blocks_no_undo(lesson, tomori, ada, author):
    bot.repeat(tomori, ada, "The Lesson")
    repeated = bot.all_rows()
    assert keep_pins(tomori) == []
    assert pinned_rows(tomori) == [("The Lesson", ada.pk)]
    assert Change.objects.count() == 1
    assert undo(lesson, author).message == "Undone."
    assert bot.all_rows() == repeated


def test_unpinning_just_after_a_repeat_is_not_repaired(lesson, tomori, ada):
    bot.repeat(tomori, ada, "the lesson")
    curating.unpin(tomori, "the lesson")
    keep_pins(tomori)
    assert pinned_rows(tomori) == []


def test_a_prune_ends_a_pin_and_its_undo_brings_it_back(lesson, tomori, ada, author):
    pruned = curating.prune(tomori, "the lesson")
    assert not Pin.objects.exists()
    undo(pruned, author)
    assert pinned_rows(tomori) == [("the lesson", ada.pk)]
    assert Pin.objects.count() == 1


def test_removing_the_member_moves_the_pin_and_the_undo_moves_it_back(lesson, tomori, ada, bo, author):
    bot.row(tomori, bo, "the lesson")
    lineage = bot.lineage(tomori)
    removal = curating.applied(curating.plan_actor_removal(lineage.server, Actor(ada.pk, None), lineage.rows))
    assert removal.summary == "Pruned a member's feedback in 1 group (1 row)"
    assert pinned_rows(tomori) == [("the lesson", bo.pk)]
    undo(removal, author)
    assert pinned_rows(tomori) == [("the lesson", ada.pk)]


def test_a_pin_moves_when_the_bot_deletes_its_member_and_ends_with_the_last(lesson, tomori, ada, bo):
    bot.row(tomori, bo, "the lesson")
    bot.delete(ada)
    assert keep_pins(tomori) == []
    assert pinned_rows(tomori) == [("the lesson", bo.pk)]
    bot.delete(bo)
    assert [ended.normalized for ended in keep_pins(tomori)] == ["the lesson"]
    assert not Pin.objects.exists()


def test_a_pin_ends_when_its_only_row_is_held_whole(lesson, tomori):
    curating.hold(tomori, "the lesson", Author.rule())
    assert not Pin.objects.exists()


def test_a_group_that_is_deleted_in_discord_and_given_again_has_lost_its_pin(lesson, tomori, ada):
    bot.sql("DELETE FROM conditioning_history")
    bot.repeat(tomori, ada, "the lesson")
    assert len(keep_pins(tomori)) == 1
    assert pinned_rows(tomori) == []


@pytest.mark.commits
def test_a_row_that_got_its_real_time_back_behind_our_back_has_lost_its_pin(tomori, ada):
    bot.row(tomori, ada, "the lesson")
    saved = curating.backup()
    curating.pin(tomori, "the lesson")
    curating.restore(saved)
    assert len(keep_pins(tomori)) == 1
    assert pinned_rows(tomori) == []


def test_undoing_a_removal_does_not_bring_back_a_pin_that_was_ended_since(lesson, tomori, ada, bo, author):
    bot.row(tomori, bo, "the lesson")
    lineage = bot.lineage(tomori)
    removal = curating.applied(curating.plan_actor_removal(lineage.server, Actor(ada.pk, None), lineage.rows))
    curating.unpin(tomori, "the lesson")
    undo(removal, author)
    assert pinned_rows(tomori) == []


@pytest.mark.standalone
def test_erasing_a_member_erases_their_pins_and_held_rows(lesson, tomori, ada, author):
    bot.row(tomori, ada, "a scam")
    curating.hold(tomori, "a scam")
    setup.erase_member(ada.user_disc_id, author)
    assert not Pin.objects.exists()
    assert curating.held_counts() == {}


def test_a_merge_a_rewording_and_a_lesson_all_carry_the_pin(lesson, tomori, ada, bo):
    bot.row(tomori, bo, "The lesson!")
    curating.merge(tomori, "The lesson!", "the lesson")
    curating.reword(tomori, "The lesson!", "a lesson")
    curating.teach(tomori, bo, "a lesson")
    assert pinned_rows(tomori) == [("a lesson", bo.pk)]
    assert [pin.normalized for pin in Pin.objects.all()] == ["a lesson"]


def test_a_pin_that_would_not_be_in_the_prompt_is_refused(lesson, tomori, bo):
    reasons = [f"lesson {number}" for number in range(10)]
    bot.rows(tomori, bo, [*reasons, ""])
    with pytest.raises(Refused, match="11 pins in a section of 10"):
        curating.pin(tomori, *reasons)
    with pytest.raises(Invalid, match="no reason"):
        curating.pin(tomori, "")


def test_a_row_dated_ahead_in_a_backup_is_listed_again(lesson, tomori):
    Pin.objects.all().delete()
    pins.adopt_pins(bot.lineage(tomori).server, [tomori.persona_lineage_id])
    assert [pin.normalized for pin in Pin.objects.all()] == ["the lesson"]
