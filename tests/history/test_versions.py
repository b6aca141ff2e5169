from datetime import timedelta

import pytest
from django.utils import timezone

from conditioning_admin.bot.models import ConditioningRow, Persona
from conditioning_admin.history import versions
from conditioning_admin.history.models import Cause, Gap, History, PastRow, Version
from conditioning_admin.history.queries import LAST_WATCHED, NotWatched, prompt_at
from conditioning_admin.installation.models import Checkpoint
from conditioning_admin.ledger.models import Absence
from conditioning_admin.ledger.undoing import undo
from conditioning_admin.servers import erasure
from conditioning_admin.worker import sweep
from tests.history.looking import newest, prune, raw_block_at, steps_of, work
from tests.ledger import curating
from tests.support import bot
from tests.support.guarding import add_rule, gives
from tests.support.pages import server_url

pytestmark = pytest.mark.both_modes


def test_a_server_has_history_from_the_first_time_that_it_is_opened(manager, server, tomori, ada):
    gives(tomori, ada, "was kind")
    work()
    before = timezone.now()
    assert not Version.objects.exists()

    manager.get(server_url(server))

    assert raw_block_at(tomori, timezone.now()) == bot.block(tomori, raw=True)
    with pytest.raises(NotWatched, match="history begins at"):
        raw_block_at(tomori, before)


def test_a_change_is_not_credited_with_what_the_bot_did_just_before(opened, tomori, ada):
    gives(tomori, ada, "was rude")
    work()
    gives(tomori, ada, "was kind")

    change = prune(tomori, "was rude")
    work()

    by_member, by_change = Version.objects.order_by("pk")[2:]
    assert (by_member.cause, steps_of(by_member)) == (Cause.MEMBER, ["given"])
    assert (by_change.change, steps_of(by_change)) == (change, ["removed"])


def test_a_gesture_is_dated_by_its_row_and_several_leave_an_unsure_stretch(opened, tomori, ada):
    gives(tomori, ada, "first")
    between = timezone.now()
    gives(tomori, ada, "second")
    work()

    assert newest().at == ConditioningRow.objects.get(reason_text="second").updated_at
    assert prompt_at(bot.lineage(tomori), between).replaced_by == newest()


def test_a_deletion_in_discord_is_told_from_being_pushed_out(opened, tomori, ada):
    for number in range(10):
        gives(tomori, ada, f"reason {number}")
    work()
    gives(tomori, ada, "one more")
    work()
    assert (newest().cause, steps_of(newest())) == (Cause.MEMBER, ["given", "pushed"])

    bot.delete(ConditioningRow.objects.get(reason_text="reason 5"))
    work()

    assert (newest().cause, steps_of(newest())) == (Cause.OUTSIDE, ["entered", "removed"])
    assert newest().unsure_from is not None


def test_what_a_rule_holds_enters_and_then_leaves_by_that_rule(opened, server, tomori, ada):
    add_rule(server, "words", words=["scam"])
    gives(tomori, ada, "a scam")
    work()

    causes = Version.objects.order_by("pk").values_list("cause", flat=True)
    assert list(causes) == [Cause.START, Cause.MEMBER, Cause.RULE]


def test_a_persona_keeps_its_old_name_in_every_prompt_that_named_it(server, tomori, aoi, opened):
    bot.row(tomori, aoi)
    work()
    then, text = timezone.now(), bot.block(tomori, raw=True)

    bot.table(Persona).filter(pk=aoi.pk).update(persona_nickname="Midori")
    work()

    assert raw_block_at(tomori, then) == text
    assert "by Midori" in raw_block_at(tomori, timezone.now())


def test_a_crowded_group_is_not_copied_by_a_repeat_or_a_return(opened, tomori, ada):
    for _ in range(30):
        bot.row(tomori, bot.user(), "crowded")
    work()
    gives(tomori, ada, "crowded")
    work()
    for number in range(10):
        gives(tomori, ada, f"flood {number}")
    work()
    gives(tomori, ada, "crowded")
    work()

    assert PastRow.objects.filter(reason="crowded").count() == 32
    assert raw_block_at(tomori, timezone.now()) == bot.block(tomori, raw=True)


def test_an_erased_member_is_hidden_at_once_and_then_swept(opened, tomori, ada, bo):
    gives(tomori, ada, "a secret")
    gives(tomori, bo, "was kind")
    work()
    then = timezone.now()

    bot.delete(ada)

    assert "secret" not in raw_block_at(tomori, then)
    assert ada.user_disc_id not in raw_block_at(tomori, then)
    assert not prompt_at(bot.lineage(tomori), then).is_complete
    sweep.sweep()
    Absence.objects.update(since=then - erasure.GRACE)
    sweep.sweep()
    assert list(PastRow.objects.values_list("reason", flat=True)) == ["was kind"]
    assert "secret" not in str(list(Version.objects.values()))
    work()
    assert prompt_at(bot.lineage(tomori), timezone.now()).is_complete


@pytest.mark.attached
def test_time_without_a_worker_is_a_gap_and_is_never_guessed(opened, tomori):
    now = timezone.now()
    Version.objects.update(at=now - timedelta(hours=3))
    Checkpoint.objects.filter(name=LAST_WATCHED).update(at=now - timedelta(hours=2))
    with pytest.raises(NotWatched, match="Nothing was watching"):
        raw_block_at(tomori, now - timedelta(hours=1))

    work()

    assert Gap.objects.get().start == now - timedelta(hours=2)
    with pytest.raises(NotWatched, match="Nothing was watching"):
        raw_block_at(tomori, now - timedelta(hours=1))
    assert raw_block_at(tomori, now - timedelta(minutes=150)) == ""
    assert raw_block_at(tomori, timezone.now()) == ""


def test_expiry_keeps_the_version_that_was_in_force_at_the_cut(opened, tomori, ada):
    gives(tomori, ada, "old and pruned")
    gives(tomori, ada, "old and kept")
    prune(tomori, "old and pruned")
    work()
    text = bot.block(tomori, raw=True)
    long_ago = timezone.now() - timedelta(days=40)
    History.objects.update(started_at=long_ago)
    Version.objects.update(at=long_ago)
    gives(tomori, ada, "old and kept")
    work()

    versions.expire()

    assert Version.objects.count() == 2
    assert set(PastRow.objects.values_list("reason", flat=True)) == {"old and kept"}
    assert raw_block_at(tomori, timezone.now() - timedelta(days=29)) == text
    with pytest.raises(NotWatched, match="older than"):
        raw_block_at(tomori, timezone.now() - timedelta(days=31))


def test_no_version_is_missing_when_the_worker_comes_after_several_changes(opened, tomori, ada, author):
    bot.rows(tomori, ada, ["first", "second"])
    work()
    blocks = {}

    def note(change):
        blocks[change] = timezone.now(), bot.block(tomori, raw=True)
        return change

    pruned = note(prune(tomori, "first"))
    note(curating.reword(tomori, "second", "reworded"))
    note(undo(pruned, author).change)
    note(prune(tomori, "first", "reworded"))
    work()

    assert [version.change for version in Version.objects.exclude(change=None).order_by("pk")] == list(blocks)
    for moment, block in blocks.values():
        assert raw_block_at(tomori, moment) == block


@pytest.mark.parametrize("then", ["nothing", "a prune", "given again"])
def test_a_version_is_not_exact_once_a_row_of_it_may_have_been_deleted(opened, tomori, ada, then):
    bot.rows(tomori, ada, ["deleted", "other"], count=3)
    work()
    bot.delete(ConditioningRow.objects.get(reason_text="deleted"))
    moment = timezone.now()
    if then == "a prune":
        prune(tomori, "other")
    elif then == "given again":
        gives(tomori, ada, "deleted")
    work()

    assert prompt_at(bot.lineage(tomori), moment).replaced_by is not None
