from datetime import timedelta
from zoneinfo import ZoneInfo

import pytest
from django.utils import timezone

from conditioning_admin.bot.models import ConditioningRow
from conditioning_admin.demo import services as demo_services
from conditioning_admin.history.models import Version
from conditioning_admin.history.queries import LAST_WATCHED
from conditioning_admin.installation.models import Checkpoint
from conditioning_admin.pages import reader
from conditioning_admin.permissions.models import Visit
from conditioning_admin.servers.services import DEMO_SERVER_ID
from tests.history.looking import newest, prune, work
from tests.support import bot
from tests.support.guarding import gives
from tests.support.pages import confirm, counting_queries, persona_url, press_undo, server_url, text_of


@pytest.fixture
def kind(opened, tomori, ada):
    """The version with Ada's one reason."""
    gives(tomori, ada, "was kind")
    work()
    return newest()


def flood(tomori, member, size):
    for _ in range(size):
        gives(tomori, member, f"flood {bot.number()}")
        work()


def test_the_timeline_says_what_entered_and_left_and_why(kind, manager, server, tomori, ada):
    gives(tomori, ada, "was rude", "bonk")
    change = prune(tomori, "was rude")
    bot.delete(ConditioningRow.objects.get())
    work()

    text = text_of(manager.get(server_url(server, "history/")))

    assert "Entered was kind hug Ada" in text
    assert f"Pruned 1 group Command line #{change.pk} Undo Left was rude" in text
    assert "at some time after" in text
    assert "History begins" in text


def test_a_burst_is_folded_and_costs_no_more_queries(kind, manager, tomori, bo):
    url = persona_url(tomori, "history/")
    flood(tomori, bo, 1)
    manager.get(url)
    with counting_queries() as few:
        manager.get(url)
    flood(tomori, bo, 11)
    with counting_queries() as many:
        text = text_of(manager.get(url))

    assert "11 entered · 3 left" in text  # The rest came before this visit.
    assert len(many) <= len(few)
    assert text_of(manager.get(url, {"unfolded": "1"})).count("Entered") == 13


def test_only_what_came_since_the_last_visit_is_new(kind, manager, server, tomori, bo):
    url = server_url(server, "history/")
    assert "mark new" not in manager.get(url).text
    Version.objects.update(at=timezone.now() - timedelta(hours=3))
    Visit.objects.update(seen_at=timezone.now() - timedelta(hours=2))
    flood(tomori, bo, 1)

    assert manager.get(url).text.count("mark new") == 1


def test_a_time_is_read_in_the_readers_zone(kind, manager, server, tomori, bo):
    local = timezone.now().astimezone(ZoneInfo("Asia/Tokyo")).replace(tzinfo=None)
    gives(tomori, bo, "came later")
    manager.cookies[reader.COOKIE] = "Asia/Tokyo"

    page = manager.get(server_url(server, "history/"), {"at": local.isoformat()}, follow=True)
    preview = text_of(manager.get(persona_url(tomori, "preview/"), {"at": local.isoformat()}))

    since, _heading, then = text_of(page).partition("The prompt on")
    assert "came later" in since
    assert "was kind" in then
    assert "came later" not in then
    assert "was kind" in preview
    assert "came later" not in preview


@pytest.mark.parametrize("page", ["history/", "preview/"])
def test_a_time_before_the_history_shows_no_block(kind, manager, tomori, page):
    text = text_of(manager.get(persona_url(tomori, page), {"at": timezone.now() - timedelta(days=1)}))

    assert "history begins at" in text
    assert "was kind" not in text


@pytest.mark.parametrize("value", ["\0", "9" * 15, "0001-01-01T00:00", "9999-12-31T23:59-23:00"])
def test_odd_input_is_never_a_server_error(kind, manager, server, tomori, value):
    for url in (
        server_url(server, "history/"),
        persona_url(tomori, "history/"),
        persona_url(tomori, "preview/"),
    ):
        for name in ("at", "from", "version", "change", "persona", "member", "person", "rule", "kind"):
            assert manager.get(url, {name: value}, follow=True).status_code < 500


def test_another_servers_version_can_be_neither_seen_nor_restored(kind, client_for, ada):
    elsewhere = bot.persona(bot.server(), lineage=4)
    operator = client_for("operator")

    page = operator.get(persona_url(elsewhere, "history/"), {"version": kind.pk})
    going_back = operator.post(persona_url(elsewhere, "history/go-back/"), {"version": kind.pk})

    assert "was kind" not in page.text
    assert going_back.status_code == 409


def test_an_erased_member_is_on_no_page_and_the_text_is_called_incomplete(kind, manager, tomori, ada, bo):
    gives(tomori, bo, "was rude")
    change = prune(tomori, "was rude")
    bot.delete(ada)

    timeline = text_of(manager.get(persona_url(tomori, "history/")))
    then = text_of(manager.get(persona_url(tomori, "history/"), {"version": kind.pk}))
    of_change = text_of(manager.get(server_url(tomori.server, f"activity/{change.pk}/")))

    for text in (timeline, then, of_change):
        assert "was kind" not in text
        assert "Ada" not in text
    assert "Erased feedback" in timeline
    assert "This text is incomplete" in then
    assert "This text is incomplete" in of_change


def test_a_changes_page_shows_its_diff(kind, manager, server, tomori):
    change = prune(tomori, "was kind")

    text = text_of(manager.get(server_url(server, f"activity/{change.pk}/")))

    assert "Reason: `was kind`" in text.partition("What it did to the prompt")[2]


def test_going_back_is_confirmed_says_what_it_cannot_do_and_has_an_undo(kind, manager, tomori, bo):
    gives(tomori, bo, "deleted later")
    work()
    version = newest()
    bot.delete(ConditioningRow.objects.get(reason_text="deleted later"))
    prune(tomori, "was kind")
    gives(tomori, bo, "spam")

    confirmation = manager.post(persona_url(tomori, "history/go-back/"), {"version": version.pk})
    assert "Not restored: “deleted later”" in text_of(confirmation)
    assert bot.reasons() == ["spam"]

    done = confirm(manager, confirmation)
    assert "1 group cannot be restored" in text_of(done)
    assert bot.reasons() == ["was kind"]

    press_undo(manager, done)
    assert bot.reasons() == ["spam"]


@pytest.mark.attached
def test_a_gap_is_on_the_timeline_and_its_gestures_are_not_in_the_chart(opened, manager, server, tomori, ada):
    Version.objects.update(at=timezone.now() - timedelta(hours=3))
    Checkpoint.objects.filter(name=LAST_WATCHED).update(at=timezone.now() - timedelta(hours=2))
    gives(tomori, ada, "in the gap")
    work()
    gives(tomori, ada, "afterwards")
    work()

    assert "Nothing was watching from" in text_of(manager.get(server_url(server, "history/")))
    assert "Rewards 1 Punishments 0" in text_of(manager.get(server_url(server, "history/chart/")))


def test_the_chart_counts_a_flood_that_came_and_went_between_two_looks(kind, manager, server, tomori, bo):
    for number in range(25):
        gives(tomori, bo, f"flood {number}", "bonk")
    work()

    assert "Rewards 1 Punishments 25" in text_of(manager.get(server_url(server, "history/chart/")))


@pytest.mark.standalone
def test_the_demo_has_a_week_that_ends_as_it_is_now(client_for):
    demo_services.load()
    versions = Version.objects.count()
    work()

    assert versions > 30
    assert Version.objects.count() == versions
    assert timezone.now() - Version.objects.earliest("at").at >= timedelta(days=7)
    assert "Pushed out" in text_of(client_for("operator").get(f"/servers/{DEMO_SERVER_ID}/history/"))


def test_paging_through_the_way_back_adds_nothing_to_it(manager, kind, tomori, ada, bo):
    gives(tomori, ada, "spam")
    first = manager.post(persona_url(tomori, "history/go-back/"), {"version": kind.pk})
    gives(tomori, bo, "came late")
    text = text_of(confirm(manager, confirm(manager, first, list_page=1)))
    assert bot.reasons() == ["came late", "was kind"]
    assert "1 more group was not in the confirmation" in text
