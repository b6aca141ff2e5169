import pytest

from conditioning_admin.bot.rows import load_groups
from conditioning_admin.errors import Invalid
from conditioning_admin.feedback import marks, plans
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
