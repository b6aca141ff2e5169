import pytest
from hypothesis import given
from hypothesis import strategies as st

from conditioning_admin.bot.filters import GroupFilter
from conditioning_admin.bot.rows import Actor
from conditioning_admin.errors import Refused
from conditioning_admin.feedback.plans import plan_prune, plan_prune_matching
from conditioning_admin.ledger import writing
from conditioning_admin.ledger import writing as journal
from conditioning_admin.ledger.book import Stale
from conditioning_admin.ledger.diffs import prompt_diffs
from conditioning_admin.ledger.models import Change
from conditioning_admin.ledger.undoing import undo
from conditioning_admin.ledger.writing import apply_plan
from conditioning_admin.pages.group_ids import keys_named_by
from tests.ledger.curating import plan_actor_removal
from tests.support import bot, histories
from tests.support.examples import examples

pytestmark = pytest.mark.both_modes


def check_review_and_undo(plan, cast, author):
    personas = [cast.target, cast.twin]
    rows, blocks = bot.all_rows(), [bot.block(persona) for persona in personas]
    diffs = [one.diff for one in prompt_diffs(plan)]
    change = apply_plan(plan, author, reviewed=plan.fingerprint).change
    if not plan.edits:
        assert change is None
        assert bot.all_rows() == rows
        return
    for diff, persona, block in zip(diffs, personas, blocks, strict=True):
        assert "\n".join(one.line.text for one in diff.lines if one.sign != "+") == block
        assert "\n".join(one.line.text for one in diff.lines if one.sign != "-") == bot.block(persona)
    assert len(bot.all_rows()) == len(rows) - len(plan.edits)
    undo(change, author)
    assert bot.all_rows() == rows


@examples(8)
@given(history=histories.history, data=st.data())
def test_a_prunes_review_is_what_happens_and_undo_restores_every_row(cast, author, history, data):
    cast.load(history)
    ids = [row["conditioning_id"] for row in bot.all_rows()]
    chosen = [ids[place % len(ids)] for place in data.draw(st.lists(st.integers(0, 70))) if ids]
    server = bot.lineage(cast.target).server
    check_review_and_undo(plan_prune(server, keys_named_by(server, chosen)), cast, author)


@examples(8)
@given(history=histories.history, who=st.integers(0, 4))
def test_so_is_the_removal_of_one_actor(cast, author, history, who):
    cast.load(history)
    lineage, pk = bot.lineage(cast.target), cast.actors[who].pk
    actor = Actor(None, pk) if cast.actors[who] is cast.twin else Actor(pk, None)
    check_review_and_undo(plan_actor_removal(lineage.server, actor, lineage.rows), cast, author)


def test_the_same_reason_on_two_servers_and_two_lineages_is_pruned_in_one_of_the_four(ada, prune):
    personas = [bot.persona(on, f"P{n}", lineage=n) for on in (bot.server(), bot.server()) for n in (4, 5)]
    for persona in personas:
        bot.row(persona, ada, "was kind")
    prune(personas[0], "was kind")
    assert [bool(bot.block(persona)) for persona in personas] == [False, True, True, True]


def test_a_row_repeated_between_the_plan_and_the_lock_stops_the_prune(tomori, ada, author):
    bot.rows(tomori, ada, ["one", "two"])
    plan = plan_prune_matching(bot.lineage(tomori), GroupFilter())
    bot.repeat(tomori, ada, "two")
    with pytest.raises(Stale):
        apply_plan(plan, author)
    assert bot.reasons() == ["one", "two"]
    assert Change.objects.count() == 0


def test_a_row_repeated_during_a_later_batch_is_left_and_counted(tomori, ada, author, monkeypatch):
    monkeypatch.setattr(journal, "BATCH_SIZE", 2)
    bot.rows(tomori, ada, "abcde")
    plan = plan_prune_matching(bot.lineage(tomori), GroupFilter())
    bot.repeat(tomori, ada, "d")
    outcome = apply_plan(plan, author)
    assert outcome.change.summary == "Pruned 4 groups (4 rows)"
    assert outcome.written == 4
    assert outcome.skipped == 1
    assert bot.reasons() == ["d"]


def test_a_prune_larger_than_a_batch_is_undone_whole(tomori, ada, author, prune):
    bot.rows(tomori, ada, map(str, range(writing.BATCH_SIZE + 300)))
    rows = bot.all_rows()
    change = prune(tomori)
    assert bot.all_rows() == []
    assert change.batches.count() == 2
    undo(change, author)
    assert bot.all_rows() == rows


def test_read_only_refuses_every_change(tomori, ada, prune, settings):
    bot.row(tomori, ada)
    settings.READ_ONLY = True
    with pytest.raises(Refused, match="READ_ONLY"):
        prune(tomori)
    assert bot.reasons() == ["was kind"]
