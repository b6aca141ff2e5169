"""Erasing one member from one server."""

from io import StringIO

import pytest
from django.apps import apps
from django.core.management import CommandError, call_command

from conditioning_admin.history import recording
from conditioning_admin.ledger.models import Change, Kind
from conditioning_admin.ledger.undoing import undo
from conditioning_admin.review import following
from conditioning_admin.rules import watching
from conditioning_admin.rules.models import Rule
from tests.ledger import curating
from tests.support import bot
from tests.support.guarding import add_rule, as_actor, gives, held_reasons
from tests.support.pages import confirm, persona_url, press_undo, server_url, text_of

pytestmark = pytest.mark.both_modes


def everything_stored():
    tables = [bot.table(m) if hasattr(m, "belongs_to_bot") else m._base_manager for m in apps.get_models()]
    return str([list(table.values_list()) for table in tables]).lower()


@pytest.fixture
def spread(server, tomori, aoi, ada, bo):
    """Ada's words in the table, in a pin, in bins, in Held and in History, beside Bo's."""
    recording.start_history(server)
    for reason in ("secret live", "secret pinned", "secret pruned", "secret held", "secret discarded"):
        gives(tomori, ada, reason)
    gives(aoi, ada, "secret old", "feed", food="secret cake")
    gives(tomori, bo, "stays")
    gives(tomori, bo, "stays in a bin")
    recording.record(server, [tomori.persona_lineage_id, aoi.persona_lineage_id])
    curating.pin(tomori, "secret pinned")
    curating.reword(aoi, "secret old", "secret new")
    curating.hold(tomori, "secret held")
    curating.hold(tomori, "secret discarded")
    curating.discard(tomori, reason="secret discarded")
    pruned = curating.prune(tomori, "secret pruned", "stays in a bin")
    following.pass_on_all()
    assert "secret cake" in everything_stored()
    return pruned


def erase_url(server, member):
    return server_url(server, f"members/u{member.pk}/erase/")


def test_it_warns_first_and_then_leaves_none_of_their_words(manager, server, tomori, ada, spread, author):
    asked = manager.post(erase_url(server, ada))
    assert "This cannot be undone." in text_of(asked)
    assert "secret live" in bot.reasons()

    page = confirm(manager, asked)
    assert "None of that member's feedback on this server is left" in text_of(page)
    assert 'class="undo"' not in page.content.decode()
    assert "secret" not in everything_stored()
    following.pass_on_all()
    assert "secret" not in everything_stored()

    undo(spread, author)
    assert bot.reasons() == ["stays", "stays in a bin"]
    for url in (server_url(server, "history/"), persona_url(tomori, "history/"), server_url(server, "held/")):
        assert "secret" not in text_of(manager.get(url))


def test_the_log_says_only_that_it_happened(manager, server, ada, spread):
    confirm(manager, manager.post(erase_url(server, ada)))
    change = Change.objects.get(kind=Kind.ERASE)
    page = text_of(manager.get(server_url(server, f"activity/{change.pk}/")))
    assert "Erased a member" in page
    assert not any(text in page for text in ("Ada", ada.user_disc_id, "Undo"))
    manager.post(server_url(server, f"activity/{change.pk}/undo/"))
    assert bot.reasons() == ["stays"]


def test_their_hold_stays_and_so_does_what_they_gave_on_another_server(manager, server, tomori, ada):
    bot.row(tomori, ada, "here")
    other = bot.persona(bot.server())
    bot.rows(other, ada, ["there", "held there"])
    curating.hold(other, "held there")
    rule = add_rule(server, "member", actor=as_actor(ada))
    confirm(manager, manager.post(erase_url(server, ada)))
    gives(tomori, ada, "back")
    watching.watch()
    assert list(Rule.objects.all()) == [rule]
    assert (bot.reasons(), held_reasons()) == (["there"], ["back", "held there"])


def test_what_they_gave_during_the_confirmation_goes_too(manager, server, tomori, ada):
    bot.row(tomori, ada)
    asked = manager.post(erase_url(server, ada))
    gives(tomori, ada, "late")
    confirm(manager, asked)
    assert bot.reasons() == []


def test_a_stranger_cannot_be_looked_up_by_erasing_them(manager, server, ada):
    assert manager.post(erase_url(server, ada)).status_code == 404


def test_the_command_needs_yes(server, ada, spread):
    arguments = ["erase", "--server", server.server_disc_id, "--member", ada.user_disc_id]
    with pytest.raises(CommandError, match="cannot be undone"):
        call_command(*arguments)
    assert "secret live" in bot.reasons()
    call_command(*arguments, "--yes", stdout=StringIO())
    assert ("secret" in everything_stored(), bot.reasons()) == (False, ["stays"])


def test_the_command_names_an_id_that_it_does_not_know(server):
    with pytest.raises(CommandError, match="no member with the id '123'"):
        call_command("erase", "--server", server.server_disc_id, "--member", "123", "--yes")


def test_words_that_are_left_only_in_history_can_be_erased(manager, server, tomori, ada):
    row = bot.row(tomori, ada, "secret")
    recording.start_history(server)
    bot.delete(row)
    confirm(manager, manager.post(erase_url(server, ada)))
    assert "secret" not in everything_stored()


def test_their_hold_outlasts_the_undo_of_the_prune_that_made_it(manager, server, tomori, ada, bo):
    for member in (ada, bo):
        bot.row(tomori, member)
    fields = {"actor": [f"u{ada.pk}", f"u{bo.pk}"]}
    pruned = confirm(manager, manager.post(server_url(server, "members/remove/"), fields), hold="week")
    confirm(manager, manager.post(erase_url(server, ada)))
    press_undo(manager, pruned)
    assert Rule.objects.get().actor_ref.startswith(f"user:{ada.pk}")
