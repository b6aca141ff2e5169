"""A time that a page or a message shows leads back to what it was shown for, in any zone."""

import html
import re
from datetime import UTC, datetime, timedelta
from io import StringIO

import pytest
from django.core.management import call_command
from django.utils import timezone
from playwright.sync_api import expect

from conditioning_admin.history import versions
from conditioning_admin.history.models import Gap, History, Version
from conditioning_admin.ledger.models import Change
from conditioning_admin.pages.reader import COOKIE
from tests.api.calls import Api, text_in
from tests.history.looking import newest, work
from tests.support import bot
from tests.support.guarding import gives
from tests.support.pages import confirm, persona_url, press_undo, server_url, text_of

both_pages = pytest.mark.parametrize("page", ["history/", "preview/"])
NOON = "2025-06-02T12:00:07.25"
# In each zone, a time that happened twice, and its two moments in UTC.
REPEATED = [
    ("America/New_York", "2024-11-03T01:30:07", "2024-11-03T05:30:07.25", "2024-11-03T06:30:07.25"),
    ("Europe/Berlin", "2024-10-27T02:30:07", "2024-10-27T00:30:07.25", "2024-10-27T01:30:07.25"),
    ("Australia/Lord_Howe", "2025-04-06T01:45:07", "2025-04-05T14:45:07.25", "2025-04-05T15:15:07.25"),
]


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


@pytest.fixture
def versions_at(opened, tomori, ada, settings):
    """History begins in 2024. Then the version with "lesson 1" comes at the first time, and so on."""
    settings.HISTORY_DAYS = 36500
    Version.objects.update(at=utc("2024-01-01T00:00:03.5"))

    def make(*times):
        made = []
        for number, time in enumerate(times, 1):
            gives(tomori, ada, f"lesson {number}")
            work()
            made.append(newest().pk)
            Version.objects.filter(pk=made[-1]).update(at=utc(time), unsure_from=None)
        return made

    return make


@pytest.fixture
def reader_in(manager):
    def reader(zone):
        manager.cookies[COOKIE] = zone
        return manager

    return reader


def lessons_in(page):
    """How many the past block has, which is its version's number."""
    assert page.status_code == 200
    block = page.text.split('id="block"')[1].partition("</div>")[0]
    return block.count("lesson")


def time_fields(page):
    """What the page's form sends if nobody touches it."""
    return dict(re.findall(r'<input[^>]* name="(at|exact)"[^>]* value="([^"]*)"', page.text))


def start_in(text):
    return re.search(r"begins at (\S+ \S+ \w+)\.", text)[1]


def typed(shown):
    day, time, _zone = shown.split()
    return f"{day}T{time}"


@both_pages
@pytest.mark.parametrize("zone", ["UTC", "Pacific/Kiritimati", "Asia/Kathmandu", "America/Los_Angeles"])
def test_a_versions_own_time_gives_that_version(versions_at, reader_in, tomori, zone, page):
    reader = reader_in(zone)
    for number, version in enumerate(versions_at(NOON, "2025-06-02T12:00:08.999"), 1):
        shown = time_fields(reader.get(persona_url(tomori, "history/"), {"version": version}))["at"]
        assert lessons_in(reader.get(persona_url(tomori, page), {"at": shown})) == number


def test_each_time_on_the_timeline_gives_its_version(versions_at, reader_in, tomori):
    versions_at(NOON, "2025-06-02T12:00:40.5")
    reader, url = reader_in("Asia/Tokyo"), persona_url(tomori, "history/")

    last, first = re.search(r"(21:\S+) Feedback was given from (\S+)", text_of(reader.get(url))).groups()

    assert lessons_in(reader.get(url, {"at": f"2025-06-02T{first}"})) == 1
    assert lessons_in(reader.get(url, {"at": f"2025-06-02T{last}"})) == 2


def test_an_untouched_form_stays_on_its_version_among_several_in_one_second(versions_at, manager, tomori):
    first, _second, _third = versions_at(NOON, "2025-06-02T12:00:07.75", "2025-06-02T13:00")
    url = persona_url(tomori, "history/")
    fields = time_fields(manager.get(url, {"version": first}))

    assert lessons_in(manager.get(url, fields)) == 1
    assert lessons_in(manager.get(url, fields | {"at": "2025-06-02T13:00"})) == 3


@both_pages
@pytest.mark.parametrize("which", [0, 1])
@pytest.mark.parametrize(("zone", "shown", "first", "second"), REPEATED)
def test_a_versions_time_in_the_repeated_hour_gives_that_version(
    versions_at, reader_in, tomori, page, zone, shown, first, second, which
):
    own = [first, second][which]
    versions_at(own, (datetime.fromisoformat(own) + timedelta(minutes=1)).isoformat())

    assert lessons_in(reader_in(zone).get(persona_url(tomori, page), {"at": shown})) == 1


@both_pages
def test_a_time_that_happened_twice_says_which_it_is_and_links_to_the_other(
    versions_at, reader_in, tomori, page
):
    versions_at("2024-10-27T00:10", "2024-10-27T01:10")
    reader, url = reader_in("Europe/Berlin"), persona_url(tomori, page)

    second = reader.get(url, {"at": "2024-10-27T02:30"})
    [link] = re.findall(r'href="(\?[^"]*at=[^"]*)"', second.text)
    first = reader.get(url + html.unescape(link))

    assert re.search("(on|of) 27 Oct 2024, 02:30:00 CET", text_of(second))
    assert re.search("(on|of) 27 Oct 2024, 02:30:00 CEST", text_of(first))
    assert (lessons_in(first), lessons_in(second)) == (1, 2)
    assert lessons_in(reader.get(url, time_fields(first))) == 1


def test_in_the_first_pass_of_the_repeated_hour_a_time_is_not_taken_for_the_future(
    versions_at, reader_in, tomori, monkeypatch
):
    versions_at("2024-10-27T00:10")
    reader = reader_in("Europe/Berlin")
    monkeypatch.setattr(timezone, "now", lambda: utc("2024-10-27T00:40"))

    page = reader.get(persona_url(tomori, "history/"), {"at": "2024-10-27T02:30"})

    assert lessons_in(page) == 1
    assert "came twice" not in text_of(page)


@both_pages
def test_a_time_that_the_clocks_skipped_is_refused_with_that_cause(versions_at, reader_in, tomori, page):
    answer = reader_in("Europe/Berlin").get(persona_url(tomori, page), {"at": "2025-03-30T02:30"})

    assert "the clocks went forward" in text_of(answer)
    assert time_fields(answer)["at"] == "2025-03-30T02:30:00"


@pytest.mark.parametrize("offset", ["14:00:07+02:00", "14:00:07%2B02:00", "17:45:07+0545", "07:00:07-05:00"])
def test_a_link_may_have_any_offset_and_the_form_shows_it_in_the_readers_zone(
    versions_at, reader_in, server, tomori, offset
):
    versions_at(NOON, "2025-06-02T12:00:08")
    query = f"?at=2025-06-02T{offset}"
    for url in (server_url(server, "history/"), persona_url(tomori, "preview/")):
        page = reader_in("Asia/Tokyo").get(url + query, follow=True)
        assert lessons_in(page) == 1
        assert time_fields(page)["at"] == "2025-06-02T21:00:07"

    headers = {"Authorization": f"Bearer {Api.on(server).secret}"}
    answer = reader_in("UTC").get(f"/api/v1/personas/{tomori.pk}/context{query}", headers=headers)
    assert text_in(answer.json()["item"]).count("lesson") == 1


@both_pages
def test_the_time_that_history_begins_at_gives_its_first_version(versions_at, reader_in, tomori, page):
    versions_at(NOON)
    reader, url = reader_in("America/New_York"), persona_url(tomori, page)

    start = start_in(text_of(reader.get(url, {"at": "2023-01-01T00:00"})))

    assert start == "2023-12-31 19:00:03 EST"
    assert lessons_in(reader.get(url, {"at": typed(start)})) == 0


def test_the_api_and_the_command_take_the_time_that_their_refusal_gives(versions_at, server, tomori):
    api, route = Api.on(server), f"personas/{tomori.pk}/context"
    start = start_in(api.get(route, at="2023-01-01T00:00")["error"]["message"])
    output = StringIO()

    call_command(
        "render_context", server=server.server_disc_id, persona="Tomori", at=start, json=True, stdout=output
    )

    assert api.get(route, at=start) == {"item": None, "complete": True, "exact": True}
    assert output.getvalue() == "null\n"


def test_a_young_history_is_not_said_to_begin_when_the_kept_days_do(opened, manager, tomori):
    text = text_of(manager.get(persona_url(tomori, "history/"), {"at": "2020-01-01T00:00"}))

    assert start_in(text) == f"{newest().at:%Y-%m-%d %H:%M:%S} UTC"


def test_a_persona_that_joined_a_lineage_has_history_from_then(versions_at, manager, server, tomori):
    versions_at(NOON)
    twin = bot.persona(server, "Twin", tomori.persona_lineage_id)
    work()
    url = persona_url(twin, "history/")

    start = start_in(text_of(manager.get(url, {"at": "2023-01-01T00:00"})))

    assert start == f"{newest().at:%Y-%m-%d %H:%M:%S} UTC"
    assert lessons_in(manager.get(url, {"at": typed(start)})) == 1


def test_an_expired_history_begins_where_its_timeline_does_and_still_does_a_minute_later(
    versions_at, manager, tomori, settings, monkeypatch
):
    versions_at("2025-04-01T00:00")
    settings.HISTORY_DAYS = 30
    History.objects.update(started_at=utc("2024-01-01"))
    url = persona_url(tomori, "history/")
    monkeypatch.setattr(timezone, "now", lambda: utc("2025-06-02T12:20:07.25"))
    versions.expire()
    start = start_in(text_of(manager.get(url, {"at": "2023-01-01T00:00"})))

    monkeypatch.setattr(timezone, "now", lambda: utc("2025-06-02T12:21:07.25"))

    assert lessons_in(manager.get(url, {"at": typed(start)})) == 1
    assert start == "2025-05-03 12:00:00 UTC"
    assert "May 3, 2025 12:00:00 History begins" in text_of(manager.get(url))


@pytest.mark.attached
def test_a_gaps_ends_and_a_version_inside_it_are_known(versions_at, manager, tomori):
    versions_at("2025-06-02T11:00", NOON)
    Gap.objects.create(start=utc("2025-06-02T11:30:05.5"), end=utc("2025-06-02T12:30:05.5"))
    url = persona_url(tomori, "history/")

    for time, number in {"11:30:05": 1, "12:00:07": 2, "12:30:05": 2}.items():
        assert lessons_in(manager.get(url, {"at": f"2025-06-02T{time}"})) == number
    assert "Nothing was watching" in text_of(manager.get(url, {"at": "2025-06-02T12:00:08"}))


@pytest.mark.both_modes
def test_going_back_is_reported_in_each_readers_zone_and_to_programs_in_utc(
    versions_at, reader_in, server, tomori
):
    first, _second = versions_at(NOON, "2025-06-02T13:00")
    reader = reader_in("Asia/Tokyo")

    done = confirm(reader, reader.post(persona_url(tomori, "history/go-back/"), {"version": first}))
    assert "Went back to the prompt of 2025-06-02 21:00:07 JST." in text_of(done)
    press_undo(reader, done)

    log = text_of(reader_in("America/New_York").get(server_url(server, "activity/")))
    assert log.count("Went back to the prompt of 2025-06-02 08:00:07 EDT") == 2
    for change in Api.on(server).get("changes")["changes"][1:3]:
        assert change["summary"].endswith("Went back to the prompt of 2025-06-02 12:00:07 UTC (1 row)")


def test_going_back_as_release_1_1_0_logged_it_is_in_the_readers_zone_too():
    change = Change(line={"kind": "went_back", "values": {"time": "2025-06-02 23:30", "rows": 3}})
    with timezone.override("Asia/Tokyo"):
        assert change.text == "Went back to the prompt of 2025-06-03 08:30 JST"


def test_an_export_is_named_for_the_readers_day(reader_in, server, tomori, monkeypatch):
    reader = reader_in("Asia/Tokyo")
    monkeypatch.setattr(timezone, "now", lambda: utc("2025-06-02T23:30"))

    assert "2025-06-03" in reader.get(server_url(server, "data/export/"))["Content-Disposition"]


def test_in_a_browser_both_forms_keep_the_pass_of_the_repeated_hour(versions_at, page_for, tomori):
    versions_at("2024-10-27T00:10", "2024-10-27T01:10")
    page = page_for("manager", timezone_id="Europe/Berlin")
    page.goto(persona_url(tomori))
    page.goto(persona_url(tomori, "history/"))
    page.get_by_text("The prompt at another time").click()
    page.get_by_label("Date and time (Europe/Berlin)").fill("2024-10-27T02:30")
    page.get_by_role("button", name="Show the prompt then").click()
    page.get_by_role("link", name="02:30:00 CEST").click()
    page.get_by_role("button", name="Show the prompt then").click()
    page.wait_for_url(re.compile("exact=2024-10-27T02"))
    expect(page.get_by_role("heading", name="02:30:00 CEST")).to_be_visible()

    page.goto(persona_url(tomori, "preview/?at=2024-10-27T02:30+02:00"))
    page.get_by_label("Punishments").select_option("off")
    expect(page.get_by_text("This is a what-if")).to_be_visible()
    expect(page.get_by_text("This is the prompt of")).to_contain_text("02:30:00 CEST")
