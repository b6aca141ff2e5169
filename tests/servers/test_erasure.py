from datetime import timedelta

import pytest
from django.utils import timezone

from conditioning_admin.bot import refs
from conditioning_admin.bot.models import BotUser, Persona, Server
from conditioning_admin.history.models import Version
from conditioning_admin.history.recording import start_history
from conditioning_admin.ledger.models import Absence, Change, SavedMove
from conditioning_admin.ledger.queries import reason_in
from conditioning_admin.ledger.undoing import undo
from conditioning_admin.rules.holding import Catch, plan_hold
from conditioning_admin.servers.erasure import erase_now
from conditioning_admin.worker.sweep import sweep
from tests.ledger import curating
from tests.support import bot
from tests.support.pages import server_url, text_of

pytestmark = pytest.mark.attached


@pytest.fixture
def change(tomori, ada, bo, prune):
    bot.row(tomori, ada, "what Ada said")
    bot.row(tomori, bo, "what Bo said")
    return prune(tomori)


def saved_reasons():
    return sorted(reason_in(move.rows) for move in SavedMove.objects.all())


def log_text(client, server, change):
    return " ".join(
        text_of(client.get(server_url(server, p))) for p in ("activity/", f"activity/{change.pk}/")
    )


def a_day_passes():
    Absence.objects.update(since=timezone.now() - timedelta(days=1, seconds=1))
    sweep()


def test_a_deleted_members_words_are_hidden_at_once(change, manager, server, bo):
    bot.delete(bo)
    text = log_text(manager, server, change)
    assert "what Ada said" in text
    assert "Bo" not in text


def test_they_are_swept_after_a_days_absence(change, bo, author):
    bot.delete(bo)
    sweep()
    assert saved_reasons() == ["what Ada said", "what Bo said"]
    a_day_passes()
    assert saved_reasons() == ["what Ada said"]
    assert undo(change, author).skipped == 1


def test_a_row_that_was_put_back_before_it_was_erased_is_not_called_skipped(server, tomori, ada, bo, author):
    for member in (ada, bo):
        bot.row(tomori, member, "old")
    reworded = curating.reword(tomori, "old", "new")
    held = curating.applied(plan_hold(server, [Catch(curating.rows(tomori)[0], None, "words")]))
    assert undo(reworded, author).restored == 1
    erase_now(refs.ref_of(bo))
    undo(held, author)
    assert undo(reworded, author).message == "Undone."


def test_an_erasure_without_a_worker_leaves_no_gap_in_history(server, tomori, ada, bo):
    bot.row(tomori, ada, "what Ada said")
    bot.row(tomori, bo, "what Bo said")
    start_history(server)
    change = curating.prune(tomori, "what Ada said", "what Bo said")
    erase_now(refs.ref_of(bo))
    assert Version.objects.latest("pk").change == change


def test_a_deleted_servers_rows_are_swept_too(change, server):
    bot.delete(server)
    sweep()
    a_day_passes()
    assert saved_reasons() == []


def test_a_short_absence_during_a_restore_loses_nothing(change, bo, author):
    kept = bot.table(BotUser).get(pk=bo.pk)
    bot.delete(bo)
    sweep()
    undo(change, author)
    bot.table(BotUser).bulk_create([kept])
    a_day_passes()
    undo(change, author)
    assert bot.reasons() == ["what Ada said", "what Bo said"]


def test_a_member_who_returns_as_a_new_user_does_not_get_their_words_back(change, bo, author):
    bot.delete(bo)
    bot.create(BotUser, pk=bo.pk, user_disc_id=bo.user_disc_id)
    undo(change, author)
    assert bot.reasons() == ["what Ada said"]


def test_expired_rows_are_swept_and_the_record_is_kept(change, manager, server):
    Change.objects.update(created_at=timezone.now() - timedelta(days=91))
    sweep()
    assert "Pruned 2 groups" in log_text(manager, server, change)
    assert saved_reasons() == []


@pytest.mark.parametrize("same_server", [True, False])
def test_after_a_reset_an_old_record_touches_and_reveals_nothing(
    change, manager, server, tomori, ada, author, same_server
):
    bot.wipe()
    discord_id = server.server_disc_id if same_server else "1400000000000999999"
    reborn = bot.create(Server, pk=server.pk, server_disc_id=discord_id)
    persona = bot.create(Persona, pk=tomori.pk, server=reborn, persona_nickname="New", persona_lineage_id=4)
    stranger = bot.create(BotUser, pk=ada.pk, user_disc_id="700000000000000007")
    bot.row(persona, stranger, "what Ada said")
    rows = bot.all_rows()
    assert undo(change, author).restored == 0
    assert bot.all_rows() == rows
    text = log_text(manager, server, change)
    assert "said" not in text
    assert stranger.user_disc_id not in text
