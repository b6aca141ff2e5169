import html
import json
import re
from datetime import timedelta
from io import StringIO

import pytest
from django.core.management import CommandError, call_command
from django.test import TestCase
from django.utils import timezone

from conditioning_admin.asking import services
from conditioning_admin.asking.models import Question, Spending
from conditioning_admin.asking.services import answer_questions
from conditioning_admin.history.recording import prompt_then
from conditioning_admin.servers import setup
from conditioning_admin.worker.jobs import JOBS
from conditioning_admin.worker.loop import Worker
from conditioning_admin.worker.sweep import sweep
from tests.lessons.conftest import agree, regulars, turn_on  # noqa: F401
from tests.support import bot
from tests.support.fake_discord import SILENCE, Reply
from tests.support.fake_model import KEY, says
from tests.support.guarding import add_rule, gives, held_reasons
from tests.support.pages import confirm, persona_url, text_of
from tests.worker.test_loop import wait_until

POLL = {"HX-Request": "true", "HX-Target": "answers"}


def answers_on(page):
    return [[answer.text for answer in answers] for _title, answers, _prompt in page.context["sides"]]


def start(manager, tomori, **fields):
    return manager.post(persona_url(tomori, "playground/ask/"), {"message": "Hi", **fields})


def test_with_nothing_set_the_page_says_how_to_turn_it_on_and_nothing_is_asked(manager, tomori):
    page = text_of(manager.get(persona_url(tomori, "playground/")))
    assert "The operator turns it on by setting MODEL_URL" in page
    assert "Try a gesture" in page
    assert start(manager, tomori).status_code == 422
    assert not Question.objects.exists()


@pytest.mark.both_modes
def test_by_default_the_prompt_is_compared_with_no_feedback(ask, model, tomori, lesson):
    before = bot.all_rows()
    page = ask()
    assert answers_on(page) == [["Melon bread!"] * 3, ["Pizza."] * 3]
    assert model.systems() == [bot.block(tomori), "User: Favourite food?"] * 3
    assert [prompt for _title, _answers, prompt in page.context["sides"]] == [
        body["messages"] for body in model.bodies[:2]
    ]
    assert f"Members' words go to {model.host} (small-one)." in text_of(page)
    assert "The real bot adds more" in text_of(page)
    assert bot.all_rows() == before


@pytest.mark.both_modes
def test_without_ticked_groups_is_the_prompt_after_their_prune(ask, manager, model, tomori, ada, lesson):
    newest = bot.rows(tomori, ada, [f"lesson {number}" for number in range(10)])[-1]
    ask(change="without", group=newest.pk)
    confirm(manager, manager.post(persona_url(tomori, "prune/"), {"group": newest.pk}))
    assert model.systems()[1] == bot.block(tomori) != model.systems()[0]


def test_a_new_lesson_takes_the_newest_slot_and_is_not_saved(ask, model, lesson):
    ask(change="lesson", kind="punish", lesson=" too   long ")
    assert (
        "- [Tomori was bonked by User. Reason: `too long`]\n- [Tomori was bonked by Ada" in model.systems()[1]
    )
    assert "too long" not in bot.reasons()


def test_history_links_to_a_past_version(ask, manager, model, tomori, ada, lesson):
    then, version = bot.block(tomori), prompt_then_now(manager, tomori).version
    confirm(manager, manager.post(persona_url(tomori, "prune/"), {"group": lesson.pk}))
    history = manager.get(persona_url(tomori, f"history/?version={version.pk}"))
    [link] = re.findall(r'href="([^"]*change=past[^"]*)"', history.text)
    form = manager.get(html.unescape(link)).text
    fields = dict(re.findall(r'name="(at|exact)"\s+(?:step="1"\s+)?value="([^"]*)"', form))
    ask(change="past", **fields)
    assert model.systems()[:2] == [bot.block(tomori), then]


def prompt_then_now(manager, tomori):
    manager.get(persona_url(tomori))
    return prompt_then(bot.lineage(tomori), timezone.now())


def test_a_confirmation_leads_to_the_prompt_that_it_shows(ask, manager, model, tomori, aoi, agree):  # noqa: F811
    agree("was brief", 3)
    for number in range(10):
        agree("lol" + "l" * number, 1, days=5)
    confirmation = manager.post(persona_url(tomori, "lessons/best/"))
    [signed] = re.findall(r'name="confirmed"\s+value="([^"]*)"', confirmation.text)
    form = manager.post(persona_url(tomori, "playground/ask/"), {"confirmed": signed}, follow=True)
    assert '<option value="confirmed" selected>' in form.text
    assert model.bodies == []
    ask(change="confirmed", confirmed=signed)
    assert "out of date" in text_of(start(manager, aoi, change="confirmed", confirmed=signed))
    with TestCase.captureOnCommitCallbacks(execute=True):
        confirm(manager, confirmation)
    assert model.systems()[1] == bot.block(tomori) != model.systems()[0]


@pytest.mark.parametrize("meanwhile", ["feedback", "an erasure"])
def test_a_confirmation_is_void_once_it_is_out_of_date(
    ask, manager, model, author, tomori, ada, bo, meanwhile
):
    bot.row(tomori, bo, "would enter")
    newest = bot.rows(tomori, ada, "0123456789")[-1]
    confirmation = manager.post(persona_url(tomori, "prune/"), {"group": newest.pk})
    [signed] = re.findall(r'name="confirmed"\s+value="([^"]*)"', confirmation.text)
    if meanwhile == "feedback":
        bot.row(tomori, ada, "is new")
    else:
        setup.erase_member(bo.user_disc_id, author)
    assert "out of date" in text_of(ask(change="confirmed", confirmed=signed))
    assert model.bodies == []


def test_a_fault_of_ours_ends_the_question(manager, model, monkeypatch, tomori):
    monkeypatch.setattr("conditioning_admin.asking.client._answer_in", None)
    url = start(manager, tomori).url
    with pytest.raises(TypeError):
        answer_questions()
    answer_questions()
    assert len(model.bodies) == 1
    assert "The fault is ours" in text_of(manager.get(url))


def test_a_ticked_lesson_is_left_out_in_every_wording(manager, model, tomori, ada, bo):
    rows = [bot.row(tomori, ada, "Was brief!"), bot.row(tomori, bo, "was brief", "kiss")]
    bot.row(tomori, bo, "was kind")
    fields = {"group": rows[0].pk, "whole_lessons": ""}
    form = manager.post(persona_url(tomori, "playground/ask/"), fields, follow=True)
    assert set(re.findall(r'value="(\d+)"\s+checked', form.text)) == {str(row.pk) for row in rows}


def test_two_equal_prompts_and_a_long_one_are_pointed_out(ask, tomori, ada):
    assert "Both sides get the same prompt" in text_of(ask())
    for action in ("hug", "bonk"):
        bot.rows(tomori, ada, ["長" * 249 + str(number) for number in range(10)], action)
    page = text_of(ask())
    assert "silently drop what does not fit in 4,096" in page
    assert "Both sides" not in page


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"message": "a" * 2001}, "at most 2000 characters"),
        ({"message": "a\0"}, "message"),
        ({"change": "without"}, "None of this persona's groups is ticked."),
        ({"change": "lesson"}, "Write the new lesson."),
        ({"change": "lesson", "lesson": "a" * 251}, "the limit is 250"),
        ({"change": "past", "at": "soon"}, "Enter a valid date/time."),
        ({"change": "past", "at": "2001-01-01T00:00"}, "Nothing was sent."),
        ({"change": "confirmed", "confirmed": "made up"}, "out of date"),
    ],
)
def test_bad_input_is_explained_and_nothing_is_sent(ask, model, lesson, fields, cause):
    page = ask(**fields)
    assert (page.status_code, model.bodies) == (422, [])
    assert cause in text_of(page)


def test_another_servers_group_or_question_is_out_of_reach(ask, client_for, tomori, aoi, ada, lesson):
    theirs = bot.row(bot.persona(bot.server(), lineage=4), ada, "their secret")
    page = ask(change="without", group=theirs.pk)
    assert page.status_code == 422
    assert "their secret" not in page.text
    url = ask().request["PATH_INFO"]
    assert client_for("outsider").get(url).status_code == 404
    elsewhere = client_for("manager").get(url.replace(f"personas/{tomori.pk}/", f"personas/{aoi.pk}/"))
    assert "Melon" not in elsewhere.text


def test_an_error_ends_the_question_and_is_never_an_answer(ask, model, lesson):
    model.replies += [
        says("<b>bold</b>", "length"),
        Reply(401, {"error": {"message": f"<i>Bad</i> key {KEY}"}}),
    ]
    page = ask()
    assert (answers_on(page), len(model.bodies)) == ([["<b>bold</b>"], []], 2)
    assert "&lt;b&gt;bold&lt;/b&gt;" in page.text
    assert "Cut off" in page.text
    assert "&lt;i&gt;Bad&lt;/i&gt; key ****" in page.text
    assert KEY not in page.text + repr(Question.objects.values().get())


def test_a_poll_is_answered_only_when_there_is_news(manager, model, tomori):
    url = start(manager, tomori).url
    assert "the worker or the model is off" in text_of(manager.get(url))
    [poll] = re.findall(r'hx-get="([^"]*seen=[^"]*)"', manager.get(url).text)
    assert manager.get(poll, headers=POLL).status_code == 204
    answer_questions()
    news = manager.get(poll, headers=POLL).text
    assert (news.count("Pizza."), "hx-get" in news) == (6, False)


def test_a_double_click_asks_once(manager, model, tomori):
    assert start(manager, tomori, press="1").url == start(manager, tomori, press="1").url
    answer_questions()
    assert len(model.bodies) == 6


def test_questions_take_turns(manager, model, tomori):
    for message in "ab":
        start(manager, tomori, message=message)
    answer_questions()
    assert [text[-1] for text in model.systems()] == ["a", "b"] * 6


def test_the_budget_is_for_one_server_and_one_day(ask, manager, client_for, model, settings, server, tomori):
    settings.MODEL_DAILY_REQUESTS = 13
    ask()
    waiting = start(manager, tomori).url
    assert "(6) than the server has left today (1)" in text_of(start(manager, tomori))
    manager.post(f"{waiting}cancel/")
    assert services.requests_left(server.server_disc_id) == 7
    assert services.requests_left("another") == 13
    start(manager, tomori)
    settings.MODEL_DAILY_REQUESTS = 8
    answer_questions()
    assert len(model.bodies) == 8
    Spending.objects.update(day=timezone.now().date() - timedelta(days=1))
    assert services.requests_left(server.server_disc_id) == 8


def test_the_operators_test_sends_no_members_words_and_spends_nothing(
    client_for, model, settings, tomori, lesson
):
    settings.MODEL_DAILY_REQUESTS = 0
    operator = client_for("operator")
    url = operator.post(persona_url(tomori, "playground/ask/test/")).url
    answer_questions()
    assert "The model answers." in text_of(operator.get(url))
    assert model.systems() == ["Say hello in one short sentence."]


def test_a_question_is_given_up_and_then_forgotten(manager, model, tomori, lesson):
    url = start(manager, tomori).url
    Question.objects.update(created_at=timezone.now() - timedelta(minutes=16))
    assert services.requests_left(tomori.server.server_disc_id) == 60
    answer_questions()
    assert model.bodies == []
    assert "not finished after 15 minutes" in text_of(manager.get(url))
    Question.objects.update(created_at=timezone.now() - timedelta(minutes=61))
    assert "no longer kept" in text_of(manager.get(url))
    sweep()
    assert not Question.objects.exists()


def test_erasing_a_member_erases_the_answers(ask, ada, author, lesson):
    ask()
    setup.erase_member(ada.user_disc_id, author)
    assert not Question.objects.exists()


@pytest.mark.attached
def test_a_model_that_hangs_delays_no_hold_and_no_page_and_can_be_cancelled(
    manager, model, server, tomori, ada
):
    add_rule(server, "words", words=["spam"])
    model.replies.append(SILENCE)
    worker = Worker(JOBS)
    worker.start()
    try:
        url = start(manager, tomori).url
        assert model.called.wait(30)
        gives(tomori, ada, "spam")
        wait_until(lambda: held_reasons() == ["spam"])
        assert "Waiting for answers: 0 of 6" in text_of(manager.get(url))
        assert "Cancelled." in text_of(manager.post(f"{url}cancel/", follow=True))
        url = start(manager, tomori).url
        wait_until(lambda: manager.get(url).text.count("Pizza.") == 6)
    finally:
        worker.stop()


def run_ask(tomori, *arguments):
    out = StringIO()
    where = ["--server", tomori.server.server_disc_id, "--persona", "tomori"]
    call_command("ask", *where, *arguments, "Favourite food?", stdout=out, stderr=StringIO())
    return out.getvalue()


@pytest.mark.both_modes
def test_the_command_needs_no_worker_and_keeps_nothing(model, server, tomori, lesson):
    assert json.loads(run_ask(tomori, "--json")) == {"now": ["Melon bread!"] * 3, "changed": ["Pizza."] * 3}
    assert "As it is now:\n1. Melon bread!" in run_ask(tomori)
    assert not Question.objects.exists()
    assert services.requests_left(server.server_disc_id) == 60 - 12


def test_the_command_fails_with_the_providers_words(model, tomori):
    model.replies += [says("Hi"), Reply(200, {"error": "No such \x1b[2Jmodel"})]
    with pytest.raises(CommandError, match=r"HTTP 200\)\. No such \\x1b\[2Jmodel"):
        run_ask(tomori, "--json")
