"""What a moderator may do within the routes that are open to them."""

import pytest

from conditioning_admin.ledger.models import Change
from conditioning_admin.rules import services
from conditioning_admin.rules.models import Rule, TrustedMember
from tests.ledger import curating
from tests.support import bot
from tests.support.guarding import add_rule, as_actor
from tests.support.pages import confirm, server_url, text_of


@pytest.fixture
def moderator(client_for):
    return client_for("moderator")


def undo_url(server, change):
    return server_url(server, f"activity/{change.pk}/undo/")


def test_they_undo_a_prune_and_a_decision(moderator, server, tomori, ada):
    bot.rows(tomori, ada, ["pruned", "discarded"])
    curating.hold(tomori, "discarded")
    for change in (curating.prune(tomori, "pruned"), curating.discard(tomori)):
        moderator.post(undo_url(server, change))
    assert (bot.reasons(), curating.held_counts()) == (["pruned"], {"discarded": 1})


@pytest.mark.parametrize(
    "act",
    [
        lambda tomori, ada: curating.reword(tomori, "was kind", "was nice"),
        lambda tomori, ada: curating.pin(tomori, "was kind"),
        lambda tomori, ada: curating.teach(tomori, ada, "new"),
    ],
    ids=["reword", "pin", "teach"],
)
def test_they_cannot_undo_what_only_a_manager_can_do(moderator, server, tomori, ada, act):
    bot.row(tomori, ada)
    change = act(tomori, ada)
    before = bot.all_rows()
    assert moderator.post(undo_url(server, change)).status_code == 403
    assert bot.all_rows() == before
    assert undo_url(server, change) not in moderator.get(server_url(server, "activity/")).content.decode()


def test_they_cannot_undo_a_switch(manager, moderator, server, tomori):
    manager.post(server_url(server, f"personas/{tomori.pk}/switches/"), {"kind": "reward", "enabled": "off"})
    assert moderator.post(undo_url(server, Change.objects.get())).status_code == 403


def test_their_prune_keeps_nothing_out(moderator, server, tomori, ada):
    row = bot.row(tomori, ada)
    confirm(moderator, moderator.post(server_url(server, "prune/"), {"group": row.pk}), keep_out="on")
    assert (bot.reasons(), Rule.objects.count()) == ([], 0)


@pytest.mark.parametrize("rest", ["rules/hold/", "members/remove/"])
def test_they_cannot_hold_someone_whom_a_manager_trusts(moderator, server, tomori, ada, author, rest):
    bot.row(tomori, ada)
    services.set_trusted(server, as_actor(ada), True, author)
    page = moderator.post(server_url(server, rest), {"actor": f"u{ada.pk}", "hold": "day"}, follow=True)
    assert "only a manager can hold" in text_of(page)
    assert (bot.reasons(), Rule.objects.count(), TrustedMember.objects.count()) == (["was kind"], 0, 1)


def test_they_lift_a_hold(moderator, server, tomori, ada):
    bot.row(tomori, ada)
    add_rule(server, "member", actor=as_actor(ada))
    moderator.post(server_url(server, "rules/lift/"), {"actor": f"u{ada.pk}"})
    assert not Rule.objects.exists()
