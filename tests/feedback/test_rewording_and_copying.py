import pytest

from conditioning_admin.bot.rows import load_groups
from conditioning_admin.errors import Invalid, Refused
from conditioning_admin.feedback import marks, plans
from conditioning_admin.ledger.pins import pinned_keys
from conditioning_admin.ledger.undoing import undo
from tests.ledger import curating
from tests.support import bot

pytestmark = pytest.mark.attached


def copy(source, target, *reasons):
    keys = curating.keys(source, *reasons)
    return curating.applied(plans.plan_copy(bot.lineage(source), keys, bot.lineage(target)))


def test_rewording_changes_only_the_words_and_is_undone_whole(tomori, ada, bo, author):
    bot.row(tomori, ada, "teh typo", count=2)
    bot.row(tomori, bo, "teh typo")
    bot.row(tomori, bo, "newer")
    rows, block = bot.all_rows(), bot.block(tomori)
    change = curating.reword(tomori, "teh typo", "  the   typo ")
    assert bot.block(tomori) == block.replace("teh", "the")
    undo(change, author)
    assert bot.all_rows() == rows


def test_rewording_merges_into_a_wording_that_exists(tomori, ada):
    bot.row(tomori, ada, "teh typo", count=2)
    bot.row(tomori, ada, "the typo", count=3)
    curating.reword(tomori, "teh typo", "The typo")
    assert curating.counts() == {"The typo": 5}


def test_the_food_can_be_reworded_too(tomori, ada):
    bot.row(tomori, ada, "was kind", "feed", action_text="a slur")
    curating.reword(tomori, "was kind", "was kind", {"a slur": "tea"})
    assert "with `tea`" in bot.block(tomori)


@pytest.mark.parametrize(("reason", "cause"), [(" ", "Give a reason"), ("x" * 251, "251"), ("\0", "NUL")])
def test_a_wording_that_the_bot_would_refuse_is_refused(tomori, ada, reason, cause):
    bot.row(tomori, ada, "was kind")
    with pytest.raises(Invalid, match=cause):
        curating.reword(tomori, "was kind", reason)


def test_a_group_names_its_rewording_until_that_is_undone(tomori, ada, author):
    bot.row(tomori, ada, "teh typo")
    server, change = bot.lineage(tomori).server, curating.reword(tomori, "teh typo", "the typo")
    groups = load_groups(server, curating.keys(tomori, "the typo"))
    assert marks.rewordings(server, groups) == {groups[0].key: change}
    undo(change, author)
    assert marks.rewordings(server, groups) == {}


def test_copies_keep_their_order_wording_and_counts_and_are_made_once(tomori, aoi, ada, bo):
    bot.row(tomori, ada, "first", count=2)
    bot.row(tomori, ada, "second")
    bot.row(tomori, bo, "Second")
    assert copy(tomori, aoi, "first", "second").summary == "Copied 2 groups to Aoi"
    assert bot.block(aoi) == bot.block(tomori).replace("Tomori", "Aoi")
    assert copy(tomori, aoi, "first", "second") is None


def test_a_personas_own_gestures_are_not_copied_to_it(tomori, aoi):
    bot.row(tomori, aoi, "by Aoi")
    assert copy(tomori, aoi, "by Aoi") is None


def test_nothing_is_copied_to_another_server(tomori, ada):
    bot.row(tomori, ada, "was kind")
    with pytest.raises(Invalid, match="of this server"):
        copy(tomori, bot.persona(bot.server()), "was kind")


def pins_of(persona):
    lineage = bot.lineage(persona)
    return sorted(key.normalized for key in pinned_keys(lineage.server) if key.lineage == lineage.number)


def test_a_copy_keeps_its_pin_until_it_is_undone(tomori, aoi, ada, bo, author):
    bot.rows(tomori, ada, ["lesson", "other"])
    bot.row(tomori, bo, "Lesson")
    curating.pin(tomori, "lesson")
    before = bot.all_rows()
    change = copy(tomori, aoi, "lesson", "other")
    assert pins_of(aoi) == ["lesson"]
    assert bot.block(aoi) == bot.block(tomori).replace("Tomori", "Aoi")
    assert copy(tomori, aoi, "lesson", "other") is None
    undo(change, author)
    assert (pins_of(aoi), bot.all_rows()) == ([], before)


@pytest.mark.parametrize("is_the_same_member", [True, False])
@pytest.mark.parametrize("is_pinned_there", [True, False])
def test_a_group_that_the_target_has_gets_the_pin_and_an_undo_leaves_it_as_it_was(
    tomori, aoi, ada, bo, author, is_the_same_member, is_pinned_there
):
    bot.rows(tomori, ada, ["lesson", "other"])
    curating.pin(tomori, "lesson")
    bot.row(aoi, ada if is_the_same_member else bo, "lesson")
    if is_pinned_there:
        curating.pin(aoi, "lesson")
    before = pins_of(aoi), bot.all_rows()
    change = copy(tomori, aoi, "lesson", "other")
    assert pins_of(aoi) == ["lesson"]
    undo(change, author)
    assert (pins_of(aoi), bot.all_rows()) == before


def test_a_pin_is_copied_though_a_repeat_has_just_reset_its_date(tomori, aoi, ada):
    bot.row(tomori, ada, "lesson")
    curating.pin(tomori, "lesson")
    bot.repeat(tomori, ada, "lesson")
    copy(tomori, aoi, "lesson")
    assert pins_of(aoi) == ["lesson"]


def test_nothing_is_copied_if_the_pins_would_not_fit(tomori, aoi, ada):
    bot.rows(tomori, ada, ["lesson", "other"])
    curating.pin(tomori, "lesson")
    bot.rows(aoi, ada, "abcdefghij")
    curating.pin(aoi, *"abcdefghij")
    before = bot.all_rows()
    with pytest.raises(Refused, match="11 pins in a section of 10"):
        copy(tomori, aoi, "lesson", "other")
    assert bot.all_rows() == before
