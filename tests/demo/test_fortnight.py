"""What a newcomer finds in Tomori's prompt, and what one tap makes of it."""

import re

import pytest
from django.test import TestCase

from conditioning_admin.bot.models import Persona
from conditioning_admin.bot.personas import Lineage
from conditioning_admin.demo import services as demo_services
from conditioning_admin.lessons.queries import read_lessons
from tests.support import bot
from tests.support.pages import confirm, persona_url, server_url, text_of

START_HERE = "Start here: open Tomori and choose the best lessons."


@pytest.fixture
def tomori(db):
    demo_services.load()
    return Persona.objects.get(persona_nickname="Tomori")


@pytest.fixture
def lessons(tomori):
    found, _groups = read_lessons(Lineage(tomori.server, tomori.persona_lineage_id))
    return found


def choose_the_best(client, persona):
    with TestCase.captureOnCommitCallbacks(execute=True):
        confirm(client, client.post(persona_url(persona, "lessons/best/")))


def test_one_tap_takes_the_prompt_from_2_lessons_to_16(client_for, tomori):
    operator = client_for("operator")
    assert "Lessons: 2 of 20 lines" in text_of(operator.get(persona_url(tomori)))
    assert "admitted she didn't know" not in bot.block(tomori)

    choose_the_best(operator, tomori)
    assert "Lessons: 16 of 20 lines" in text_of(operator.get(persona_url(tomori)))
    assert "admitted she didn't know" in bot.block(tomori)


def test_the_notice_leads_to_that_tap_until_it_is_made(client_for, tomori):
    operator, home = client_for("operator"), server_url(tomori.server)
    page = operator.get(home)
    assert START_HERE in text_of(page)
    [link] = re.findall(r'<a href="([^"]*)">\s*Start here', page.content.decode())
    assert "Choose the best lessons" in text_of(operator.get(link))

    choose_the_best(operator, tomori)
    assert START_HERE not in text_of(operator.get(home))


def test_about_one_reason_in_six_names_a_behaviour(lessons):
    given = [(lesson.is_filler, row.times) for lesson in lessons for row in lesson.rows]
    taught = sum(times for is_filler, times in given if not is_filler)
    assert round(sum(times for _is_filler, times in given) / taught) == 6


@pytest.mark.parametrize("kind", ["reward", "punish"])
def test_each_section_has_lessons_that_several_established_members_gave(lessons, kind):
    shared = [one for one in lessons if one.kind == kind and not one.is_filler and len(one.members) >= 3]
    assert len(shared) >= 9
    assert [one.support.newcomers for one in shared] == [0] * len(shared)


def test_the_lessons_page_has_a_disagreement_and_something_to_split(client_for, tomori):
    page = text_of(client_for("operator").get(persona_url(tomori, "lessons/")))
    for words in ("on the other side", "Split", "Send this wording"):
        assert words in page


def test_the_demo_is_the_same_every_time(tomori):
    block = bot.block(tomori)
    demo_services.delete()
    demo_services.load()
    assert bot.block(Persona.objects.get(persona_nickname="Tomori")) == block
