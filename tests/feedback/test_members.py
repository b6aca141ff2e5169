import re

import pytest

from conditioning_admin.bot.models import BotUser, PersonalizationBlacklist
from conditioning_admin.bot.rows import read_rows, server_rows
from conditioning_admin.ledger.models import HeldRow
from conditioning_admin.ledger.writing import apply_plan
from conditioning_admin.rules.holding import Catch, plan_approve, plan_hold
from conditioning_admin.rules.watching import watch
from tests.ledger import curating
from tests.playground.bot_commands import block_member
from tests.support import bot
from tests.support.guarding import add_rule, gives
from tests.support.pages import confirm, persona_url, press_undo, server_url, text_of

pytestmark = pytest.mark.attached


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
    return lambda **query: manager.get(server_url(server, "members/"), query).context["page"]


def test_actors_are_listed_by_the_slots_that_they_fill(members, crowd):
    shares = [
        (one.person.name, [(s.lineage.persona.name, s.rewards, s.punishments, s.slots) for s in one.shares])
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
    bot.repeat(tomori, ada, "unseen")
    text = text_of(confirm(manager, review))
    assert "in 1 group. That includes 1 gesture made after the confirmation was shown." in text
    assert "1 more group was not in the confirmation, and is left alone." in text
    assert bot.reasons() == ["unseen"]


def test_a_hold_chosen_with_a_removal_reaches_back_to_its_confirmation(manager, server, tomori, ada):
    bot.row(tomori, ada, "spam")
    review = manager.post(server_url(server, "members/remove/"), {"actor": f"u{ada.pk}"})
    bot.repeat(tomori, ada, "unseen")
    text = text_of(confirm(manager, review, hold="day"))
    assert "in 1 group, and put whoever gave it on hold. What they send is held for a day." in text
    assert "left alone" not in text
    assert bot.reasons() == []
    assert [held.reason for held in HeldRow.objects.all()] == ["unseen"]


@pytest.mark.parametrize("page", ["members/u{ada}/", "?q=shared"])
@pytest.mark.parametrize("form", ['<form class="menu" id="menu-', '<form class="ticked-bar"'])
def test_pruning_one_members_line_leaves_the_others_in_its_group(
    manager, server, tomori, ada, bo, page, form
):
    bot.row(tomori, bo, "shared")
    own = bot.row(tomori, ada, "shared")
    before = bot.all_rows()
    markup = manager.get(server_url(server, page.format(ada=ada.pk))).text
    markup = markup.partition(form)[2].partition("</form>")[0]
    fields = dict.fromkeys(re.findall(r'type="hidden" name="(\w+)"', markup), "") | {"group": own.pk}
    [url] = re.findall(r'formaction="([^"]*prune/)"', markup)
    done = confirm(manager, manager.post(url, fields))
    assert [row["user_id"] for row in bot.all_rows()] == [bo.pk]
    assert "Pruned feedback in 1 group." in text_of(done)
    press_undo(manager, done)
    assert bot.all_rows() == before


def test_members_are_listed_though_no_slot_is_filled(manager, server, tomori, ada):
    assert "No feedback yet." in text_of(manager.get(server_url(server, "members/")))
    bot.row(tomori, ada, "")
    assert "Ada" in text_of(manager.get(server_url(server, "members/")))


@pytest.mark.parametrize(("page", "number"), [("members/?", 2), ("?q=Ada&", 3), ("members/u{ada}/?", 2)])
def test_a_page_past_the_end_shows_the_last_one(manager, server, tomori, ada, page, number):
    bot.rows(tomori, ada, map(str, range(21)))
    for _ in range(25 if page == "members/?" else 0):
        bot.row(tomori, bot.user())
    reply = manager.get(server_url(server, f"{page.format(ada=ada.pk)}page={number + 1}"))
    assert f"Previous Page {number}" in text_of(reply)


def test_a_removal_reviewed_before_a_reset_spares_whoever_has_that_id_now(manager, server, tomori, ada):
    bot.row(tomori, ada)
    review = manager.post(server_url(server, "members/remove/"), {"actor": f"u{ada.pk}"})
    bot.delete(ada)
    bot.row(tomori, bot.create(BotUser, pk=ada.pk, user_disc_id="700000000000000007"), "innocent")
    assert (confirm(manager, review).status_code, bot.reasons()) == (409, ["innocent"])


@pytest.fixture
def adas_page(manager, server, ada):
    return lambda: manager.get(server_url(server, f"members/u{ada.pk}/"))


def test_a_members_page_has_their_slots_and_only_their_feedback_here(adas_page, crowd):
    page = adas_page()
    assert "Fills 3 slots" in text_of(page)
    assert [card.row.reason for card in page.context["cards"]] == ["to Nerine", "rude", "mixed"]


def test_a_members_page_lists_what_was_pruned_until_it_is_undone(adas_page, manager, server, tomori, ada):
    bot.row(tomori, ada, "spam")
    done = confirm(manager, manager.post(server_url(server, "members/remove/"), {"actor": f"u{ada.pk}"}))
    assert "Pruned, or held before spam" in text_of(adas_page())
    press_undo(manager, done)
    assert "Pruned, or held before" not in text_of(adas_page())


def test_a_members_page_lists_what_is_held_and_what_was(adas_page, server, tomori, ada, author):
    bot.row(tomori, ada, "spam")
    [row] = read_rows(server_rows(server))
    apply_plan(plan_hold(server, [Catch(row, None, "words")]), author)
    assert "Held now Decide on 1 spam" in text_of(adas_page())
    apply_plan(plan_approve(server, list(HeldRow.objects.all())), author)
    assert "Pruned, or held before spam" in text_of(adas_page())


def test_a_members_page_says_where_their_feedback_went(adas_page, server, tomori, ada, bo):
    add_rule(server, "words", words=("scam", "spam", "junk"))
    for reason in ("long ago", "a typo", "a scam", "some spam", "junk mail"):
        gives(tomori, ada, reason)
    watch()
    curating.prune(tomori, "a typo")
    curating.discard(tomori, reason="some spam")
    curating.approve(tomori, reason="junk mail")
    for number in range(10):
        gives(tomori, bo, f"newer {number}")

    text = text_of(adas_page())

    assert re.search(r"long ago Reward hug → Tomori [\w ]+ Pushed out", text)
    assert "a typo Reward Pruned Command line" in text
    assert "a scam Reward Held by the rule Keywords: scam" in text
    assert "some spam Reward Held, then discarded Keywords: spam" in text
    assert "junk mail Reward Held, then approved Keywords: junk" in text


def test_a_members_page_shows_our_hold_and_the_bots_ban_and_mute(adas_page, manager, server, tomori, ada):
    bot.row(tomori, ada)
    bot.create(PersonalizationBlacklist, server=server, user_disc_id=ada.user_disc_id)
    block_member(tomori, ada, "mute")
    manager.post(server_url(server, "rules/hold/"), {"actor": f"u{ada.pk}", "hold": "lifted"})
    text = text_of(adas_page())
    assert "What they send is held until you lift the hold." in text
    assert "The bot has banned them" in text
    assert "Tomori has muted them until" in text
    assert "On hold Banned Muted by Tomori" in text_of(manager.get(server_url(server, "members/")))


def test_a_members_page_is_no_way_to_look_up_a_stranger(adas_page, manager, server, tomori, ada):
    stranger = bot.persona(bot.server())
    bot.row(stranger, ada)
    assert adas_page().status_code == 404
    assert manager.get(server_url(server, f"members/p{stranger.pk}/")).status_code == 404


def test_what_was_pruned_is_not_labelled_like_a_button(manager, server, tomori, ada):
    confirm(manager, manager.post(persona_url(tomori, "prune/"), {"only": bot.row(tomori, ada, "spam").pk}))
    assert "spam Reward Pruned manager" in text_of(manager.get(server_url(server, f"members/u{ada.pk}/")))
