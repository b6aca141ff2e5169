"""/nuke with preserve_personas is an erasure, though the server and its members stay."""

from datetime import timedelta

import pytest
from django.db import connection

from conditioning_admin.alerts.models import Webhook
from conditioning_admin.errors import Refused
from conditioning_admin.history.recording import start_history
from conditioning_admin.ledger.undoing import undo
from conditioning_admin.servers import erasure
from tests.history.looking import work
from tests.ledger import curating
from tests.support import bot
from tests.support.guarding import add_rule, gives, held_reasons
from tests.support.pages import server_url, text_of

pytestmark = pytest.mark.attached
WORDS = ["secret shown", "secret pruned", "secret pinned", "secret scam"]


def words_kept():
    connection.ensure_connection()
    dump = "\n".join(connection.connection.iterdump())
    return [words for words in WORDS if words in dump]


def replace_capabilities(server, *, is_old_bot=False):
    bot.sql("DELETE FROM server_capabilities_configs WHERE server_id = %s", [server.pk])
    if not is_old_bot:
        bot.sql("INSERT INTO server_capabilities_configs (server_id) VALUES (%s)", [server.pk])


def nuke(server, **options):
    bot.sql("DELETE FROM conditioning_history WHERE server_id = %s", [server.pk])
    replace_capabilities(server, **options)


@pytest.fixture
def pruned(server, tomori, ada):
    replace_capabilities(server)
    start_history(server)
    add_rule(server, "words", words=["scam"])
    Webhook.objects.create(server_disc_id=server.server_disc_id, topics=["held", "pin_ended"])
    for reason in WORDS:
        gives(tomori, ada, reason)
    work()
    curating.pin(tomori, "secret pinned")
    change = curating.prune(tomori, "secret pruned")
    work()
    assert words_kept() == WORDS
    return change


def test_all_our_copies_go_and_rules_and_newer_feedback_stay(pruned, manager, server, tomori, ada):
    nuke(server)
    gives(tomori, ada, "a new scam")
    gives(tomori, ada, "was kind")
    work()
    erasure.follow_all()
    work()
    assert words_kept() == []
    assert (held_reasons(), bot.reasons()) == (["a new scam"], ["was kind"])
    assert text_of(manager.get(server_url(server, "activity/"))).count("was erased in Discord") == 1
    assert manager.get(server_url(server, "history/")).status_code == 200


def test_nothing_can_be_put_back_before_the_worker_has_noticed(pruned, server, author):
    nuke(server)
    with pytest.raises(Refused, match="erased in Discord"):
        undo(pruned, author)
    assert words_kept() == []


def test_nor_approved(pruned, server, tomori):
    nuke(server)
    curating.approve(tomori)
    assert bot.reasons() == []


def test_with_an_older_bot_it_takes_an_hour(pruned, server, tomori, ada, author, monkeypatch):
    nuke(server, is_old_bot=True)
    erasure.follow_all()
    gives(tomori, ada, "a new scam")
    work()
    assert held_reasons() == ["a new scam", "secret scam"]
    with pytest.raises(Refused, match="Try again in an hour"):
        undo(pruned, author)
    monkeypatch.setattr(erasure, "MISSING_FOR", timedelta())
    erasure.follow_all()
    assert held_reasons() == ["a new scam"]
    assert words_kept() == []


def test_a_restore_that_is_under_way_is_no_erasure(pruned, server, monkeypatch):
    rows, [(created_at,)] = curating.backup(), bot.sql("SELECT created_at FROM server_capabilities_configs")
    nuke(server, is_old_bot=True)
    erasure.follow_all()
    curating.restore(rows)
    bot.sql(
        "INSERT INTO server_capabilities_configs (server_id, created_at) VALUES (%s, %s)",
        [server.pk, created_at],
    )
    monkeypatch.setattr(erasure, "MISSING_FOR", timedelta())
    erasure.follow_all()
    assert words_kept() == WORDS


def test_one_sign_alone_is_no_erasure(pruned, server):
    bot.sql("UPDATE conditioning_history SET created_at = now()")
    replace_capabilities(server)
    erasure.follow_all()
    bot.sql("DELETE FROM conditioning_history")
    erasure.follow_all()
    assert words_kept() == WORDS
