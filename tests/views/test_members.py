import pytest

from conditioning_admin.models.bot import BotUser
from conditioning_admin.models.bot_settings import PersonalizationBlacklist
from tests.support import bot
from tests.support.pages import confirm, server_url, text_of


@pytest.fixture
def crowd(server, tomori, ada, bo):
    nerine = bot.persona(server, "Nerine")
    bot.row(tomori, bo, "mixed", count=9)
    mixed = bot.row(tomori, ada, "mixed", count=2)
    bot.row(tomori, ada, "rude", "bonk")
    bot.row(nerine, ada, "to Nerine")
    bot.row(tomori, nerine, "")
    bot.row(bot.persona(bot.server()), ada, "elsewhere")
    return mixed


@pytest.fixture
def members(manager, server):
    return lambda **query: manager.get(server_url(server, "members/"), query).context["page"].members


def test_actors_are_listed_by_the_slots_that_they_hold(members, crowd):
    shares = [
        (one.person.name, [(s.learner.name, s.rewards, s.punishments, s.slots) for s in one.shares])
        for one in members()
    ]
    assert shares == [
        ("Ada", [("Tomori", 2, 1, 2), ("Nerine", 1, 0, 1)]),
        ("Bo", [("Tomori", 9, 0, 1)]),
        ("Nerine", [("Tomori", 1, 0, 0)]),
    ]


def test_search_finds_a_name_or_an_id_but_not_a_hidden_nickname(members, crowd, server, ada, bo):
    bot.create(PersonalizationBlacklist, server=server, user_disc_id=bo.user_disc_id)
    found = {q: [one.person.name for one in members(q=q)] for q in ("aD", "rine", "Bo", ada.user_disc_id)}
    assert list(found.values()) == [["Ada"], ["Nerine"], [], ["Ada"]]


@pytest.mark.parametrize(
    ("scope", "left"),
    [
        ("group", ["", "elsewhere", "mixed", "rude", "to Nerine"]),
        ("lineage", ["", "elsewhere", "mixed", "to Nerine"]),
        ("server", ["", "elsewhere", "mixed"]),
    ],
)
def test_removing_an_actor_leaves_others_rows_in_mixed_groups(manager, server, ada, crowd, scope, left):
    fields = {"actor": f"u{ada.pk}"} | {
        "group": {"group": crowd.pk},
        "lineage": {"lineage": 4},
        "server": {},
    }[scope]
    confirm(manager, manager.post(server_url(server, "members/remove/"), fields))
    assert bot.reasons() == left


def test_posting_more_does_not_stall_ones_own_removal(manager, server, tomori, ada):
    bot.row(tomori, ada, "spam")
    review = manager.post(server_url(server, "members/remove/"), {"actor": f"u{ada.pk}"})
    bot.repeat(tomori, ada, "spam")
    bot.repeat(tomori, ada, "more spam")
    assert "That includes 2 gestures made after the confirmation was shown." in text_of(
        confirm(manager, review)
    )
    assert bot.reasons() == []


def test_a_removal_reviewed_before_a_reset_spares_whoever_has_that_id_now(manager, server, tomori, ada):
    bot.row(tomori, ada)
    review = manager.post(server_url(server, "members/remove/"), {"actor": f"u{ada.pk}"})
    bot.delete(ada)
    bot.row(tomori, bot.create(BotUser, pk=ada.pk, user_disc_id="700000000000000007"), "innocent")
    assert (confirm(manager, review).status_code, bot.reasons()) == (409, ["innocent"])
