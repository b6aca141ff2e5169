"""What a manager sees of lessons, and says about them."""

import pytest

from conditioning_admin.ledger.models import Change
from conditioning_admin.lessons import choosing
from conditioning_admin.lessons.models import Wording
from conditioning_admin.rules.models import Rule
from conditioning_admin.rules.services import set_rule_on
from tests.api.calls import Api
from tests.ledger import curating
from tests.lessons.prompts import chosen
from tests.support import bot
from tests.support.pages import confirm, persona_url, press_undo, server_url, text_of


@pytest.fixture
def api(server):
    return Api.on(server)


@pytest.fixture
def listed(api, tomori):
    return lambda: {one["reason"]: one for one in api.get(f"personas/{tomori.pk}/lessons")["lessons"]}


@pytest.fixture
def post(manager, tomori):
    def post(act, *reasons):
        ids = [curating.rows(tomori, reason)[0].id for reason in reasons]
        return text_of(manager.post(persona_url(tomori, f"lessons/{act}/"), {"group": ids}, follow=True))

    return post


@pytest.mark.commits
def test_one_tap_shows_the_diff_and_then_turns_the_rule_on_for_that_persona(agree, manager, tomori, aoi):
    agree("was brief", 3)
    agree("was honest", 3, to=aoi)
    for number in range(10):
        agree("lol" + "l" * number, 1, days=5)
    assert "Lessons: 0 of 10 lines" in text_of(manager.get(persona_url(tomori)))
    asked = manager.post(persona_url(tomori, "lessons/best/"))
    assert not Rule.objects.exists()
    confirm(manager, asked)
    assert asked.context["diffs"][0].diff.after.text == bot.block(tomori)
    assert chosen() == ["was brief"]
    page = text_of(manager.get(persona_url(tomori)))
    assert "Lessons: 1 of 10 lines" in page
    assert (page.count("Chosen"), page.count("Newest Filler")) == (1, 9)

    confirm(manager, manager.post(persona_url(aoi, "lessons/best/")))
    assert (chosen(), Rule.objects.count()) == (["was brief", "was honest"], 1)


@pytest.mark.parametrize(("fields", "count"), [({}, 0), ({"best": "on"}, 1)])
def test_the_starting_rules_include_it_only_if_asked(manager, server, fields, count):
    manager.post(server_url(server, "rules/start/"), fields)
    assert Rule.objects.filter(kind="best").count() == count


def test_the_page_says_why_each_lesson_is_in_the_prompt_or_not(
    agree, turn_on, manager, tomori, aoi, regulars
):
    agree("was brief", 4)
    agree("was honest", 3)
    agree("made puns", regulars[:2])
    agree("made puns", regulars[2:4], "bonk", days=20)
    agree("told a story", regulars[:2], days=20)
    agree("told a story", regulars[2:6], "bonk")
    for number in range(10):
        agree("lol" + "l" * number, 1, days=5)
    turn_on(limit=1)
    page = text_of(manager.get(persona_url(tomori, "lessons/")))
    assert "was brief 4 members In the prompt: chosen" in page
    assert "was honest 3 members No slot is left for it" in page
    assert "told a story 2 members Members disagree Disagreement: 4 on the other side" in page
    assert "lol" not in page.partition("Rewards")[2]


def test_a_mark_wins_either_way_and_covers_the_server(agree, turn_on, post, server, aoi):
    agree("wrote a haiku", 5)
    agree("Wrote a haiku!", 5, to=aoi)
    agree("good girl", 2)
    turn_on()
    post("filler", "wrote a haiku")
    post("lesson", "good girl")
    choosing.choose(server)
    assert chosen() == ["good girl"]
    stored = str([*Wording.objects.values(), *Change.objects.values()])
    assert "haiku" not in stored


def test_combined_wordings_add_up_later_ones_join_and_a_split_parts_them(
    agree, turn_on, post, listed, regulars
):
    agree("was brief", regulars[:2])
    agree("kept it short", regulars[2:3])
    post("combine", "was brief", "kept it short")
    agree("Kept it short!", regulars[3:4], "kiss")
    turn_on()
    assert {reason: one["members"] for reason, one in listed().items()} == {"was brief": 4}
    post("wording", "kept it short")
    assert chosen() == ["kept it short"]
    post("split", "was brief")
    assert sorted(one["members"] for one in listed().values()) == [2, 2]


@pytest.fixture
def reword(manager, tomori):
    def reword(old, new):
        fields = {"group": curating.rows(tomori, old)[0].id, "reason": new}
        asked = manager.post(persona_url(tomori, "reword/"), fields)
        page = confirm(manager, asked)
        assert asked.context["diffs"][0].diff.after.text == bot.block(tomori)
        return page

    return reword


def members(listed):
    return {reason: one["members"] for reason, one in listed().items()}


@pytest.mark.parametrize("ended_by", ["undo", "split"])
def test_a_rewording_joins_the_old_wording_to_the_new_until_it_is_ended(
    agree, turn_on, manager, reword, post, listed, regulars, ended_by
):
    agree("was breif", 3)
    agree("was breif", regulars[3:4], "kiss", days=20)
    turn_on()
    page = reword("was breif", "was brief")
    assert members(listed) == {"was brief": 4}
    if ended_by == "undo":
        press_undo(manager, page)
        agree("was brief", regulars[5:6])
        assert members(listed) == {"was breif": 4, "was brief": 1}
    else:
        post("split", "was brief")
        assert members(listed) == {"was brief": 3, "was breif": 1}


def test_rewording_filler_twice_joins_nothing(agree, reword, listed, regulars):
    agree("good girl", regulars[:2])
    agree("good girl", regulars[2:5], "kiss")
    reword("good girl", "cited a source")
    reword("good girl", "asked first")
    assert sorted(members(listed).values()) == [2, 3]


def test_filler_that_is_combined_with_a_lesson_is_never_the_wording_sent(agree, turn_on, post, regulars):
    agree("was brief", regulars[:2])
    agree("good girl", regulars[2:])
    turn_on()
    post("combine", "was brief", "good girl")
    assert "never chosen" in post("wording", "good girl")
    post("split", "was brief")
    assert chosen() == ["was brief"]


def test_a_copys_diff_is_true_with_the_rule_on(agree, turn_on, manager, tomori, aoi):
    agree("was brief", 3)
    turn_on()
    asked = manager.post(persona_url(tomori, "copy/"), {"in_prompt": "all", "to": aoi.pk})
    confirm(manager, asked)
    assert asked.context["diffs"][0].diff.after.text == bot.block(aoi)


def test_one_tap_turns_a_personas_own_rule_on_again_as_it_was(turn_on, manager, server, tomori, author):
    set_rule_on(server, turn_on(persona_ids=[tomori.pk], limit=1), False, author)
    confirm(manager, manager.post(persona_url(tomori, "lessons/best/")))
    assert list(Rule.objects.values_list("is_on", "limit")) == [(True, 1)]


@pytest.mark.both_modes
def test_the_api_lists_marks_and_combines(agree, api, listed, server, tomori, regulars):
    agree("lol", 8)
    agree("was brief", 3)
    agree("kept it short", regulars[3:5])
    agree("was rude", 1, "bonk")
    assert api.call("POST", "rules", {"kind": "best"}).json()["limit"] == 8
    choosing.choose(server)
    found = listed()
    assert [(one["reason"], one["chosen"]) for one in found.values()] == [
        ("was brief", True),
        ("kept it short", True),
        ("was rude", True),
        ("lol", False),
    ]
    home, ids = f"personas/{tomori.pk}/lessons", {reason: one["id"] for reason, one in found.items()}
    assert api.get(home, page_size=3)["next_page"] == 2
    for _again in range(2):
        combined = api.call(
            "POST", f"{home}/combine", {"ids": [ids["was brief"], ids["kept it short"]]}
        ).json()
        assert (combined["members"], len(combined["group_ids"])) == (5, 2)
    assert (
        api.call("POST", f"{home}/combine", {"ids": [ids["was brief"], ids["was rude"]]}).status_code == 422
    )
    assert api.call("PUT", f"{home}/{ids['was brief']}/filler").json()["chosen"] is False
    assert api.call("DELETE", f"{home}/{ids['lol']}/filler").json()["chosen"] is True
    assert api.call("PUT", f"{home}/reward-0/filler").status_code == 404
    assert Api.on(server, writes=False).call("PUT", f"{home}/{ids['lol']}/filler").status_code == 403


@pytest.mark.parametrize("body", [{"limit": 0}, {"limit": 11}, {"action": "alert"}, {"words": ["x"]}])
def test_a_bad_rule_is_refused_by_its_field(api, body):
    assert api.call("POST", "rules", {"kind": "best"} | body).json()["error"]["field"] == next(iter(body))
