"""The rule beside everything else that changes rows, and what is left when it stops."""

import json
from io import StringIO

import pytest
from django.core.management import call_command
from django.utils import timezone

from conditioning_admin.history import recording
from conditioning_admin.history.going_back import plan_go_back
from conditioning_admin.history.models import Version
from conditioning_admin.ledger.diffs import prompt_diffs
from conditioning_admin.ledger.undoing import undo
from conditioning_admin.ledger.writing import apply_plan
from conditioning_admin.lessons import choosing
from conditioning_admin.lessons.models import DueChoice
from conditioning_admin.review import following
from conditioning_admin.rules import watching
from conditioning_admin.rules.models import Rule
from conditioning_admin.rules.services import remove_rule, set_rule_on
from tests.api.calls import Api
from tests.ledger import curating
from tests.lessons.prompts import chosen, in_prompt
from tests.support import bot
from tests.support.guarding import add_rule, gives, held_reasons
from tests.support.pages import confirm, persona_url, server_url, text_of
from tests.support.tour import every_page
from tests.transfer.moving import exported

pytestmark = [pytest.mark.both_modes, pytest.mark.commits]


@pytest.fixture
def before(agree, server):
    agree("was brief", 3)
    agree("was honest", 2)
    for number in range(10):
        agree("lol" + "l" * number, 1, days=5)
    recording.start_history(server)
    return bot.all_rows()


def work():
    for job in (
        watching.watch,
        watching.compare,
        following.pass_on_all,
        choosing.choose_all,
        following.pass_on_all,
    ):
        job()


@pytest.mark.parametrize("way", ["switch", "remove", "unpin --all", "unpin --all, with our database lost"])
def test_stopping_leaves_every_row_as_if_it_had_never_run(before, server, author, way):
    rule = add_rule(server, "best")
    assert chosen() == ["was brief", "was honest"]
    if way == "switch":
        set_rule_on(server, rule, False, author)
    elif way == "remove":
        remove_rule(server, rule, author)
    else:
        if "lost" in way:
            Rule.objects.all().delete()
        call_command("unpin", "--all", stdout=StringIO())
    assert bot.all_rows() == before
    work()
    assert bot.all_rows() == before


def test_nothing_shows_a_shifted_time(before, server, tomori, manager, prune):
    plain = exported(server)
    add_rule(server, "best")
    assert sorted(exported(server).splitlines()) == sorted(plain.splitlines())
    prune(tomori, "loll")
    api = Api.on(server)
    answers = [json.dumps(api.get(f"personas/{tomori.pk}/{path}")) for path in ("groups", "lessons")]
    pages = [page.getvalue().decode() for page in every_page(manager, server, tomori).values()]
    year = timezone.now().year + 1200
    assert [text[:80] for text in answers + pages if f"{year}-" in text or f" {year}," in text] == []


def test_a_members_repeat_of_a_chosen_row_is_counted_and_chosen_again(before, server, tomori, regulars, ada):
    add_rule(server, "best")
    for member in regulars[:3]:
        gives(tomori, member, "was brief")
    assert chosen() == ["was honest"]
    work()
    assert chosen() == ["was brief", "was honest"]
    assert "`was brief`] (6 times)" in bot.block(tomori)


def test_what_a_rule_is_about_to_hold_is_not_dated_out_of_its_sight(before, server, tomori, regulars):
    add_rule(server, "best")
    add_rule(server, "approval")
    for member in regulars:
        gives(tomori, member, "sold a scam")
    choosing.choose(server)
    assert chosen() == ["was brief", "was honest"]
    work()
    assert held_reasons() == ["sold a scam"] * 8
    curating.approve(tomori, normalized="sold a scam")
    assert "sold a scam" in chosen()


def test_a_confirmation_shows_what_the_rule_will_choose_next(
    before, agree, server, tomori, manager, regulars
):
    agree("Was brief!", regulars[:2], "kiss")
    add_rule(server, "best", limit=1)
    [row, *_others] = curating.rows(tomori, "was brief")
    asked = manager.post(persona_url(tomori, "prune/"), {"group": row.id})
    [shown] = asked.context["diffs"]
    assert "not as the confirmation showed" not in text_of(confirm(manager, asked))
    assert shown.diff.after.text == bot.block(tomori)
    assert len(chosen()) == 1


def test_a_prune_of_a_chosen_lesson_is_undone_with_real_times(before, server, tomori, prune, author):
    rule = add_rule(server, "best")
    undo(prune(tomori, "was brief"), author)
    assert chosen() == ["was brief", "was honest"]
    set_rule_on(server, rule, False, author)
    assert bot.all_rows() == before


def test_going_back_restores_the_prompt_with_its_chosen_lessons(before, server, tomori, prune, ada, author):
    add_rule(server, "best")
    work()
    then, block = Version.objects.latest("pk"), bot.block(tomori)
    prune(tomori, "was honest")
    for number in range(12):
        gives(tomori, ada, f"flood {number}")
    work()
    plan = plan_go_back(bot.lineage(tomori), then).plan
    assert prompt_diffs(plan)[0].diff.after.text == block
    apply_plan(plan, author)
    assert bot.block(tomori) == block


def test_erasing_a_member_takes_their_support_away(before, agree, server, regulars):
    add_rule(server, "best", limit=1)
    agree("was honest", regulars[5:6])
    for member in regulars[1:3]:
        bot.delete(member)
    work()
    assert chosen() == ["was honest"]


def test_history_shows_lessons_entering_and_leaving_with_the_rule_as_the_cause(
    before, server, tomori, manager, prune, author
):
    rule = add_rule(server, "best", limit=1)
    work()
    prune(tomori, "was brief")
    work()
    set_rule_on(server, rule, False, author)
    work()
    causes = list(Version.objects.order_by("pk").values_list("cause", flat=True))
    assert causes == ["start", "choice", "change", "choice", "choice"]
    page = text_of(manager.get(server_url(server, f"history/?rule={rule.pk}")))
    assert page.count("The rule “Best lessons” changed the prompt") == 3
    assert "Not chosen was honest" in page


def test_new_feedback_is_chosen_at_most_once_a_minute(before, agree, server, monkeypatch):
    monkeypatch.setattr(choosing, "_last_chosen", {})
    add_rule(server, "best")
    choosing.choose_due()
    agree("cited a source", 4)
    watching.compare()
    following.pass_on_all()
    choosing.choose_due()
    assert "cited a source" not in in_prompt()
    monkeypatch.setattr(choosing, "_SECONDS_BETWEEN_CHOICES", 0)
    choosing.choose_due()
    assert "cited a source" in in_prompt()
    assert not DueChoice.objects.exists()


def test_read_only_writes_nothing(before, server, settings):
    settings.READ_ONLY = True
    add_rule(server, "best")
    work()
    assert bot.all_rows() == before


def test_a_rule_removed_while_read_only_is_finished_once_writing_is_allowed(before, server, settings, author):
    rule = add_rule(server, "best")
    settings.READ_ONLY = True
    remove_rule(server, rule, author)
    work()
    settings.READ_ONLY = False
    choosing.choose_all()
    assert bot.all_rows() == before


def test_a_slot_limit_holds_a_flood_though_only_two_slots_are_left_to_it(before, agree, server, tomori, ada):
    for number in range(6):
        agree(f"solved puzzle {number}", 2)
    add_rule(server, "best")
    add_rule(server, "slot_limit", limit=3)
    for number in range(10):
        gives(tomori, ada, f"flood {number}")
    work()
    assert (len(chosen()), len(held_reasons())) == (8, 7)
