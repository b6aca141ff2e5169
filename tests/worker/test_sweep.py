from datetime import timedelta

from django.contrib.sessions.models import Session
from django.utils import timezone

from conditioning_admin.ledger import settling
from conditioning_admin.ledger.models import Absence, Batch, Change, SavedMove
from conditioning_admin.playground.models import GestureReceipt
from conditioning_admin.worker.sweep import sweep
from tests.api.calls import Api
from tests.support import bot


def days_ago(days):
    return timezone.now() - timedelta(days=days)


def test_a_pending_batch_keeps_its_entries_however_old_and_whoever_is_gone(prune, tomori, ada, monkeypatch):
    bot.row(tomori, ada)
    prune(tomori)
    Batch.objects.update(pending=True)
    monkeypatch.setattr(settling, "settle", lambda: None)
    Change.objects.update(created_at=days_ago(365))
    bot.delete(ada)
    sweep()
    Absence.objects.update(since=days_ago(2))
    sweep()
    assert SavedMove.objects.count() == 1

    Batch.objects.update(pending=False)
    sweep()
    assert SavedMove.objects.count() == 0


def test_only_expired_sessions_are_cleared(db):
    Session.objects.create(session_key="over", expire_date=days_ago(1))
    Session.objects.create(session_key="current", expire_date=days_ago(-1))
    sweep()
    assert Session.objects.get().session_key == "current"


def test_only_expired_receipts_are_cleared(server, tomori, ada):
    Api.on(server).gesture(ada, tomori, key="once")
    sweep()
    assert GestureReceipt.objects.count() == 1
    GestureReceipt.objects.update(created_at=days_ago(2))
    sweep()
    assert GestureReceipt.objects.count() == 0
